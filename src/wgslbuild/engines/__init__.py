"""Validate: the two WGSL compilers, each in child processes."""
