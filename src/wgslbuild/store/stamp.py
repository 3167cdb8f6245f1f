"""The no-op shortcut: a build's printed result, valid while all that it looked at is the same.

Checking a stamp costs a `stat` a file and no imports to speak of. Where a signature differs or
cannot vouch, the content decides, so a touched file is still a no-op and a disguised edit is not.
"""

import marshal
import os
from binascii import crc32

from wgslbuild.store import probe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from wgslbuild.store.files import Files

FOLDER = "stamps"
_FORMAT = 1

Result = tuple[int, str, str]
"""Exit status, standard output and standard error."""


def save(cache: str, key: str, files: "Files", tools: "Iterable[str]", result: Result) -> None:
    """`tools` are paths that void the stamp when their signature changes at all."""
    seen = files.inputs | files.outputs
    stamp = {
        "key": (_FORMAT, key),
        "tools": [(path, probe.signature(path)) for path in tools],
        "paths": list(seen),
        "signatures": [each.signature for each in seen.values()],
        "hashes": [each.hash for each in seen.values()],
        "folders": [[path, *each] for path, each in files.folders.items()],
        "commands": files.commands,
        "result": result,
    }
    _write(_path(cache, key), stamp)


def replay(cache: str, key: str) -> Result | None:
    path = _path(cache, key)
    stamp = _read(path)
    if stamp is None or stamp["key"] != (_FORMAT, key):
        return None
    if any(probe.signature(tool) != known for tool, known in stamp["tools"]):
        return None
    refreshed = False
    for folder in stamp["folders"]:
        if (found := probe.signature(folder[0])) != folder[1]:
            vouching = probe.vouching(found)
            try:
                listing, has_links = probe.list_folder(folder[0])
            except OSError:
                return None
            if listing != folder[2]:
                return None
            if not has_links:
                folder[1], refreshed = vouching, True
    signatures = stamp["signatures"]
    for index, found in enumerate(map(probe.signature, stamp["paths"])):
        if found != signatures[index]:
            signatures[index] = probe.vouching(found)
            known = stamp["hashes"][index]
            if known is None:
                if found != probe.ABSENT:
                    return None
            elif probe.hash_file(stamp["paths"][index]) != known:
                return None
            refreshed = refreshed or signatures[index] is not None
    if any(probe.command_output(each) != known for each, known in stamp["commands"].items()):
        return None
    if refreshed:
        _write(path, stamp)
    result: Result = stamp["result"]
    return result


def _path(cache: str, key: str) -> str:
    return os.path.join(cache, FOLDER, f"{crc32(ascii(key).encode()):08x}")


def _checksum(payload: bytes) -> bytes:
    return crc32(payload).to_bytes(4, "little")


def _read(path: str) -> "Any":
    try:
        with open(path, "rb", buffering=0) as stream:
            data = stream.read()
        payload = data[4:]
        return marshal.loads(payload) if data[:4] == _checksum(payload) else None
    except (OSError, EOFError, ValueError):
        return None


def _write(path: str, stamp: "Any") -> None:
    """In place: the checksum turns a torn or lost write into a miss."""
    payload = marshal.dumps(stamp)
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as stream:
            stream.write(_checksum(payload) + payload)
    except OSError:
        pass
