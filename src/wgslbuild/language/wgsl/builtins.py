"""The values of the const built-in functions: https://www.w3.org/TR/WGSL/#builtin-functions"""

import functools
import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

from wgslbuild.language.wgsl.layout import ABSTRACT_INT, Type
from wgslbuild.language.wgsl.operators import binary, dot, joined, transpose, unary
from wgslbuild.language.wgsl.values import (
    PACKING,
    Composite,
    Numeric,
    Value,
    by_place,
    exact,
    numeric,
    parts,
    wrapped,
)

_ALL_BITS = 0xFFFFFFFF


def _extract_bits(scalar: str, bits: int, start: int, width: int) -> int:
    if start + width > 32:
        raise OverflowError
    sign = 1 << width >> 1 if scalar == "i32" else 0
    return ((bits >> start & (1 << width) - 1) ^ sign) - sign


def _insert_bits(old: int, new: int, start: int, width: int) -> int:
    if start + width > 32:
        raise OverflowError
    mask = (1 << width) - 1 << start
    return old & ~mask | new << start & mask


def _smoothstep(low: float, high: float, number: float) -> float:
    ratio = min(max((number - low) / (high - low), 0), 1)
    return ratio * ratio * (3 - 2 * ratio)


_AS_IN_PYTHON = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "sin", "sinh"),
    *("tan", "tanh", "exp", "exp2", "ldexp", "log", "log2", "pow", "sqrt"),
)
_BY_COMPONENT: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in _AS_IN_PYTHON},
    "abs": abs,
    "ceil": lambda number: math.copysign(math.ceil(number), number),
    "clamp": lambda number, low, high: min(max(number, low), high),
    "floor": lambda number: math.copysign(math.floor(number), number),
    "fract": lambda number: number - math.floor(number),
    "inverseSqrt": lambda number: 1 / math.sqrt(number),
    "max": max,
    "min": min,
    "quantizeToF16": lambda number: exact("f16", number).components[0],
    "round": lambda number: round(number, 0),
    "saturate": lambda number: min(max(number, 0), 1),
    "select": lambda if_false, if_true, condition: if_true if condition else if_false,
    "sign": lambda number: (number > 0) - (number < 0),
    "smoothstep": _smoothstep,
    "step": lambda edge, number: edge <= number,
    "trunc": lambda number: math.copysign(math.trunc(number), number),
    "countLeadingZeros": lambda bits: 32 - (bits & _ALL_BITS).bit_length(),
    "countOneBits": lambda bits: (bits & _ALL_BITS).bit_count(),
    "countTrailingZeros": lambda bits: (bits & -bits).bit_length() - 1 if bits else 32,
    "firstLeadingBit": lambda bits: (~bits if bits < 0 else bits).bit_length() - 1,
    "firstTrailingBit": lambda bits: (bits & -bits).bit_length() - 1,
    "insertBits": _insert_bits,
    "reverseBits": lambda bits: int(f"{bits & _ALL_BITS:032b}"[::-1], 2),
}


def call(name: str, arguments: Sequence[Value], result: Type) -> Value:
    scalar = result.scalar or ""
    if name in _BY_COMPONENT:
        numbers = (_BY_COMPONENT[name](*place) for place in by_place(arguments))
        return wrapped(scalar, numbers, abstract_too=name == "abs")
    if name in _ON_WHOLE_VALUES:
        return _ON_WHOLE_VALUES[name](*arguments)
    if name == "extractBits":
        return exact(scalar, *(_extract_bits(scalar, *place) for place in by_place(arguments)))
    source = numeric(arguments[0])
    if name in ("frexp", "modf"):
        split = math.frexp if name == "frexp" else math.modf
        halves = zip(result.members, zip(*map(split, source.components), strict=True), strict=True)
        members = [exact(member.type.scalar or "", *numbers) for member, numbers in halves]
        return Composite(scalar, members, is_struct=True)
    if name == "bitcast":
        if source.scalar == ABSTRACT_INT:
            fitting = [exact("i32" if n < 0 else "u32", n) for n in source.components]
            return wrapped(scalar, joined(fitting).components)
        data = struct.pack(f"<{len(source.components)}{PACKING[source.scalar]}", *source.components)
        return exact(scalar, *struct.unpack(f"<{result.count or 1}{PACKING[scalar]}", data))
    if name.startswith("dot4"):
        form = "4xI8" if scalar == "i32" else "4xU8"
        return dot(*(exact(scalar, *_unpack(form, numeric(bits))) for bits in arguments))
    if name.startswith("unpack"):
        return exact(scalar, *_unpack(name.removeprefix("unpack"), source))
    return exact(scalar, _pack(name.removeprefix("pack"), source.components))


