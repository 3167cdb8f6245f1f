"""Routing rules: reading them, matching them as Doppler does, and finding their faults."""
