"""Templates and expressions, each compiled once and then run any number of times."""

from collections.abc import Iterator
from functools import cache, cached_property

from wgslbuild.base.diagnostics import Diagnostic, InputError, Severity, suggest
from wgslbuild.base.spans import MapBuilder, SourceMap, Span
from wgslbuild.packages.hub.dialect.budget import Budget
from wgslbuild.packages.hub.dialect.expression_parser import HubExpressionParser
from wgslbuild.packages.hub.dialect.expressions import Evaluator, HubExpressionCompiler, name_of
from wgslbuild.packages.hub.dialect.faults import Fault, LimitError, LimitFault, too_deep
from wgslbuild.packages.hub.dialect.globals import TEMPLATE_GLOBALS
from wgslbuild.packages.hub.dialect.lexer import tokenize
from wgslbuild.packages.hub.dialect.output import Composed, compose
from wgslbuild.packages.hub.dialect.source import TemplateSource, Trimmed
from wgslbuild.packages.hub.dialect.statements import UNPRINTED, TemplateCompiler
from wgslbuild.packages.hub.dialect.syntax import TemplateNode, walk
from wgslbuild.packages.hub.dialect.template_parser import TemplateParser
from wgslbuild.packages.hub.dialect.values import Scope, Value, imported

_MOST_WARNINGS = 100

Read = tuple[str, str | None]
"""A name that is looked up, with the attribute taken of it or else `None`."""
_Place = tuple[str, int, int]
"""A file, a start and an end."""


class ManifestExpression:
    """A manifest's expression. Its faults are `Fault`s, placed by the caller."""

    def __init__(self, text: str, compiler: HubExpressionCompiler | None = None) -> None:
        self._compiler = compiler or HubExpressionCompiler()
        self._tag = "{{ " + text + " }}"
        try:
            parser = HubExpressionParser(tokenize(self._tag))
            parser.expect("{{")
            self.tree = parser.expression()
            parser.expect("}}")
            if parser.kind != "end":
                raise Fault("an expression is written without '{{' and '}}'")
        except RecursionError:
            raise too_deep() from None
        except Fault as fault:
            fault.message = fault.message.replace("'}}'", "the end", 1 if fault.at else 0)
            raise

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(node.value for node in walk(self.tree) if node.kind == "name")

    @cached_property
    def reads(self) -> list[Read]:
        return list(_reads(self.tree))

    @cached_property
    def required_names(self) -> frozenset[str]:
        """All names but those that are only ever asked whether they are defined."""
        names, probes = set(), set()
        for node in walk(self.tree):
            if node.kind == "test" and node.value[0] in ("defined", "undefined"):
                probes.add(id(node.children[0]))
            elif node.kind == "name" and id(node) not in probes:
                names.add(node.value)
        return frozenset(names)

    @cached_property
    def conjuncts(self) -> list[str]:
        """The text of `a` and of `b` in `a and b`; otherwise the whole text."""
        cuts = [at for _, at in self.tree.value] if self.tree.kind == "and" else []
        starts = [len("{{"), *(at + len("and") for at in cuts)]
        parts = [self._tag[a:b].strip() for a, b in zip(starts, [*cuts, -len("}}")], strict=True)]
        is_bracketed = parts[0].count("(") != parts[0].count(")")
        return [self._tag[2:-2].strip()] if is_bracketed else parts

    @cached_property
    def _evaluate(self) -> Evaluator:
        return self._compiler.compile(self.tree)

    def check_names(self, known: Scope | set[str]) -> None:
        if unknown := self.required_names.difference(known):
            raise Fault(f"unknown name '{min(unknown)}'", hint=suggest(min(unknown), known))

    def evaluate(self, scope: Scope) -> Value:
        """The value, with its tags reset. A `Budget` must be in force."""
        self.check_names(scope)
        try:
            return imported(self._evaluate(scope))
        except RecursionError:
            raise too_deep() from None


def _reads(tree: TemplateNode) -> Iterator[Read]:
    member = None
    for node in walk(tree):  # An attribute comes just before its owner.
        if node.kind == "name":
            yield node.value, member
        member = node.value if node.kind == "attribute" else None


