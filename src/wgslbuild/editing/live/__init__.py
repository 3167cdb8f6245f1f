"""Watch mode: the watch loop, its server, and the status page."""
