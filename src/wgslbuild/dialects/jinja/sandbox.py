"""A Jinja environment that prints WGSL and stops runaway templates.

Jinja's own sandbox keeps a template from Python's objects, but not from using all the time and
memory there is. Here every way to repeat or grow something is charged to a budget.
"""

import functools
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any, NoReturn

from jinja2 import StrictUndefined, TemplateRuntimeError, Undefined, nodes, pass_context
from jinja2.filters import make_attrgetter
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from wgslbuild.base.bounds import MAX_RENDER_SECONDS, MAX_RENDERED_CHARACTERS

# Nested macros copy their text at each level, so all that is made may exceed what is printed.
_MADE_PER_PRINTED = 16
_COST_OF_AN_ITERATION = 32
_MAX_NUMBER_BITS = 4096
# Filters and methods that make as much as a number among their arguments says.
_WIDENING = {"batch", "center", "expandtabs", "indent", "ljust", "rjust", "slice", "zfill"}
_WIDENING |= {"to_bytes", "tojson", "round"}
# Filters that would take Python's text for a value that is not text.
_ON_TEXT = {"capitalize", "center", "e", "escape", "forceescape", "indent", "lower", "replace"}
_ON_TEXT |= {"safe", "striptags", "title", "trim", "truncate", "upper", "wordwrap"}
_FORMAT_FIELD = re.compile(r"%[^a-zA-Z%]*|\{[^{}]*:[^}]*")


class OverLimit(TemplateRuntimeError):
    """The template is past a limit on time or size."""


