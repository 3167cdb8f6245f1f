"""Python values to the bytes of a binding, laid out as reflection says."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from wgslbuild.base.diagnostics import suggest
from wgslbuild.run.tensors import Array
from wgslbuild.wgsl.facts import Shape, Struct

_SCALARS = {"f32": "<f4", "f16": "<f2", "i32": "<i4", "u32": "<u4"}


def pack(value: Any, shape: Shape, structs: Mapping[str, Struct], name: str) -> bytes:
    """A struct is a dict by member name. Anything else is numbers, nested or flat."""
    if isinstance(value, bytes) or (isinstance(value, np.ndarray) and value.dtype.names):
        return bytes(value) if isinstance(value, bytes) else value.tobytes()
    if shape is None:
        raise TypeError(f"the layout of '{name}' is unknown: give it as bytes")
    if not isinstance(shape, str) and shape["kind"] == "struct":
        return _pack_struct(value, structs[shape["name"]], structs, name)
    if (scalar := scalar_type(shape)) is not None:
        return as_scalars(value, scalar, name).tobytes()
    assert not isinstance(shape, str) and shape["kind"] != "vector"
    item: Shape = shape["scalar"] if shape["kind"] == "matrix" else shape["element"]
    if isinstance(value, np.ndarray) and value.ndim < 2:
        raise ValueError(f"'{name}' has padding between its items: give one row for each")
    stride = shape["stride"] or 0
    return b"".join(
        pack(each, item, structs, f"{name}[{index}]").ljust(stride, b"\0")
        for index, each in enumerate(value)
    )


def scalar_type(shape: Shape) -> "np.dtype[Any] | None":
    """The one scalar type that a shape is made of, unless it holds a struct or padding."""
    if isinstance(shape, str):
        return np.dtype(_SCALARS[shape])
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
    array = np.asarray(value)
    if scalar == np.uint32 and array.itemsize < 4 and array.dtype.kind != "b":
        return array
    with np.errstate(all="ignore"):
        converted = array.astype(scalar)
    if scalar.kind != "f" and (converted != array).any():
        raise ValueError(f"'{name}' has values that {scalar.name} cannot hold")
    return converted


def unknown(what: str, name: str, known: Iterable[str]) -> ValueError:
    return ValueError("; ".join(filter(None, (f"{what} '{name}'", suggest(name, known)))))


def _pack_struct(value: Any, struct: Struct, structs: Mapping[str, Struct], name: str) -> bytes:
    members = {member["name"]: member for member in struct["members"]}
    if not isinstance(value, Mapping):
        raise TypeError(f"'{name}' is a struct: give a dict of {', '.join(members)}")
    data = bytearray(struct["size"] or 0)
    for key, each in value.items():
        if key not in members:
            raise unknown(f"'{name}' has no member", key, members)
        member, shape = members[key], members[key]["shape"]
        if member["offset"] is None or member["size"] is None:
            raise TypeError(f"the layout of '{name}' is unknown: give it as bytes")
        packed = pack(each, shape, structs, f"{name}.{key}")
        grows = isinstance(shape, dict) and shape.get("length") == "runtime"
        if len(packed) > member["size"] and not grows:
            raise ValueError(f"'{name}.{key}' has too many values for {member['type']}")
        data[member["offset"] : member["offset"] + len(packed)] = packed
    return bytes(data)
