"""Feedback while a shader is edited: the watcher and the language server."""
