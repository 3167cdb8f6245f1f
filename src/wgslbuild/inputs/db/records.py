"""Records of whole builds, one file each. The no-op build reads them, so this imports little."""

import marshal
import os
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DEFAULT_CACHE = ".wgslbuild"

# Anything in this folder may be deleted, so its name must not match one of the user's.
_FOLDER = "wgslbuild-records"
_FORMAT = 5
# Later versions look for repeated objects, which a record has few of, and load more slowly.
_MARSHAL_VERSION = 2
_KEPT_FILES = 20


def load(cache: str, key: str) -> "Any":
    """Returns a record, or `None` if it is missing or damaged."""
    try:
        with open(_path(cache, key), "rb", buffering=0) as stream:
            data = memoryview(stream.read())
        if data[:4] != _checksum(data[4:]):
            return None
        header, value = marshal.loads(data[4:])
    except (OSError, EOFError, ValueError, TypeError):
        return None
    return value if header == (_FORMAT, key) else None


def save(cache: str, key: str, value: "Any") -> None:
    """Writes a record.

    That need not be atomic: the checksum turns a partial or lost write into a cache miss.
    """
    path, payload = _path(cache, key), marshal.dumps(((_FORMAT, key), value), _MARSHAL_VERSION)
    try:
        make_cache_folder(cache)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as stream:
            stream.write(_checksum(payload))
            stream.write(payload)
    except OSError:
        pass


def make_cache_folder(cache: str) -> None:
    """Makes the folder, and keeps it out of git unless it already holds the user's files."""
    os.makedirs(cache, exist_ok=True)
    if not os.listdir(cache):
        with open(os.path.join(cache, ".gitignore"), "wb") as ignore:
            ignore.write(b"*\n")


def trim(cache: str, max_bytes: float) -> None:
    """Keep the newest few records that fit."""
    total = 0
    try:
        with os.scandir(os.path.join(cache, _FOLDER)) as scan:
            newest_first = sorted(scan, key=lambda entry: -entry.stat().st_mtime_ns)
        for rank, entry in enumerate(newest_first):
            if rank < _KEPT_FILES and total + entry.stat().st_size <= max_bytes:
                total += entry.stat().st_size
            else:
                os.remove(entry.path)
    except OSError:
        pass


def size(cache: str) -> int:
    try:
        with os.scandir(os.path.join(cache, _FOLDER)) as scan:
            return sum(entry.stat().st_size for entry in scan)
    except OSError:
        return 0


def _path(cache: str, key: str) -> str:
    return os.path.join(cache, _FOLDER, f"{crc32(ascii(key).encode()):08x}")


def _checksum(payload: bytes | memoryview) -> bytes:
    return crc32(payload).to_bytes(4, "little")
