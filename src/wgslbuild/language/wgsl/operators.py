"""Operators and constructors on known values: https://www.w3.org/TR/WGSL/#expressions"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from wgslbuild.language.wgsl.layout import ABSTRACT_INT, Type
from wgslbuild.language.wgsl.values import (
    INTEGER_RANGES,
    Composite,
    Numeric,
    Value,
    by_place,
    cast,
    exact,
    numeric,
    parts,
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
    return wrapped(operand.scalar, map(_UNARY[symbol], operand.components), abstract_too=True)


def binary(symbol: str, left: Value, right: Value) -> Value:
    if not isinstance(left, Numeric) or not isinstance(right, Numeric):
        return _with_matrix(symbol, left, right)
    if symbol in ("<<", ">>"):
        return _shift(symbol, left, right)
    scalar, pairs = left.scalar, by_place((left, right))
    if symbol in _COMPARISONS:
        return exact("bool", *(_COMPARISONS[symbol](*pair) for pair in pairs))
    if symbol == "%" and scalar not in INTEGER_RANGES:
        return exact(scalar, *(_float_remainder(scalar, *pair) for pair in pairs))
    return wrapped(scalar, (_ARITHMETIC[symbol](*pair) for pair in pairs))


def _float_remainder(scalar: str, left: float, right: float) -> float:
    """Computes `%` as WGSL defines it, with each step rounded in f32 as in Dawn.

    It is not C's `fmod`.
    """

    def rounded(number: float) -> float:
        return float(exact("f32" if scalar == "f16" else scalar, number).components[0])

    return left - rounded(right * math.trunc(rounded(left / right)))


def _shift(symbol: str, left: Numeric, right: Numeric) -> Value:
    if left.scalar != ABSTRACT_INT and max(right.components) >= 32:
        raise OverflowError
    shift = operator.lshift if symbol == "<<" else operator.rshift
    return exact(left.scalar, *(shift(a, min(b, 64)) for a, b in by_place((left, right))))


def _with_matrix(symbol: str, left: Value, right: Value) -> Value:
    if symbol != "*":
        pairs = zip(parts(left), parts(right), strict=True)
        return Composite(left.scalar, [binary(symbol, *pair) for pair in pairs])
    if isinstance(right, Numeric):
        if len(right.components) == 1:
            return binary("*", right, left)
        return joined([dot(row, right) for row in parts(transpose(left))])
    if isinstance(left, Numeric) and len(left.components) > 1:
        return joined([dot(left, column) for column in parts(right)])
    return Composite(left.scalar, [binary("*", left, column) for column in parts(right)])


def dot(left: Value, right: Value) -> Value:
    return functools.reduce(functools.partial(binary, "+"), parts(binary("*", left, right)))


def transpose(matrix: Value) -> Value:
    rows = by_place(parts(matrix))
    return Composite(matrix.scalar, [Numeric(matrix.scalar or "", row) for row in rows])


def joined(values: Sequence[Value]) -> Numeric:
    """Joins scalars and vectors end to end."""
    numbers = [number for value in values for number in numeric(value).components]
    return Numeric(numeric(values[0]).scalar, tuple(numbers))


def construct(type_: Type, arguments: Sequence[Value]) -> Value:
    if not arguments:
        return zero(type_)
    if type_.kind in ("struct", "array"):
        return Composite(type_.scalar, arguments, type_.kind == "struct")
    if type_.scalar is None or type_.kind == "opaque":
        raise TypeError
    if type_.kind != "matrix":
        numbers = cast(joined(arguments), type_.scalar).components
        return Numeric(type_.scalar, numbers * ((type_.count or 1) // len(numbers)))
    numbers = joined(parts(arguments[0]) if len(arguments) == 1 else arguments).components
    rows = len(numbers) // type_.count
    starts = range(0, len(numbers), rows)
    return Composite(type_.scalar, [exact(type_.scalar, *numbers[at : at + rows]) for at in starts])
