"""Which changes since the last build require a new one.

File system events only say when to look. The build's trace decides whether anything has changed, so
late, repeated or unrelated events are harmless.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from wgslbuild.inputs.db.trace import FILE, FOLDER, LINK, MARKER, TRANSIENT, TYPE, Trace

# Locks, swaps and backups. `4913` is how Vim tests whether it may write in a folder.
_EDITOR_FILE = re.compile(r"\..*|.*~|#.*#|4913|.*\.(swp|swx|tmp|bak|crswap)|.*___jb_\w+___", re.S)


def is_clutter(name: str, is_folder: bool) -> bool:
    """Whether adding or removing a file of this name needs no rebuild."""
    return name.startswith(".") if is_folder else _EDITOR_FILE.fullmatch(name) is not None


class FileChange(NamedTuple):
    path: str
    midway: bool = False
    """The file is gone or empty, as it is for a moment while some editors save."""


class BuildBaseline:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        # After a crash, a time limit or a full disk, saving the same text is a way to try again.
        retried = map(trace.path, trace.seen[FILE]) if trace.seen[TRANSIENT] else ()
        self._on_touch = {path: trace.disk.stat(path) for path in retried}

    @property
    def files(self) -> list[str]:
        """The files that the build depends on, including those that it found missing."""
        seen = self._trace.seen
        typed = (name for name, (_, _, what, _) in seen[TYPE].items() if what != "folder")
        return list(map(self._trace.path, (*seen[FILE], *seen[MARKER], *typed)))

    @property
    def folders(self) -> list[str]:
        return list(map(self._trace.path, self._trace.seen[FOLDER]))

    def changes(self) -> list[FileChange]:
        """Lists the changed files, for one `stat` a path.

        A change is reported for as long as the disk differs.
        """
        trace = self._trace
        touched = (path for path, was in self._on_touch.items() if trace.disk.stat(path) != was)
        others = (
            trace.path(name) for kind in (MARKER, TYPE, LINK) for name, _ in trace.changes(kind)
        )
        changes = (
            *map(FileChange, (*touched, *others)),
            *self._in_folders(),
            *self._in_files(None),
        )
        return list({change.path: change for change in changes}.values())

    def overlook_changes(self) -> None:
        """Takes the files and folders as they are now for the baseline."""
        for kind in (FILE, FOLDER):
            self._trace.seen[kind].update(list(self._trace.changes(kind)))
        self._on_touch = {path: self._trace.disk.stat(path) for path in self._on_touch}

    def edits(self, paths: Collection[str]) -> list[FileChange]:
        """Checks only these paths. Empty unless all of them are inputs that have changed."""
        names = [name for name in map(self._trace.name, paths) if name in self._trace.seen[FILE]]
        changes = list(self._in_files(names))
        return changes if len(changes) == len(paths) else []

    def _in_files(self, names: Iterable[str] | None) -> Iterator[FileChange]:
        for name, (signature, *_) in self._trace.changes(FILE, names):
            yield FileChange(self._trace.path(name), midway=signature[0] <= 0)

    def _in_folders(self) -> Iterator[FileChange]:
        trace = self._trace
        for name, (_, _, _, listing) in trace.changes(FOLDER):
            folder, before = trace.path(name), trace.seen[FOLDER][name][3]
            if listing is None or before is None:  # it cannot be read, or could not
                yield FileChange(folder)
                continue
            for entry, is_folder, _ in set(listing).symmetric_difference(before):
                path = os.path.join(folder, entry)
                if not is_clutter(entry, is_folder):
                    yield FileChange(path, midway=trace.disk.stat(path)[0] <= 0)
