"""Access to the disk. The no-op build uses this module, so it imports almost nothing."""

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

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
        """Lists a folder. The listing is empty if there is no such folder."""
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

    def start_git(self, folder: str, arguments: "Sequence[str]") -> "Callable[[], bytes | None]":
        """Call the result to wait for git's output: `None` if it fails or is not installed."""
        command = ["git", "--no-optional-locks", "-C", folder, *arguments]
        try:
            return _spawn(command) if hasattr(os, "posix_spawnp") else _run(command)
        except OSError:
            return lambda: None

    def now(self) -> int:
        """Returns the time in nanoseconds, like a file's times."""
        return time.time_ns()


def _spawn(command: list[str]) -> "Callable[[], bytes | None]":
    """Starts a command without `subprocess`, whose import adds a quarter to a no-op build."""
    reading, writing = os.pipe()
    quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (0, 2)]
    actions = [(os.POSIX_SPAWN_DUP2, writing, 1), *quiet]
    try:
        process = os.posix_spawnp(command[0], command, os.environ, file_actions=actions)
    except OSError:
        os.close(reading)
        raise
    finally:
        os.close(writing)

    def finish() -> bytes | None:
        with open(reading, "rb") as output:
            data = output.read()
        try:
            return None if os.waitpid(process, 0)[1] else data
        except ChildProcessError:  # whoever started us ignores SIGCHLD, so there is no status
            return data

    return finish


def _run(command: list[str]) -> "Callable[[], bytes | None]":
    import subprocess

    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    return lambda: None if done.returncode else done.stdout


def _listed(entry: "os.DirEntry[str]") -> tuple[str, bool, bool]:
    if entry.is_symlink():  # `is_dir` would raise on a loop of links
        return entry.name, os.path.isdir(entry.path), True
    return entry.name, entry.is_dir(), False
