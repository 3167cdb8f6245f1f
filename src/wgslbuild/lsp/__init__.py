"""The language server. It keeps no results: all that it knows, it asks a `Workspace`."""
