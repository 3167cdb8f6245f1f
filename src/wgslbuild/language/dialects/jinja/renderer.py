"""Rendering a template with its includes, and reporting any error with its file and line."""

import contextlib
import dataclasses
import posixpath
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from types import CodeType
from typing import Any

from jinja2 import (
    BaseLoader,
    Environment,
    Template,
    TemplateError,
    TemplateNotFound,
    TemplateRuntimeError,
    TemplateSyntaxError,
    nodes,
)
from jinja2.runtime import Context
from jinja2.sandbox import MAX_RANGE

from wgslbuild.base.bounds import MAX_INCLUDE_DEPTH
from wgslbuild.base.diagnostics import InputError, TransientError, suggest
from wgslbuild.base.paths import path_fault
from wgslbuild.base.spans import SourceMap
from wgslbuild.base.text import line_at, normalise_newlines
from wgslbuild.language.dialects import Expansion, Params, Read
from wgslbuild.language.dialects.jinja.linemap import (
    Marked,
    TemplatePosition,
    agrees,
    source_map,
    unmarked_if_value,
)
from wgslbuild.language.dialects.jinja.sandbox import Metered, OverLimit, Sandbox

# Sets a template's frames apart from Python's in a traceback.
_FRAME_PREFIX = "<template>"
# Each edit of a faulty template adds markers, and a watcher lives for days.
_KEPT_ORIGINS = 20_000


class _Environment(Sandbox):
    unmark_values = False

    def concat(self, pieces: Iterable[str]) -> str:
        text = super().concat(pieces)
        return unmarked_if_value(text) if self.unmark_values else text

    def join_path(self, template: str, parent: str) -> str:
        name = template.replace("\\", "/")
        if name.startswith(("./", "../")):
            return posixpath.normpath(posixpath.join(posixpath.dirname(parent), name))
        return name


