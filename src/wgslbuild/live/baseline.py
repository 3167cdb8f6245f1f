"""What one build looked at, and how the disk differs from that now.

File system events only say when to look. This comparison decides whether to build, so an event
that is late, doubled or about something else can do no harm.
"""

import os
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from wgslbuild.base.hashing import content_hash
from wgslbuild.db import probe
from wgslbuild.db.files import Files

# Locks, swaps and backups. `4913` is how Vim tests whether it may write in a folder.
_EDITOR_FILE = re.compile(r"\..*|.*~|#.*#|4913|.*\.(swp|swx|tmp|bak|crswap)|.*___jb_\w+___", re.S)
_EMPTY = content_hash(b"")

Signatures = Mapping[str, probe.Signature | None]


def is_clutter(name: str, is_folder: bool) -> bool:
    """Whether a name can come and go in a listed folder without a build."""
    return name.startswith(".") if is_folder else _EDITOR_FILE.fullmatch(name) is not None


class Change(NamedTuple):
    path: str
    midway: bool = False
    """The file is gone or empty, as it is for a moment while some editors save."""


class Baseline:
    def __init__(self, files: Files, generated: Collection[str], on_touch: Signatures) -> None:
        """`generated` are our own folders. For `on_touch`, a new signature is a change."""
        self.hashes = {path: seen.hash for path, seen in files.inputs.items()}
        self._listings = {path: seen.listing for path, seen in files.folders.items()}
        self._file_signatures = {path: seen.signature for path, seen in files.inputs.items()}
        self._folder_signatures = {path: seen.signature for path, seen in files.folders.items()}
        self._on_touch = on_touch
        self._generated = generated

    @property
    def files(self) -> list[str]:
        """Absent ones too."""
        return [*self.hashes, *self._on_touch]

    @property
    def folders(self) -> list[str]:
        return list(self._listings)

    def changes(self) -> list[Change]:
        """Costs a `stat` a path. A change is reported until the disk is as the build saw it."""
        touched = (path for path, known in self._on_touch.items() if probe.signature(path) != known)
        found = {path: Change(path) for path in touched}
        for folder in self._listings:
            found |= {each.path: each for each in self._in_folder(folder)}
        found |= {each.path: each for each in map(self._in_file, self.hashes) if each}
        return list(found.values())

    def edits(self, paths: Collection[str]) -> list[Change]:
        """Without looking at any other path. Empty unless all are inputs that have changed."""
        found = [each for path in paths if path in self.hashes and (each := self._in_file(path))]
        return found if len(found) == len(paths) else []

    def _in_file(self, path: str) -> Change | None:
        now = probe.signature(path)
        if now == self._file_signatures[path]:
            return None
        vouching = probe.vouching(now)
        if (hashed := probe.hash_file(path)) != self.hashes[path]:
            return Change(path, midway=hashed in (None, _EMPTY))
        self._file_signatures[path] = vouching
        return None

    def _in_folder(self, folder: str) -> list[Change]:
        now = probe.signature(folder)
        if now == self._folder_signatures[folder]:
            return []
        vouching = probe.vouching(now)
        try:
            listing, has_links = probe.list_folder(folder)
        except OSError:
            return [Change(folder)]
        paths = [
            os.path.join(folder, name)
            for name, is_folder in set(listing).symmetric_difference(self._listings[folder])
            if not is_clutter(name, is_folder)
        ]
        found = [
            Change(path, midway=probe.signature(path)[0] <= 0)
            for path in paths
            if path not in self._generated
        ]
        if not found and not has_links:
            self._folder_signatures[folder] = vouching
        return found
