"""Operators, indexing and constructors on known values: https://www.w3.org/TR/WGSL/#expressions"""

import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from wgslbuild.wgsl.layout import Type
from wgslbuild.wgsl.values import (
    ABSTRACT_FLOAT,
    ABSTRACT_INT,
    INTEGER_RANGES,
    Composite,
    Numeric,
    Value,
    Zero,
    cast,
    common_scalar,
    converted,
    exact,
    numeric,
    unified,
    wrapped,
    zero,
)


def _divide(left: Any, right: Any) -> Any:
    if isinstance(left, float):
        return left / right
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda left, right: left - right * _divide(left, right),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "&&": operator.and_,
    "||": operator.or_,
}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_UNARY: dict[str, Callable[[Any], Any]] = {
    "-": operator.neg,
    "~": operator.invert,
    "!": operator.not_,
}


def unary(symbol: str, value: Value) -> Value:
    operand = numeric(value)
    return wrapped(operand.scalar, map(_UNARY[symbol], operand.components))


def binary(symbol: str, left: Value, right: Value) -> Value:
    if symbol in ("<<", ">>"):
        return _shift(symbol, numeric(left), numeric(right))
    scalar, pairs = unified((left, right))
    if symbol in _COMPARISONS:
        return exact("bool", *(_COMPARISONS[symbol](*pair) for pair in pairs))
    if symbol == "%" and scalar not in INTEGER_RANGES:
        return exact(scalar, *(_float_remainder(scalar, *pair) for pair in pairs))
    return wrapped(scalar, (_ARITHMETIC[symbol](*pair) for pair in pairs))


def _float_remainder(scalar: str, left: float, right: float) -> float:
    """Not C's `fmod`: WGSL defines it by other operations, and Dawn rounds each in f32."""

    def rounded(number: float) -> float:
        return float(exact("f32" if scalar == "f16" else scalar, number).components[0])

    return left - rounded(right * math.trunc(rounded(left / right)))


def _shift(symbol: str, left: Numeric, right: Numeric) -> Value:
    if max(right.components) >= (64 if left.scalar == ABSTRACT_INT else 32):
        raise OverflowError
    shift = operator.lshift if symbol == "<<" else operator.rshift
    return exact(left.scalar, *map(shift, left.components, right.components))


def index(value: Value, subscript: Value) -> Value:
    (position,) = numeric(subscript).components
    if position < 0:
        raise IndexError
    if isinstance(value, Numeric):
        return Numeric(value.scalar, (value.components[position],))
    if isinstance(value, Composite):
        return converted(value.parts[position], value.scalar)
    if value.type.element is None:
        raise TypeError
    return zero(value.type.element)


def member(value: Value, name: str) -> Value:
    if isinstance(value, Composite):
        return value.parts[value.fields.index(name)]
    if isinstance(value, Zero):
        return zero({found.name: found.type for found in value.type.members}[name])
    if len(name) > 4:
        raise ValueError
    places = ("xyzwrgba".index(letter) % 4 for letter in name)
    return Numeric(value.scalar, tuple(value.components[place] for place in places))


def construct(type_: Type, arguments: Sequence[Value]) -> Value:
    if not arguments:
        return zero(type_)
    if type_.kind == "struct":
        pairs = zip(arguments, type_.members, strict=True)
        parts = [converted(argument, field.type.scalar) for argument, field in pairs]
        return Composite(None, parts, [field.name for field in type_.members])
    if type_.kind == "array":
        return Composite(type_.scalar, arguments)
    if type_.scalar is None:
        raise TypeError
    if type_.kind == "matrix":
        return _matrix(type_.count, type_.scalar, arguments)
    return _vector(type_.count or 1, type_.scalar, arguments)


def construct_inferred(name: str, arguments: Sequence[Value]) -> Value:
    """`array(1, 2)`, `vec2(1, 2)` or `mat2x2(...)`, with no template list."""
    scalar = common_scalar(arguments) if arguments else ABSTRACT_INT
    if name == "array":
        return Composite(scalar, arguments)
    if scalar is None or not re.fullmatch("vec[234]|mat[234]x[234]", name):
        raise TypeError
    if name.startswith("vec"):
        return _vector(int(name[3]), scalar, arguments or [exact(scalar, 0)])
    return _matrix(int(name[3]), ABSTRACT_FLOAT if scalar in INTEGER_RANGES else scalar, arguments)


def _vector(count: int, scalar: str, arguments: Sequence[Value]) -> Numeric:
    components = [n for argument in arguments for n in cast(numeric(argument), scalar).components]
    if len(components) not in (1, count):
        raise TypeError
    return Numeric(scalar, tuple(components * (count // len(components))))


def _matrix(columns: int, scalar: str, arguments: Sequence[Value]) -> Value:
    if len(arguments) == 1:
        return converted(arguments[0], scalar)
    numbers = [n for argument in arguments for n in numeric(argument).components]
    rows = len(numbers) // columns
    if rows > 4:
        raise TypeError
    starts = range(0, len(numbers), rows)
    return Composite(scalar, [exact(scalar, *numbers[start : start + rows]) for start in starts])
