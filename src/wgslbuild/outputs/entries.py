"""The digest step: each built entry point with its digest and what the manifest says of it."""

import functools
import json
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, cast

import tomli_w

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.checks.module import Module
from wgslbuild.db.sheet import Sheet
from wgslbuild.db.steps import Steps
from wgslbuild.outputs.interface import interface_digest
from wgslbuild.outputs.order import sorted_keys
from wgslbuild.outputs.refs import entry_digest, entry_key, kernel_ref
from wgslbuild.wgsl.facts import ManifestEntry
from wgslbuild.wgsl.structs import structs_reached

to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class Entry(NamedTuple):
    """It keeps its lines of each output, so that a build formats only the entries that changed."""

    key: str
    manifest: ManifestEntry
    ref_id: str
    table_line: bytes
    ref_line: bytes
    manifest_line: bytes
    lock_section: bytes


def collect_entries(modules: Iterable[Module], steps: Steps) -> dict[str, Entry]:
    """By key, in the order of the digest table."""
    entries: dict[str, Entry] = {}
    for module in modules:
        kernel = module.kernel
        identity = kernel.name, kernel.group, repr(kernel.params), *kernel.inputs.items()
        key = "entries", module.key, kernel.wanted, identity
        entries.update(steps.memo(key, functools.partial(_entries, module, key, steps.sheet)))
    order = steps.memo(("order", *entries), lambda: sorted_keys(list(entries)))
    return {key: entries[key] for key in order}


def entry_from_manifest(key: str, manifest: ManifestEntry) -> Entry:
    """For an entry of an earlier build. Its inputs are not known, so it is not for a lock file."""
    return Entry(key, manifest, *_lines(key, manifest, {}))


def shared_ref_ids(entries: dict[str, Entry], modules: Iterable[Module]) -> Iterator[Diagnostic]:
    by_name = {module.kernel.name: module for module in modules}
    first_with_id: dict[str, str] = {}
    for key, entry in entries.items():
        if (first := first_with_id.setdefault(entry.ref_id, key)) != key:
            module = by_name[entry.manifest["kernel"]]
            point = module.entries[entry.manifest["entry"]]
            yield module.kernel.diagnostic(
                "warning",
                "ref-id",
                f"{key} and {first} have the same ref id, '{entry.ref_id}'",
                point.line,
                point.column,
                entry=point.name,
                hint="an id keeps only a-z and 0-9: rename one of the two",
            )


def _entries(module: Module, identity: Hashable, sheet: Sheet) -> dict[str, Entry]:
    kernel = module.kernel
    entries = {}
    for name in module.entries:
        described: dict[str, Any] = {
            "digest": entry_digest(kernel.text, name),
            "kernel": kernel.name,
            "entry": name,
        }
        if kernel.group is not None:
            described["group"] = kernel.group
        if kernel.params:
            described["params"] = dict(sorted(kernel.params.items()))
        key = entry_key(kernel.name, name)
        described |= _facts(module, name, described["digest"])
        described["interfaceDigest"] = interface_digest(described)
        manifest = cast(ManifestEntry, described)
        lines = sheet.get((identity, name), functools.partial(_lines, key, manifest, kernel.inputs))
        entries[key] = Entry(key, manifest, *lines)
    return entries


def _lines(
    key: str, manifest: ManifestEntry, inputs: Mapping[str, str]
) -> tuple[str, bytes, bytes, bytes, bytes]:
    quoted, digest = to_json(key), manifest["digest"]
    ref = kernel_ref(manifest["kernel"], manifest["entry"], digest)
    locked: dict[str, Any] = {"digest": digest, "inputs": inputs}
    if "params" in manifest:
        locked["params"] = manifest["params"]
    return (
        ref["id"],
        f'  {quoted}: "{digest}"'.encode(),
        f"  {quoted}: {to_json(ref)}".encode(),
        f"    {quoted}: {to_json(manifest)}".encode(),
        tomli_w.dumps({"entries": {key: locked}}).encode(),
    )


def _facts(module: Module, name: str, digest: str) -> dict[str, Any]:
    if module.facts:
        facts = module.facts["entries"][name]
        return {**facts, "structs": structs_reached(facts["bindings"], module.facts["structs"])}
    _, stage, line, column = module.entries[name]
    lists = ("workgroupVariables", "bindings", "overrides", "requiredFeatures", "pipelines")
    return {
        "reflected": False,
        "stage": stage,
        "line": line,
        "column": column,
        "workgroupSize": None,
        "workgroupBytes": None,
        **{field: [] for field in lists},
        "requiredLimits": {},
        "semanticDigest": digest,
        "structs": {},
    }
