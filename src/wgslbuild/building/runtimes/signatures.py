"""An entry's structs, bindings and overrides, written as JSON, TypeScript and Python types.

This runs for every entry of a cold build, so the text is put together directly. Kernels repeat
each other's structs and bindings, so each part is written once and remembered.
"""

import functools
import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from wgslbuild.building.runtimes.rendering import json_block, quote, to_json
from wgslbuild.language.wgsl.facts import Binding, ManifestEntry, Override, Shape, StructFacts


class Definition(NamedTuple):
    """A struct or a signature. Equal ones have the same `name`, and are written once."""

    name: str
    json: str
    typescript: str
    python: str


class Spelling(NamedTuple):
    """A shape, or a member of a signature, in each language."""

    json: str
    typescript: str
    python: str


class _BindingText(NamedTuple):
    spelling: Spelling
    resource: str
    """Its line in Python's `Resources` type."""
    output: str | None
    """Its member in TypeScript's `outputs`, if a shader can write it."""


_remembered = functools.lru_cache(maxsize=1024)

# The compiler refuses deeper types, but its verdict comes after we have run.
_MAX_DEPTH = 255
_UNKNOWN = Spelling("null", "unknown", "t.Any")
_SCALARS = {
    name: Spelling(f'"{name}"', "number", "float" if name.startswith("f") else "int")
    for name in ("u32", "i32", "f32", "f16")
}
_TYPED_ARRAYS = {
    "u32": "Uint32Array",
    "i32": "Int32Array",
    "f32": "Float32Array",
    "f16": "Float32Array",
}
_CONSTANT_TYPES = {"bool": "boolean | 0 | 1", None: "number | boolean"}


def python_kernel_type(signature: str) -> str:
    suffix = signature.removeprefix("Signature")
    return f"k.Kernel[Structs{suffix}, Bindings{suffix}, Resources{suffix}]"


class SignatureWriter:
    def __init__(self, entry: ManifestEntry) -> None:
        self._sources: Mapping[str, StructFacts] = entry["structs"]
        self.structs: dict[str, Definition] = {}
        """By WGSL name, each after those that it holds."""
        self.signature = self._signature(entry)

    def _spell(self, shape: Shape, depth: int = 0) -> Spelling:
        if depth > _MAX_DEPTH:
            return _UNKNOWN
        if shape is None or isinstance(shape, str):
            return _SCALARS.get(shape or "", _UNKNOWN)
        if shape["kind"] == "struct":
            name = self._struct(shape["name"], depth + 1).name
            return Spelling(f'{{"kind": "struct", "name": {quote(shape["name"])}}}', name, name)
        if shape["kind"] == "array":
            element = self._spell(shape["element"], depth + 1)
            return _array(element, shape["length"], shape["stride"])
        return _vector_or_matrix(tuple(shape.items()))

    def _struct(self, name: str, depth: int) -> Definition:
        if name not in self.structs:
            source = self._sources[name]
            members = [
                (member["name"], member["offset"], self._spell(member["shape"], depth))
                for member in source["members"]
            ]
            self.structs[name] = _struct_definition(name, source["size"], tuple(members))
        return self.structs[name]

    def _signature(self, entry: ManifestEntry) -> Definition:
        bindings = tuple(map(self._binding, entry["bindings"]))
        structs = tuple([(name, struct.name) for name, struct in self.structs.items()])
        overrides = [_override_json(override) for override in entry["overrides"]]
        rest = [f'"overrides": {json_block(overrides, "      ")}']
        if "immediateBytes" in entry:
            rest.append(f'"immediateBytes": {_atom(entry["immediateBytes"])}')
        if entry.get("reflected") is False:
            rest.append('"reflected": false')
        constants = _constants_type(entry["overrides"])
        return _signature_definition(structs, bindings, tuple(rest), constants)

    def _binding(self, binding: Binding) -> _BindingText:
        place = binding["name"], binding["group"], binding["binding"], binding["type"]
        if "shape" in binding:
            shape = binding["shape"]
            return _buffer(*place, binding.get("minSize"), self._spell(shape), _scalar_in(shape))
        details = f'"layout": {to_json(binding.get("layout", {}))}'
        return _binding_text(*place, Spelling(details, "null", "k.Binding"))


@_remembered
def _array(element: Spelling, length: int | str | None, stride: int | None) -> Spelling:
    sizes = f'"length": {_atom(length)}, "stride": {_atom(stride)}'
    json = f'{{"kind": "array", "element": {element.json}, {sizes}}}'
    return Spelling(json, f"{element.typescript}[]", f"p.Array[{element.python}]")


@_remembered
def _vector_or_matrix(items: tuple[tuple[str, Any], ...]) -> Spelling:
    shape = dict(items)
    _, typescript, python = _SCALARS.get(shape["scalar"], _UNKNOWN)
    lengths = [shape["length"]] if shape["kind"] == "vector" else [shape["rows"], shape["columns"]]
    for length in lengths:
        typescript, python = f"[{', '.join([typescript] * length)}]", f"p.Array[{python}]"
    return Spelling(to_json(shape), typescript, python)


