"""A shader is a unit's WGSL together with its reflection. Every check takes one."""

import marshal
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError, Severity, TransientError
from wgslbuild.base.hashing import content_hash
from wgslbuild.base.spans import Lines, SourceMap, Span
from wgslbuild.building.units.unit import ConstantSets, Expanded, Unit
from wgslbuild.inputs.db.query import ByValue, Database, key_of, query, stored_query
from wgslbuild.language.wgsl.entry_points import EntryPoint, find_entry_points
from wgslbuild.language.wgsl.facts import Constants, EntryFacts, ModuleFacts

_WORD = re.compile(r"@?\w+|[^\n]?")
_LINE = re.compile(r"[^\n]*")
_INDENT = re.compile(r"[ \t]*")


@dataclass
class Reflection:
    """Of an unchanged kernel a build needs only the small parts, so the facts stay packed."""

    text_hash: str
    packed_facts: bytes
    declared: dict[str, EntryPoint]
    semantic_digests: dict[str, str]
    override_ids: dict[str, str]
    problem: tuple[str, int, int] | None
    """If there are no facts: why, with the line and column."""

    @cached_property
    def facts(self) -> ModuleFacts | None:
        facts: ModuleFacts | None = marshal.loads(self.packed_facts)
        return facts

    def forget_facts(self) -> None:
        """Drops the unpacked facts, which take several times the memory that they do packed."""
        vars(self).pop("facts", None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "facts"}


class Shader:
    """A workspace gets the same object again for as long as the unit and its text are the same."""

    def __init__(
        self, db: Database, unit: Unit, text: str, inputs: dict[str, str], reflection: Reflection
    ) -> None:
        self.db = db
        self.unit = unit
        self.name = unit.name
        self.text = text
        self.inputs = inputs
        self.text_hash = reflection.text_hash
        self.reflection = reflection
        self.declared, self.unreflected = reflection.declared, reflection.problem
        self.entries = {
            name: entry
            for name, entry in self.declared.items()
            if unit.entries is None or name in unit.entries
        }
        """Those of `declared` that are built."""

    @property
    def facts(self) -> ModuleFacts | None:
        return self.reflection.facts

    @cached_property
    def data(self) -> bytes:
        return self.text.encode()

    @property
    def key(self) -> str:
        """Returns a key for a stored query.

        It is made from the whole unit, so no setting can be left out.
        """
        return key_of((self.unit.key(self.db), self.text_hash, self.inputs))

    def entry_facts(self) -> Iterator[tuple[str, EntryFacts]]:
        """Yields the facts of each entry that is built.

        There are none if the text could not be reflected.
        """
        if self.facts:
            yield from ((name, self.facts["entries"][name]) for name in self.entries)

    def pipelines(self) -> Iterator[tuple[EntryPoint, Constants]]:
        for entry in self.entries.values():
            if entry.stage == "compute":
                for constants in self.unit.constants_of(entry.name) or [{}]:
                    yield entry, constants

    def pipeline_requests(self) -> list[tuple[str, dict[str, float]]]:
        """Lists the pipelines as WebGPU takes them.

        Users name a constant even where WebGPU wants the `@id`.
        """
        ids = self.reflection.override_ids
        return [
            (entry.name, {ids.get(name, name): float(value) for name, value in constants.items()})
            for entry, constants in self.pipelines()
        ]

    @cached_property
    def lines(self) -> Lines:
        return Lines.of(self.text)

    def source_map(self) -> SourceMap:
        try:
            return _source_map(self.db, self.unit)
        except TransientError:  # the text was made within the time limit, but not its map
            return SourceMap([], {})

    def span(self, line: int | None, column: int | None = None, length: int | None = None) -> Span:
        """Where to edit a place in `text`. With no `length`, it is the word that starts there."""
        if line is None:
            return Span(self.unit.file)
        start = self.lines.offset(line, column or 1)
        if self.unit.origin in ("variant", "pass"):  # nothing says where indentation came from
            start = max(start, _end(_INDENT, self.text, self.lines.offset(line)))
        end = start + length if length else _end(_WORD, self.text, start)
        span = self.source_map().to_source(start, end) or Span(self.unit.file)
        return span if column else Span(span.file, span.line)

    def diagnostic(
        self,
        severity: Severity,
        code: str,
        message: str,
        line: int | None = None,
        column: int | None = None,
        length: int | None = None,
        **fields: Any,
    ) -> Diagnostic:
        """A finding at a place in `text`, shown where the user edits."""
        excerpt = None
        if line:
            start = self.lines.offset(line)
            excerpt = self.text[start : _end(_LINE, self.text, start)]
        return Diagnostic.at(
            self.span(line, column, length),
            severity,
            code,
            message,
            kernel=self.name,
            excerpt=excerpt,
            caret=column,
            params=self.unit.params,
            **fields,
        )


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


@query
def expand(db: Database, unit: Unit) -> Expanded:
    """A fault comes back in the result. Only `TransientError` is raised."""

    def about_unit(faults: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
        return tuple(replace(fault, kernel=unit.name, params=unit.params) for fault in faults)

    try:
        text, inputs, warnings = unit.source.expand(db, unit.name)
    except TransientError as error:
        raise error.of(about_unit(error.diagnostics)) from None
    except InputError as error:
        return Expanded(None, {}, about_unit(error.diagnostics))
    return Expanded(text, inputs, about_unit(warnings))


@query
def shader_of(db: Database, unit: Unit) -> Shader:
    """Raises `InputError` if the unit has no text."""
    text, inputs, faults = expand(db, unit)
    if text is None:
        raise InputError.of(faults) if faults else InputError("it has a fault", file=unit.file)
    return Shader(db, unit, text, inputs, reflect(db, text, unit.constants, unit.name))


def reflect(db: Database, text: str, constants: ConstantSets, about: str = "") -> Reflection:
    """The text may be invalid: the engines have not judged it yet."""
    return _reflect(db, ByValue(text, content_hash(text.encode())), constants, about=about)


@stored_query("reflect")
def _reflect(db: Database, WGSL: ByValue[str], constants: ConstantSets) -> Reflection:
    from wgslbuild.language.wgsl.errors import ReflectionError
    from wgslbuild.language.wgsl.reflection import reflect_module

    try:
        facts = reflect_module(WGSL.value, constants.value)
    except ReflectionError as error:
        declared = {entry.name: entry for entry in find_entry_points(WGSL.value)}
        problem = error.message, error.line, error.column
        return Reflection(WGSL.key, marshal.dumps(None), declared, {}, {}, problem)
    declared = {
        name: EntryPoint(name, entry["stage"], entry["line"], entry["column"])
        for name, entry in facts["entries"].items()
    }
    digests = {name: entry["semanticDigest"] for name, entry in facts["entries"].items()}
    ids = {each["name"]: str(each["id"]) for each in facts["overrides"] if "id" in each}
    # From version 3 on, equal values can give different bytes.
    reflection = Reflection(WGSL.key, marshal.dumps(dict(facts), 2), declared, digests, ids, None)
    reflection.facts = facts
    return reflection


@query
def _source_map(db: Database, unit: Unit) -> SourceMap:
    return unit.source.source_map(db)
