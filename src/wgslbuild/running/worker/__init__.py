"""The child process that owns the device, so that a hang or a crash costs one job."""
