"""A trace records every input that one run read. Comparing it with the disk says what changed.

The no-op build and the watcher both decide by `Trace.changes`. The no-op build also depends on
this module importing almost nothing.
"""

import os
import stat

from wgslbuild.base.bounds import MAX_FILE_BYTES
from wgslbuild.inputs.db import last_search
from wgslbuild.inputs.db.disk import ABSENT, Disk, Signature

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

# What can be observed. A `stat` tells whether one of these four needs reading again:
FILE = "file"
FOLDER = "folder"
OUTPUT = "output"
MARKER = "marker"
"""A file that is no source but tells of some state, such as git's HEAD."""
# These are asked again each time:
TYPE = "type"
LINK = "link"
PATH = "path"
"""Where a path that the user gave leads, which can change if the project is moved."""
GIT = "git"
"""What a git command prints."""
MACHINE = "machine"
SEARCH = "search"
"""The files anywhere in the project that may hold a shader."""
TRANSIENT = "transient"
"""Never the same twice, so whatever depends on it is not kept."""

STAT_KINDS = (FILE, FOLDER, OUTPUT, MARKER)
INPUT_KINDS = (TRANSIENT, PATH, TYPE, LINK, FOLDER, FILE, MARKER, MACHINE, SEARCH)
"""Cheapest first. `GIT` is apart, since it can be checked in the background."""
UNREADABLE = "cannot read it: "

Seen = tuple[Signature, bool, "Any", "Any"]
"""A path's signature, whether that can be trusted, a fingerprint of the value, and the value."""

# A file can change again within one tick of the file system's clock and keep its times.
_FINE_TICK_NS = 50_000_000
_COARSE_TICK_NS = 3_000_000_000


class Trace:
    """Paths are kept as names: relative with `/` inside the project, and absolute outside it."""

    def __init__(self, disk: Disk, root: str, seen: "dict[str, dict[str, Seen]] | None" = None):
        self.disk = disk
        self.root = root
        self.seen = seen or {kind: {} for kind in (*INPUT_KINDS, GIT, OUTPUT)}
        """By kind, then by name."""
        self.refreshed = False
        """Whether `changes` found new signatures that are worth saving."""
        self._prefix = os.path.join(root, "")

    def name(self, path: str) -> str:
        if path.startswith(self._prefix):
            return path[len(self._prefix) :].replace(os.sep, "/") or "."
        return "." if path == self.root else path

    def path(self, name: str) -> str:
        if os.sep == "/":
            return name if name[:1] == "/" else self.root if name == "." else self._prefix + name
        return os.path.normpath(os.path.join(self.root, name))

    def changes(
        self, kind: str, names: "Iterable[str] | None" = None
    ) -> "Iterator[tuple[str, Seen]]":
        """Each name whose value is not what was seen, with what is there now."""
        seen, stat_of, path = self.seen[kind], self.disk.stat, self.path
        for name, before in seen.items() if names is None else [(n, seen[n]) for n in names]:
            if before[1] and stat_of(path(name)) == before[0]:
                continue
            now = self.observe(kind, name)
            if now[2] != before[2]:
                yield name, now
            elif kind in STAT_KINDS:
                seen[name] = now[0], now[1], before[2], before[3]
                self.refreshed |= now[1]

    def without_values(self, kind: str) -> "dict[str, Seen]":
        return {name: (*seen[:3], None) for name, seen in self.seen[kind].items()}

    def has_changed(self, *kinds: str) -> bool:
        return any(any(self.changes(kind)) for kind in kinds)

    def start_git_check(self) -> "Callable[[], bool]":
        """Call the result to wait for the commands, and to learn whether they answer as before."""
        running = list(map(self._start_git, self.seen[GIT]))
        return lambda: [finish() for finish in running] == [s[2] for s in self.seen[GIT].values()]

    def observe(self, kind: str, name: str, before: Seen | None = None) -> Seen:
        """Looks at an input, but returns `before` if its signature shows no change."""
        if kind not in STAT_KINDS:
            value = self._ask(kind, name)
            return ABSENT, False, value, value
        path = self.path(name)
        signature = self.disk.stat(path)
        if before and before[1] and before[0] == signature:
            return before
        trusted = is_settled(signature, self.disk.now())
        try:
            if kind == FOLDER:
                listing = self.disk.list(path)
                # A link's target can change with no change to the folder.
                return signature, trusted and not any(e[2] for e in listing), listing, listing
            if not stat.S_ISREG(signature[4]):  # opening a pipe could block for ever
                return signature, trusted, _type(signature), None
            if kind == FILE and signature[0] > MAX_FILE_BYTES:
                raise OSError(0, f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB")
            data = self.disk.read(path)
        except FileNotFoundError:
            return ABSENT, False, None, None
        except OSError as error:
            return signature, False, f"{UNREADABLE}{error.strerror}", None
        from wgslbuild.base.hashing import content_hash

        return signature, trusted, content_hash(data), data

    def _start_git(self, name: str) -> "Callable[[], bytes | None]":
        folder, *arguments = name.split("\0")
        return self.disk.start_git(self.path(folder), arguments)

    def _ask(self, kind: str, name: str) -> object:
        if kind == TYPE:
            return _type(self.disk.stat(self.path(name)))
        if kind == LINK:
            target = self.disk.link_target(self.path(name))
            return target and Trace(self.disk, os.path.realpath(self.root)).name(target)
        if kind == PATH:
            return self.name(os.path.normpath(os.path.join(self.root, name)))
        if kind == GIT:
            return self._start_git(name)()
        if kind == MACHINE:
            from wgslbuild.inputs.db.machine import machine_fingerprint

            return machine_fingerprint()
        if kind == SEARCH:
            return self.search(name)
        return os.urandom(8)

    def search(self, name: str, thorough: bool = False) -> tuple[str, ...]:
        """Searches for shaders.

        Unless `thorough`, it may miss a change in a large project. See `lookout.py`.
        """
        cache = (cache := name.partition("\0")[0]) and self.path(cache)
        if cache and not thorough:
            found = last_search.if_current(self.disk, self.root, cache, name)
            if found is not None:
                return found
        from wgslbuild.inputs.db.lookout import search

        return search(self.disk, self.root, cache, name)


def is_settled(signature: Signature, now: int) -> bool:
    """Whether any later edit is sure to change the signature. Call it before reading the file.

    It goes by the change time, which an editor cannot put back as it can the modification time.
    """
    if signature == ABSENT:
        return True
    if os.name == "nt":  # its `st_ctime` is the time of creation
        return False
    changed = signature[2]
    return changed < now - (_FINE_TICK_NS if changed % 1_000_000_000 else _COARSE_TICK_NS)


def _type(signature: Signature) -> str | None:
    if signature[0] < 0:
        return None
    mode = signature[4]
    return "file" if stat.S_ISREG(mode) else "folder" if stat.S_ISDIR(mode) else "pipe or a device"
