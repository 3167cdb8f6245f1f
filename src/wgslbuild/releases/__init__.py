"""Releases: making a reproducible archive, verifying one, and comparing two."""
