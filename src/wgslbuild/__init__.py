"""A content-addressed build system for WebGPU compute kernels."""

__version__ = "0.1.0"