def as_wgsl(value: Any) -> Any:
    """What `{{ value }}` prints. Anything whose text would be Python's is a fault."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Undefined):
        return str(value)  # raises, except for an `if` expression with no `else`
    if isinstance(value, list | tuple):
        return f"[{', '.join(str(as_wgsl(item)) for item in value)}]"
    if value is None:
        raise TemplateRuntimeError("the value to print is none")
    advice = "call it" if callable(value) else "loop over it, or use the filter 'join'"
    raise TemplateRuntimeError(f"cannot print a value of type {type(value).__name__}: {advice}")


class _Boolean(int):
    """`true` as text and 1 as a number, whichever a format asks for."""

    def __str__(self) -> str:
        return "true" if self else "false"


def _for_format(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _Boolean(v) if isinstance(v, bool) else v for key, v in value.items()}
    if isinstance(value, list | tuple):  # a field may index it
        return value
    return _Boolean(value) if isinstance(value, bool) else as_wgsl(value)


def _formattable(
    args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return tuple(map(_for_format, args)), {k: _for_format(v) for k, v in kwargs.items()}


def _fail(message: str) -> NoReturn:
    raise TemplateRuntimeError(message)


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "+", "-", "%"})

    def __init__(self, **options: Any) -> None:
        super().__init__(
            undefined=StrictUndefined,
            finalize=self._printed,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            extensions=["jinja2.ext.loopcontrols", "jinja2.ext.do"],
            **options,
        )
        self.reset_budget()
        # The same inputs must give the same text.
        del self.filters["random"], self.globals["lipsum"]
        self.globals["raise_exception"] = _fail
        self.filters["string"] = lambda value: str(as_wgsl(value))
        self.filters["join"] = self._join
        self.filters.update({name: self._guard(name, f) for name, f in self.filters.items()})
        self.filters["_paced"] = pass_context(lambda _, items: self._paced(items))
        self.filters["_concat"] = lambda parts: self.concat(str(as_wgsl(each)) for each in parts)

    def reset_budget(self) -> None:
        self._deadline = time.thread_time() + MAX_RENDER_SECONDS
        self._allowance = MAX_RENDERED_CHARACTERS * _MADE_PER_PRINTED
        self._charges = 0

    def concat(self, pieces: Iterable[str]) -> str:
        kept, size = [], 0
        for piece in pieces:
            size += len(piece)
            if size > MAX_RENDERED_CHARACTERS:
                break
            kept.append(piece)
        self._charge(size)
        return "".join(kept)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length()
            if operator == "**" and bits > 1:
                bits *= right
            if bits > _MAX_NUMBER_BITS:
                raise OverLimit(f"a number is over the limit of {_MAX_NUMBER_BITS} bits")
        elif operator == "*":
            for items, count in ((left, right), (right, left)):
                if isinstance(items, str | list | tuple) and isinstance(count, int):
                    self._charge(_size(items) * max(count, 0))
        elif operator == "%" and isinstance(left, str):
            values = right if isinstance(right, tuple) else (right,)
            self._charge_call("format", left, values)
            values = tuple(map(_for_format, values))
            right = values[0] if isinstance(right, dict) else values
        elif isinstance(left, str | list | tuple):
            self._charge(_size(left) + _size(right))
        result = super().call_binop(context, operator, left, right)
        # `table.keys() - names` is a set, whose order would differ from run to run.
        return [each for each in left if each in result] if type(result) is set else result

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        method = getattr(function, "__wrapped__", function)  # as the sandbox wraps str.format
        owner, name = getattr(method, "__self__", None), getattr(method, "__name__", "")
        self._charge_call(name, owner, (*args, *kwargs.values()))
        if name in ("format", "format_map"):
            args, kwargs = _formattable(args, kwargs)
        return super().call(context, function, *args, **kwargs)

    def _guard(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        first = int(hasattr(function, "jinja_pass_arg"))

        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            if name in _ON_TEXT:
                end = first + (3 if name == "replace" else 1)
                texts = (str(self._printed(each)) for each in args[first:end])
                args = (*args[:first], *texts, *args[end:])
            self._charge_call(name, args[first], (*args[first + 1 :], *kwargs.values()))
            if name == "format":
                args, kwargs = _formattable(args, kwargs)
            return function(*args, **kwargs)

        return guarded

    def _charge_call(self, name: str, owner: Any, args: tuple[Any, ...]) -> None:
        """Charge, before the call, about as much as it can make."""
        size = len(owner) if isinstance(owner, str) else 0
        numbers = [abs(each) for each in args if isinstance(each, int)]
        if name in _WIDENING:
            repeats = owner.count("\n") + owner.count("\t") + 1 if size else 1
            size += max(numbers, default=0) * repeats
        elif name == "replace" and size and len(args) > 1:
            size += owner.count(str(args[0])) * len(str(args[1]))
        elif name == "join" and size and args and isinstance(args[0], list | tuple):
            size = size * len(args[0]) + _size(args[0])
        elif name == "extend" and args:
            size = _size(owner) + _size(args[0])
        elif name in ("format", "format_map") and size:
            for field in _FORMAT_FIELD.findall(owner):
                size += sum(int(digits[:18]) for digits in re.findall(r"\d+", field))
                if "*" in field or "{" in field[1:]:
                    size += max(numbers, default=0)
        self._charge(size + _COST_OF_AN_ITERATION)

    def _join(self, items: Iterable[Any], d: str = "", attribute: Any = None) -> str:
        def pieces() -> Iterator[str]:
            for index, item in enumerate(map(make_attrgetter(self, attribute), items)):
                yield str(d) if index else ""
                yield str(as_wgsl(item))

        return self.concat(pieces())

    def _printed(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            self._charge(_size(value))
        return as_wgsl(value)

    def _paced(self, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            self._charge(_COST_OF_AN_ITERATION)
            yield item

    def _charge(self, size: int) -> None:
        self._allowance -= size
        if size > MAX_RENDERED_CHARACTERS:
            raise OverLimit(f"the text is over the limit of {MAX_RENDERED_CHARACTERS:,} characters")
        if self._allowance < 0:
            raise OverLimit("the template is over the limit on work: does a loop run away?")
        self._charges += 1
        if self._charges % 64 == 0 and time.thread_time() > self._deadline:
            raise OverLimit(f"rendering is over the limit of {MAX_RENDER_SECONDS:g} s")


def _size(value: Any) -> int:
    """About how long a value's text is. Counting stops past the limit."""
    size, pending = 0, [value]
    while pending and size <= MAX_RENDERED_CHARACTERS:
        item = pending.pop()
        size += len(item) if isinstance(item, Sized) and not isinstance(item, Undefined) else 1
        if isinstance(item, list | tuple):
            pending += (each for each in item if isinstance(each, str | list | tuple))
    return size


class Metered(NodeTransformer):
    """Sends loops and `~`, which the sandbox has no hook for, through its budget."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = _filtered(node.iter, "_paced")
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        return _filtered(nodes.List(node.nodes, lineno=node.lineno), "_concat")


def _filtered(node: nodes.Node, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)
