"""The language server. It caches nothing itself, and asks a `Workspace` for every result."""
