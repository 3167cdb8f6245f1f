"""A Jinja environment that prints WGSL and stops runaway templates.

Jinja's own sandbox keeps a template from Python's objects, but not from using all the time and
memory there is. Two rules do that here. A deadline is checked at every loop round, call and
include. No value may be larger than the largest output, which bounds the time between two checks.
"""

import functools
import re
import time
from collections.abc import Callable, Iterable, Iterator
from types import GeneratorType
from typing import Any, NoReturn

from jinja2 import StrictUndefined, Template, TemplateRuntimeError, nodes, pass_context
from jinja2.filters import make_attrgetter
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from wgslbuild.base.bounds import (
    MAX_HELD_CHARACTERS,
    MAX_NUMBER_BITS,
    MAX_RENDER_SECONDS,
    MAX_RENDERED_CHARACTERS,
)
from wgslbuild.language.dialects.jinja.printing import (
    FieldChecker,
    as_wgsl,
    for_format,
    require_data,
)

# Filters that work on text, and the other filters that turn their arguments into text.
_ON_TEXT = {"capitalize", "center", "e", "escape", "forceescape", "indent", "lower", "replace"}
_ON_TEXT |= {"safe", "string", "striptags", "title", "trim", "truncate", "upper", "wordwrap"}
_PRINTING = _ON_TEXT | {"pprint", "tojson", "urlencode", "urlize", "wordcount", "xmlattr"}
# Filters and methods that allocate as much as a number says, before any result can be checked.
_PADDING = {"batch", "center", "expandtabs", "indent", "ljust", "rjust", "round", "tojson", "zfill"}
_FIELD_WITH_MEMBER = re.compile(r"\{[^{}:]*[.\[]")


class OverLimit(TemplateRuntimeError):
    """The template is past a limit on time or size."""


class OverTime(OverLimit):
    """The time limit. Unlike the other limits, another run may stay within it."""


