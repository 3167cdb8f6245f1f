"""A hand-kept kernel registry in Doppler's schema: read, checked for shape, and resolved."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from wgslbuild.base.diagnostics import suggest
from wgslbuild.base.jsontext import JsonPath, parse_json
from wgslbuild.project.jsonshape import JsonDocument, ShapeChecker

BINDING_TYPES = (
    "uniform",
    "storage",
    "read-only-storage",
    "sampler",
    "texture",
    "storage-texture",
    "external-texture",
)


@dataclass(slots=True)
class RegistryBinding:
    group: int
    """Doppler's schema has only group 0; we add a `group` key for the others."""
    index: int
    name: str | None
    type: str
    optional: bool
    path: JsonPath


@dataclass(slots=True)
class UniformField:
    name: str
    type: str
    offset: int
    path: JsonPath


@dataclass(slots=True)
class Uniforms:
    size: int | None
    """`None` if the registry gives none, as when the block is a bare map of fields."""
    fields: list[UniformField]
    path: JsonPath


@dataclass(slots=True)
class Variant:
    operation: str
    name: str
    wgsl: str
    entry: str
    workgroup: list[int] | None
    """Padded to three numbers."""
    requires: list[str]
    """As written; see `features`."""
    bindings: list[RegistryBinding] | None
    """Merged, by group and index. `None` if the registry gives no list for this variant."""
    uniforms: Uniforms | None
    constants: dict[str, bool | int | float]
    path: JsonPath

    @property
    def id(self) -> str:
        return f"{self.operation}/{self.name}"

    @property
    def key(self) -> str:
        return f"{self.wgsl}#{self.entry}"

    @property
    def features(self) -> set[str]:
        return features_of(self.requires)


class Registry(JsonDocument):
    def __init__(self, text: str, file: str) -> None:
        super().__init__(text, file, parse_json(text, file))
        self.variants: list[Variant] = []


def features_of(requires: Iterable[str]) -> set[str]:
    """The WebGPU features behind a `requires` list, where `subgroups-f16` stands for two."""
    names = set(requires)
    if "subgroups-f16" in names:
        return names - {"subgroups-f16"} | {"subgroups", "shader-f16"}
    return names


def parse_registry(text: str, file: str) -> Registry:
    """Raises an `InputError` with every fault. Only `wgsl` is required of a variant."""
    registry = Registry(text, file)
    reader = _Reader(registry)
    registry.variants = list(reader.variants(registry.data))
    reader.raise_faults()
    return registry


class _Reader(ShapeChecker):
    def variants(self, root: Any) -> Iterator[Variant]:
        if not self.is_a(root, (), "an object"):
            return
        operations = self.required(root, (), "operations", "an object") or {}
        for operation, schema in operations.items():
            path: JsonPath = ("operations", operation)
            if not self.is_a(schema, path, "an object"):
                continue
            bindings = self._bindings(schema, path, "baseBindings")
            uniforms = self._uniforms(schema, path, "baseUniforms")
            for name, data in (self.required(schema, path, "variants", "an object") or {}).items():
                at = (*path, "variants", name)
                if not self.is_a(data, at, "an object"):
                    continue
                yield Variant(
                    operation=operation,
                    name=name,
                    wgsl=(self.required(data, at, "wgsl", "a name") or "").strip(),
                    entry=(self.optional(data, at, "entryPoint", "a string") or "").strip()
                    or "main",
                    workgroup=self._workgroup(data, at),
                    requires=[item for item, _ in self.items(data, at, "requires", "a string")],
                    bindings=_merge(bindings, self._bindings(data, at, "bindingsOverride")),
                    uniforms=self._uniforms(data, at, "uniformsOverride") or uniforms,
                    constants=self._constants(data, at),
                    path=at,
                )

    def _workgroup(self, data: dict[str, Any], path: JsonPath) -> list[int] | None:
        sizes = [int(size) for size, _ in self.items(data, path, "workgroup", "a whole number")]
        if len(sizes) > 3:
            self.fault((*path, "workgroup"), f"has {len(sizes)} numbers; a workgroup has up to 3")
        return [*sizes, 1, 1][:3] if sizes else None

    def _constants(self, data: dict[str, Any], path: JsonPath) -> dict[str, bool | int | float]:
        constants = self.optional(data, path, "wgslOverrides", "an object") or {}
        for name, value in constants.items():
            at = (*path, "wgslOverrides", name)
            if self.is_a(value, at, "a number or a boolean") and not abs(value) < 1e308:
                self.fault(at, "must be a finite number")
        return dict(constants)

    def _bindings(
        self, owner: dict[str, Any], path: JsonPath, key: str
    ) -> list[RegistryBinding] | None:
        if owner.get(key) is None:
            return None
        bindings = []
        for data, at in self.items(owner, path, key, "an object"):
            kind = self.required(data, at, "type", "a string")
            if kind is not None and kind not in BINDING_TYPES:
                problem = f"is {json.dumps(kind, ensure_ascii=False)}, which is no binding type"
                self.fault((*at, "type"), problem, suggest(kind, BINDING_TYPES))
            bindings.append(
                RegistryBinding(
                    group=int(self.optional(data, at, "group", "a whole number") or 0),
                    index=int(self.required(data, at, "index", "a whole number") or 0),
                    name=self.optional(data, at, "name", "a string"),
                    type=kind,
                    optional=bool(self.optional(data, at, "optional", "a boolean")),
                    path=at,
                )
            )
        return bindings

    def _uniforms(self, owner: dict[str, Any], path: JsonPath, key: str) -> Uniforms | None:
        block = self.optional(owner, path, key, "an object")
        if block is None:
            return None
        path = (*path, key)
        if is_field_map(block):
            return Uniforms(None, self._field_map(block, path), path)
        size = self.optional(block, path, "size", "a whole number")
        if type(block.get("fields")) is dict:
            fields = self._field_map(block["fields"], (*path, "fields"))
        else:
            fields = [
                self._field(self.required(data, at, "name", "a string"), data, at)
                for data, at in self.items(block, path, "fields", "an object")
            ]
        return Uniforms(None if size is None else int(size), fields, path)

    def _field_map(self, fields: dict[str, Any], path: JsonPath) -> list[UniformField]:
        return [
            self._field(name, data, (*path, name))
            for name, data in fields.items()
            if self.is_a(data, (*path, name), "an object")
        ]

    def _field(self, name: str, data: dict[str, Any], path: JsonPath) -> UniformField:
        kind = self.required(data, path, "type", "a string")
        offset = self.required(data, path, "offset", "a whole number")
        return UniformField(name, kind, int(offset or 0), path)


def is_field_map(block: dict[str, Any]) -> bool:
    """Whether a uniform block is written `{name: {type, offset}}`, with no `size` or `fields`."""
    return any(
        type(value) is dict and type(value.get("offset")) in (int, float)
        for value in block.values()
    )


def _merge(
    base: list[RegistryBinding] | None, override: list[RegistryBinding] | None
) -> list[RegistryBinding] | None:
    if base is None and override is None:
        return None
    slots = {(each.group, each.index): each for each in (*(base or ()), *(override or ()))}
    return [slots[slot] for slot in sorted(slots)]
