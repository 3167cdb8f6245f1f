"""WebGPU as plain data: what a device offers, and the work that is sent to one."""
