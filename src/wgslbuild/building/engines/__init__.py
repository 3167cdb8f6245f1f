"""The two WGSL compilers that validate kernels, Dawn and naga. Both run in child processes."""
