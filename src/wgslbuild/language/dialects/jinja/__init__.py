"""Rendering our Jinja templates in a sandbox. It is imported only when there is one to render."""