def _fail(message: str) -> NoReturn:
    raise TemplateRuntimeError(as_wgsl(message))


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "+", "-", "%"})

    def __init__(self, **options: Any) -> None:
        super().__init__(
            undefined=StrictUndefined,
            finalize=self._print,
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
        self.filters["join"] = self._join
        self.filters.update({name: self._guard(name, f) for name, f in self.filters.items()})
        # Jinja does not run a filter that takes the context while it compiles.
        self.filters["_timed"] = pass_context(lambda _, items: self._timed(items))
        self.filters["_sized"] = _sized
        self.filters["_concat"] = lambda parts: self.concat(map(as_wgsl, parts))

    def reset_budget(self) -> None:
        """Call before each rendering."""
        self._wall_deadline = time.monotonic() + MAX_RENDER_SECONDS
        self._cpu_deadline = time.thread_time() + MAX_RENDER_SECONDS
        self._held = 0

    def get_template(self, *args: Any, **kwargs: Any) -> Template:
        self._check_deadline()
        return super().get_template(*args, **kwargs)

    def select_template(self, *args: Any, **kwargs: Any) -> Template:
        self._check_deadline()
        return super().select_template(*args, **kwargs)

    def concat(self, pieces: Iterable[str]) -> str:
        kept, size = [], 0
        for piece in pieces:
            size += len(piece)
            if size > MAX_RENDERED_CHARACTERS:
                raise _too_large()
            kept.append(piece)
        return "".join(kept)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):  # most are, and they are quick
            if operator == "**":
                _check_bits((left.bit_length() - 1) * right)
            number = self.binop_table[operator](left, right)
            _check_bits(number.bit_length() if type(number) is int else 0)
            return number
        if operator == "*":
            for items, count in ((left, right), (right, left)):
                if isinstance(items, str | list | tuple) and isinstance(count, int):
                    _check_size(_size(items, {}) * count)
        elif operator == "%" and isinstance(left, str | bytes):
            values = tuple(map(for_format, right if isinstance(right, tuple) else (right,)))
            right = values[0] if isinstance(right, dict) else values
        result = self._run(self.binop_table[operator], left, right)
        # `table.keys() - names` is a set, whose order would differ from run to run.
        return [item for item in left if item in result] if type(result) is set else result

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        method = getattr(function, "__wrapped__", function)  # as the sandbox wraps str.format
        owner, name = getattr(method, "__self__", None), getattr(method, "__name__", "")
        if isinstance(owner, list | dict) or function is dict:
            self._hold(_size([args, kwargs], {}))
        elif isinstance(owner, str) and name in ("format", "format_map"):
            args, kwargs = _for_format(args, kwargs)
            if _FIELD_WITH_MEMBER.search(owner):
                FieldChecker(self).vformat(owner, args, args[0] if name == "format_map" else kwargs)
        elif isinstance(owner, str) or name == "escape":
            args = tuple(list(value) if isinstance(value, Iterator) else value for value in args)
            require_data(arguments := [*args, *kwargs.values()])
            _check_growth(name, owner, arguments)
        result = self._run(super().call, context, function, *args, **kwargs)
        if isinstance(owner, list):
            _check_size(len(owner))
        return result

    def _guard(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        first = int(hasattr(function, "jinja_pass_arg"))

        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            passed, args = args[:first], args[first:]
            if name in _ON_TEXT:
                texts = 3 if name == "replace" else 1
                args = (*map(as_wgsl, args[:texts]), *args[texts:])
            if name in _PRINTING:
                require_data([*args, *kwargs.values()])
            elif name == "format":
                args, kwargs = _for_format(args, kwargs)
            elif name == "sum":  # of lists, it copies the total for each
                args = (self._timed(args[0]), *args[1:])
            _check_growth(name, args[0], [*args[1:], *kwargs.values()])
            return self._run(function, *passed, *args, **kwargs)

        return guarded

    def _run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """One step of a template: an operator, a call or a filter."""
        self._check_deadline()
        try:
            result = function(*args, **kwargs)
        except MemoryError:
            raise _too_large() from None
        if isinstance(result, int):
            _check_bits(result.bit_length())
        elif isinstance(result, str | bytes | list | tuple):
            _check_size(len(result))
        elif isinstance(result, GeneratorType):
            return self._capped(result)
        return result

    def _join(self, items: Iterable[Any], d: Any = "", attribute: Any = None) -> str:
        def pieces() -> Iterator[str]:
            for index, item in enumerate(map(make_attrgetter(self, attribute), items)):
                yield as_wgsl(d) if index else ""
                yield as_wgsl(item)

        return self.concat(pieces())

    def _print(self, value: Any) -> str:
        text = as_wgsl(value)
        self._hold(len(text))
        return text

    def _hold(self, size: int) -> None:
        """Count what lists, tables and macros' buffers take in, one allowed value at a time."""
        _check_size(size)
        self._held += size
        if self._held > MAX_HELD_CHARACTERS:
            limit = f"{MAX_HELD_CHARACTERS:,} characters"
            raise OverLimit(f"what the template prints and stores is over the limit of {limit}")

    def _timed(self, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            self._check_deadline()
            yield item

    def _capped(self, items: Iterable[Any]) -> Iterator[Any]:
        size = 0
        for item in self._timed(items):
            size += _size(item, {})
            _check_size(size)
            yield item

    def _check_deadline(self) -> None:
        # The limit is on CPU time, but the wall clock is much quicker to read.
        if time.monotonic() > self._wall_deadline and time.thread_time() > self._cpu_deadline:
            raise OverTime(f"rendering is over the limit of {MAX_RENDER_SECONDS:g} s")


def _for_format(args: Iterable[Any], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    return tuple(map(for_format, args)), {key: for_format(kwargs[key]) for key in kwargs}


def _check_growth(name: str, subject: Any, arguments: list[Any]) -> None:
    """The few steps that could fill the memory at once, from small arguments."""
    if name in _PADDING:
        _check_size(max((abs(value) for value in arguments if type(value) is int), default=0))
    elif name == "replace" and len(arguments) == 2:
        _check_size(subject.count(arguments[0]) * len(arguments[1]))


def _size(value: Any, known: dict[int, int]) -> int:
    """The characters and items in a value. A list that it holds twice counts twice."""
    if isinstance(value, str):
        return len(value)
    if not isinstance(value, dict | list | tuple):
        return 1
    if id(value) not in known:
        members = [*value, *value.values()] if isinstance(value, dict) else value
        is_flat = set(map(type, members)) <= {int, float, bool}  # much quicker than the walk
        sizes = [len(members)] if is_flat else (_size(member, known) or 1 for member in members)
        known[id(value)] = sum(sizes)
    return known[id(value)]


def _sized(value: Any) -> Any:
    _check_size(_size(value, {}))
    return value


def _check_size(size: int) -> None:
    if size > MAX_RENDERED_CHARACTERS:
        raise _too_large()


def _check_bits(bits: int) -> None:
    if bits > MAX_NUMBER_BITS:
        raise OverLimit(f"a number is over the limit of {MAX_NUMBER_BITS:,} bits")


def _too_large() -> OverLimit:
    return OverLimit(f"the text is over the limit of {MAX_RENDERED_CHARACTERS:,} characters")


class Metered(NodeTransformer):
    """Adds the checks for what Jinja's sandbox has no hook for: loops, `~` and literals."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = _filtered(node.iter, "_timed")
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        return _filtered(nodes.List(node.nodes, lineno=node.lineno), "_concat")

    def visit_List(self, node: nodes.Node) -> nodes.Node:
        self.generic_visit(node)
        return _filtered(node, "_sized") if getattr(node, "ctx", "load") == "load" else node

    visit_Tuple = visit_Dict = visit_List


def _filtered(node: nodes.Node, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)
