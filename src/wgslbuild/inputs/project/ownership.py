"""Which files in `out/` a build wrote. Only those may be overwritten or pruned.

The folder keeps a list of them, because the answer must not depend on the cache. The list also says
where each linked folder led. If a link appears later, the files behind it are not ours.
"""

import contextlib
import json
import os
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from typing import NamedTuple

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import ConfigError, InputError
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.paths import path_fault
from wgslbuild.base.text import decode
from wgslbuild.inputs.db.files import Files, is_within, join
from wgslbuild.inputs.db.trace import MARKER
from wgslbuild.inputs.project.output_names import OUT_NAMES, OWNED_LIST, REFS

_FORMAT = 1


class Owned(NamedTuple):
    files: set[str]
    links: dict[str, str] | None
    """Where each linked folder leads. Release 0.1.0 did not say."""

    def to_bytes(self) -> bytes:
        links = json.dumps(self.links, sort_keys=True)
        listed = json.dumps(sorted(self.files), separators=(",\n", ":"))
        return f'{{"format": {_FORMAT}, "links": {links}, "files":\n{listed}}}\n'.encode()

    def still_at(self, links: Mapping[str, str]) -> set[str]:
        """The files whose folders still resolve to where they did when the list was written."""
        before = links if self.links is None else self.links
        moved = {name for name in {*links, *before} if links.get(name) != before.get(name)}
        return outside(self.files, moved)


def outside(names: set[str], folders: Collection[str]) -> set[str]:
    """Returns the files that are in none of the folders."""
    return {name for name in names if not folders_of([name]) & {*folders}} if folders else names


def folders_of(names: Iterable[str]) -> set[str]:
    """Every folder on the way to these files."""
    folders: set[str] = set()
    for name in names:
        while (name := name.rpartition("/")[0]) and name not in folders:
            folders.add(name)
    return folders


def parse_owned(data: bytes | None, file: str) -> Owned | None:
    """Parses the list of outputs, or returns `None` if it is absent or damaged.

    A newer format is refused.
    """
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
    links = {name: at.text() or "" for name, at in root["links"].entries().items()}
    return Owned(files, links if root["links"] else None)


class OwnedByRefs:
    """Which files a build wrote, for a folder that has lost its hidden list of them."""

    def __init__(self, refs: bytes | None) -> None:
        self._kernels: set[str] | None = None
        with contextlib.suppress(InputError):
            root = Cursor.root(JsonDocument(decode(refs or b"", REFS), REFS))
            keys = [key for key, ref in root.entries().items() if ref.required("digest").text()]
            root.faults.raise_faults()
            self._kernels = {f"wgsl/{key.rpartition('#')[0]}" for key in keys}

    def __contains__(self, name: object) -> bool:
        top = str(name).partition("/")[0]
        return self._kernels is not None and (
            name in self._kernels if top == "wgsl" else top in OUT_NAMES
        )


def output_test(files: Files, out: str) -> Callable[[str], bool]:
    """Tells whether a build wrote a file under `out`, by its real path, wherever links put it."""
    file, refs = (files.display(join(out, name)) for name in (OWNED_LIST, REFS))
    owned = parse_owned(files.depend_on(MARKER, file), file)
    ours: Container[str] = owned.files if owned else OwnedByRefs(files.depend_on(MARKER, refs))
    folders = ["", *(f"{name}/" for name in (owned and owned.links) or ())]
    places = {folder: files.real_path(os.path.normpath(join(out, folder))) for folder in folders}
    return lambda path: any(
        is_within(path, real) and folder + os.path.relpath(path, real).replace(os.sep, "/") in ours
        for folder, real in places.items()
    )
