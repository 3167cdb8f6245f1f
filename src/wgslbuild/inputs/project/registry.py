"""A hand-kept kernel registry in Doppler's schema: read, checked for shape, and resolved."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.document import Document
from wgslbuild.base.jsontext import JsonPath, JsonPlaces, parse_json

BINDING_TYPES = (
    "uniform",
    "storage",
    "read-only-storage",
    "sampler",
    "texture",
    "storage-texture",
    "external-texture",
)


class RegistryBinding(NamedTuple):
    group: int
    """Doppler's schema has only group 0; we add a `group` key for the others."""
    index: int  # type: ignore[assignment]
    name: str | None
    type: str
    optional: bool
    path: JsonPath


class RegistryUniformField(NamedTuple):
    name: str
    type: str
    offset: int
    path: JsonPath


class Uniforms(NamedTuple):
    size: int | None
    """`None` if the registry gives none, as when the block is a bare map of fields."""
    fields: list[RegistryUniformField]
    path: JsonPath


class RegistryVariant(NamedTuple):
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


class Registry(Document):
    """The JSON is parsed only on demand, as most builds find `variants` in the cache."""

    variants: list[RegistryVariant]

    def __init__(self, text: str, file: str) -> None:
        super().__init__(text, file, InputError)
        self._places = JsonPlaces(text)

    @cached_property
    def data(self) -> Any:
        return parse_json(self.text, self.file)

    def place(self, path: JsonPath) -> tuple[int, int]:
        return self._places.of(path)


def features_of(requires: Iterable[str]) -> set[str]:
    """The WebGPU features behind a `requires` list, where `subgroups-f16` stands for two."""
    names = set(requires)
    if "subgroups-f16" in names:
        return names - {"subgroups-f16"} | {"subgroups", "shader-f16"}
    return names


def parse_registry(text: str, file: str) -> Registry:
    """Raises an `InputError` with every fault. Only `wgsl` is required of a variant."""
    registry = Registry(text, file)
    root = Cursor.root(registry)
    operations = root.required("operations").entries()
    registry.variants = [
        variant for name, schema in operations.items() for variant in _variants(name, schema)
    ]
    root.faults.raise_faults()
    return registry


def read_constants(table: Cursor) -> dict[str, bool | int | float]:
    """A set of pipeline constants, by name or id."""
    return {name: at.value for name, at in table.entries().items() if at.constant() is not None}


def _variants(operation: str, schema: Cursor) -> Iterator[RegistryVariant]:
    bindings = _bindings(schema.optional("baseBindings"))
    uniforms = _uniforms(schema.optional("baseUniforms"))
    for name, at in schema.required("variants").entries().items():
        yield RegistryVariant(
            operation=operation,
            name=name,
            wgsl=(at.required("wgsl").name(r"(?s)\s*\S.*", "a name") or "").strip(),
            entry=(at.optional("entryPoint").text() or "").strip() or "main",
            workgroup=_workgroup(at.optional("workgroup")),
            requires=[
                item.text() or "" for item in at.optional("requires").items(may_be_empty=True)
            ],
            bindings=_merge(bindings, _bindings(at.optional("bindingsOverride"))),
            uniforms=_uniforms(at.optional("uniformsOverride")) or uniforms,
            constants=read_constants(at.optional("wgslOverrides")),
            path=at.path,
        )


def _workgroup(at: Cursor) -> list[int] | None:
    sizes = [size.whole() or 0 for size in at.items(may_be_empty=True)]
    if len(sizes) > 3:
        at.fault(f"has {len(sizes)} numbers; a workgroup has up to 3")
    return [*sizes, 1, 1][:3] if sizes else None


def _bindings(listed: Cursor) -> list[RegistryBinding] | None:
    if not listed:
        return None
    return [
        RegistryBinding(
            type=at.required("type").choice(BINDING_TYPES, "a binding type") or "",
            group=at.optional("group").whole() or 0,
            index=at.required("index").whole() or 0,
            name=at.optional("name").text(),
            optional=at.optional("optional").boolean(),
            path=at.path,
        )
        for at in listed.items(may_be_empty=True)
    ]


def _uniforms(block: Cursor) -> Uniforms | None:
    if not block.is_object():
        return None
    if is_field_map(block.value):
        size, fields = None, block
    else:
        size, fields = block.optional("size").whole(), block.optional("fields")
    if type(fields.value) is dict:
        named = list(fields.entries().items())
    else:
        named = [(at.required("name").text() or "", at) for at in fields.items(may_be_empty=True)]
    return Uniforms(size, [_field(name, at) for name, at in named], block.path)


def _field(name: str, at: Cursor) -> RegistryUniformField:
    kind, offset = at.required("type").text(), at.required("offset").whole()
    return RegistryUniformField(name, kind or "", offset or 0, at.path)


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
    slots = {(binding.group, binding.index): binding for binding in (base or []) + (override or [])}
    return [slots[slot] for slot in sorted(slots)]
