"""How a template's values become text: in WGSL's syntax, and the same in every run."""

from collections.abc import ItemsView, KeysView, ValuesView
from typing import Any

from jinja2 import TemplateRuntimeError, Undefined
from jinja2.sandbox import SandboxedFormatter

_PLAIN_SCALARS = (str, bytes, int, float, range, type(None), Undefined)
_CONTAINERS = (list, tuple, dict, KeysView, ValuesView, ItemsView)


def as_wgsl(value: Any) -> str:
    """What `{{ value }}` prints. A value that has no WGSL form is an error."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (int, float, Undefined)):
        return str(value)  # Undefined raises, except that of an `if` expression with no `else`
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_wgsl, value))}]"
    if value is None:
        raise TemplateRuntimeError("the value to print is none")
    raise _unprintable(value)


def require_data(value: Any) -> None:
    """Refuse a macro, a method or a lazy filter's result: Python would print its address."""
    if isinstance(value, _PLAIN_SCALARS):
        return
    if not isinstance(value, _CONTAINERS):
        raise _unprintable(value)
    for member in value.items() if isinstance(value, dict) else value:
        require_data(member)


def _unprintable(value: Any) -> TemplateRuntimeError:
    advice = "call it" if callable(value) else "loop over it, or use the filter 'join'"
    return TemplateRuntimeError(f"cannot print a value of type {type(value).__name__}: {advice}")


class _Boolean(int):
    """A boolean that is `true` as text and 1 as a number, whichever a format asks for."""

    def __str__(self) -> str:
        return "true" if self else "false"


def for_format(value: Any) -> Any:
    """An argument of `%` or `format`."""
    require_data(value)
    if isinstance(value, dict):
        return {key: _Boolean(v) if isinstance(v, bool) else v for key, v in value.items()}
    if isinstance(value, bool):
        return _Boolean(value)
    return value if isinstance(value, int | float | list | tuple) else as_wgsl(value)


class FieldChecker(SandboxedFormatter):
    """Looks at what a format's fields name, as `{0.upper}` reaches a method from plain data."""

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        require_data(value)

    def format_field(self, value: Any, format_spec: str) -> str:
        return ""
