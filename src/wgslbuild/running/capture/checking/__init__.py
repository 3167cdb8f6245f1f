"""Checking a capture on the compilers, the adapters and the simulator, and timing it."""
