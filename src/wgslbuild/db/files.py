"""The build's only way to its inputs, so that everything it depended on is known afterwards.

A path has one answer for a whole build: the bytes that were hashed are the bytes that are used.
Looking for a file and finding none is a dependency too.
"""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from wgslbuild.base.bounds import MAX_FILE_BYTES
from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.hashing import content_hash
from wgslbuild.base.text import decode
from wgslbuild.db import probe
from wgslbuild.db.probe import Listing, Signature


class Seen(NamedTuple):
    signature: Signature | None
    """`None` when only the content can tell whether it has changed."""
    hash: str | None
    data: bytes | None = None


class SeenFolder(NamedTuple):
    signature: Signature | None
    listing: Listing


class Files:
    """Paths are absolute strings. `root` is the folder that messages show paths from."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.anchored = False
        """Whether a path that the user gave would mean something else if the project moved."""
        self._prefix = os.path.join(root, "")
        self.inputs: dict[str, Seen] = {}
        self.outputs: dict[str, Seen] = {}
        self.folders: dict[str, SeenFolder] = {}
        self.commands: dict[tuple[str, ...], bytes | None] = {}
        self.begin()

    def begin(self) -> None:
        """Start a build. What the last one read is reused where it provably has not changed."""
        self._last_inputs, self.inputs = self.inputs, {}
        self._last_outputs, self.outputs = self.outputs, {}
        self._last_folders, self.folders = self.folders, {}
        self.commands = {}
        self.unreadable: set[str] = set()

    def resolve(self, given: str) -> str:
        """A path from a flag or the config, which may have been written on Windows."""
        given = given.replace("\\", "/")
        path = os.path.normpath(os.path.join(self.root, given))
        if os.path.isabs(given):
            self.anchored |= os.path.join(path, "").startswith(self._prefix)
        else:
            self.anchored |= ".." in given
        return path

    def display(self, path: str) -> str:
        inside = path.startswith(self._prefix)
        return path[len(self._prefix) :].replace(os.sep, "/") if inside else path

    def read(self, path: str) -> bytes | None:
        """The file's bytes, or `None` if there is no such file."""
        return self._seen(path).data

    def hash(self, path: str) -> str | None:
        return self._seen(path).hash

    def text(self, path: str) -> str:
        """The normalised text of a file that must exist."""
        data = self.read(path)
        if data is None:
            kind = "a folder" if os.path.isdir(path) else "a pipe or a device"
            cause = f"this is {kind}, not a file" if os.path.exists(path) else "no such file"
            raise InputError(cause, file=self.display(path))
        return decode(data, self.display(path))

    def listing(self, path: str) -> Listing:
        """Empty if there is no such folder."""
        if path not in self.folders:
            found = probe.signature(path)
            seen = self._last_folders.get(path)
            if seen is None or seen.signature != found:
                vouching = probe.vouching(found)
                try:
                    listing, has_links = probe.list_folder(path)
                except OSError as error:
                    raise self._cannot_read(path, error.strerror) from None
                seen = SeenFolder(None if has_links else vouching, listing)
            self.folders[path] = seen
        return self.folders[path].listing

    def walk(self, top: str, enter: Callable[[str], bool] = lambda _: True) -> Iterator[str]:
        """Each file's path under `top`, with `/`. `enter` can refuse a folder by such a path.

        Names that start with a dot are passed over: editors keep their locks and swaps there.
        """

        def visit(folder: str, prefix: str, above: frozenset[str]) -> Iterator[str]:
            real = os.path.realpath(folder)
            if real in above:  # a link back up the tree
                return
            for name, is_folder in self.listing(folder):
                if name.startswith("."):
                    continue
                if not is_folder:
                    yield prefix + name
                elif enter(prefix + name):
                    yield from visit(os.path.join(folder, name), f"{prefix}{name}/", above | {real})

        return visit(top, "", frozenset())

    def command(self, *command: str) -> bytes | None:
        """A command's output as an input, or `None` if it fails. A no-op build runs it again."""
        if command not in self.commands:
            self.commands[command] = probe.command_output(command)
        return self.commands[command]

    def output_holds(self, path: str, data: bytes) -> bool:
        """Whether an output is already as it should be."""
        found = probe.signature(path)
        seen = self._last_outputs.get(path)
        if seen is None or seen.signature != found:
            seen = Seen(probe.vouching(found), probe.hash_file(path))
        # A warm session keeps the bytes, which are mostly the same object again.
        holds = seen.data == data or (seen.hash is not None and seen.hash == content_hash(data))
        self.outputs[path] = Seen(seen.signature, seen.hash, data if holds else None)
        return holds

    def wrote(self, path: str, data: bytes) -> None:
        self.outputs[path] = Seen(None, content_hash(data), data)

    def _seen(self, path: str) -> Seen:
        if path not in self.inputs:
            found = probe.signature(path)
            seen = self._last_inputs.get(path)
            if seen is None or seen.signature != found:
                vouching = probe.vouching(found)
                data = self._load(path, size=found[0])
                seen = Seen(vouching, None if data is None else content_hash(data), data)
            self.inputs[path] = seen
        return self.inputs[path]

    def _load(self, path: str, size: int) -> bytes | None:
        if size > MAX_FILE_BYTES:
            raise self._cannot_read(path, f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        # Opening a pipe or a device could block for ever.
        if size >= 0 and not os.path.isfile(path):
            return None
        try:
            with open(path, "rb", buffering=0) as stream:
                return stream.read()
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        except OSError as error:
            raise self._cannot_read(path, error.strerror) from None

    def _cannot_read(self, path: str, cause: str | None) -> InputError:
        self.unreadable.add(path)
        return InputError(f"cannot read it: {cause}", file=self.display(path))


def join(folder: str, relative: str) -> str:
    """The native path of a `/`-separated name under a folder."""
    return folder + os.sep + (relative if os.sep == "/" else relative.replace("/", os.sep))
