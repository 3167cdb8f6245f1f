"""Captures: what a real application sent to its device, recorded and then checked."""

import os

HEADER = "capture.json"


def is_capture(path: str) -> bool:
    """Whether it looks like one. It may be damaged."""
    has_folders = all(os.path.isdir(os.path.join(path, name)) for name in ("calls", "shaders"))
    return has_folders or os.path.isfile(os.path.join(path, HEADER))
