"""Attributes, indices and slices, and the methods of strings and maps."""

import functools
import math
import re
from collections.abc import Callable

from wgslbuild.packages.hub.dialect.budget import reserve_items, reserve_text, watch_clock
from wgslbuild.packages.hub.dialect.faults import Fault
from wgslbuild.packages.hub.dialect.values import (
    EXACT,
    INTEGERS,
    NO_CHARACTER,
    SEQUENCES,
    SPACE,
    UNDEFINED,
    Keywords,
    Namespace,
    TemplateFunction,
    Value,
    WideInteger,
    kind_of,
    parameter,
)

Method = Callable[[Value, list[Value]], Value]
OPTIONAL_INTEGER = (int, WideInteger, type(None))


def _code_units(text: str) -> bytes:
    reserve_text(len(text))
    return text.encode("utf-16-be", "replace")


def length(value: Value) -> int:
    if isinstance(value, str) and not value.isascii():
        return len(_code_units(value)) // 2
    return len(value)


def whole(number: Value) -> int:
    """An integer-tagged value as an `int` to count or index with."""
    return 0 if math.isnan(number) else int(max(-EXACT, min(EXACT, number)))


def attribute(owner: Value, name: str) -> Value:
    if isinstance(owner, dict):
        if name in owner:
            return owner[name]
        method = MAP_METHODS.get(name)
    elif isinstance(owner, Namespace):
        return owner.members.get(name, UNDEFINED)
    elif name == "length" and isinstance(owner, str | list | tuple):
        return length(owner)
    else:
        method = STRING_METHODS.get(name) if isinstance(owner, str) else None
    return TemplateFunction(lambda arguments, _: method(owner, arguments)) if method else UNDEFINED


def item(owner: Value, key: Value) -> Value:
    if type(owner) is list and type(key) is int and 0 <= key < len(owner):
        return owner[key]
    if isinstance(key, str):
        return attribute(owner, key)
    if type(key) in INTEGERS and isinstance(owner, str | list | tuple):
        index, size = key if type(key) is int else whole(key), length(owner)
        if not -size <= index < size:
            return NO_CHARACTER if isinstance(owner, str) else UNDEFINED
        if size == len(owner):
            return owner[index]
        return _code_units(str(owner))[index % size * 2 :][:2].decode("utf-16-be", "replace")
    hint = "'/' always gives a float: use '//' or '| int'" if type(key) is float else None
    raise Fault(f"{kind_of(owner)} cannot be indexed by {kind_of(key)}", hint=hint)


def sliced(owner: Value, bounds: list[Value]) -> Value:
    if not isinstance(owner, str | list | tuple):
        raise Fault(f"{kind_of(owner)} cannot be sliced")
    for bound in bounds:
        if bound is not UNDEFINED and type(bound) not in INTEGERS:
            raise Fault(f"a slice's bounds must be integers, not {kind_of(bound)}")
    start, stop, step = (None if bound is UNDEFINED else whole(bound) for bound in bounds)
    if step == 0 or any(bound != bound for bound in bounds):
        start = stop = 0
    elif step is not None and step < 0 and stop == -1:
        stop = None  # Going backwards, -1 is the place before the first item.
    part = owner[start : stop : step or None]
    if isinstance(part, str):
        reserve_text(len(part))
        return part
    reserve_items(len(part))
    return list(part)


def sort(
    items: list[Value], key: Callable[[Value], Value], *, reverse: bool, case_sensitive: bool
) -> list[Value]:
    def compare(first: Value, second: Value) -> int:
        watch_clock()
        a, b = key(first), key(second)
        if isinstance(a, str) and isinstance(b, str):
            a, b = (_code_units(text if case_sensitive else text.lower()) for text in (a, b))
        elif a is b and (a is None or a is UNDEFINED):
            return 0
        elif not (isinstance(a, int | float) and isinstance(b, int | float)):
            raise Fault(f"{kind_of(a)} and {kind_of(b)} cannot be sorted")
        return int(a > b) - int(a < b)

    reserve_items(len(items))
    return sorted(items, key=functools.cmp_to_key(compare), reverse=reverse)


