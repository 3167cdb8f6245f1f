"""Where expected values come from when a case has none: a Python file, or onnxruntime."""


class NoReference(Exception):
    """There is no reference for this request. The text says why."""