class JinjaRenderer(BaseLoader):
    """Compiles each template once, however many variants and builds use it."""

    def __init__(self) -> None:
        # Jinja's cache would hide includes from `read` and carry state between variants.
        self._environment = _Environment(loader=self, cache_size=0)
        self._compiled: dict[str, tuple[str, CodeType]] = {}
        self._marked: dict[str, tuple[str, CodeType]] = {}
        self._origins: list[TemplatePosition] = []
        self._marking = False
        self._read: Read = lambda _: None
        self._stack: list[str] = []

    def expand(self, file: str, params: Params, read: Read) -> Expansion:
        try:
            text = self._run(file, params, read, marking=False)
            text.encode()
        except InputError:
            raise
        except Exception as error:  # a template can raise whatever Python can
            raise self._fault(error, file, params) from None
        return Expansion(normalise_newlines(text))

    def source_map(self, file: str, params: Params, read: Read) -> SourceMap:
        if len(self._origins) > _KEPT_ORIGINS:
            self._marked, self._origins = {}, []
        text, marked = self.expand(file, params, read).text, ""
        # A marker in a value, as in `if kind() == "f32"`, takes the template another way.
        for unmark_values in (False, True):
            with contextlib.suppress(Exception):
                marked = normalise_newlines(self._run(file, params, read, True, unmark_values))
                if agrees(text, marked):
                    break
        return source_map(text, marked, self._origins, lambda name: read(name) or "")

    def load(
        self, environment: Environment, name: str, globals: MutableMapping[str, Any] | None = None
    ) -> Template:
        if fault := path_fault(name):
            raise TemplateRuntimeError(f"the template path '{name}' {fault}")
        source = self._read(name)
        if source is None:
            raise TemplateNotFound(name)
        template = Template.from_code(environment, self._code(name, source), globals or {})
        template.root_render_func = self._tracked(name, template.root_render_func)
        return template

    def _run(
        self,
        name: str,
        context: Mapping[str, Any],
        read: Read,
        marking: bool,
        unmark_values: bool = False,
    ) -> str:
        self._environment.unmark_values = unmark_values
        self._read, self._marking, self._stack = read, marking, []
        self._environment.reset_budget()
        return self._environment.get_template(name).render(_copied(context))

    def _code(self, name: str, source: str) -> CodeType:
        known = self._marked if self._marking else self._compiled
        if name not in known or known[name][0] != source:
            filename = _FRAME_PREFIX + name
            tree = Metered().visit(self._environment.parse(source, name, filename))
            self._drop_keywords_of_unknown(tree)
            if self._marking:
                tree = Marked(name, source, self._origins).visit(tree)
            tree.set_environment(self._environment)
            known[name] = source, self._environment.compile(tree, name, filename)
        return known[name][1]

    def _drop_keywords_of_unknown(self, tree: nodes.Template) -> None:
        """In a branch, Jinja reports an unknown name from a stand-in that takes no keyword."""
        environment = self._environment
        for kind, known in ((nodes.Filter, environment.filters), (nodes.Test, environment.tests)):
            for node in tree.find_all(kind):
                if node.name not in known:
                    node.kwargs, node.dyn_kwargs = [], None

    def _tracked(
        self, name: str, render: Callable[[Context], Iterator[str]]
    ) -> Callable[[Context], Iterator[str]]:
        def tracked(context: Context) -> Iterator[str]:
            stack = self._stack
            if len(stack) > MAX_INCLUDE_DEPTH:
                raise _too_deep([*stack, name])
            stack.append(name)
            yield from render(context)
            stack.pop()

        return tracked

    def _fault(self, error: Exception, name: str, context: Mapping[str, Any]) -> InputError:
        line = None
        for frame, number in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_filename.startswith(_FRAME_PREFIX):
                name, line = frame.f_code.co_filename.removeprefix(_FRAME_PREFIX), number
        if isinstance(error, TemplateSyntaxError):
            name, line = error.name or name, error.lineno
        message, hint = _describe(error, context)
        kind = TransientError if isinstance(error, OverLimit | MemoryError) else InputError
        fault = kind(message, code="template", file=name, line=line, hint=hint)
        if line and (source := self._read(name)):
            excerpt = line_at(source, line)
            fault.diagnostics = [dataclasses.replace(fault.diagnostics[0], excerpt=excerpt)]
        return fault


def _copied(value: Any) -> Any:
    """A template may append to a list, which must not reach the next variant."""
    if isinstance(value, Mapping):
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value


def _too_deep(stack: list[str]) -> TemplateRuntimeError:
    for end, name in enumerate(stack):
        if (start := stack.index(name)) < end:
            return TemplateRuntimeError(f"cyclic include: {' -> '.join(stack[start : end + 1])}")
    return OverLimit(f"includes nest deeper than the limit of {MAX_INCLUDE_DEPTH}")


def _describe(error: Exception, context: Mapping[str, Any]) -> tuple[str, str | None]:
    if isinstance(error, TemplateNotFound):
        hint = "names are relative to the templates folder, or to this file if they start with ./"
        return f"there is no template '{error.name}'", hint
    if isinstance(error, RecursionError):
        return "macros or expressions nest too deeply", "does a macro call itself without end?"
    if isinstance(error, OverflowError) and "MAX_RANGE" in str(error):
        return f"a range is over the limit of {MAX_RANGE:,} items", None
    if not isinstance(error, TemplateError):
        return str(error) or type(error).__name__, None
    message = error.message or ""
    if unknown := re.fullmatch(r"No (filter|test) named ('.*')(?: found)?\.", message):
        return f"there is no {unknown[1]} named {unknown[2]}", None
    if undefined := re.fullmatch(r"'(\w+)' is undefined", message):
        hint = suggest(undefined[1], context.keys() - {undefined[1]}) or ""
        if undefined[1] in context:
            return message, "an imported macro sees parameters only if imported 'with context'"
        return message, hint if hint.endswith(
            "?"
        ) else "add it to the kernel's 'params' or 'matrix'"
    return message, None


DIALECT = JinjaRenderer()
