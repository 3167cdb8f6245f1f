"""The dialect's operators, filters, tests and functions, on values that may hold terms.

Each gets its value, or its error, from the ordinary implementation. Whatever is not listed here
pins its operands, which is always correct.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

from wgslbuild.packages.hub.dialect.faults import Fault
from wgslbuild.packages.hub.dialect.operators import BINARY, UNARY, power
from wgslbuild.packages.hub.dialect.values import Scope, TemplateFunction, Value
from wgslbuild.packages.hub.planning.functions import FUNCTIONS
from wgslbuild.packages.hub.tracing.terms import Term, Trace, at_point, has_terms, is_scalar

Expression = Callable[..., tuple[Any, ...]]


def _folded(operation: str) -> Expression:
    return lambda first, second=None, *rest: functools.reduce(
        lambda a, b: (operation, a, b),
        rest,
        (operation, first, first if second is None else second),
    )


def _log2ceil(x: Any) -> tuple[Any, ...]:
    return "ceil", ("log2", ("max", x, 1))


_OPERATORS: dict[str, Expression] = {
    "+": lambda a, b: ("+", a, b),
    "-": lambda a, b: ("-", a, b),
    "*": lambda a, b: ("*", a, b),
    "/": lambda a, b: ("/", a, b),
    "%": lambda a, b: ("%", a, b),
    "//": lambda a, b: ("floor", ("/", a, b)),
    "**": lambda a, b: ("pow", a, b),
    "<": lambda a, b: ("<", a, b),
    "<=": lambda a, b: ("<=", a, b),
    ">": lambda a, b: ("<", b, a),
    ">=": lambda a, b: ("<=", b, a),
    "==": lambda a, b: ("==", a, b),
    "!=": lambda a, b: ("not", ("==", a, b)),
}
_SIGNS = {"-": ("*", -1), "+": ("*", 1), "not": ("not",)}
_ARITHMETIC: dict[str, Expression] = {
    "ceil": lambda x: ("ceil", x),
    "floor": lambda x: ("floor", x),
    "pow": lambda x, y: ("pow", x, y),
    "min": _folded("min"),
    "max": _folded("max"),
    "ceilDiv": lambda a, b: ("ceil", ("/", a, b)),
    "log2ceil": _log2ceil,
    "pow2ceil": lambda x: ("pow", 2, _log2ceil(x)),
}
_BROADCASTING = ("broadcastShape", "matmulShape", "broadcastable")
# How many of a function's first arguments it only moves, multiplies or compares.
_TAKES_TERMS = {
    **dict.fromkeys(("numel", "dim", "outer", "inner", "rows", "prefix", "suffix", "fill"), 1),
    **dict.fromkeys(("moveAxis", "permuteShape", "axisValue", "has"), 1),
    **dict.fromkeys((*_BROADCASTING, "pick"), 2),
}
_FUNCTION_NAMES = {function: name for name, function in FUNCTIONS.items()}
_MOVING_FILTERS = ("length", "first", "last", "reverse", "list", "items", "keys", "values", "get")
_NUMBER_FILTERS: dict[str, Expression] = {
    "int": lambda x: ("floor", x),
    "float": lambda x: ("*", 1, x),
    "abs": lambda x: ("max", x, ("*", -1, x)),
}


def binary(trace: Trace, symbol: str, a: Value, b: Value) -> Value:
    apply = BINARY[symbol]
    if not has_terms([a, b]):
        return apply(a, b)
    if symbol in _OPERATORS and is_scalar(a) and is_scalar(b):
        if symbol == "**":  # the one operator whose error depends on the values
            is_finite = math.isfinite(power(at_point(a), at_point(b)))
            trace.pin(trace.term(is_finite, "==", ("*", ("pow", a, b), 0), 0))
        return trace.term(apply(at_point(a), at_point(b)), *_OPERATORS[symbol](a, b))
    if symbol in ("in", "not in") and isinstance(b, list) and all(map(_is_number, [a, *b])):
        return any(a == member for member in b) == (symbol == "in")
    if symbol in ("in", "not in") and not isinstance(b, list | tuple):
        return apply(at_point(a), at_point(b))  # only a list can hold a number
    if symbol not in _OPERATORS or isinstance(a, str) or isinstance(b, str):
        return apply(trace.pin(a), trace.pin(b))
    # Lists are joined, or compared by identity. Anything else is an error at every point.
    return apply(*(side.value if isinstance(side, Term) else side for side in (a, b)))


def _is_number(value: Value) -> bool:
    return is_scalar(value) and type(at_point(value)) is not bool


def unary(trace: Trace, symbol: str, value: Value) -> Value:
    if not isinstance(value, Term):
        return UNARY[symbol](value)
    return trace.term(UNARY[symbol](value.value), *_SIGNS[symbol], value)


def tested(trace: Trace, name: str, value: Value) -> Value:
    """The value to test, with a guard on as much of it as the test can see."""
    if not isinstance(value, Term):
        return value
    if name in ("odd", "even", "integer"):
        trace.pin(binary(trace, "%", unary(trace, "+", value), 1 if name == "integer" else 2))
    elif name in ("true", "false"):
        bool(value)
    return value.value


def filtered(
    trace: Trace, name: str, called: bool, apply: Callable[..., Value], value: Value, given: Value
) -> Value:
    if name == "default" or (name in _MOVING_FILTERS and not isinstance(value, Term)):
        return apply(value, [*given[:1], *trace.pin(given[1:])])
    if name in _NUMBER_FILTERS and isinstance(value, Term) and not called:
        return trace.term(apply(value.value, []), *_NUMBER_FILTERS[name](value))
    return apply(trace.pin(value), trace.pin(given))


def called(trace: Trace, function: TemplateFunction, given: list[Value], scope: Scope) -> Value:
    name = _FUNCTION_NAMES.get(function, "")
    if name in _ARITHMETIC:
        return trace.term(function.call(at_point(given), scope), *_ARITHMETIC[name](*given))
    if name == "sameShape":
        return _same_shape(trace, function.call(at_point(given), scope), *given)
    kept = _TAKES_TERMS.get(name, 0)
    given = [*given[:kept], *trace.pin(given[kept:])]
    try:
        function.call(at_point(given), scope)
    except Fault:
        if name in _BROADCASTING:
            trace.pin(given)
        raise
    return function.call(given, scope)


def function(trace: Trace, name: str, *given: Value) -> Value:
    """Call one of the manifest's functions."""
    if has_terms(given):
        return called(trace, FUNCTIONS[name], list(given), {})
    return FUNCTIONS[name].call(list(given), {})


def _same_shape(trace: Trace, value: bool, a: list[Value], b: list[Value]) -> Value:
    if len(a) != len(b):
        return False
    if not all(map(_is_number, [*a, *b])):
        trace.pin([a, b])
        return value
    return trace.term(value, *_folded("min")(1, *(("==", x, y) for x, y in zip(a, b, strict=True))))
