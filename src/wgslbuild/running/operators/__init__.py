"""Calling a package's operator from Python, on a device in the caller's own process."""
