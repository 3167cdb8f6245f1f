"""An editor's unsaved buffers, laid over a disk."""

import itertools
import os
import stat

from wgslbuild.inputs.db.disk import Disk, Listing, Signature


class Overlay(Disk):
    def __init__(self, below: Disk) -> None:
        self._below = below
        self._buffers: dict[str, tuple[Signature, bytes]] = {}
        self._versions = itertools.count(1)

    def edit(self, path: str, text: str | None) -> None:
        """Sets a file's unsaved text.

        `None` closes the buffer, so that the file on disk counts again.
        """
        if text is None:
            self._buffers.pop(path, None)
        else:
            data = text.encode(errors="replace")
            self._buffers[path] = (len(data), next(self._versions), 0, 0, stat.S_IFREG), data

    def stat(self, path: str) -> Signature:
        if buffer := self._buffers.get(os.path.normpath(path)):
            return buffer[0]
        signature = self._below.stat(path)
        if not stat.S_ISDIR(signature[4]):
            return signature
        # A folder changes when a buffer is opened for a file that was never saved.
        return (signature[0], hash((signature[1], *self._unsaved(path))), *signature[2:])

    def read(self, path: str) -> bytes:
        buffer = self._buffers.get(os.path.normpath(path))
        return buffer[1] if buffer else self._below.read(path)

    def list(self, path: str) -> Listing:
        unsaved = ((name, False, False) for name in self._unsaved(path))
        return tuple(sorted((*self._below.list(path), *unsaved)))

    def now(self) -> int:
        return self._below.now()

    def _unsaved(self, folder: str) -> tuple[str, ...]:
        return tuple(
            name
            for path in self._buffers
            for parent, name in [os.path.split(path)]
            if parent == os.path.normpath(folder) and self._below.stat(path)[0] < 0
        )
