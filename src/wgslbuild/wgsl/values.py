"""The values of const and override expressions, their literals and their conversions.

Functions here and in `operators` and `builtins` raise one of `NOT_EVALUATED` on whatever has no
value that we are sure of: an overflow, a wrong type, a construct that we leave to the compiler.
"""

import math
import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from wgslbuild.wgsl.layout import Type

NOT_EVALUATED = (ArithmeticError, LookupError, TypeError, ValueError, struct.error)

ABSTRACT_INT = "abstract-int"
ABSTRACT_FLOAT = "abstract-float"
INTEGER_RANGES = {
    ABSTRACT_INT: range(-(2**63), 2**63),
    "i32": range(-(2**31), 2**31),
    "u32": range(2**32),
}
PACKING = {"i32": "i", "u32": "I", "f32": "f", "f16": "e"}
_SUFFIXES = {"i": "i32", "u": "u32", "f": "f32", "h": "f16"}
_CONCRETE = {ABSTRACT_INT: "i32", ABSTRACT_FLOAT: "f32"}
_LARGEST_F16 = 65504


class Numeric(NamedTuple):
    """A scalar, which has one component, or a vector."""

    scalar: str
    components: tuple[Any, ...]
    overridden: bool = False
    """It depends on an override, so it cannot be abstract."""


class Composite(NamedTuple):
    """A matrix, array or struct. Its parts take the type `scalar` only as they are read."""

    scalar: str | None
    parts: Sequence["Value"]
    fields: Sequence[str] = ()


class Zero(NamedTuple):
    """The zero value of a matrix, array or struct, which may be too large to spell out."""

    scalar: str | None
    type: Type


Value = Numeric | Composite | Zero


def literal(token: str) -> Numeric:
    hexadecimal = token[1:2] in ("x", "X")
    suffixes = "iu" if hexadecimal and "p" not in token.lower() else "iufh"
    scalar = _SUFFIXES[token[-1]] if token[-1] in suffixes else None
    digits = token[:-1] if scalar else token
    if not any(mark in digits for mark in (".pP" if hexadecimal else ".eE")):
        return exact(scalar or ABSTRACT_INT, int(digits, 16 if hexadecimal else 10))
    return exact(scalar or ABSTRACT_FLOAT, float.fromhex(digits) if hexadecimal else float(digits))


def exact(scalar: str, *numbers: Any) -> Numeric:
    """Numbers as a type that must be able to hold them. Floats round to its precision."""
    return Numeric(scalar, tuple([_fit(scalar, number) for number in numbers]))


def wrapped(scalar: str, numbers: Iterable[Any]) -> Numeric:
    """Like `exact`, but i32 and u32 wrap round, as their arithmetic does."""
    if scalar in ("i32", "u32"):
        lowest = INTEGER_RANGES[scalar].start
        numbers = ((number - lowest) % 2**32 + lowest for number in numbers)
    return exact(scalar, *numbers)


def _fit(scalar: str, number: Any) -> Any:
    if scalar == "bool":
        return bool(number)
    if scalar in INTEGER_RANGES:
        if int(number) not in INTEGER_RANGES[scalar]:
            raise OverflowError
        return int(number)
    number = float(number)
    if scalar != ABSTRACT_FLOAT:
        (number,) = struct.unpack("<f", struct.pack("<f", number))
    if not math.isfinite(number) or (scalar == "f16" and abs(number) > _LARGEST_F16):
        raise OverflowError
    if scalar == "f16":
        # The specification allows either neighbour. Dawn takes the one nearer to zero.
        spacing = 2.0 ** max(math.frexp(number)[1] - 11, -24)
        return number - math.fmod(number, spacing)
    return number


def numeric(value: object) -> Numeric:
    if not isinstance(value, Numeric):
        raise TypeError
    return value


def common_scalar(values: Sequence[Value]) -> str | None:
    """The type that abstract values among these convert to."""
    scalars = {value.scalar for value in values}
    for abstract in (ABSTRACT_INT, ABSTRACT_FLOAT):
        if len(scalars) > 1:
            scalars.discard(abstract)
    (scalar,) = scalars
    return scalar


def converted(value: Value, scalar: str | None) -> Value:
    """The automatic conversion of an abstract value."""
    if value.scalar == scalar:
        return value
    if scalar is None or value.scalar not in _CONCRETE:
        raise TypeError
    if isinstance(value, Numeric):
        return exact(scalar, *value.components)
    return value._replace(scalar=scalar)


def concrete(value: Value) -> Value:
    return converted(value, _CONCRETE.get(value.scalar or "", value.scalar))


def unified(
    values: Sequence[Value], scalar: str | None = None
) -> tuple[str, list[tuple[Any, ...]]]:
    """The common type of operands, and their components place by place. Scalars are repeated."""
    scalar = scalar or common_scalar(values) or ""
    operands = [numeric(converted(value, scalar)).components for value in values]
    width = max(map(len, operands))
    spread = (operand * width if len(operand) == 1 else operand for operand in operands)
    return scalar, list(zip(*spread, strict=True))


def cast(value: Numeric, scalar: str) -> Numeric:
    """What `u32(value)` and its like give."""
    if scalar not in INTEGER_RANGES or value.scalar == ABSTRACT_INT:
        return exact(scalar, *value.components)
    if value.scalar in INTEGER_RANGES:
        return wrapped(scalar, value.components)
    # Compilers differ on floats above the range, so those stay unknown.
    lowest = 0 if scalar == "u32" else -math.inf
    return exact(scalar, *(max(number, lowest) for number in value.components))


def zero(type_: Type) -> Value:
    if type_.kind in ("scalar", "vector") and type_.scalar:
        return exact(type_.scalar, *[0] * (type_.count or 1))
    return Zero(type_.scalar, type_)


def as_json(value: Numeric) -> bool | int | float:
    """A scalar. A float has the fewest digits that give it back: 1e-05, not 9.99999974e-06."""
    number: bool | int | float = value.components[0]
    if not isinstance(number, float):
        return number
    for digits in range(1, 10):
        short = float(f"{number:.{digits}g}")
        try:
            if _fit(value.scalar, short) == number:
                return short
        except OverflowError:
            continue
    return number
