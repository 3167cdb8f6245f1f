"""Python values to the bytes of a binding, laid out as reflection says."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from wgslbuild.base.diagnostics import plural, suggest
from wgslbuild.language.wgsl.facts import Shape, StructFacts
from wgslbuild.running.cases.json_format import DTYPES
from wgslbuild.running.cases.tensors import Array


class Part(NamedTuple):
    """Numbers that lie together in a buffer: a whole array, or one member of a struct."""

    name: str
    offset: int
    given: Array
    stored: Array
    """In the binding's type."""


class Layout(NamedTuple):
    size: int
    parts: list[Part]
    misfits: list[str]
    """A message for each scalar, vector or matrix that was given too few or too many numbers."""

    def to_bytes(self) -> bytes:
        data = bytearray(self.size)
        for _, offset, _, stored in self.parts:
            data[offset : offset + stored.nbytes] = stored.tobytes()
        return bytes(data)

    def problems(self) -> list[str]:
        """The mistakes that fail a case. `run_kernel` warns of overflows, and pads misfits."""
        return [*self.misfits, *self.overflows()]

    def overflows(self) -> Iterator[str]:
        """A sentence for each part with a finite number that became infinite."""
        for name, _, given, stored in self.parts:
            if stored.dtype.kind == "f" and (infinite := np.isinf(stored)).any():
                numbers = np.asarray(given, np.float64)
                if (lost := numbers[infinite & np.isfinite(numbers)]).size:
                    kind, largest = f"f{8 * stored.itemsize}", float(np.finfo(stored.dtype).max)
                    yield f"'{name}' holds {lost[0]:g}, and the largest {kind} is {largest:g}"


def lay_out(
    value: Any, shape: Shape, structs: Mapping[str, StructFacts], name: str, offset: int = 0
) -> Layout:
    """A struct is a dict by member name. Anything else is numbers, nested or flat."""
    if isinstance(value, bytes) or (isinstance(value, np.ndarray) and value.dtype.names):
        raw = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value
        return Layout(raw.nbytes, [Part(name, offset, raw, raw)], [])
    if value is None:  # numpy would make it a NaN
        raise TypeError(f"'{name}' is None, not numbers")
    if shape is None:
        raise TypeError(f"the layout of '{name}' is unknown: give it as bytes")
    if not isinstance(shape, str) and shape["kind"] == "struct":
        return _lay_out_struct(value, structs[shape["name"]], structs, name, offset)
    if (scalar := scalar_type(shape)) is not None:
        stored = as_scalars(value, scalar, name)
        misfits = _misfits(shape, stored.nbytes // scalar.itemsize, name)
        given = np.asanyarray(value)  # it keeps a mask, and more digits than `stored` has
        part = Part(name, offset, given if given.dtype.kind in "biuf" else stored, stored)
        return Layout(stored.nbytes, [part], misfits)
    assert not isinstance(shape, str) and shape["kind"] != "vector"
    if isinstance(value, Mapping) or not isinstance(value, Iterable):
        raise TypeError(f"'{name}' is {type(value).__name__}, not a list of its items")
    if isinstance(value, np.ndarray) and value.ndim < 2:
        raise ValueError(f"'{name}' has padding between its items: give one row for each")
    size, parts, misfits, value = 0, [], [], list(value)
    if shape["kind"] == "matrix":
        element: Shape = {"kind": "vector", "scalar": shape["scalar"], "length": shape["rows"]}
        if len(value) != shape["columns"]:
            misfits.append(f"'{name}' needs {shape['columns']} columns, and has {len(value)}")
    else:
        element = shape["element"]
    for index, item in enumerate(value):
        inner = lay_out(item, element, structs, f"{name}[{index}]", offset + size)
        size += max(inner.size, shape["stride"] or 0)
        parts += inner.parts
        misfits += inner.misfits
    return Layout(size, parts, misfits)


def _misfits(shape: Shape, given: int, name: str) -> list[str]:
    if isinstance(shape, str):
        needed = 1
    elif shape and shape["kind"] == "vector":
        needed = shape["length"]
    elif shape and shape["kind"] == "matrix":
        needed = shape["columns"] * shape["rows"]
    else:
        return []
    if given == needed or (needed, given) == (3, 4):  # a vec3 may come with its padding
        return []
    return [f"'{name}' needs {plural(needed, 'number')}, and has {given}"]


def scalar_type(shape: Shape) -> "np.dtype[Any] | None":
    """The one scalar type that a shape is made of, unless it holds a struct or padding."""
    if isinstance(shape, str):
        return np.dtype(DTYPES[shape])
    if shape is None or shape["kind"] == "struct":
        return None
    if shape["kind"] == "array":
        item = shape["element"]
        padded = isinstance(item, dict) and item["kind"] == "vector" and item["length"] == 3
        return None if padded else scalar_type(item)
    return (
        None if shape["kind"] == "matrix" and shape["rows"] == 3 else scalar_type(shape["scalar"])
    )


def as_scalars(value: Any, scalar: "np.dtype[Any]", name: str) -> Array:
    """Numbers in the binding's type. Narrow arrays for `u32` stay as they are: they are packed."""
    try:
        array = np.asarray(value)
        if scalar == np.uint32 and array.itemsize < 4 and array.dtype.kind != "b":
            return array
        with np.errstate(all="ignore"):
            converted = array.astype(scalar)
    except (ValueError, OverflowError) as error:
        raise type(error)(f"'{name}' cannot be made an array of {scalar.name}: {error}") from None
    if scalar.kind != "f" and (converted != array).any():
        raise ValueError(f"'{name}' has values that {scalar.name} cannot hold")
    return converted


def unknown(what: str, name: str, known: Iterable[str]) -> ValueError:
    return ValueError("; ".join(filter(None, (f"{what} '{name}'", suggest(name, known)))))


def _lay_out_struct(
    value: Any, struct: StructFacts, structs: Mapping[str, StructFacts], name: str, offset: int
) -> Layout:
    members = {member["name"]: member for member in struct["members"]}
    if not isinstance(value, Mapping):
        raise TypeError(f"'{name}' is a struct: give a dict of {', '.join(members)}")
    size, parts, misfits = struct["size"] or 0, [], []
    for key, item in value.items():
        if key not in members:
            raise unknown(f"'{name}' has no member", key, members)
        member, shape = members[key], members[key]["shape"]
        if member["offset"] is None or member["size"] is None:
            raise TypeError(f"the layout of '{name}' is unknown: give it as bytes")
        inner = lay_out(item, shape, structs, f"{name}.{key}", offset + member["offset"])
        grows = isinstance(shape, dict) and shape.get("length") == "runtime"
        if inner.size > member["size"] and not grows:
            raise ValueError(f"'{name}.{key}' has too many values for {member['type']}")
        size = max(size, member["offset"] + inner.size)
        parts += inner.parts
        misfits += inner.misfits
    return Layout(size, parts, misfits)
