"""Emit: tables, refs, the manifest and the lock file, and getting them onto the disk."""
