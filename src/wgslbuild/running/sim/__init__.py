"""Runs compute shaders on numpy and finds races, bad indices and overflow. See `simulator`."""
