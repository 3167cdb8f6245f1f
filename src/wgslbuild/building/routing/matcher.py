"""The rule matcher. Rules are shared with JavaScript, so values compare and print as there.

This file imports only the standard library: it is also part of the generated Python runtime.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

__all__ = ["RoutingError", "matches_rule", "resolve_rule_value", "select_by_rules"]

Context = Mapping[str, Any]

MISSING: Any = object()
"""JavaScript's `undefined`: the value of a key that the context lacks."""

PLACEHOLDER = re.compile(r"\{([a-zA-Z0-9_]+)\}")

JS_WHITESPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_DECIMAL = r"[+-]?(Infinity|([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)"
_PREFIXED = r"0([xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)"


class RoutingError(LookupError):
    """No rule holds, or a directive names a key that the context lacks."""


def matches_rule(match: Mapping[str, Any] | None, context: Context) -> bool:
    """Whether every condition holds. An empty or missing `match` always does."""
    return all(holds(wanted, context.get(key, MISSING)) for key, wanted in (match or {}).items())


def select_by_rules(rules: Sequence[Mapping[str, Any]], context: Context) -> Any:
    """The value of the first rule that holds, with its directives as written."""
    for rule in rules:
        if matches_rule(rule.get("match"), context):
            return rule.get("value")
    raise RoutingError(f"no rule matches the context {dict(context)!r}")


def resolve_rule_value(value: Any, context: Context) -> Any:
    """A copy of `value` with its `context` and `template` directives filled in."""

    def lookup(name: str) -> Any:
        if name not in context:
            raise RoutingError(f"the rule's value needs '{name}', which the context lacks")
        return context[name]

    if isinstance(value, list):
        return [resolve_rule_value(item, context) for item in value]
    if not isinstance(value, Mapping):
        return value
    if (name := directive(value, "context")) is not None:
        return lookup(name)
    if (template := directive(value, "template")) is not None:
        return PLACEHOLDER.sub(lambda match: js_string(lookup(match[1])), template)
    return {key: resolve_rule_value(item, context) for key, item in value.items()}


def directive(value: Any, kind: str) -> str | None:
    """The argument of `value`, if it is a directive of this kind."""
    argument = value.get(kind) if isinstance(value, Mapping) and len(value) == 1 else None
    return argument if isinstance(argument, str) else None


def holds(condition: Any, actual: Any) -> bool:
    """Whether one value meets a literal, or an object of operators."""
    if not isinstance(condition, Mapping):
        return _equal(actual, condition)
    return all(OPERATORS[name](actual, condition[name]) for name in condition if name in OPERATORS)


def js_string(value: Any) -> str:
    """Converts as JavaScript's `String(value)` does."""
    value = _as_js(value)
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return _number_text(value)
    if isinstance(value, list | tuple):
        return ",".join("" if item is None else js_string(item) for item in value)
    return value if isinstance(value, str) else "[object Object]"


def _as_js(value: Any) -> Any:
    """Numbers become doubles, and numpy's scalars become Python's."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    if isinstance(value, int) and not isinstance(value, bool):
        try:
            return float(value)
        except OverflowError:
            return math.inf if value > 0 else -math.inf
    return value


def _number_text(number: float) -> str:
    # https://tc39.es/ecma262/#sec-numeric-types-number-tostring
    if math.isnan(number):
        return "NaN"
    if number <= 0:
        return "-" + _number_text(-number) if number else "0"
    if math.isinf(number):
        return "Infinity"
    mantissa, _, exponent = repr(number).partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("0")
    point = len(digits) - len(fraction) + int(exponent or 0)
    digits = digits.rstrip("0")
    if len(digits) <= point <= 21:
        return digits.ljust(point, "0")
    if 0 < point <= 21:
        return f"{digits[:point]}.{digits[point:]}"
    if -6 < point <= 0:
        return "0." + "0" * -point + digits
    return f"{digits[0]}.{digits[1:]}".rstrip(".") + f"e{point - 1:+d}"


def _number(value: Any) -> float:
    """Converts a primitive as JavaScript's `Number(value)` does."""
    if not isinstance(value, str):
        return math.nan if value is MISSING else float(value or 0)
    text = value.strip(JS_WHITESPACE) or "0"
    if re.fullmatch(_PREFIXED, text):
        return float(_as_js(int(text, 0)))
    return float(text) if re.fullmatch(_DECIMAL, text) else math.nan


def _is_primitive(value: Any) -> bool:
    return value is None or value is MISSING or isinstance(value, bool | float | str)


def _equal(left: Any, right: Any) -> bool:
    """Compares as `===` does: `True` is not 1, and a list or an object equals only itself."""
    left, right = _as_js(left), _as_js(right)
    if not _is_primitive(left):
        return left is right
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def _compare(left: Any, right: Any) -> int | None:
    """The sign of `left - right`, or `None` where JavaScript finds them unordered."""
    a, b = (x if _is_primitive(x) else js_string(x) for x in (_as_js(left), _as_js(right)))
    if isinstance(a, str) and isinstance(b, str):
        return _sign(*(x.encode("utf-16-be", "surrogatepass") for x in (a, b)))
    return _sign(_number(a), _number(b))


def _sign(a: Any, b: Any) -> int | None:
    return 0 if a == b else -1 if a < b else 1 if a > b else None


def patterns(argument: Any) -> list[str]:
    """The argument of a text operator: one string, or a list of which any one suffices."""
    return [js_string(item) for item in (argument if isinstance(argument, list) else [argument])]


def _text_operator(test: Callable[[str, str], bool]) -> Callable[[Any, Any], bool]:
    return lambda actual, argument: (
        isinstance(actual, str) and any(test(actual, text) for text in patterns(argument))
    )


# A bound fails only a value that is certainly outside it, so a missing key passes all four.
OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": _equal,
    "neq": lambda actual, other: not _equal(actual, other),
    "gt": lambda actual, bound: _compare(actual, bound) not in (-1, 0),
    "gte": lambda actual, bound: _compare(actual, bound) != -1,
    "lt": lambda actual, bound: _compare(actual, bound) not in (0, 1),
    "lte": lambda actual, bound: _compare(actual, bound) != 1,
    "in": lambda actual, options: any(_equal(actual, option) for option in options),
    "contains": _text_operator(str.__contains__),
    "startsWith": _text_operator(str.startswith),
    "endsWith": _text_operator(str.endswith),
}
