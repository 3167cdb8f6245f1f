"""The last answer of `lookout`, and a quick test of it. The no-op build uses this module."""

import os
from binascii import crc32

from wgslbuild.inputs.db import records
from wgslbuild.inputs.db.disk import Disk, Listing, Signature

Watched = dict[str, tuple[Signature | None, int | None]]
"""By name: a signature, if it can be trusted, and for a folder the `checksum` of its listing."""


def save(cache: str, key: str, found: tuple[str, ...], watched: Watched) -> None:
    records.save(cache, f"search {key}", (found, watched))


def if_current(disk: Disk, root: str, cache: str, key: str) -> tuple[str, ...] | None:
    """Returns the last search's answer, unless something that it watches has changed."""
    found: tuple[str, ...] | None
    found, watched = records.load(cache, f"search {key}") or (None, {})
    prefix = os.path.join(root, "")
    for name, (signature, listed) in watched.items():
        if disk.stat(prefix + name) != signature and (
            listed is None or listed != checksum(listing(disk, prefix + name))
        ):
            return None
    return found


def listing(disk: Disk, folder: str) -> Listing:
    """Lists a folder without its hidden files, which editors keep making, apart from git's."""
    try:
        return tuple(item for item in disk.list(folder) if item[0][0] != "." or ".git" in item[0])
    except OSError:
        return ()


def checksum(names: Listing) -> int:
    return crc32(ascii(names).encode())