def _rewriting(change: Callable[[str], str]) -> Method:
    def method(text: str, _: list[Value]) -> str:
        reserve_text(len(text))
        return change(text)

    return method


def _affix_test(test: Callable[[str, str], bool]) -> Method:
    def method(text: str, arguments: list[Value]) -> bool:
        given = parameter(arguments, 0, "the affix", UNDEFINED, str, list, tuple)
        for affix in given if isinstance(given, SEQUENCES) else [given]:
            watch_clock()
            if not isinstance(affix, str):
                raise Fault(f"an affix must be a string, not {kind_of(affix)}")
            if test(text, affix):
                return True
        return False

    return method


def _by_position(arguments: list[Value]) -> list[Value]:
    """Passes keywords as one more argument, a map, for the methods that know no keywords."""
    return [*arguments, Keywords()]


def _split(text: str, arguments: list[Value]) -> list[str]:
    arguments = _by_position(arguments)
    separator = parameter(arguments, 0, "sep", None, str, type(None))
    most = whole(parameter(arguments, 1, "maxsplit", -1, int, WideInteger))
    reserve_text(len(text))
    if separator == "":
        raise Fault("the separator is empty")
    if separator is None:
        text = text.lstrip(SPACE)
        most = len(text) if most == -1 else most
        parts = re.split(f"[{SPACE}]+", text, maxsplit=most) if most > 0 else [text]
        parts = [part for part in parts if part]
    else:
        # Other negative counts are taken from the end.
        most = max(0, text.count(separator) + 1 + most) if most < -1 else most
        parts = text.split(separator, most)
    reserve_items(len(parts))
    return parts


def _replace(text: str, arguments: list[Value]) -> str:
    old = parameter(arguments, 0, "the old text", UNDEFINED, str)
    new = parameter(arguments, 1, "the new text", UNDEFINED, str)
    count = parameter(arguments, 2, "count", None, *OPTIONAL_INTEGER)
    count = text.count(old) if count is None or count < 0 else min(whole(count), text.count(old))
    reserve_text(len(text) + count * max(0, len(new) - len(old)))
    return text.replace(old, new, count)


STRING_METHODS: dict[str, Method] = {
    "upper": _rewriting(str.upper),
    "lower": _rewriting(str.lower),
    "strip": _rewriting(lambda text: text.strip(SPACE)),
    "lstrip": _rewriting(lambda text: text.lstrip(SPACE)),
    "rstrip": _rewriting(lambda text: text.rstrip(SPACE)),
    "title": _rewriting(lambda text: re.sub(r"(?a)\b\w", lambda word: word[0].upper(), text)),
    "capitalize": _rewriting(lambda text: text[:1].upper() + text[1:]),
    "startswith": _affix_test(str.startswith),
    "endswith": _affix_test(str.endswith),
    "split": _split,
    "replace": _replace,
}


def _listing(view: Callable[[dict[str, Value]], list[Value]]) -> Method:
    def method(members: dict[str, Value], _: list[Value]) -> list[Value]:
        reserve_items(len(members))
        return view(members)

    return method


def _get(members: dict[str, Value], arguments: list[Value]) -> Value:
    arguments = _by_position(arguments)
    key = parameter(arguments, 0, "key", UNDEFINED, str)
    return members.get(key, parameter(arguments, 1, "default", None))


def _dictsort(members: dict[str, Value], arguments: list[Value]) -> list[Value]:
    by = parameter(arguments, 1, "by", "key", str)
    if by not in ("key", "value"):
        raise Fault("the argument 'by' must be 'key' or 'value'")
    return sort(
        MAP_METHODS["items"](members, []),
        lambda pair: pair[by == "value"],
        case_sensitive=parameter(arguments, 0, "case_sensitive", False, bool),
        reverse=parameter(arguments, 2, "reverse", False, bool),
    )


MAP_METHODS: dict[str, Method] = {
    "get": _get,
    "items": _listing(lambda members: [list(pair) for pair in members.items()]),
    "keys": _listing(list),
    "values": _listing(lambda members: list(members.values())),
    "dictsort": _dictsort,
}
