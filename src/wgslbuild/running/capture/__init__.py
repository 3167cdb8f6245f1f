"""Captures: what a real application sent to its device, recorded and then checked."""
