"""The registry of a project that keeps none by hand, derived from its config and reflection.

An operation is a `[kernel.NAME]` table, or else a file. Its variants are its entry points, once
for each listed set of pipeline constants.
"""

import functools
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from wgslbuild.building.routing.matcher import js_string
from wgslbuild.building.runtimes.rendering import json_block, quote, render, to_json
from wgslbuild.building.units.scan import kernel_name
from wgslbuild.inputs.project.registry import BINDING_TYPES, Registry
from wgslbuild.language.wgsl.facts import (
    Binding,
    EntryFacts,
    ManifestEntry,
    PipelineFacts,
    StructFacts,
)

T = TypeVar("T")

_FIELD = itemgetter("name", "type", "offset")


class DerivedEntry(NamedTuple):
    """One entry's part of the registry, as lines of JSON."""

    operation: str
    variants: tuple[tuple[str, tuple[str, ...]], ...]
    bindings: tuple[str, ...]
    uniforms: str


def derive_entry(entry: ManifestEntry) -> DerivedEntry:
    operation, names = _names(entry)
    pipelines: list[PipelineFacts | EntryFacts] = [*entry["pipelines"]] or [entry]
    # The schema has room for one uniform block.
    block = next((binding for binding in entry["bindings"] if binding["type"] == "uniform"), None)
    uniforms = registry_uniforms(block, entry["structs"])
    fields = tuple(map(_FIELD, uniforms["fields"])) if uniforms else ()
    listed = (registry_binding(binding) for binding in entry["bindings"] if is_listable(binding))
    return DerivedEntry(
        operation,
        tuple(zip(names, [tuple(_variant_lines(entry, p)) for p in pipelines], strict=True)),
        tuple([_object_json(*binding.items()) for binding in listed]),
        _uniforms_json(uniforms["size"], fields) if uniforms else "null",
    )


# Kernels repeat each other's bindings and uniform blocks.
@functools.lru_cache(maxsize=1024)
def _object_json(*members: tuple[str, int | str]) -> str:
    return to_json(dict(members))


@functools.lru_cache(maxsize=256)
def _uniforms_json(size: int, fields: tuple[tuple[str, str, int], ...]) -> str:
    lines = [
        f'{{"name": {quote(name)}, "type": {quote(type_)}, "offset": {offset}}}'
        for name, type_, offset in fields
    ]
    return f'{{"size": {size}, "fields": {json_block(lines, "")}}}'


def derived_registry(entries: Iterable[DerivedEntry]) -> str:
    grouped: dict[str, list[DerivedEntry]] = {}
    for entry in entries:
        grouped.setdefault(entry.operation, []).append(entry)
    operations = [_operation_json(name, members) for name, members in grouped.items()]
    return render("registry.json", operations=",\n".join(operations))


def variant_features(
    entries: Mapping[str, ManifestEntry], registry: Registry | None
) -> dict[str, dict[str, set[str]]]:
    """Returns each variant's features: those that the registry lists or the shader enables."""
    operations: dict[str, dict[str, set[str]]] = {}
    if registry is None:
        for entry in entries.values():
            operation, names = _names(entry)
            for name in names:
                _add(operations.setdefault(operation, {}), name, set(entry["requiredFeatures"]))
        return operations
    for variant in registry.variants:
        key = kernel_name(variant.key)
        enabled = entries[key]["requiredFeatures"] if key in entries else ()
        operations.setdefault(variant.operation, {})[variant.name] = {*variant.features, *enabled}
    return operations


def is_listable(binding: Binding) -> bool:
    return None not in (binding["group"], binding["binding"]) and binding["type"] in BINDING_TYPES


def registry_binding(binding: Binding) -> dict[str, Any]:
    listed = {"index": binding["binding"], "name": binding["name"], "type": binding["type"]}
    return {"group": binding["group"], **listed} if binding["group"] else listed


def registry_uniforms(
    binding: Binding | None, structs: Mapping[str, StructFacts]
) -> dict[str, Any] | None:
    """Describes a uniform block, or returns `None` if there is none or its layout is unknown."""
    if binding is None or binding.get("minSize") is None:
        return None
    shape = binding["shape"]
    fields = [{"name": binding["name"], "type": binding["wgslType"], "offset": 0}]
    if isinstance(shape, dict) and shape["kind"] == "struct":
        fields = [
            {"name": member["name"], "type": member["type"], "offset": member["offset"]}
            for member in structs[shape["name"]]["members"]
        ]
    return {"size": binding["minSize"], "fields": fields}


def _names(entry: ManifestEntry) -> tuple[str, list[str]]:
    """The operation, and a variant's name for each set of constants: `f16_64`, `default`."""
    kernel = entry["kernel"]
    stem = kernel[: -len(".wgsl")] if kernel.lower().endswith(".wgsl") else kernel
    operation = entry.get("group", stem)
    words = []
    if "params" in entry and (file := stem.rpartition("/")[2]) != operation:
        words.append(file.removeprefix(f"{operation}_"))
    if entry["entry"] != "main":
        words.append(entry["entry"])
    sets = [pipeline["constants"] for pipeline in entry["pipelines"]]
    suffixes = [[f"{k}_{js_string(v)}" for k, v in constants.items()] for constants in sets]
    return operation, [
        "_".join([*words, *suffix]) or "default" for suffix in (suffixes if len(sets) > 1 else [[]])
    ]


def _add(variants: dict[str, T], name: str, value: T) -> None:
    """If two entries get the same name, the later ones are numbered."""
    unique, number = name, len(variants)
    while unique in variants:
        number += 1
        unique = f"{name}_{number}"
    variants[unique] = value


def _variant_lines(entry: ManifestEntry, pipeline: PipelineFacts | EntryFacts) -> list[str]:
    lines = [f'"wgsl": {quote(entry["kernel"])}', f'"entryPoint": {quote(entry["entry"])}']
    if pipeline["workgroupSize"] and None not in pipeline["workgroupSize"]:
        lines.append(f'"workgroup": {pipeline["workgroupSize"]}')
    lines.append(f'"requires": {to_json(entry["requiredFeatures"])}')
    if constants := pipeline.get("constants"):
        lines.append(f'"wgslOverrides": {to_json(constants)}')
    if pipeline["workgroupBytes"]:
        lines.append(f'"sharedMemory": {pipeline["workgroupBytes"]}')
    return lines


def _operation_json(operation: str, members: list[DerivedEntry]) -> str:
    first = members[0]
    common = set(first.bindings).intersection(*[member.bindings for member in members])
    base_uniforms = first.uniforms if all(m.uniforms == first.uniforms for m in members) else "null"
    variants: dict[str, str] = {}
    for member in members:
        overrides = []
        if own := [line for line in member.bindings if line not in common]:
            overrides.append(f'"bindingsOverride": {json_block(own, " " * 10)}')
        if member.uniforms != base_uniforms:
            overrides.append(f'"uniformsOverride": {_indented(member.uniforms, 10)}')
        for name, lines in member.variants:
            _add(variants, name, json_block([*lines, *overrides], " " * 8, "{}"))
    parts = [
        '"description": "Derived by wgslbuild"',
        f'"baseBindings": {json_block([b for b in first.bindings if b in common], " " * 6)}',
        f'"baseUniforms": {_indented(base_uniforms, 6)}',
        '"variants": '
        + json_block([f"{quote(name)}: {text}" for name, text in variants.items()], " " * 6, "{}"),
    ]
    return f"    {quote(operation)}: {json_block(parts, '    ', '{}')}"


def _indented(text: str, columns: int) -> str:
    return text.replace("\n", "\n" + " " * columns)