# The fields of a packed u32, as `struct` names them, and the integer that stands for 1.0.
_PACKED = {
    "2x16float": ("<2e", 0),
    "2x16snorm": ("<2h", 32767),
    "2x16unorm": ("<2H", 65535),
    "4x8snorm": ("<4b", 127),
    "4x8unorm": ("<4B", 255),
    "4xI8": ("<4b", 0),
    "4xU8": ("<4B", 0),
}


def _unpack(form: str, bits: Numeric) -> Sequence[float]:
    fields, one = _PACKED[form]
    numbers = struct.unpack(fields, bits.components[0].to_bytes(4, "little"))
    return [max(number / one, -1) for number in numbers] if one else numbers


def _pack(form: str, numbers: Sequence[Any]) -> int:
    fields, one = _PACKED[form.removesuffix("Clamp")]
    signed = fields.islower()
    if one:
        numbers = [math.floor(0.5 + one * min(max(number, -signed), 1)) for number in numbers]
    elif form.endswith("Clamp"):
        numbers = [min(max(number, -128 * signed), 255 >> signed) for number in numbers]
    elif form == "2x16float":
        numbers = exact("f16", *numbers).components
    else:
        fields, numbers = "<4B", [number & 255 for number in numbers]
    return int.from_bytes(struct.pack(fields, *numbers), "little")


# These go through the operators, so that each step is rounded to the type, as in Dawn.
_add, _subtract, _multiply = (functools.partial(binary, symbol) for symbol in "+-*")


def _like(value: Value, number: float) -> Numeric:
    return exact(value.scalar or "", number)


def _only(value: Value) -> Any:
    return numeric(value).components[0]


def _scaled(value: Value, numerator: float, denominator: float) -> Value:
    return _multiply(value, binary("/", _like(value, numerator), _like(value, denominator)))


def _length(value: Value) -> Value:
    if len(numeric(value).components) == 1:
        return _like(value, abs(_only(value)))
    return _like(value, math.sqrt(_only(dot(value, value))))


def _cross(left: Value, right: Value) -> Value:
    a, b = parts(left), parts(right)
    pairs = ((1, 2), (2, 0), (0, 1))
    return joined([_subtract(_multiply(a[i], b[j]), _multiply(a[j], b[i])) for i, j in pairs])


def _determinant(columns: list[list[Value]]) -> Value:
    first, *rest = columns
    if not rest:
        return first[0]
    total: Value = _like(first[0], 0)
    for row, entry in enumerate(first):
        minor = _determinant([column[:row] + column[row + 1 :] for column in rest])
        total = binary("+-"[row % 2], total, _multiply(entry, minor))
    return total


def _mix(left: Value, right: Value, ratio: Value) -> Value:
    return _add(_multiply(left, _subtract(_like(ratio, 1), ratio)), _multiply(right, ratio))


def _reflect(incident: Value, normal: Value) -> Value:
    twice = _multiply(_like(normal, 2), dot(normal, incident))
    return _subtract(incident, _multiply(twice, normal))


def _refract(incident: Value, normal: Value, ratio: Value) -> Value:
    one, cosine = _like(ratio, 1), dot(normal, incident)
    bent = _multiply(_multiply(ratio, ratio), _subtract(one, _multiply(cosine, cosine)))
    square = _only(_subtract(one, bent))
    if square < 0:
        return joined([_like(ratio, 0)] * len(parts(incident)))
    along = _add(_multiply(ratio, cosine), _like(ratio, math.sqrt(square)))
    return _subtract(_multiply(ratio, incident), _multiply(along, normal))


_ON_WHOLE_VALUES: dict[str, Callable[..., Value]] = {
    "all": lambda value: exact("bool", all(value.components)),
    "any": lambda value: exact("bool", any(value.components)),
    "cross": _cross,
    "degrees": lambda angle: _scaled(angle, 180, math.pi),
    "determinant": lambda matrix: _determinant([parts(column) for column in parts(matrix)]),
    "distance": lambda left, right: _length(_subtract(left, right)),
    "dot": dot,
    "faceForward": lambda value, a, b: value if _only(dot(a, b)) < 0 else unary("-", value),
    "fma": lambda left, right, addend: _add(_multiply(left, right), addend),
    "length": _length,
    "mix": _mix,
    "normalize": lambda value: binary("/", value, _length(value)),
    "radians": lambda angle: _scaled(angle, math.pi, 180),
    "reflect": _reflect,
    "refract": _refract,
    "transpose": transpose,
}
