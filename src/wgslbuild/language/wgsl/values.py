"""The values of const and override expressions, their literals and their conversions.

Functions here and in `operators` and `builtins` raise one of `NOT_EVALUATED` on whatever has no
value that we are sure of: an overflow, say, or a division by zero. Their operands have the
types of the chosen overload.
"""

import math
import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from wgslbuild.language.wgsl.conversions import DEFAULTS
from wgslbuild.language.wgsl.layout import ABSTRACT_FLOAT, ABSTRACT_INT, Type

NOT_EVALUATED = (ArithmeticError, LookupError, TypeError, ValueError, struct.error)

INTEGER_RANGES = {
    ABSTRACT_INT: range(-(2**63), 2**63),
    "i32": range(-(2**31), 2**31),
    "u32": range(2**32),
}
PACKING = {"i32": "i", "u32": "I", "f32": "f", "f16": "e"}
_SUFFIXES = {"i": "i32", "u": "u32", "f": "f32", "h": "f16"}
_LARGEST_F16 = 65504


class Numeric(NamedTuple):
    """A scalar, which has one component, or a vector."""

    scalar: str
    components: tuple[Any, ...]


class Composite(NamedTuple):
    """A matrix, array or struct. Read it with `parts`, which gives them the type `scalar`."""

    scalar: str | None
    parts: Sequence["Value"]
    is_struct: bool = False


class Zero(NamedTuple):
    """The zero value of a matrix, array or struct, which may be too large to spell out."""

    scalar: str | None
    type: Type


Value = Numeric | Composite | Zero


def literal(token: str) -> tuple[str, Numeric | None]:
    """A literal's type, and its value if the type can hold that."""
    if token in ("true", "false"):
        return "bool", exact("bool", token == "true")
    hexadecimal = token[1:2] in ("x", "X")
    suffixes = "iu" if hexadecimal and "p" not in token.lower() else "iufh"
    scalar = _SUFFIXES[token[-1]] if token[-1] in suffixes else None
    digits = token[:-1] if scalar else token
    whole = not any(mark in digits for mark in (".pP" if hexadecimal else ".eE"))
    scalar = scalar or (ABSTRACT_INT if whole else ABSTRACT_FLOAT)
    try:
        if whole:
            return scalar, exact(scalar, int(digits, 16 if hexadecimal else 10))
        return scalar, exact(scalar, float.fromhex(digits) if hexadecimal else float(digits))
    except NOT_EVALUATED:
        return scalar, None


def exact(scalar: str, *numbers: Any) -> Numeric:
    """Converts numbers to a type that must be able to hold them. Floats round to its precision."""
    return Numeric(scalar, tuple([_fit(scalar, number) for number in numbers]))


def wrapped(scalar: str, numbers: Iterable[Any], abstract_too: bool = False) -> Numeric:
    """Converts as `exact` does, but i32 and u32 wrap round.

    An AbstractInt does so only in `-x` and `abs`.
    """
    if scalar in ("i32", "u32") or (abstract_too and scalar == ABSTRACT_INT):
        lowest, stop = INTEGER_RANGES[scalar].start, INTEGER_RANGES[scalar].stop
        numbers = ((number - lowest) % (stop - lowest) + lowest for number in numbers)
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


def converted(value: Value, scalar: str | None) -> Value:
    """The automatic conversion of an abstract value."""
    if value.scalar == scalar:
        return value
    if scalar is None or value.scalar not in DEFAULTS:
        raise TypeError
    if isinstance(value, Numeric):
        return exact(scalar, *value.components)
    if isinstance(value, Composite) and value.is_struct:
        # Only the results of `modf` and `frexp` are abstract structs.
        members = [converted(v, "i32" if v.scalar == ABSTRACT_INT else scalar) for v in value.parts]
        return Composite(scalar, members, is_struct=True)
    return value._replace(scalar=scalar)


def part(value: Value, place: int) -> Value:
    """A component, column, element or member."""
    if place < 0:
        raise IndexError
    if isinstance(value, Numeric):
        return Numeric(value.scalar, (value.components[place],))
    if isinstance(value, Zero):
        return zero(value.type.element or value.type.members[place].type)
    return value.parts[place] if value.is_struct else converted(value.parts[place], value.scalar)


def parts(value: Value) -> list[Value]:
    if isinstance(value, Zero):
        type_ = value.type
        count = type_.length if isinstance(type_.length, int) else type_.count or len(type_.members)
    else:
        count = len(value.components if isinstance(value, Numeric) else value.parts)
    return [part(value, place) for place in range(count)]


def by_place(values: Sequence[Value]) -> list[tuple[Any, ...]]:
    """The operands' first components, then their second, and so on. Scalars are repeated."""
    operands = [numeric(value).components for value in values]
    width = max(map(len, operands))
    spread = (operand * width if len(operand) == 1 else operand for operand in operands)
    return list(zip(*spread, strict=True))


def cast(value: Numeric, scalar: str) -> Numeric:
    """The result of an explicit conversion such as `u32(value)`."""
    if scalar not in INTEGER_RANGES or value.scalar == ABSTRACT_INT:
        return exact(scalar, *value.components)
    if value.scalar in INTEGER_RANGES:
        return wrapped(scalar, value.components)
    # A float is clamped to the numbers that both types can hold.
    lowest, stop = INTEGER_RANGES[scalar].start, INTEGER_RANGES[scalar].stop
    highest = stop - (stop >> 24 if value.scalar == "f32" else 1)
    return exact(scalar, *(min(max(number, lowest), highest) for number in value.components))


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
