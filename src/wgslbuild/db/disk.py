"""The disk, as the build sees it. A no-op build runs on this, so it imports almost nothing."""

import os
import time

Signature = tuple[int, int, int, int, int]
"""Size, modification time, change time, inode and mode."""
Listing = tuple[tuple[str, bool, bool], ...]
"""Each name in a folder, sorted, with whether it leads to a folder and whether it is a link."""

ABSENT: Signature = (-1, 0, 0, 0, 0)


class Disk:
    """The real disk. Subclasses add unsaved buffers, or a clock that a test sets by hand."""

    def stat(self, path: str) -> Signature:
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            return ABSENT
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, status.st_mode

    def read(self, path: str) -> bytes:
        with open(path, "rb", buffering=0) as stream:
            return stream.read()

    def list(self, path: str) -> Listing:
        """Empty if there is no such folder."""
        try:
            with os.scandir(path) as scan:
                return tuple(sorted(map(_listed, scan)))
        except (FileNotFoundError, NotADirectoryError):
            return ()

    def link_target(self, path: str) -> str | None:
        """The real path that a link leads to, or `None` if this is no link."""
        try:
            os.readlink(path)  # unlike `islink`, it also sees Windows' junctions
        except (OSError, ValueError):
            return None
        return os.path.realpath(path)

    def run(self, command: tuple[str, ...], folder: str) -> bytes | None:
        """A command's standard output, or `None` if it fails or is not installed."""
        import subprocess

        try:
            done = subprocess.run(
                command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True
            )
        except OSError:
            return None
        return None if done.returncode else done.stdout

    def now(self) -> int:
        """In nanoseconds, like a file's times."""
        return time.time_ns()


def _listed(entry: "os.DirEntry[str]") -> tuple[str, bool, bool]:
    if entry.is_symlink():  # `is_dir` would raise on a loop of links
        return entry.name, os.path.isdir(entry.path), True
    return entry.name, entry.is_dir(), False
