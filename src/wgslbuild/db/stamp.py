"""The no-op shortcut: a build's printed result, valid while all that it looked at is the same.

Checking a stamp costs a `stat` a file and no imports to speak of. Where a signature differs or
cannot vouch, the content decides, so a touched file is still a no-op and a disguised edit is not.
"""

from wgslbuild.db import probe, records

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from wgslbuild.db.files import Files

Result = tuple[int, str, str]
"""Exit status, standard output and standard error."""


def save(cache: str, key: str, files: "Files", tools: "Iterable[str]", result: Result) -> None:
    """`tools` are paths that void the stamp when their signature changes at all."""
    seen = files.inputs | files.outputs
    stamp = {
        "tools": [(path, probe.signature(path)) for path in tools],
        "paths": list(seen),
        "signatures": [each.signature for each in seen.values()],
        "hashes": [each.hash for each in seen.values()],
        "folders": [[path, *each] for path, each in files.folders.items()],
        "commands": files.commands,
        "result": result,
    }
    records.save(cache, key, stamp)


def replay(cache: str, key: str) -> Result | None:
    stamp = records.load(cache, key)
    if stamp is None:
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
        records.save(cache, key, stamp)
    result: Result = stamp["result"]
    return result