@_remembered
def _struct_definition(
    name: str, size: int | None, members: tuple[tuple[str, int | None, Spelling], ...]
) -> Definition:
    lines, typescript, python = [], "", []
    for member, offset, shape in members:
        field = quote(member)
        lines.append(f'{{"name": {field}, "offset": {_atom(offset)}, "shape": {shape.json}}}')
        if field[1] == "_":  # padding, which a value may leave out
            typescript += f"  {field}?: {shape.typescript};\n"
            python.append(f"    {field}: t.NotRequired[{shape.python}],\n")
        else:
            typescript += f"  {field}: {shape.typescript};\n"
            python.append(f"    {field}: {shape.python},\n")
    json = f'{{"size": {_atom(size)}, "members": {json_block(lines, "    ")}}}'
    # The types name nested structs by hash, so that their layout counts here too.
    unique = _unique_name(name, json + typescript)
    return Definition(
        unique,
        f'    "{unique}": {json}',
        f"export interface {unique} {{\n{typescript}}}\n",
        _typed_dict(unique, python),
    )


@_remembered
def _signature_definition(
    struct_names: tuple[tuple[str, str], ...],
    bindings: tuple[_BindingText, ...],
    other_json: tuple[str, ...],
    constants: str,
) -> Definition:
    structs = [_struct_field(*names) for names in struct_names]
    spellings = [binding.spelling for binding in bindings]
    parts = [
        f'"structs": {{{", ".join([struct.json for struct in structs])}}}',
        f'"bindings": {json_block([binding.json for binding in spellings], "      ")}',
        *other_json,
    ]
    json = json_block(parts, "    ", "{}")
    unique = _unique_name("Signature", json)
    typescript = (
        f"export interface {unique} {{\n"
        f"  structs: {_object_type(structs)};\n"
        f"  bindings: {_object_type(spellings)};\n"
        f"  outputs: {{ {'; '.join([each.output for each in bindings if each.output])} }};\n"
        f"  constants: {constants};\n"
        "}\n"
    )
    suffix = unique.removeprefix("Signature")
    python = (
        _typed_dict(f"Structs{suffix}", [struct.python for struct in structs])
        + _typed_dict(f"Bindings{suffix}", [binding.python for binding in spellings])
        + _typed_dict(f"Resources{suffix}", [binding.resource for binding in bindings])
    )
    return Definition(unique, f'    "{unique}": {json}', typescript, python)


@_remembered
def _buffer(
    name: str,
    group: int | None,
    number: int | None,
    kind: str,
    least: int | None,
    shape: Spelling,
    scalar: str,
) -> _BindingText:
    json = f'"minSize": {_atom(least)}, "shape": {shape.json}'
    details = Spelling(json, shape.typescript, f"k.BufferBinding[{shape.python}]")
    # `runKernel` reads back a typed array wherever a buffer holds only numbers.
    output = _TYPED_ARRAYS.get(scalar, shape.typescript) if kind == "storage" else None
    return _binding_text(name, group, number, kind, details, output)


def _binding_text(
    name: str,
    group: int | None,
    number: int | None,
    kind: str,
    details: Spelling,
    output: str | None = None,
) -> _BindingText:
    name, place = quote(name), f'"group": {_atom(group)}, "binding": {_atom(number)}'
    spelling = Spelling(
        f'{{"name": {name}, {place}, "type": "{kind}", {details.json}}}',
        f"{name}: {details.typescript}",
        f"    {name}: {details.python},\n",
    )
    return _BindingText(spelling, f"    {name}: object,\n", output and f"{name}: {output}")


def _struct_field(name: str, unique: str) -> Spelling:
    name = quote(name)
    return Spelling(
        f'{name}: "{unique}"', f"{name}: {unique}", f"    {name}: p.Packer[{unique}],\n"
    )


def _override_json(override: Override) -> str:
    number = f', "id": {_atom(override["id"])}' if "id" in override else ""
    return (
        f'{{"name": {quote(override["name"])}{number}, "type": {_atom(override["type"])}, '
        f'"required": {_atom(override["required"])}, "default": {_atom(override["default"])}}}'
    )


def _scalar_in(shape: Shape) -> str:
    """The scalar type of a vector, a matrix or an array of numbers; empty for any other shape."""
    while isinstance(shape, dict) and shape["kind"] == "array":
        shape = shape["element"]
        if isinstance(shape, str):
            return shape
    return str(shape.get("scalar", "")) if isinstance(shape, dict) else ""


def _constants_type(overrides: list[Override]) -> str:
    members = [
        f"{quote(override['name'])}?: {_CONSTANT_TYPES.get(override['type'], 'number')}"
        for override in overrides
    ]
    # TypeScript lets any object literal pass for `{}`.
    return f"{{ {'; '.join(members)} }}" if members else "Record<string, never>"


def _atom(value: bool | int | float | str | None) -> str:
    if type(value) is int:
        return str(value)
    if type(value) is str:
        return quote(value)
    return "null" if value is None else "false" if value is False else to_json(value)


def _unique_name(name: str, content: str) -> str:
    """Makes a name from the content alone, so that changes elsewhere do not rename it."""
    digest = hashlib.blake2b(f"{name} {content}".encode(), digest_size=6).hexdigest()
    return f"{name if name.isascii() else 'Struct'}_{digest}"


def _object_type(members: list[Spelling]) -> str:
    return f"{{ {'; '.join([member.typescript for member in members])} }}" if members else "{}"


def _typed_dict(name: str, lines: list[str]) -> str:
    body = "".join(["\n", *lines]) if lines else ""
    return f'{name} = t.TypedDict("{name}", {{{body}}})\n'
