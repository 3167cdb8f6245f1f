"""A copy of a hand-kept registry, corrected wherever it disagrees with the shaders."""

import functools
import operator
from collections.abc import Mapping
from typing import Any

from wgslbuild.base.jsonedit import set_values
from wgslbuild.base.jsontext import JsonPath
from wgslbuild.building.checks.drift import uniform_block, variant_drift
from wgslbuild.building.runtimes.derived import is_listable, registry_binding, registry_uniforms
from wgslbuild.building.units.scan import kernel_name
from wgslbuild.inputs.project.registry import Registry, RegistryVariant, is_field_map
from wgslbuild.language.wgsl.facts import EntryFacts, ModuleFacts

_BASE_KEYS = {"bindingsOverride": "baseBindings", "uniformsOverride": "baseUniforms"}


def correct_registry(registry: Registry, modules: Mapping[str, ModuleFacts]) -> str:
    """Only values with a drift finding change. `modules` is by kernel path."""
    operations: dict[str, list[tuple[RegistryVariant, dict[str, Any]]]] = {}
    for variant in registry.variants:
        module = modules.get(kernel_name(variant.wgsl))
        fixes = _fixes(registry, variant, module) if module else {}
        operations.setdefault(variant.operation, []).append((variant, fixes))
    values: dict[JsonPath, Any] = {}
    for members in operations.values():
        values.update(_placed(registry, members))
    return set_values(registry.text, values)


def _at(registry: Registry, path: JsonPath) -> Any:
    return functools.reduce(operator.getitem, path, registry.data)


def _placed(
    registry: Registry, members: list[tuple[RegistryVariant, dict[str, Any]]]
) -> dict[JsonPath, Any]:
    """A fix that every variant of an operation needs is applied to the operation's base."""
    first, first_fixes = members[0]
    shared = [
        key
        for key in _BASE_KEYS
        if key in first_fixes
        and all(
            fixes.get(key) == first_fixes[key] and not _at(registry, variant.path).get(key)
            for variant, fixes in members
        )
    ]
    values = {}
    for variant, fixes in members:
        for key, value in fixes.items():
            path = (*first.path[:2], _BASE_KEYS[key]) if key in shared else (*variant.path, key)
            if key == "bindingsOverride":
                value = _merged(_at(registry, path[:-1]).get(path[-1]) or [], value)
            values[path] = value
    return values


def _merged(listed: list[dict[str, Any]], fixed: list[dict[str, Any]]) -> list[dict[str, Any]]:
    slots = {
        (binding.get("group") or 0, binding["index"]): binding for binding in (*listed, *fixed)
    }
    return [slots[slot] for slot in sorted(slots)]


def _fixes(registry: Registry, variant: RegistryVariant, module: ModuleFacts) -> dict[str, Any]:
    codes = {finding.code for finding in variant_drift(registry, variant, module)}
    if not codes:
        return {}
    entry = module["entries"][variant.entry]
    fixes: dict[str, Any] = {}
    if codes & {"binding-type", "binding-missing"}:
        fixes["bindingsOverride"] = _bindings(registry, variant, entry, "binding-missing" in codes)
    if codes & {"uniform-size", "uniform-field"} and (
        block := _uniforms(registry, variant, module)
    ):
        fixes["uniformsOverride"] = block
    if "workgroup-size" in codes:
        sets = (
            pipeline
            for pipeline in entry["pipelines"]
            if pipeline["constants"] == variant.constants
        )
        size = next((pipeline["workgroupSize"] for pipeline in sets), entry["workgroupSize"])
        pairs = zip(size or (), variant.workgroup or (), strict=True)
        fixes["workgroup"] = [real or stated for real, stated in pairs]
    if "feature-undeclared" in codes:
        lacking = [name for name in entry["requiredFeatures"] if name not in variant.features]
        fixes["requires"] = [*variant.requires, *lacking]
    return fixes


def _bindings(
    registry: Registry, variant: RegistryVariant, entry: EntryFacts, shifted: bool
) -> list[dict[str, Any]]:
    """A binding keeps the user's name, unless one is missing and the names may have shifted."""
    listed = {(binding.group, binding.index): binding for binding in variant.bindings or ()}
    fixed = []
    for used in filter(is_listable, entry["bindings"]):
        stated = listed.get((used["group"] or 0, used["binding"] or 0))
        if stated is None:
            fixed.append(registry_binding(used))
        elif stated.type != used["type"]:
            changes = registry_binding(used) if shifted else {"type": used["type"]}
            fixed.append({**_at(registry, stated.path), **changes})
    return fixed


def _uniforms(
    registry: Registry, variant: RegistryVariant, module: ModuleFacts
) -> dict[str, Any] | None:
    """The shader's block, in the form that the user wrote theirs, with their other keys."""
    binding = uniform_block(variant, module["entries"][variant.entry], module["structs"])
    real = registry_uniforms(binding, module["structs"])
    if real is None or variant.uniforms is None:
        return None
    stated = _at(registry, variant.uniforms.path)
    own = {field.name: _at(registry, field.path) for field in variant.uniforms.fields}
    fields = [{**own.get(field["name"], {}), **field} for field in real["fields"]]
    by_name = {field["name"]: {k: v for k, v in field.items() if k != "name"} for field in fields}
    if is_field_map(stated):
        return by_name
    as_map = isinstance(stated.get("fields"), dict)
    return {**stated, "size": real["size"], "fields": by_name if as_map else fields}
