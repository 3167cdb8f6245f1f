"""The dialect's values, and converting JSON data to them.

Every number is a double that is tagged as an integer or a float. A `float` has the float tag. An
`int` has the integer tag, and so has `WideInteger`, for values beyond 2**53. Strings, booleans,
`None`, lists, tuples and dicts are used as they are. A template can reach no other Python object.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

from wgslbuild.packages.hub.dialect.budget import allocate, reserve_items
from wgslbuild.packages.hub.dialect.faults import Fault

Value = Any
Scope = dict[str, Value]

EXACT = 2**53
SPACE = (
    "\t\n\v\f\r \xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\ufeff"
)
"""White space as JavaScript has it."""


class WideInteger(float):
    """An integer-tagged double that no `int` behaves like: -0, NaN, infinite or past 2**53."""


class Absent:
    def __bool__(self) -> bool:
        return False


UNDEFINED: Value = Absent()
NO_CHARACTER = Absent()
"""An index past the end of a string: defined and false, and printed as `undefined`."""


class Namespace:
    def __init__(self, members: dict[str, Value]) -> None:
        self.members = members


class Keywords(dict[str, Value]):
    """The keyword arguments of a call, passed as its last argument."""


class TemplateFunction:
    """`call` takes the arguments and the caller's scope."""

    def __init__(self, call: Callable[[list[Value], Scope], Value]) -> None:
        self.call = call


class Traced:
    """A number or a boolean that depends on a named axis. Only the tracing compiler meets one."""

    def imported(self) -> "Traced":
        raise NotImplementedError


NUMBERS = frozenset({int, float, WideInteger})
INTEGERS = frozenset({int, WideInteger})
SEQUENCES = (list, tuple)


def integer(number: float) -> Value:
    """A whole or non-finite double, with the integer tag."""
    if -EXACT <= number <= EXACT and (number or math.copysign(1, number) > 0):
        return int(number)
    return WideInteger(number)


def floor(number: float) -> float:
    return float(math.floor(number)) if number and math.isfinite(number) else float(number)


def to_double(number: int | float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def truthy(value: Value) -> bool:
    return bool(value) and (not isinstance(value, float) or value == value)


def kind_of(value: Value) -> str:
    """A value's type, as messages name it."""
    if value is None:
        return "none"
    if isinstance(value, Absent):
        return "undefined"
    return next(name for kind, name in _KINDS if isinstance(value, kind))


_KINDS: tuple[tuple[type, str], ...] = (
    (bool, "a boolean"),
    (int, "an integer"),
    (WideInteger, "an integer"),
    (float, "a float"),
    (str, "a string"),
    (list, "a list"),
    (tuple, "a tuple"),
    (dict, "a map"),
    (Namespace, "a namespace"),
    (TemplateFunction, "a function"),
    (Traced, "a number"),
)


def imported(value: Any) -> Value:
    """Converts JSON data, or a derive's or function's result. Whole numbers become integers."""
    kind = type(value)
    if kind is int:
        return value if -EXACT <= value <= EXACT else integer(to_double(value))
    if kind is bool or value is None or kind is TemplateFunction or kind is Absent:
        return value
    if isinstance(value, float):
        return integer(value) if value.is_integer() else float(value)
    if isinstance(value, str):
        allocate(len(value))
        return str(value)
    if isinstance(value, SEQUENCES):
        reserve_items(len(value))
        return [imported(item) for item in value]
    if kind is Namespace:
        value = value.members
    if isinstance(value, (dict, Mapping)):
        reserve_items(len(value))
        if not any(map(str.isdecimal, value)):
            return {key: imported(item) for key, item in value.items()}
        # JavaScript objects list the keys that are array indices first, in numeric order.
        indices = sorted(filter(_is_array_index, value), key=int)
        return {key: imported(value[key]) for key in dict.fromkeys([*indices, *value])}
    if isinstance(value, Traced):
        return value.imported()
    raise Fault(f"a value of the Python type {kind.__name__} is not JSON data")


def _is_array_index(key: str) -> bool:
    return key.isdecimal() and len(key) <= 10 and str(int(key)) == key and int(key) < 2**32 - 1


def split_keywords(arguments: list[Value]) -> tuple[list[Value], dict[str, Value]]:
    if arguments and type(arguments[-1]) is Keywords:
        return arguments[:-1], dict(arguments[-1])
    return arguments, {}


def parameter(
    arguments: list[Value], position: int | None, name: str, default: Value, *kinds: type
) -> Value:
    """An argument given by position or by keyword, which must be of one of `kinds` if any."""
    positional, keywords = split_keywords(arguments)
    if position is not None and position < len(positional):
        value = positional[position]
    else:
        value = keywords.get(name, default)
    # Python counts a boolean as an int, but the dialect does not.
    if kinds and not (bool in kinds if type(value) is bool else isinstance(value, kinds)):
        raise Fault(f"the argument '{name}' cannot be {kind_of(value)}")
    return value
