"""Render: our Jinja templates, sandboxed. Only work that has to render imports this."""
