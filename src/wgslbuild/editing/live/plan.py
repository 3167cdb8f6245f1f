"""Which folders to watch, so that a change to any of a build's paths sends an event.

Folders are not watched recursively, since a repository can hold a million other files.
"""

import os
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

_MOST_LINKS = 40


def fold(name: str) -> str:
    """Normalise a name: on some file systems, events spell it differently from the build."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


@dataclass
class WatchPlan:
    """The folders to watch. They all exist, and their paths contain no symbolic links."""

    names: dict[str, set[str]] = field(default_factory=dict)
    """By folder, the folded names that matter in it."""
    listed: set[str] = field(default_factory=set)
    """The folders in which a new name matters too."""
    anchors: set[str] = field(default_factory=set)
    """Folders and links whose parents are not watched, so that no event tells of a rename."""


def make_plan(root: str, files: Iterable[str], folders: Iterable[str]) -> WatchPlan:
    planner = _WatchPlanner(root)
    for path in files:
        planner.follow(path, is_last=True)
    for path in folders:
        if real := planner.folder(path):
            planner.plan.listed.add(real)
            planner.plan.names.setdefault(real, set())
    return planner.plan


class _WatchPlanner:
    def __init__(self, root: str) -> None:
        self.plan = WatchPlan()
        self._inside = os.path.join(os.path.realpath(root), "")
        self._folders: dict[str, str | None] = {}

    def folder(self, path: str) -> str | None:
        """Returns a folder's real path, or `None` if it is no folder."""
        if path not in self._folders:
            self._folders[path] = None  # what a loop of links will find
            real = self.follow(path, is_last=False)
            self._folders[path] = real if real and os.path.isdir(real) else None
        return self._folders[path]

    def follow(self, path: str, is_last: bool) -> str | None:
        """Watch each step from a path to what it names, as far as the steps exist."""
        for _ in range(_MOST_LINKS):
            above, name = os.path.split(path)
            if above == path:
                return path
            parent = self.folder(above)
            if parent is None:
                return None
            if name in ("", os.curdir, os.pardir):
                return os.path.normpath(os.path.join(parent, name))
            path = os.path.join(parent, name)
            # Folders such as the home folder are busy, and we are only passing through.
            if is_last or (parent + os.sep).startswith(self._inside) or not os.path.isdir(path):
                self.plan.names.setdefault(parent, set()).add(fold(name))
            else:
                self.plan.anchors.add(path)
            try:
                path = os.path.join(parent, os.readlink(path))
            except (OSError, ValueError):
                return path
        return None
