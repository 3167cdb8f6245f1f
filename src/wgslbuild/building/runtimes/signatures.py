"""An entry's structs, bindings and overrides, written as JSON, TypeScript and Python types.

This runs for every entry of a cold build, so the text is put together directly.
"""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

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
            json, typescript, python = self._spell(shape["element"], depth + 1)
            sizes = f'"length": {_atom(shape["length"])}, "stride": {_atom(shape["stride"])}'
            json = f'{{"kind": "array", "element": {json}, {sizes}}}'
            return Spelling(json, f"{typescript}[]", f"p.Array[{python}]")
        _, typescript, python = self._spell(shape["scalar"])
        lengths = (
            [shape["length"]] if shape["kind"] == "vector" else [shape["rows"], shape["columns"]]
        )
        for length in lengths:
            typescript, python = f"[{', '.join([typescript] * length)}]", f"p.Array[{python}]"
        return Spelling(to_json(shape), typescript, python)

    def _struct(self, name: str, depth: int) -> Definition:
        if name in self.structs:
            return self.structs[name]
        members, typescript, python = [], "", []
        for member in self._sources[name]["members"]:
            field, shape = quote(member["name"]), self._spell(member["shape"], depth)
            offset = _atom(member["offset"])
            members.append(f'{{"name": {field}, "offset": {offset}, "shape": {shape.json}}}')
            if field[1] == "_":  # padding, which a value may leave out
                typescript += f"  {field}?: {shape.typescript};\n"
                python.append(f"    {field}: t.NotRequired[{shape.python}],\n")
            else:
                typescript += f"  {field}: {shape.typescript};\n"
                python.append(f"    {field}: {shape.python},\n")
        size = _atom(self._sources[name]["size"])
        json = f'{{"size": {size}, "members": {json_block(members, "    ")}}}'
        # The types name nested structs by hash, so that their layout counts here too.
        unique = _unique_name(name, json + typescript)
        self.structs[name] = Definition(
            unique,
            f'    "{unique}": {json}',
            f"export interface {unique} {{\n{typescript}}}\n",
            _typed_dict(unique, python),
        )
        return self.structs[name]

    def _signature(self, entry: ManifestEntry) -> Definition:
        bindings = [self._binding(binding) for binding in entry["bindings"]]
        overrides = [_override_json(override) for override in entry["overrides"]]
        structs = [_struct_field(name, struct.name) for name, struct in self.structs.items()]
        parts = [
            f'"structs": {{{", ".join([struct.json for struct in structs])}}}',
            f'"bindings": {json_block([binding.json for binding in bindings], "      ")}',
            f'"overrides": {json_block(overrides, "      ")}',
        ]
        if "immediateBytes" in entry:
            parts.append(f'"immediateBytes": {_atom(entry["immediateBytes"])}')
        if entry.get("reflected") is False:
            parts.append('"reflected": false')
        json = json_block(parts, "    ", "{}")
        unique = _unique_name("Signature", json)
        typescript = (
            f"export interface {unique} {{\n"
            f"  structs: {_object_type(structs)};\n"
            f"  bindings: {_object_type(bindings)};\n"
            f"  outputs: {_outputs_type(entry['bindings'], bindings)};\n"
            f"  constants: {_constants_type(entry['overrides'])};\n"
            "}\n"
        )
        suffix = unique.removeprefix("Signature")
        resources = [f"    {quote(binding['name'])}: object,\n" for binding in entry["bindings"]]
        python = (
            _typed_dict(f"Structs{suffix}", [struct.python for struct in structs])
            + _typed_dict(f"Bindings{suffix}", [binding.python for binding in bindings])
            + _typed_dict(f"Resources{suffix}", resources)
        )
        return Definition(unique, f'    "{unique}": {json}', typescript, python)

    def _binding(self, binding: Binding) -> Spelling:
        name = quote(binding["name"])
        if "shape" in binding:
            json, typescript, python = self._spell(binding["shape"])
            details = f'"minSize": {_atom(binding.get("minSize"))}, "shape": {json}'
            python = f"k.BufferBinding[{python}]"
        else:
            details = f'"layout": {to_json(binding.get("layout", {}))}'
            typescript, python = "null", "k.Binding"
        place = f'"group": {_atom(binding["group"])}, "binding": {_atom(binding["binding"])}'
        return Spelling(
            f'{{"name": {name}, {place}, "type": "{binding["type"]}", {details}}}',
            f"{name}: {typescript}",
            f"    {name}: {python},\n",
        )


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


def _outputs_type(bindings: list[Binding], spellings: list[Spelling]) -> str:
    """What `runKernel` reads back: a typed array wherever a buffer holds only numbers."""
    members = []
    for binding, spelling in zip(bindings, spellings, strict=True):
        if binding["type"] == "storage":
            array = _TYPED_ARRAYS.get(_scalar_in(binding.get("shape")))
            members.append(f"{quote(binding['name'])}: {array}" if array else spelling.typescript)
    return f"{{ {'; '.join(members)} }}"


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
