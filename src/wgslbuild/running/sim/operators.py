"""Operators, conversions and constructors: https://www.w3.org/TR/WGSL/#expressions

They are plain numpy. An overflow raises `FloatingPointError`, and the caller then has the machine
retry. Constants are typed because numpy 1 widens a scalar that meets a Python number.
"""

import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from wgslbuild.language.wgsl.layout import Type
from wgslbuild.running.sim.values import DTYPES, Value, apply, map_scalars, scalars, where

Function = Callable[..., Value]

_SIMPLE: dict[str, Function] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    # WGSL defines it through the quotient, so it fails if that overflows.
    "%": lambda left, right: apply(lambda x, y, _: np.fmod(x, y), left, right, left / right),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SHIFT_MASK, _HALF = np.uint32(31), np.uint32(16)


def componentwise(function: Function, parameters: Sequence[Type]) -> Function:
    """Extends a function on scalars to these types. A scalar beside a vector is repeated."""
    whole = [type_.kind != "scalar" for type_ in parameters]
    if not any(whole):
        return function
    inner = [type_.element or type_ for type_ in parameters]
    on_parts = componentwise(function, inner)
    if whole == [True, False] and inner[0].kind == "scalar":
        return lambda vector, scalar: tuple([function(part, scalar) for part in vector])
    if all(whole):
        return lambda *operands: tuple(map(on_parts, *operands))
    count = max(type_.count for type_ in parameters)
    return lambda *operands: tuple(
        map(on_parts, *[x if type(x) is tuple else (x,) * count for x in operands])
    )


def unary(symbol: str, type_: Type) -> Function:
    return componentwise(operator.neg if symbol == "-" else operator.invert, [type_])


def binary(symbol: str, left: Type, right: Type) -> Function:
    kinds = left.kind, right.kind
    if symbol == "*" and kinds in _PRODUCTS:
        return _PRODUCTS[kinds]
    integer = left.scalar in ("i32", "u32")
    function = _ON_INTEGERS.get(symbol) if integer else None
    return componentwise(function or _SIMPLE[symbol], [left, right])


def dot(left: Value, right: Value) -> Value:
    return functools.reduce(operator.add, map(operator.mul, left, right))


def transpose(matrix: Value) -> Value:
    return tuple(zip(*matrix, strict=True))


def _transform(matrix: Value, vector: Value) -> Value:
    return tuple([dot(row, vector) for row in transpose(matrix)])


_PRODUCTS: dict[tuple[str, str], Function] = {
    ("matrix", "vector"): _transform,
    ("vector", "matrix"): lambda vector, matrix: tuple([dot(vector, column) for column in matrix]),
    ("matrix", "matrix"): lambda left, right: tuple([_transform(left, column) for column in right]),
}


def _divide(left: Value, right: Value) -> Value:
    if type(right) is np.uint32 and right:
        return left // right
    right = _divisor(left, right)
    if right.dtype.kind == "u":
        return left // right
    return (left - np.fmod(left, right)) // right


def _remainder(left: Value, right: Value) -> Value:
    if type(right) is np.uint32 and right:
        # numpy divides by a scalar far faster than it takes a remainder.
        return left - left // right * right
    return np.fmod(left, _divisor(left, right))


def _divisor(left: Value, right: Value) -> Value:
    """Where a quotient would be undefined, WGSL divides by one."""
    number = right.dtype.type
    undefined = right == number(0)
    if number is np.int32:
        undefined = undefined | (right == number(-1)) & (left == number(-(2**31)))
    return apply(lambda divisor, replace: where(replace, number(1), divisor), right, undefined)


_ON_INTEGERS: dict[str, Function] = {
    "/": _divide,
    "%": _remainder,
    "<<": lambda left, right: left << (right & _SHIFT_MASK).view(left.dtype),
    ">>": lambda left, right: left >> (right & _SHIFT_MASK).view(left.dtype),
}


def conversion(source: str | None, target: str | None) -> Function:
    """From one type of scalar to another."""
    dtype = DTYPES[target]
    if source == target:
        return lambda value: value
    if source in ("f32", "f16") and target in ("i32", "u32"):
        # A float is first clamped to the numbers that both types hold.
        number, limits = DTYPES[source], np.iinfo(dtype)
        largest = float(np.finfo(number).max)
        low = number(max(limits.min, -largest))
        high = number(min(limits.max - (limits.max >> 24), largest))
        return lambda value: np.fmin(np.fmax(value, low), high).astype(dtype)
    return lambda value: value.astype(dtype)


def constructor(result: Type, parameters: Sequence[Type]) -> Function:
    """There is at least one parameter, since a zero value such as `vec2f()` is a constant."""
    first = parameters[0]
    if result.kind in ("array", "struct"):
        return lambda *parts: parts
    if len(parameters) == 1 and first.kind == result.kind:
        return componentwise(conversion(first.scalar, result.scalar), parameters)
    if len(parameters) == 1:
        return lambda scalar: (scalar,) * result.count
    if len(parameters) == result.count:
        return lambda *parts: parts
    if result.kind == "vector":
        return lambda *parts: tuple(scalars(parts))
    rows = len(parameters) // result.count
    return lambda *parts: tuple([parts[at : at + rows] for at in range(0, len(parts), rows)])


def bitcast(result: Type, source: Type) -> Function:
    dtype = DTYPES[result.scalar]
    if result.count == source.count:
        return lambda value: map_scalars(lambda scalar: scalar.view(dtype), value)
    if result.scalar == "f16":
        return lambda value: tuple(half for word in scalars(value) for half in split_halves(word))
    if result.count:
        return lambda v: (join_halves(*v[:2]).view(dtype), join_halves(*v[2:]).view(dtype))
    return lambda value: join_halves(*value).view(dtype)


def split_halves(word: Value) -> tuple[Value, Value]:
    bits = word.view(np.uint32)
    low, high = (half.astype(np.uint16).view(np.float16) for half in (bits, bits >> _HALF))
    return low, high


def join_halves(low: Value, high: Value) -> Value:
    low, high = (half.view(np.uint16).astype(np.uint32) for half in (low, high))
    return low | high << _HALF
