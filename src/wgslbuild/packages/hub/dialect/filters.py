"""Filters. Which exist depends on the operand's type, and on whether parentheses follow."""

import math
from collections.abc import Callable

from wgslbuild.base.diagnostics import suggest
from wgslbuild.packages.hub.dialect.budget import joined, reserve_items, reserve_text
from wgslbuild.packages.hub.dialect.faults import Fault
from wgslbuild.packages.hub.dialect.members import (
    MAP_METHODS,
    OPTIONAL_INTEGER,
    STRING_METHODS,
    Method,
    length,
    sort,
    whole,
)
from wgslbuild.packages.hub.dialect.operators import strictly_equal
from wgslbuild.packages.hub.dialect.predicates import predicate
from wgslbuild.packages.hub.dialect.printing import (
    JsonStyle,
    json_text,
    leading_number,
    plain_text,
    printed,
)
from wgslbuild.packages.hub.dialect.values import (
    NUMBERS,
    SEQUENCES,
    UNDEFINED,
    Absent,
    Namespace,
    Value,
    WideInteger,
    floor,
    integer,
    kind_of,
    parameter,
    split_keywords,
    truthy,
)


def _unchanged(value: Value, _: list[Value]) -> Value:
    return value


def _default(value: Value, arguments: list[Value]) -> Value:
    replace_false = parameter(arguments, 1, "boolean", False, bool)
    if value is UNDEFINED or (replace_false and not truthy(value)):
        return next(iter(split_keywords(arguments)[0]), "")
    return value


def _spaces(width: Value) -> str:
    if width < 0:
        raise Fault("an indent cannot be negative")
    reserve_text(whole(width))
    return " " * whole(width)


def _tojson(value: Value, arguments: list[Value]) -> str:
    width = parameter(arguments, None, "indent", None, *OPTIONAL_INTEGER)
    indent = _spaces(width) if width and isinstance(value, list | dict | Namespace) else ""
    separators = parameter(arguments, None, "separators", None, list, tuple, type(None))
    if separators is None:
        separators = ("," if indent else ", ", ": ")
    if len(separators) != 2 or not all(isinstance(part, str) for part in separators):
        raise Fault("the argument 'separators' must be two strings")
    style = JsonStyle(
        indent,
        separators[0],
        separators[1],
        ascii_only=parameter(arguments, None, "ensure_ascii", False, bool),
        sort_keys=parameter(arguments, None, "sort_keys", False, bool),
    )
    return json_text(value, style)


def _join(items: Value, arguments: list[Value]) -> str:
    reserve_items(len(items))
    parts = ["" if item is None or type(item) is Absent else plain_text(item) for item in items]
    return joined(parameter(arguments, 0, "separator", "", str), parts)


def _parse_int(text: str, arguments: list[Value]) -> Value:
    reserve_text(len(text))
    number = leading_number(text, whole=True)
    return parameter(arguments, 0, "default", 0) if number is None else integer(number)


def _parse_float(text: str, arguments: list[Value]) -> Value:
    reserve_text(len(text))
    number = leading_number(text, whole=False)
    return parameter(arguments, 0, "default", 0.0) if number is None else number


def _indent(text: str, arguments: list[Value]) -> str:
    padding = _spaces(parameter(arguments, 0, "width", 4, int, WideInteger))
    first, blank = (
        isinstance(flag, list | dict) or truthy(flag)
        for flag in (
            parameter(arguments, 1, "first", False),
            parameter(arguments, 2, "blank", False),
        )
    )
    reserve_text(len(text) + len(padding) * (text.count("\n") + 1))
    return "\n".join(
        padding + line if (index or first) and (line or blank) else line
        for index, line in enumerate(text.split("\n"))
    )


def _end(index: int) -> Method:
    def pick(items: Value, _: list[Value]) -> Value:
        if not items:
            raise Fault("an empty list has no first or last item")
        return items[index]

    return pick


def _reverse(items: Value, _: list[Value]) -> list[Value]:
    reserve_items(len(items))
    return list(reversed(items))


def _unique(items: Value, _: list[Value]) -> list[Value]:
    reserve_items(len(items))
    firsts: dict[object, Value] = {}
    for item in items:
        if isinstance(item, float) and math.isnan(item):
            firsts.setdefault(math.nan, item)
        elif item is None or type(item) is Absent:
            firsts.setdefault(None, item)
        else:
            by_value = type(item) in NUMBERS or isinstance(item, str)
            firsts.setdefault(item if by_value else (id(item),), item)
    return list(firsts.values())


def _follow(value: Value, path: str) -> Value:
    reserve_text(len(path))
    for part in path.split("."):
        if isinstance(value, SEQUENCES):
            index = leading_number(part, whole=True)
            value = (
                value[int(index)] if index is not None and 0 <= index < len(value) else UNDEFINED
            )
        elif isinstance(value, dict | Namespace):
            value = _members(value).get(part, UNDEFINED)
        else:
            return UNDEFINED
    return value


