"""Atomic file writes, and a lock so that only one process writes to a folder at a time."""

import contextlib
import os
import sys
from collections.abc import Iterator

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.hashing import content_hash
from wgslbuild.base.text import decode


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace one file, through a link if it is one, and keep its permissions."""
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    scratch = os.path.join(folder, f".{name[:100]}.{os.getpid()}.tmp")
    try:
        os.makedirs(folder, exist_ok=True)
        with open(scratch, "wb") as stream:
            stream.write(data)
        with contextlib.suppress(FileNotFoundError):
            os.chmod(scratch, os.stat(target).st_mode)
        os.replace(scratch, target)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.remove(scratch)
        raise cannot_write(os.fspath(path), error) from None


def refuse_if_edited(path: str | os.PathLike[str], file: str, text: str | None) -> None:
    """Call just before writing a user's file again. `text` is what was read, if it existed."""
    try:
        with open(path, "rb") as stream:
            now = decode(stream.read(), file)
    except FileNotFoundError:
        now = None
    except OSError as error:
        raise cannot_write(file, error) from None
    if now != text:
        problem = "the file was edited while the command ran, so it is left as it is"
        raise InputError(problem, code="output", file=file, hint="run the command again")


def cannot_write(file: str, error: OSError) -> InputError:
    is_in_the_way = isinstance(error, IsADirectoryError | NotADirectoryError | FileExistsError)
    fix = (
        "move what is in the way"
        if is_in_the_way
        else "check the permissions and the free space there"
    )
    return InputError(
        f"cannot write it: {error.strerror or error}",
        code="output",
        file=file,
        hint=f"{fix}, then run the command again",
    )


@contextlib.contextmanager
def folder_lock(folder: str) -> Iterator[None]:
    """Lock a folder against other processes. The lock is released if this one is killed."""
    if sys.platform == "win32":
        import tempfile

        from filelock import FileLock

        # Windows cannot lock a folder, and a file inside it would be among the outputs.
        with FileLock(os.path.join(tempfile.gettempdir(), f"wgslbuild-{path_token(folder)}.lock")):
            yield
    else:
        import fcntl

        handle = os.open(folder, os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):  # some network file systems cannot lock a folder
                fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)


def path_token(path: str) -> str:
    """A short name that stands for a path, however it is spelt."""
    return content_hash(os.fsencode(os.path.normcase(os.path.realpath(path))))[:16]
