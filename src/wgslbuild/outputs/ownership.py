"""Which files in `out/` a build wrote. Only those may be overwritten or pruned.

The folder keeps a list of them, because the answer must not depend on the cache. The list also says
where each linked folder led. If a link appears later, the files behind it are not ours.
"""

import json
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import ConfigError, InputError
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.paths import path_fault
from wgslbuild.base.text import decode
from wgslbuild.db.files import Files, join
from wgslbuild.db.trace import MARKER
from wgslbuild.outputs.names import OWNED_LIST, REFS

_FORMAT = 1


class Owned(NamedTuple):
    files: set[str]
    links: dict[str, str]
    """Where each linked folder leads, from `out/`."""

    def to_bytes(self) -> bytes:
        links = f' "links": {json.dumps(self.links, sort_keys=True)},' if self.links else ""
        listed = json.dumps(sorted(self.files), separators=(",\n", ":"))
        return f'{{"format": {_FORMAT},{links} "files":\n{listed}}}\n'.encode()

    def still_at(self, links: Mapping[str, str]) -> set[str]:
        """The files whose folders lead where they did when the list was written."""
        moved = {name for name in {*links, *self.links} if links.get(name) != self.links.get(name)}
        if not moved:
            return self.files
        return {name for name in self.files if moved.isdisjoint(folders_of([name]))}


def folders_of(names: Iterable[str]) -> set[str]:
    """Every folder on the way to these files."""
    folders: set[str] = set()
    for name in names:
        while (name := name.rpartition("/")[0]) and name not in folders:
            folders.add(name)
    return folders


def parse_owned(data: bytes | None, file: str) -> Owned | None:
    """`None` if the list is absent or damaged. One in a newer format is refused."""
    try:
        root = Cursor.root(JsonDocument(decode(data or b"", file), file))
    except InputError:
        return None
    if not root["format"].whole(least=1):
        return None
    try:
        root.format_version(_FORMAT)
    except InputError as error:
        raise ConfigError(str(error), file=file, hint="upgrade wgslbuild") from None
    files = {name for name in root["files"].texts() if not path_fault(name)}
    return Owned(files, {name: at.text() or "" for name, at in root["links"].entries().items()})


class OwnedByRefs:
    """What is ours in a folder that has lost its hidden list, as a copy of it may have."""

    def __init__(self, refs: bytes | None) -> None:
        try:
            keys = Cursor.root(JsonDocument(decode(refs or b"", REFS), REFS)).entries()
        except InputError:
            keys = None
        self._kernels = None if keys is None else {f"wgsl/{key.rpartition('#')[0]}" for key in keys}

    def __contains__(self, name: object) -> bool:
        if self._kernels is None:
            return False
        return name in self._kernels or not str(name).startswith("wgsl/")


def written_by_builds(files: Files, out: str) -> Container[str]:
    """The names under `out`, for a search that must not take outputs for inputs."""
    file, refs = (files.display(join(out, name)) for name in (OWNED_LIST, REFS))
    owned = parse_owned(files.depend_on(MARKER, file), file)
    return owned.files if owned else OwnedByRefs(files.depend_on(MARKER, refs))