def _context_reads(template: TemplateNode) -> Iterator[Read]:
    """Once a top-level `set` has run, its name no longer comes from the context."""
    assigned = set()
    for statement in template.children:
        target = name_of(statement.children[0]) if statement.kind == "set" else None
        rest = statement.children[1] if target else statement
        yield from (read for read in _reads(rest) if read[0] not in assigned)
        assigned.add(target)


class Rendering:
    def __init__(self, template: "Template", text: Composed, warnings: list[Diagnostic]) -> None:
        self._template = template
        self._composed = text
        self.text = str(text)
        self.warnings = warnings

    def source_map(self, start: int = 0) -> SourceMap:
        """`start` is the length of what has been put before the text."""
        return self._template.source_map(self._composed, start)


class Template:
    """Its faults are `InputError`s that name the file and line, through includes."""

    def __init__(self, source: TemplateSource, compiler: TemplateCompiler | None = None) -> None:
        self.source = source
        self._trimmed = Trimmed(source.text)
        try:
            tree = TemplateParser(tokenize(self._trimmed.text)).template()
            self._run = (compiler or TemplateCompiler()).block(tree)
        except Fault as fault:
            raise self._error(fault) from None
        except RecursionError:
            raise self._error(too_deep()) from None
        self.reads = list(dict.fromkeys(_context_reads(tree)))
        """All that it may take from its context."""
        # Loops, and a package's many shaders, come back to the same places.
        self._tag_place, self._text_places = cache(self._find_tag), cache(self._find_text)

    def place(self, at: int) -> Span:
        return self.source.place(self._trimmed.original_offset(at))

    def source_map(self, rendered: Composed, start: int) -> SourceMap:
        texts = {file.label: file.text for file in self.source.files.values()}
        builder = MapBuilder(texts.__getitem__)
        builder.length = start
        for piece, at, is_literal in rendered.origins():
            if is_literal:
                for place in self._text_places(at, piece):
                    builder.copy(*place)
            else:
                builder.replace(len(piece), *self._tag_place(at))
        return builder.finish()

    def _find_tag(self, at: int) -> _Place:
        offset = self._trimmed.original_offset(at)
        file, first, _ = next(self.source.origins(offset, offset))
        return file.label, first, file.text.find("}}", first) + 2

    def _find_text(self, at: int, text: str) -> list[_Place]:
        places: list[_Place] = []
        # Line by line, as trimming may have cut text out between two lines.
        for line in text.splitlines(keepends=True):
            offset = self._trimmed.original_offset(at)
            for file, first, last in self.source.origins(offset, offset + len(line)):
                places.append((file.label, first, last))
            at += len(line)
        return places

    def render(self, context: Scope) -> Rendering:
        """`context` holds the dialect's values: see `values.imported`."""
        unprinted: dict[int, str] = {}
        pieces: list[str] = []
        try:
            with Budget():
                self._run({**context, **TEMPLATE_GLOBALS, UNPRINTED: unprinted}, pieces)
                text = compose(pieces)
        except Fault as fault:
            raise self._error(fault) from None
        except RecursionError:
            raise self._error(too_deep()) from None
        firsts = sorted(unprinted.items())[:_MOST_WARNINGS]
        warnings = [self._unprinted(at, name, context) for at, name in firsts]
        return Rendering(self, text, warnings)

    def _unprinted(self, at: int, name: str, context: Scope) -> Diagnostic:
        *owners, last = name.strip("'").split(".")
        siblings: Value = context
        for owner in owners:
            siblings = siblings.get(owner) if isinstance(siblings, dict) else None
        hint = suggest(last, siblings) if isinstance(siblings, dict) else None
        if not hint or not hint.endswith("?"):
            hint = 'define it, or add | default("") if nothing is meant'
        return self._report(
            "warning", Fault(f"{name} is undefined and prints as nothing", at, hint)
        )

    def _report(self, severity: Severity, fault: Fault) -> Diagnostic:
        span = self.place(fault.at or 0)
        return Diagnostic.at(span, severity, "template", fault.message, hint=fault.hint)

    def _error(self, fault: Fault) -> Exception:
        kind = LimitError if isinstance(fault, LimitFault) else InputError
        return kind.of([self._report("error", fault)])
