"""The JavaScript and Python that applications import, and the registry beside them."""
