"""Looking at files and folders. The no-op shortcut runs on this, so it imports next to nothing."""

import os
import time

Signature = tuple[int, int, int, int]
Listing = tuple[tuple[str, bool], ...]
"""Each name in a folder, sorted, and whether it is a folder itself."""

ABSENT: Signature = (-1, 0, 0, 0)

# A file can change again within one tick of the file system's clock and keep its times.
_FINE_TICK_NS = 50_000_000
_COARSE_TICK_NS = 3_000_000_000


def signature(path: str) -> Signature:
    """Includes the change time, which an editor cannot put back as it can the mtime."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ABSENT
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def vouching(found: Signature) -> Signature | None:
    """`found`, if finding it again will prove that the content is the same. Ask before reading."""
    if found == ABSENT:
        return found
    if os.name == "nt":  # its `st_ctime` is the time of creation
        return None
    changed = found[2]
    tick = _FINE_TICK_NS if changed % 1_000_000_000 else _COARSE_TICK_NS
    return found if changed < time.time_ns() - tick else None


def list_folder(path: str) -> tuple[Listing, bool]:
    """The folder's contents, and whether any is a link, whose target can change unseen."""
    try:
        with os.scandir(path) as scan:
            entries = list(scan)
    except (FileNotFoundError, NotADirectoryError):
        return (), False
    links = {entry.name for entry in entries if entry.is_symlink()}
    listing = (
        (entry.name, os.path.isdir(entry.path) if entry.name in links else entry.is_dir())
        for entry in entries
    )
    return tuple(sorted(listing)), bool(links)


def hash_file(path: str) -> str | None:
    """The content's hash, or `None` for anything but a readable file."""
    from wgslbuild.base.hashing import content_hash

    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb", buffering=0) as stream:
            return content_hash(stream.read())
    except OSError:
        return None


def command_output(command: tuple[str, ...]) -> bytes | None:
    """Standard output, or `None` if the command fails or is not installed."""
    import subprocess

    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return None
    return None if result.returncode else result.stdout
