"""The global names that the template language itself defines."""

import math

from wgslbuild.packages.hub.dialect.budget import reserve_items
from wgslbuild.packages.hub.dialect.faults import Fault
from wgslbuild.packages.hub.dialect.printing import plain_text
from wgslbuild.packages.hub.dialect.values import (
    NUMBERS,
    SEQUENCES,
    UNDEFINED,
    Namespace,
    Scope,
    TemplateFunction,
    Value,
    imported,
    kind_of,
    split_keywords,
)


def _range(arguments: list[Value], _: Scope) -> Value:
    given = [UNDEFINED if argument is None else argument for argument in arguments]
    start, stop, step = [*given, UNDEFINED, UNDEFINED, UNDEFINED][:3]
    if stop is UNDEFINED:
        start, stop = 0, start
    if step is UNDEFINED:
        step = 1
    if stop is UNDEFINED or start is UNDEFINED:
        return []
    for bound in (start, stop, step):
        if type(bound) not in NUMBERS and type(bound) is not bool:
            raise Fault(f"range() needs numbers, not {kind_of(bound)}")
    if step == 0:
        raise Fault("the step of range() cannot be zero")
    if (count := (stop - start) / step) > 0:
        reserve_items(count)
    if type(start) is int and type(stop) is int and type(step) is int:
        return list(range(start, stop, step))
    items = []
    # Repeated addition, as the engine does it. A step too small to advance runs into the limit.
    while start < stop if step > 0 else start > stop:
        items.append(imported(start))
        start += step
        if len(items) > 2 * count + 2:
            reserve_items(math.inf)
    return items


def _namespace(arguments: list[Value], _: Scope) -> Value:
    positional, keywords = split_keywords(arguments)
    if len(positional) > 1:
        raise Fault("namespace() takes at most one positional argument")
    source = positional[0] if positional else {}
    if not isinstance(source, dict) and not (
        isinstance(source, SEQUENCES) and all(map(_is_pair, source))
    ):
        raise Fault("namespace() takes a map or a list of [name, value] pairs")
    reserve_items(len(source))
    return Namespace({**dict(source), **keywords})


def _is_pair(item: Value) -> bool:
    return isinstance(item, str | list | tuple) and len(item) == 2 and isinstance(item[0], str)


def _raise_exception(arguments: list[Value], _: Scope) -> Value:
    raise Fault(plain_text(arguments[0]) if arguments else "raise_exception() was called")


def _strftime_now(*_: object) -> Value:
    raise Fault("strftime_now() is refused: a shader's text must not depend on the time")


CONSTANTS: Scope = {
    "true": True,
    "false": False,
    "none": None,
    "True": True,
    "False": False,
    "None": None,
}
TEMPLATE_GLOBALS: Scope = {
    **CONSTANTS,
    "range": TemplateFunction(_range),
    "namespace": TemplateFunction(_namespace),
    "raise_exception": TemplateFunction(_raise_exception),
    "strftime_now": TemplateFunction(_strftime_now),
}