def _members(value: Value) -> dict[str, Value]:
    if isinstance(value, Namespace):
        return value.members
    if not isinstance(value, dict):
        raise Fault(f"the list's items must be maps, not {kind_of(value)}")
    return value


def _sort(items: Value, arguments: list[Value]) -> list[Value]:
    path = parameter(arguments, 2, "attribute", None, str, *OPTIONAL_INTEGER)
    return sort(
        items,
        lambda item: item if path is None else _follow(item, plain_text(path)),
        reverse=parameter(arguments, 0, "reverse", False, bool),
        case_sensitive=parameter(arguments, 1, "case_sensitive", False, bool),
    )


def _select(keep: bool) -> Method:
    def select(items: Value, arguments: list[Value]) -> list[Value]:
        reserve_items(len(items))
        name, test, operand = [*arguments, None, None, None][:3]

        def passes(value: Value) -> bool:
            if test in ("eq", "equalto") and operand is not None:
                return strictly_equal(value, operand)
            return truthy(value) if test is None else predicate(test)(value)

        if test not in (None, "eq", "equalto"):
            predicate(test)(0)  # An unknown test is an error even when no item reaches it.
        pairs = [(item, _members(item)) for item in items]
        return [item for item, has in pairs if (name in has and passes(has[name])) == keep]

    return select


def _map(items: Value, arguments: list[Value]) -> list[Value]:
    reserve_items(len(items))
    path = parameter(arguments, None, "attribute", UNDEFINED, str)
    default = parameter(arguments, None, "default", UNDEFINED)
    attributes = [_follow(_members(item), path) for item in items]
    return [default if value is UNDEFINED else value for value in attributes]


def _of_operand(function: Callable[[Value], Value]) -> Method:
    return lambda value, _: function(value)


_BARE: dict[str, dict[str, Method]] = {
    "any": {"safe": _unchanged, "tojson": _tojson},
    "number": {
        "abs": _of_operand(lambda n: abs(n) if type(n) is float else integer(abs(n))),
        "int": _of_operand(lambda n: n if type(n) is int else integer(floor(n))),
        "float": _of_operand(float),
        "string": _of_operand(printed),
    },
    "boolean": {
        "bool": _unchanged,
        "int": _of_operand(int),
        "float": _of_operand(float),
        "string": _of_operand(printed),
    },
    "string": {
        **{name: STRING_METHODS[name] for name in ("upper", "lower", "title", "capitalize")},
        "length": _of_operand(length),
        "trim": STRING_METHODS["strip"],
        "indent": _indent,
        "join": _unchanged,
        "string": _unchanged,
        "int": _parse_int,
        "float": _parse_float,
    },
    "list": {
        "list": _unchanged,
        "first": _end(0),
        "last": _end(-1),
        "length": _of_operand(len),
        "reverse": _reverse,
        "sort": _sort,
        "join": _join,
        "string": _of_operand(printed),
        "unique": _unique,
    },
    "map": {**MAP_METHODS, "length": _of_operand(len)},
}
_CALLED: dict[str, dict[str, Method]] = {
    "any": {"default": _default, "tojson": _tojson},
    "number": {"int": _unchanged, "float": _unchanged},
    "boolean": {"int": _of_operand(int), "float": _of_operand(float)},
    "string": {
        "join": _join,
        "int": _parse_int,
        "float": _parse_float,
        "indent": _indent,
        "replace": STRING_METHODS["replace"],
    },
    "list": {
        "join": _join,
        "sort": _sort,
        "selectattr": _select(True),
        "rejectattr": _select(False),
        "map": _map,
    },
    "map": MAP_METHODS,
}


def _family(value: Value) -> str:
    if isinstance(value, int | float):
        return "boolean" if type(value) is bool else "number"
    if isinstance(value, str):
        return "string"
    return "list" if isinstance(value, SEQUENCES) else "map" if isinstance(value, dict) else "any"


def find_filter(name: str, *, called: bool) -> Method:
    """The filter of this name. An unknown one fails only when it is reached."""
    tables, others = (_CALLED, _BARE) if called else (_BARE, _CALLED)

    def apply(value: Value, arguments: list[Value]) -> Value:
        family = _family(value)
        if method := tables[family].get(name):
            return method(value, arguments)
        hint: str | None
        if name in others[family] or name in others["any"]:
            hint = f"write it {'without' if called else 'with'} parentheses"
        else:
            hint = suggest(name, {*tables[family], *tables["any"]})
        raise Fault(f"the Hub's dialect has no filter '{name}' for {kind_of(value)}", hint=hint)

    return tables["any"].get(name, apply)
