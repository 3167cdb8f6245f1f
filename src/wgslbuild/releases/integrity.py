"""Checking that a release is consistent: files against hashes, and digests against the WGSL."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.jsontext import parse_json
from wgslbuild.base.refs import entry_digest, entry_key
from wgslbuild.base.text import decode
from wgslbuild.base.tomltext import TomlDocument
from wgslbuild.building.runtimes.bundling import CHUNKS_FOLDER, read_chunk
from wgslbuild.building.runtimes.rendering import PYTHON_PACKAGE
from wgslbuild.inputs.project.output_names import LOCK, MANIFEST, REFS, TABLE_JS, TABLE_JSON
from wgslbuild.releases.checksums import format_sums, hash_all, parse_sums
from wgslbuild.releases.layout import (
    DESCRIPTION,
    DIGESTS_FOLDER,
    FILE_LIST,
    Identity,
    read_description,
)
from wgslbuild.releases.manifest import Entries, read_entries
from wgslbuild.releases.npm import NPM_TOP
from wgslbuild.releases.reading import ReleaseContents

Table = Mapping[str, str | None]
"""The digest that a file gives for each key, or `None` where it gives something else."""

_KERNELS_MODULE = "js/kernels.js"
_SCRIPT_ROW = re.compile(r'^\s*("(?:[^"\\\n]|\\.)*"): "([0-9a-f]{64})",?$', re.MULTILINE)


class Sound(NamedTuple):
    identity: Identity
    entries: Entries


def check_contents(contents: ReleaseContents) -> Sound:
    """Raises an `InputError` with every fault of the first stage that has any."""
    # A newer format may list its files in another way, so it is named before anything is checked.
    identity = read_description(_needed(contents, DESCRIPTION), contents.display(DESCRIPTION))
    if faults := list(_file_faults(contents)):
        raise InputError.of(faults)
    if contents.top not in (None, identity.stem):
        problem = f"the top folder is '{contents.top}', and should be '{identity.stem}'"
        raise InputError(problem, file=contents.path)
    entries = read_entries(_needed(contents, MANIFEST), contents.display(MANIFEST))
    digests = {key: entry["digest"] for key, entry in entries.items()}
    if faults := [
        *_digest_faults(contents, entries),
        *_table_faults(contents, digests),
        *_chunk_faults(contents, digests),
    ]:
        raise InputError.of(faults)
    return Sound(identity, entries)


def _needed(contents: ReleaseContents, name: str) -> bytes:
    if name not in contents.files:
        is_npm = contents.top == NPM_TOP
        hint = "verify the .tar.gz: that checks the npm tarball beside it too" if is_npm else None
        problem = f"this is not a whole release: it has no {name}"
        raise InputError(problem, file=contents.path, hint=hint)
    return contents.files[name]


def _fault(contents: ReleaseContents, name: str, problem: str) -> Diagnostic:
    return Diagnostic("error", "digest", problem, contents.display(name))


def _file_faults(contents: ReleaseContents) -> Iterator[Diagnostic]:
    file_list = _needed(contents, FILE_LIST)
    listed = parse_sums(file_list, contents.display(FILE_LIST))
    # The list cannot contain its own hash, so only one exact form of it is accepted.
    if format_sums(listed) != file_list:
        yield _fault(contents, FILE_LIST, "the list has been rewritten")
    hashes = hash_all({name: data for name, data in contents.files.items() if name != FILE_LIST})
    for name in sorted(listed | hashes):
        if name not in hashes:
            yield _fault(contents, name, f"the file is in {FILE_LIST}, and is missing")
        elif name not in listed:
            yield _fault(contents, name, f"an extra file: it is not in {FILE_LIST}")
        elif listed[name] != hashes[name]:
            yield _fault(contents, name, f"the file does not match its sha256 in {FILE_LIST}")


def _digest_faults(contents: ReleaseContents, entries: Entries) -> Iterator[Diagnostic]:
    for key, described in entries.items():
        kernel, _, entry = key.rpartition("#")
        name = f"wgsl/{kernel}"
        if entry_key(str(described.get("kernel")), str(described.get("entry"))) != key:
            yield _fault(contents, MANIFEST, f"the entry {key} describes another kernel")
        elif name not in contents.files:
            yield _fault(contents, name, f"the WGSL of {key} is missing")
        else:
            # Replacing bytes that are not UTF-8 changes the digest, as it should.
            digest = entry_digest(contents.files[name].decode(errors="replace"), entry)
            if digest != described["digest"]:
                problem = f"{key} has the digest {digest}, not the manifest's {described['digest']}"
                yield _fault(contents, name, problem)


def _script_table(text: str, file: str) -> Table:
    return {parse_json(key, file): digest for key, digest in _SCRIPT_ROW.findall(text)}


def _json_table(text: str, file: str) -> Table:
    return {key: at.text() for key, at in Cursor.root(JsonDocument(text, file)).entries().items()}


def _refs_table(text: str, file: str) -> Table:
    refs = Cursor.root(JsonDocument(text, file)).entries()
    return {key: (ref["digest"].text() or "").removeprefix("sha256:") for key, ref in refs.items()}


def _lock_table(text: str, file: str) -> Table:
    entries = Cursor.root(TomlDocument(text, file, InputError))["entries"].entries()
    return {key: entry["digest"].text() for key, entry in entries.items()}


_TABLES: Mapping[str, Callable[[str, str], Table]] = {
    f"{DIGESTS_FOLDER}/{TABLE_JSON}": _json_table,
    f"{DIGESTS_FOLDER}/{TABLE_JS}": _script_table,
    f"{DIGESTS_FOLDER}/{LOCK}": _lock_table,
    REFS: _refs_table,
    "js/digests.js": _script_table,
    f"{PYTHON_PACKAGE}/digests.json": _json_table,
}


def _table_faults(contents: ReleaseContents, digests: Mapping[str, str]) -> Iterator[Diagnostic]:
    for name, read in _TABLES.items():
        try:
            table = read(decode(_needed(contents, name), name), name)
        except InputError:
            yield _fault(contents, name, "the digest table is missing or cannot be read")
            continue
        for key in {**digests, **table}:
            if key not in digests or table.get(key) != digests[key]:
                yield _fault(contents, name, f"it and the manifest disagree on {key}")
                break


def _chunk_faults(contents: ReleaseContents, digests: Mapping[str, str]) -> Iterator[Diagnostic]:
    """The copies of the WGSL that bundlers take. Release 0.1.0 wrote none."""
    missing = dict(digests) if _KERNELS_MODULE in contents.files else {}
    for name in filter(lambda name: name.startswith(CHUNKS_FOLDER), contents.files):
        try:
            exports = read_chunk(contents.files[name].decode())
        except (ValueError, LookupError):
            yield _fault(contents, name, "the kernels in this module cannot be read")
            continue
        for key, (digest, source) in exports.items():
            if not missing.pop(key, None) == digest == entry_digest(source, key.rpartition("#")[2]):
                yield _fault(contents, name, f"it and the manifest disagree on {key}")
    if missing:
        yield _fault(contents, _KERNELS_MODULE, f"it lacks {next(iter(missing))}")
