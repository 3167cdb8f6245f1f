"""The built-in functions that we evaluate: https://www.w3.org/TR/WGSL/#builtin-functions"""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

from wgslbuild.wgsl.layout import Type
from wgslbuild.wgsl.operators import binary, construct_inferred
from wgslbuild.wgsl.values import (
    ABSTRACT_FLOAT,
    ABSTRACT_INT,
    PACKING,
    Numeric,
    Value,
    common_scalar,
    concrete,
    converted,
    exact,
    numeric,
    unified,
    wrapped,
)

_ALL_BITS = 0xFFFFFFFF

_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "clamp": lambda number, low, high: min(max(number, low), high),
    "max": max,
    "min": min,
    "sign": lambda number: (number > 0) - (number < 0),
}
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    "ceil": math.ceil,
    "exp": math.exp,
    "exp2": math.exp2,
    "floor": math.floor,
    "fract": lambda number: number - math.floor(number),
    "log": math.log,
    "log2": math.log2,
    "pow": math.pow,
    "round": round,
    "saturate": lambda number: min(max(number, 0), 1),
    "sqrt": math.sqrt,
    "step": lambda edge, number: edge <= number,
    "trunc": math.trunc,
}
_ON_BITS: dict[str, Callable[[Any], int]] = {
    "countLeadingZeros": lambda bits: 32 - (bits & _ALL_BITS).bit_length(),
    "countOneBits": lambda bits: (bits & _ALL_BITS).bit_count(),
    "countTrailingZeros": lambda bits: (bits & -bits).bit_length() - 1 if bits else 32,
    "firstLeadingBit": lambda bits: (~bits if bits < 0 else bits).bit_length() - 1,
    "firstTrailingBit": lambda bits: (bits & -bits).bit_length() - 1,
    "reverseBits": lambda bits: int(f"{bits & _ALL_BITS:032b}"[::-1], 2),
}


def call(name: str, arguments: Sequence[Value]) -> Value:
    if name in _ON_NUMBERS:
        scalar, places = unified(arguments)
        return wrapped(scalar, (_ON_NUMBERS[name](*place) for place in places))
    if name in _ON_FLOATS:
        abstract = common_scalar(arguments) == ABSTRACT_INT
        scalar, places = unified(arguments, ABSTRACT_FLOAT if abstract else None)
        return exact(scalar, *(_ON_FLOATS[name](*place) for place in places))
    if name in _ON_BITS:
        (operand,) = map(_integers, arguments)
        return wrapped(operand.scalar, map(_ON_BITS[name], operand.components))
    if name in _OTHERS:
        return _OTHERS[name](*arguments)
    return construct_inferred(name, arguments)


def bitcast(target: Type, value: Value) -> Value:
    scalar = target.scalar or ""
    abstract_to_unsigned = value.scalar == ABSTRACT_INT and scalar == "u32"
    source = numeric(converted(value, scalar) if abstract_to_unsigned else concrete(value))
    data = struct.pack(f"<{len(source.components)}{PACKING[source.scalar]}", *source.components)
    return exact(scalar, *struct.unpack(f"<{target.count or 1}{PACKING[scalar]}", data))


def _integers(value: Value) -> Numeric:
    operand = numeric(concrete(value))
    if operand.scalar not in ("i32", "u32"):
        raise TypeError
    return operand


def _select(if_false: Value, if_true: Value, condition: Value) -> Value:
    scalar, pairs = unified((if_false, if_true))
    choices = numeric(condition).components
    choices *= len(pairs) // len(choices)
    return exact(scalar, *(pair[choice] for pair, choice in zip(pairs, choices, strict=True)))


def _dot(left: Value, right: Value) -> Value:
    products = numeric(binary("*", left, right))
    total: Value = exact(products.scalar, 0)
    for product in products.components:
        total = binary("+", total, exact(products.scalar, product))
    return total


def _bit_field(offset: Value, count: Value) -> tuple[int, int]:
    (start,), (width,) = numeric(offset).components, numeric(count).components
    if min(start, width) < 0 or start + width > 32:
        raise OverflowError
    return start, width


def _extract_bits(value: Value, offset: Value, count: Value) -> Value:
    operand = _integers(value)
    start, width = _bit_field(offset, count)
    sign = 1 << width >> 1 if operand.scalar == "i32" else 0
    fields = (bits >> start & (1 << width) - 1 for bits in operand.components)
    return wrapped(operand.scalar, ((field ^ sign) - sign for field in fields))


def _insert_bits(value: Value, new: Value, offset: Value, count: Value) -> Value:
    scalar, pairs = unified((value, new))
    start, width = _bit_field(offset, count)
    mask = (1 << width) - 1 << start
    merged = (old & ~mask | bits << start & mask for old, bits in pairs)
    return wrapped("i32" if scalar == ABSTRACT_INT else scalar, merged)


_OTHERS: dict[str, Callable[..., Value]] = {
    "all": lambda value: exact("bool", all(numeric(value).components)),
    "any": lambda value: exact("bool", any(numeric(value).components)),
    "dot": _dot,
    "extractBits": _extract_bits,
    "insertBits": _insert_bits,
    "select": _select,
}
