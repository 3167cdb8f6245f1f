"""The registry of operations and their variants, compatible with Doppler's."""

import functools
import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

from ._data import OUT

Json = Mapping[str, Any]

_FLAGS_BY_REQUIREMENT = {
    "shader-f16": ("hasF16",),
    "subgroups": ("hasSubgroups",),
    "subgroups-f16": ("hasF16", "hasSubgroups"),
}

_path = OUT / "registry.json"


class KernelConfig(TypedDict):
    operation: str
    variant: str
    wgsl: str
    entryPoint: str
    workgroup: Sequence[int] | None
    requires: Sequence[str]
    bindings: list[Json]
    uniforms: Json | None
    wgslOverrides: Mapping[str, float]
    sharedMemory: int


def set_registry_path(path: str | PathLike[str] | None) -> None:
    """Sets where the registry is read from, and drops the loaded one.

    `None` restores out/registry.json.
    """
    global _path
    _path = OUT / "registry.json" if path is None else Path(path)
    clear_registry_cache()


def clear_registry_cache() -> None:
    get_registry.cache_clear()


@functools.cache
def get_registry() -> Json:
    registry: Json = json.loads(_path.read_bytes())
    return registry


def get_operation(operation: str) -> Json | None:
    found: Json | None = get_registry()["operations"].get(operation)
    return found


def get_variant(operation: str, variant: str) -> Json | None:
    return _variants(operation).get(variant)


def get_variant_names(operation: str) -> list[str]:
    return list(_variants(operation))


def is_variant_available(operation: str, variant: str, capabilities: Mapping[str, object]) -> bool:
    found = get_variant(operation, variant)
    return found is not None and all(
        capabilities.get(flag)
        for requirement in found.get("requires") or ()
        for flag in _FLAGS_BY_REQUIREMENT.get(requirement, ())
    )


def get_available_variants(operation: str, capabilities: Mapping[str, object]) -> list[str]:
    names = _variants(operation)
    return [name for name in names if is_variant_available(operation, name, capabilities)]


def merge_bindings(base: Sequence[Json], override: Sequence[Json] | None = None) -> list[Json]:
    """Overrides replace or join the base by group and index, and the result is sorted by both."""
    if not override:
        return list(base)
    slots = {(each.get("group") or 0, each["index"]): each for each in (*base, *override)}
    return [slots[slot] for slot in sorted(slots)]


def resolve_kernel_config(operation: str, variant: str) -> KernelConfig | None:
    base, found = get_operation(operation), get_variant(operation, variant)
    if base is None or found is None:
        return None
    uniforms = found.get("uniformsOverride")
    return KernelConfig(
        operation=operation,
        variant=variant,
        wgsl=found["wgsl"],
        entryPoint=found.get("entryPoint") or "main",
        workgroup=found.get("workgroup"),
        requires=found.get("requires") or [],
        bindings=merge_bindings(base.get("baseBindings") or [], found.get("bindingsOverride")),
        uniforms=base.get("baseUniforms") if uniforms is None else uniforms,
        wgslOverrides=found.get("wgslOverrides") or {},
        sharedMemory=found.get("sharedMemory") or 0,
    )


def _variants(operation: str) -> Mapping[str, Json]:
    found = get_operation(operation)
    return {} if found is None else found["variants"]
