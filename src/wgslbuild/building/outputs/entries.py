"""Each built entry point, with its digest and its lines in every output file."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from wgslbuild.base.order import sorted_keys
from wgslbuild.base.refs import entry_digest, entry_key, kernel_ref
from wgslbuild.building.outputs.interface import interface_digest
from wgslbuild.building.runtimes.generate import Description, describe
from wgslbuild.building.units.grids import grids_of
from wgslbuild.building.units.shader import Shader
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.language.wgsl.facts import ManifestEntry
from wgslbuild.language.wgsl.structs import structs_reached

if TYPE_CHECKING:
    from wgslbuild.building.runtimes.derived import DerivedEntry

to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


@dataclass
class Entry:
    """It holds its lines of each output, so that a build formats only the entries that changed."""

    table_line: bytes
    ref_line: bytes
    manifest_line: bytes
    lock_section: bytes
    description: Description
    derived: "DerivedEntry | None"
    """Its part of the registry, if the project keeps none of its own."""

    @property
    def kernel(self) -> str:
        return self.description.export.kernel

    @property
    def digest(self) -> str:
        return self.description.export.digest

    @functools.cached_property
    def manifest(self) -> ManifestEntry:
        """Most builds need only the line, which is far quicker to store and load."""
        (manifest,) = json.loads(b"{%b}" % self.manifest_line).values()
        return cast(ManifestEntry, manifest)


def entries_of(shader: Shader) -> dict[str, Entry]:
    """Returns the shader's entries by key."""
    derive = shader.unit.registry is None
    return {
        entry_key(shader.name, name): make_entry(_manifest(shader, name), shader.inputs, derive)
        for name in shader.entries
    }


def in_table_order(db: Database, entries: dict[str, Entry]) -> dict[str, Entry]:
    return {key: entries[key] for key in _table_order(db, tuple(entries))}


def make_entry(manifest: ManifestEntry, inputs: Mapping[str, str], derive: bool) -> Entry:
    key, digest = entry_key(manifest["kernel"], manifest["entry"]), manifest["digest"]
    quoted, ref = to_json(key), kernel_ref(manifest["kernel"], manifest["entry"], digest)
    derived = None
    if derive:
        from wgslbuild.building.runtimes.derived import derive_entry

        derived = derive_entry(manifest)
    return Entry(
        f'  {quoted}: "{digest}"'.encode(),
        f"  {quoted}: {to_json(ref)}".encode(),
        f"    {quoted}: {to_json(manifest)}".encode(),
        _lock_section(key, manifest, inputs).encode(),
        describe(key, manifest),
        derived,
    )


def _lock_section(key: str, manifest: ManifestEntry, inputs: Mapping[str, str]) -> str:
    """tomli_w escapes one character at a time, so the digests, which need none, bypass it."""
    import tomli_w

    table = f"entries.{_toml_key(key)}"
    files = "".join([f'{_toml_key(name)} = "{digest}"\n' for name, digest in inputs.items()])
    section = f'[{table}]\ndigest = "{manifest["digest"]}"\n\n[{table}.inputs]\n{files}'
    if "params" in manifest:
        section += "\n" + tomli_w.dumps({"entries": {key: {"params": manifest["params"]}}})
    return section


@functools.lru_cache(maxsize=256)
def _toml_key(name: str) -> str:
    import tomli_w

    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")


@query
def _table_order(db: Database, keys: tuple[str, ...]) -> list[str]:
    return sorted_keys(list(keys))


def _manifest(shader: Shader, name: str) -> ManifestEntry:
    unit, digest = shader.unit, entry_digest(shader.text, name)
    manifest: dict[str, Any] = {"digest": digest, "kernel": unit.name, "entry": name}
    if unit.group is not None:
        manifest["group"] = unit.group
    if params := unit.params:
        manifest["params"] = dict(sorted(params.items()))
    if grid := grids_of(shader).by_entry.get(name):
        manifest["grid"] = grid
    manifest |= _facts(shader, name, digest)
    manifest["interfaceDigest"] = interface_digest(manifest)
    return cast(ManifestEntry, manifest)


def _facts(shader: Shader, name: str, digest: str) -> dict[str, Any]:
    if shader.facts:
        facts = shader.facts["entries"][name]
        return {**facts, "structs": structs_reached(facts["bindings"], shader.facts["structs"])}
    _, stage, line, column = shader.entries[name]
    lists = ("workgroupVariables", "bindings", "overrides", "requiredFeatures", "pipelines")
    return {
        "reflected": False,
        "stage": stage,
        "line": line,
        "column": column,
        "workgroupSize": None,
        "workgroupBytes": None,
        **{field: [] for field in lists},
        "requiredLanguageFeatures": [],
        "requiredLimits": {},
        "semanticDigest": digest,
        "structs": {},
    }
