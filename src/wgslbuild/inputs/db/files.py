"""All reading of inputs. Every read is recorded, so no dependency has to be declared.

A file is read once per run, so the bytes that were hashed are the bytes that are used. Looking for
a file that does not exist is a dependency too.
"""

import contextlib
import os
import stat
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from wgslbuild.base.diagnostics import ConfigError, InputError
from wgslbuild.base.hashing import content_hash
from wgslbuild.base.text import decode
from wgslbuild.inputs.db import trace
from wgslbuild.inputs.db.disk import ABSENT, Disk, Listing, Signature
from wgslbuild.inputs.db.trace import FILE, FOLDER, OUTPUT, UNREADABLE, Seen, Trace


class Files:
    """A path is absolute, or else relative to `root` as `display` gives it."""

    def __init__(self, root: str, disk: Disk | None = None) -> None:
        self.root = root
        self.disk = disk or Disk()
        self.trace = Trace(self.disk, root)
        """All that this run has seen."""
        self.display, self.path = self.trace.name, self.trace.path
        self.known_outputs: dict[str, Seen] = {}
        """As the last build that wrote them saw them, so that unchanged ones are not read again."""
        self.known_files: dict[str, Seen] = {}
        """As a stored trace or a worker saw them. One that is unchanged is read only if needed."""
        self.read_by_scripts: set[str] = set()
        """The files that the user's cases and references have opened, in their own process."""
        self.begin()

    def begin(self) -> None:
        """Start a run. What the last one read is reused where it cannot have changed."""
        self._real_root = os.path.realpath(self.root)
        self.known_outputs = self.trace.seen[OUTPUT] or self.known_outputs
        self.last, self.trace = self.trace, Trace(self.disk, self.root)
        self._peeked: dict[tuple[str, str], Seen] = {}
        self.dependencies: dict[tuple[Hashable, ...], object] = {}
        """Those of the query that is running. The database swaps it as queries start and end."""

    def observe(self, kind: str, name: str) -> Seen:
        """Look at an input without making it a dependency of the running query."""
        seen = self.trace.seen[kind]
        if name not in seen:
            seen[name] = self.peek(kind, name)
        return seen[name]

    def peek(self, kind: str, name: str) -> Seen:
        """Does what `observe` does, for what may turn out to be no input of this run."""
        seen = self.trace.seen[kind].get(name) or self._peeked.get((kind, name))
        if seen is None:
            before = self.last.seen[kind].get(name)
            if before is None and kind == FILE:
                before = self.known_files.get(name)
            seen = self._peeked[kind, name] = self.trace.observe(kind, name, before)
        return seen

    def _with_value(self, kind: str, name: str) -> Seen:
        """Does what `observe` does, and reads a file of which only the fingerprint is known."""
        signature, _, fingerprint, value = seen = self.observe(kind, name)
        is_unread = kind == FILE and value is None and stat.S_ISREG(signature[4])
        if not is_unread or fingerprint.startswith(UNREADABLE):
            return seen
        now = self.trace.observe(FILE, name)
        if now[2] == fingerprint:
            self.trace.seen[FILE][name] = now
        else:  # it was just edited, and the trace keeps the old version so that a watcher sees that
            self.depend_on(trace.TRANSIENT)
        return now

    def depend_on(self, kind: str, name: str = "") -> Any:
        """The value of one of the kinds of input that `trace` lists."""
        _, _, fingerprint, value = self._with_value(kind, name)
        self.dependencies[kind, name] = fingerprint
        if value is None and fingerprint and fingerprint.startswith(UNREADABLE):
            raise InputError(fingerprint, file=name)
        return value

    def read(self, path: str) -> bytes | None:
        """The file's bytes, or `None` if there is no such file."""
        data: bytes | None = self.depend_on(FILE, self.display(path))
        return data

    def fingerprint(self, path: str) -> object:
        """Returns a value that changes when the file's content does."""
        self.read(path)
        return self.observe(FILE, self.display(path))[2]

    def text(self, path: str) -> str:
        """The normalised text of a file that must exist."""
        data, name = self.read(path), self.display(path)
        if data is None:
            what = self.type_of(path)
            raise InputError(f"this is a {what}, not a file" if what else "no such file", file=name)
        return decode(data, name)

    def type_of(self, path: str) -> str | None:
        """Returns `file`, `folder` or another noun, or `None` if nothing is there."""
        what: str | None = self.depend_on(trace.TYPE, self.display(path))
        return what

    def listing(self, path: str) -> Listing:
        """Lists a folder. The listing is empty if there is no such folder."""
        listing: Listing = self.depend_on(FOLDER, self.display(path))
        return listing

    def resolve(self, given: str) -> str:
        """The absolute path for one from a flag or the config, which may be written for Windows."""
        given = given.replace("\\", "/")
        if os.path.isabs(given) or ".." in given:
            self.depend_on(trace.PATH, given)
        return os.path.normpath(os.path.join(self.root, given))

    def real_path(self, path: str) -> str:
        """Follows all links in a path, except those that lead to `root` itself."""
        path = self.path(self.display(path))
        parent, last = os.path.split(path)
        if path in (self.root, self._real_root, parent):
            return self.root if path == self._real_root else path
        if target := self.depend_on(trace.LINK, self.display(path)):
            return self.path(target)
        return os.path.join(self.real_path(parent), last)

    def links_to(self, path: str) -> Iterator[str]:
        """The links among a path's parts, each by its name in a real folder."""
        path = self.path(self.display(path))
        while path not in (self.root, self._real_root, parent := os.path.dirname(path)):
            if self.depend_on(trace.LINK, self.display(path)):
                yield os.path.join(self.real_path(parent), os.path.basename(path))
            path = parent

    def walk(self, top: str, enter: Callable[[str], bool] = lambda _: True) -> Iterator[str]:
        """Each file's path under `top`, with `/`. `enter` can refuse a folder by such a path.

        Names that start with a dot are skipped: editors keep their locks and swap files there.
        """

        def visit(folder: str, prefix: str, above: tuple[str, ...]) -> Iterator[str]:
            real = self.real_path(folder)
            if real in above:  # a link back up the tree
                return
            for name, is_folder, _ in self.listing(folder):
                if name.startswith("."):
                    continue
                if not is_folder:
                    yield prefix + name
                elif enter(prefix + name):
                    yield from visit(join(folder, name), f"{prefix}{name}/", (*above, real))

        yield from visit(self.path(self.display(top)), "", ())

    def git(self, folder: str, *arguments: str) -> bytes | None:
        """Runs git, and returns its output, or `None` if it fails. A no-op build runs it too."""
        name = "\0".join((self.display(folder), *arguments))
        output: bytes | None = self.depend_on(trace.GIT, name)
        return output

    def contents(self) -> dict[str, bytes]:
        """The files that this run has read, by name."""
        values = {name: self._with_value(FILE, name)[3] for name in self.trace.seen[FILE]}
        return {name: data for name, data in values.items() if data is not None}

    def refuse_to_overwrite_input(self, path: str, what: str) -> None:
        """Raises if a file that the user asked a command to write is one of its inputs."""
        for name in (*self.trace.seen[FILE], *self.read_by_scripts):
            with contextlib.suppress(OSError):
                # Links, and other letter cases on some systems, are names for the same file.
                if os.path.samefile(path, self.path(name)):
                    raise ConfigError(f"{what} would overwrite this input", file=self.display(path))

    def check_output(self, name: str, data: bytes) -> tuple[Signature, bool]:
        """An output file's signature, and whether it already has the right contents."""
        signature, trusted, fingerprint, held = self.trace.observe(
            OUTPUT, name, self.known_outputs.get(name)
        )
        # A warm workspace has the bytes, mostly as the same object. A stored trace has a hash.
        if held is not None:
            holds = held == data
        else:
            holds = signature[0] == len(data) and fingerprint == content_hash(data)
        self.trace.seen[OUTPUT][name] = signature, trusted, fingerprint, data if holds else None
        return signature, holds

    def wrote(self, path: str, data: bytes) -> None:
        self.trace.seen[OUTPUT][self.display(path)] = ABSENT, False, content_hash(data), data


def join(folder: str, relative: str) -> str:
    """The native path of a `/`-separated name under a folder."""
    return folder + os.sep + (relative if os.sep == "/" else relative.replace("/", os.sep))


def is_within(path: str, folder: str) -> bool:
    """Whether an absolute path is the folder, or under it."""
    return path == folder or path.startswith(os.path.join(folder, ""))
