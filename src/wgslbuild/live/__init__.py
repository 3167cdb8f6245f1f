"""Staying alive between saves: the watch loop, its server, and the status page."""
