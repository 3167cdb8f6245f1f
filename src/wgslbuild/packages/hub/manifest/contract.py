"""Reading what callers see of an operator: ports, scalar arguments and attributes."""

import math
import struct
from collections.abc import Iterable
from typing import Any

from wgslbuild.base.cursor import IDENTIFIER, is_number
from wgslbuild.packages.hub.dtypes import DTYPES
from wgslbuild.packages.hub.manifest.cursor import Cursor
from wgslbuild.packages.hub.manifest.model import Argument, OperatorAttribute, Port

_PORT_KEYS = (
    *("dtype", "optional", "shape", "rank", "onnx", "description"),
    *("storage", "narrowing", "layout"),
)
_ARGUMENT_KINDS = ("u32", "i32", "f32", "bool", "string")
Constraints = dict[str, tuple[str, ...]]


def read_type_constraints(at: Cursor) -> Constraints:
    return {
        name: tuple(filter(None, (item.choice(DTYPES) for item in entry.items())))
        for name, entry in at.entries().items()
    }


def read_ports(root: Cursor, constraints: Constraints) -> tuple[dict[str, Port], dict[str, Port]]:
    inputs, outputs = (
        {
            name: _port(name, entry, constraints, is_input=side == "inputs")
            for name, entry in root[side].entries(IDENTIFIER).items()
        }
        for side in ("inputs", "outputs")
    )
    for name, port in outputs.items():
        twin = inputs.get(name, port)
        if (twin.dtype, twin.storage) != (port.dtype, port.storage):
            root["outputs"][name].fault("is in place, so it needs its input's dtype and storage")
    return inputs, outputs


def _port(name: str, at: Cursor, constraints: Constraints, *, is_input: bool) -> Port:
    at.is_object(_PORT_KEYS)
    at["description"].text()
    dtype = at["dtype"].name()
    possible = {dtype} if dtype in DTYPES else set(constraints.get(dtype or "", ()))
    logical = next(iter(possible)) if len(possible) == 1 else None

    storage = at["storage"].choice(DTYPES)
    narrowed = logical == "int64" and storage in ("int32", "uint32")
    if storage and logical is None:
        at["storage"].fault("needs a port that can have only one dtype")
    elif storage and storage != logical and not narrowed:
        at["storage"].fault(f"must be {logical}: only int64 may be stored as int32 or uint32")
    narrowing = at["narrowing"].choice(("checked", "saturating"))
    if narrowed and is_input and not at["narrowing"]:
        at.fault("stores int64 in 32 bits and has no 'narrowing'", "add 'checked' or 'saturating'")
    elif narrowing and not (narrowed and is_input):
        at["narrowing"].fault("is only for an int64 input with int32 or uint32 storage")
    layout = at["layout"].choice(("packed",))
    if layout and not (is_input and logical == "uint8"):
        at["layout"].fault("is only for an input that can only be uint8")

    shape = at["shape"].formula(lists=True) if at["shape"] else None
    optional, onnx = at["optional"].boolean(), at["onnx"].text()
    return Port(name, dtype, optional, shape, onnx, storage, narrowing, layout, logical)


def read_arguments(at: Cursor, ports: dict[str, Port]) -> dict[str, Argument]:
    arguments = {}
    for name, entry in at.entries(IDENTIFIER).items():
        entry.is_object(("kind", "required", "oneOf", "onnx", "description"), required=["kind"])
        entry["onnx"].text()
        entry["description"].text()
        kind = entry["kind"].choice(_ARGUMENT_KINDS)
        one_of = tuple(item.text() or "" for item in entry["oneOf"].items())
        if name in ports:
            entry.fault("has the name of a port")
        if one_of and kind not in ("string", None):
            entry["oneOf"].fault("is only for the kind 'string'")
        arguments[name] = Argument(kind or "", entry["required"].boolean(True), one_of)
    return arguments


def read_attributes(root: Cursor) -> tuple[dict[str, OperatorAttribute], dict[str, Any]]:
    """The attributes, and the defaults of those that have one."""
    declared = root["attributes"].entries()
    root["attributeConstraints"].is_object(declared)
    attributes, defaults = {}, {}
    for name, entry in declared.items():
        entry.is_object(("default", "description"))
        entry["description"].text()
        attributes[name] = attribute = _attribute(root["attributeConstraints"][name])
        if default := entry["default"]:
            defaults[name] = default.value
            if attribute.required:
                default.fault("cannot be given for an attribute that is required")
            elif attribute.values and not is_among(default.value, attribute.values):
                default.fault("is not among the attribute's allowed values")
    return attributes, defaults


def _attribute(at: Cursor) -> OperatorAttribute:
    if at.is_object(("required", "values")) and not at.value:
        at.fault("must give 'required' or 'values'")
    values: dict[object, Any] = {}
    for item in at["values"].items():
        if item.check(type(item.value) not in (list, dict), "a number, string, boolean or null"):
            if _identity(item.value) in values:
                item.fault("repeats a value")
            values[_identity(item.value)] = item.value
    required = at["required"].check(at["required"].value is True, "true, or left out")
    return OperatorAttribute(required, tuple(values.values()))


def to_float32(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def _identity(value: Any) -> object:
    return to_float32(value) if is_number(value) else repr(value)


def is_among(value: Any, allowed: Iterable[Any]) -> bool:
    """Numbers are compared as float32, which is how ONNX stores attributes."""
    return _identity(value) in map(_identity, allowed)
