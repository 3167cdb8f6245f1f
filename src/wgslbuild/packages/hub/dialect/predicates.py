"""The tests that follow `is`."""

from collections.abc import Callable

from wgslbuild.base.diagnostics import suggest
from wgslbuild.packages.hub.dialect.budget import watch_clock
from wgslbuild.packages.hub.dialect.faults import Fault
from wgslbuild.packages.hub.dialect.values import (
    INTEGERS,
    NO_CHARACTER,
    NUMBERS,
    UNDEFINED,
    TemplateFunction,
    Value,
    kind_of,
)


def _is_even(value: Value) -> bool:
    if type(value) not in INTEGERS:
        raise Fault(f"'odd' and 'even' need an integer, not {kind_of(value)}")
    return bool(value % 2 == 0)


def _is_string(value: Value) -> bool:
    return isinstance(value, str) or value is NO_CHARACTER


def _keeps_case(value: Value, change: Callable[[str], str]) -> bool:
    watch_clock()
    return isinstance(value, str) and value == change(value)


_TESTS: dict[str, Callable[[Value], bool]] = {
    "defined": lambda value: value is not UNDEFINED,
    "undefined": lambda value: value is UNDEFINED,
    "none": lambda value: value is None,
    "boolean": lambda value: type(value) is bool,
    "true": lambda value: value is True,
    "false": lambda value: value is False,
    "number": lambda value: type(value) in NUMBERS,
    "integer": lambda value: type(value) in INTEGERS,
    "string": _is_string,
    "mapping": lambda value: isinstance(value, dict),
    "sequence": lambda value: _is_string(value) or isinstance(value, list | tuple | dict),
    "iterable": lambda value: _is_string(value) or isinstance(value, list),
    "callable": lambda value: type(value) is TemplateFunction,
    "odd": lambda value: not _is_even(value),
    "even": _is_even,
    "lower": lambda value: _keeps_case(value, str.lower),
    "upper": lambda value: _keeps_case(value, str.upper),
}


def predicate(name: str) -> Callable[[Value], bool]:
    """The test of this name. An unknown one fails only when it is reached."""

    def unknown(_: Value) -> bool:
        raise Fault(f"the Hub's dialect has no test '{name}'", hint=suggest(name, _TESTS))

    return _TESTS.get(name, unknown)
