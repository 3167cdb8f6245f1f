"""Binary and unary operators. Small integers have a fast path; other numbers use doubles."""

import math
import operator
from collections.abc import Callable

from wgslbuild.packages.hub.dialect.budget import joined, reserve_items, watch_clock
from wgslbuild.packages.hub.dialect.faults import Fault
from wgslbuild.packages.hub.dialect.printing import PRINTED_AS_IN_PYTHON, plain_text, text_as_number
from wgslbuild.packages.hub.dialect.values import (
    EXACT,
    NUMBERS,
    SEQUENCES,
    UNDEFINED,
    Absent,
    TemplateFunction,
    Value,
    floor,
    integer,
    kind_of,
    truthy,
)

Binary = Callable[[Value, Value], Value]


def _mismatch(symbol: str, a: Value, b: Value) -> Fault:
    return Fault(f"'{symbol}' cannot be applied to {kind_of(a)} and {kind_of(b)}")


def _nothing(value: Value) -> bool:
    return value is None or type(value) is Absent


def _in_doubles(symbol: str, apply: Callable[[float, float], float], a: Value, b: Value) -> Value:
    if type(a) not in NUMBERS or type(b) not in NUMBERS:
        raise _mismatch(symbol, a, b)
    result = apply(float(a), float(b))
    return result if type(a) is float or type(b) is float else integer(result)


def quotient(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _remainder(a: float, b: float) -> float:
    return math.fmod(a, b) if b and math.isfinite(a) else math.nan


def _add(a: Value, b: Value) -> Value:
    if type(a) is int and type(b) is int and -EXACT <= (total := a + b) <= EXACT:
        return total
    if isinstance(a, str) or isinstance(b, str):
        return _concatenate(a, b, "+")
    if isinstance(a, SEQUENCES) and isinstance(b, SEQUENCES):
        reserve_items(len(a) + len(b))
        return [*a, *b]
    return _in_doubles("+", operator.add, a, b)


def _subtract(a: Value, b: Value) -> Value:
    if type(a) is int and type(b) is int and -EXACT <= (difference := a - b) <= EXACT:
        return difference
    return _in_doubles("-", operator.sub, a, b)


def _multiply(a: Value, b: Value) -> Value:
    # A negative number times 0 is -0.
    if type(a) is int and type(b) is int and a >= 0 and b >= 0 and (product := a * b) <= EXACT:
        return product
    return _in_doubles("*", operator.mul, a, b)


def _divide(a: Value, b: Value) -> Value:
    if type(a) in NUMBERS and type(b) in NUMBERS:
        return quotient(a, b)
    raise _mismatch("/", a, b)


def _floor_divide(a: Value, b: Value) -> Value:
    if type(a) is int and type(b) is int and a >= 0 and b > 0:
        return a // b
    return _in_doubles("//", lambda x, y: floor(quotient(x, y)), a, b)


def _modulo(a: Value, b: Value) -> Value:
    if type(a) is int and type(b) is int and a >= 0 and b > 0:
        return a % b
    return _in_doubles("%", _remainder, a, b)


def power(base: float, exponent: float) -> float:
    """Computes JavaScript's `Math.pow`, which has no errors."""
    if abs(base) == 1 and not math.isfinite(exponent):
        return math.nan
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and exponent % 1:
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


def _power(a: Value, b: Value) -> Value:
    if not isinstance(a, int | float) or not isinstance(b, int | float):
        raise _mismatch("**", a, b)
    result = power(a, b)
    if not math.isfinite(result):
        raise Fault(f"{plain_text(a)} ** {plain_text(b)} is not a finite number")
    return result if type(a) is float or type(b) is float or b < 0 else integer(result)


def _concatenate(a: Value, b: Value, symbol: str = "~") -> Value:
    if type(a) in PRINTED_AS_IN_PYTHON and type(b) in PRINTED_AS_IN_PYTHON:
        return joined("", [str(a), str(b)])
    if _nothing(a) or _nothing(b):
        raise _mismatch(symbol, a, b)
    return joined("", [plain_text(a), plain_text(b)])


def _ordering(symbol: str, compare: Binary) -> Binary:
    def apply(a: Value, b: Value) -> Value:
        if type(a) in NUMBERS and type(b) in NUMBERS:
            return compare(a, b)
        raise _mismatch(symbol, a, b)

    return apply


def _loosely_equal(a: Value, b: Value) -> bool:
    """Compares as JavaScript's `==` does."""
    if type(a) is type(b) and (type(a) is int or type(a) is str):
        return bool(a == b)
    if _nothing(a) or _nothing(b):
        return _nothing(a) and _nothing(b)
    primitives = isinstance(a, int | float | str), isinstance(b, int | float | str)
    if not any(primitives) or type(a) is TemplateFunction or type(b) is TemplateFunction:
        return a is b
    if not all(primitives):
        a, b = (a, plain_text(b)) if primitives[0] else (plain_text(a), b)
    if isinstance(a, str) != isinstance(b, str):
        a, b = (text_as_number(a), b) if isinstance(a, str) else (a, text_as_number(b))
    return bool(a == b)


def strictly_equal(a: Value, b: Value) -> bool:
    """Compares as JavaScript's `===` does."""
    if (type(a) in NUMBERS and type(b) in NUMBERS) or (isinstance(a, str) and isinstance(b, str)):
        return bool(a == b)
    return a is b


def _contains(item: Value, container: Value) -> bool:
    if container is UNDEFINED:
        return False
    watch_clock()
    if isinstance(container, SEQUENCES):
        if item is not None and item is not UNDEFINED and not isinstance(item, SEQUENCES):
            return any(strictly_equal(item, member) for member in container)
    elif isinstance(item, str) and isinstance(container, str | dict):
        return item in container
    raise _mismatch("in", item, container)


BINARY: dict[str, Binary] = {
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "/": _divide,
    "//": _floor_divide,
    "%": _modulo,
    "**": _power,
    "~": _concatenate,
    "<": _ordering("<", operator.lt),
    "<=": _ordering("<=", operator.le),
    ">": _ordering(">", operator.gt),
    ">=": _ordering(">=", operator.ge),
    "==": _loosely_equal,
    "!=": lambda a, b: not _loosely_equal(a, b),
    "in": _contains,
    "not in": lambda a, b: not _contains(a, b),
}


def _signed(sign: float, value: Value) -> Value:
    if not isinstance(value, int | float):
        raise Fault(f"a sign cannot be applied to {kind_of(value)}")
    return sign * value if type(value) is float else integer(sign * value)


UNARY: dict[str, Callable[[Value], Value]] = {
    "-": lambda value: _signed(-1.0, value),
    "+": lambda value: _signed(1.0, value),
    # `not` is JavaScript's, to which an empty list or map is true.
    "not": lambda value: not (isinstance(value, list | dict) or truthy(value)),
}
