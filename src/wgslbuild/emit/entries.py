"""The digest step: each built entry point with its digest and what the manifest says of it."""

import functools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import tomli_w

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.checks.module import Module
from wgslbuild.digests.order import sorted_keys
from wgslbuild.digests.refs import entry_digest, entry_key, kernel_ref
from wgslbuild.store.steps import Steps
from wgslbuild.wgsl.facts import ManifestEntry
from wgslbuild.wgsl.structs import structs_reached

to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


@dataclass(frozen=True)
class Entry:
    """It keeps its lines of each output, so that a save in a watcher formats only what changed."""

    key: str
    manifest: ManifestEntry
    inputs: dict[str, str]

    @functools.cached_property
    def ref(self) -> dict[str, str]:
        return kernel_ref(self.manifest["kernel"], self.manifest["entry"], self.manifest["digest"])

    @functools.cached_property
    def table_line(self) -> bytes:
        return f'  {to_json(self.key)}: "{self.manifest["digest"]}"'.encode()

    @functools.cached_property
    def ref_line(self) -> bytes:
        return f"  {to_json(self.key)}: {to_json(self.ref)}".encode()

    @functools.cached_property
    def manifest_line(self) -> bytes:
        return f"    {to_json(self.key)}: {to_json(self.manifest)}".encode()

    @functools.cached_property
    def lock_section(self) -> bytes:
        section: dict[str, Any] = {"digest": self.manifest["digest"], "inputs": self.inputs}
        if "params" in self.manifest:
            section["params"] = self.manifest["params"]
        return tomli_w.dumps({"entries": {self.key: section}}).encode()


def collect_entries(modules: Iterable[Module], steps: Steps) -> dict[str, Entry]:
    """By key, in the order of the digest table."""
    entries: dict[str, Entry] = {}
    for module in modules:
        kernel = module.kernel
        identity = kernel.name, kernel.group, repr(kernel.params), *kernel.inputs.items()
        key = "entries", module.key, kernel.wanted, identity
        entries.update(steps.memo(key, functools.partial(_entries, module)))
    order = steps.memo(("order", *entries), lambda: sorted_keys(list(entries)))
    return {key: entries[key] for key in order}


def shared_ref_ids(entries: dict[str, Entry], modules: Iterable[Module]) -> Iterator[Diagnostic]:
    by_name = {module.kernel.name: module for module in modules}
    first_with_id: dict[str, str] = {}
    for key, entry in entries.items():
        if (first := first_with_id.setdefault(entry.ref["id"], key)) != key:
            module = by_name[entry.manifest["kernel"]]
            point = module.entries[entry.manifest["entry"]]
            yield module.kernel.diagnostic(
                "warning",
                "ref-id",
                f"{key} and {first} have the same ref id, '{entry.ref['id']}'",
                point.line,
                point.column,
                entry=point.name,
                hint="an id keeps only a-z and 0-9: rename one of the two",
            )


def _entries(module: Module) -> dict[str, Entry]:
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
        manifest = cast(ManifestEntry, described | _facts(module, name, described["digest"]))
        entries[key] = Entry(key, manifest, dict(kernel.inputs))
    return entries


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
