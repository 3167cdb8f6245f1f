"""One file under one set of flags: what it declares, imports and refers to."""

import functools
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from wgslbuild.base.diagnostics import Suggester
from wgslbuild.language.dialects.expanding import InputFile
from wgslbuild.language.dialects.wesl.conditions import Conditional, Conditions
from wgslbuild.language.dialects.wesl.syntax import (
    RULES,
    WILDCARD,
    Group,
    Import,
    Imported,
    ModuleAttribute,
    WeslParser,
)
from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.lexer import plain_code
from wgslbuild.language.wgsl.names import Names
from wgslbuild.language.wgsl.tree import Attributed, Identifier, Named, Node

_PLACEHOLDER = re.compile(r"#+\w+#+")
_COMMA = re.compile(r"\s*,")
_BLANKS = re.compile(r"[ \t]*")


class Edit(NamedTuple):
    start: int
    end: int
    text: str = ""


class ParsedFile(InputFile):
    def __init__(self, file: str, text: str) -> None:
        super().__init__(file, text)
        self.code = plain_code(text)
        parser = WeslParser(self.code)
        self.tree = parser.module()
        self.visibility = parser.visibility
        self.path_starts = {name.partition("::")[0] for name in parser.mentioned if "::" in name}
        if self.tree.problems:
            problem = self.tree.problems[0]
            is_directive = self.code.startswith("#", problem.start)
            hint = "WESL has no '#' directives: write 'import' or '@if'" if is_directive else None
            if placeholder := _PLACEHOLDER.match(self.code, problem.start):
                hint = f'if the host fills this in, set replace = {{ "{placeholder[0]}" = "..." }}'
            raise self.error(problem.start, problem.message, hint, code="wgsl")
        self.conditions = Conditions(self.tree, self)

    @functools.cached_property
    def all_names(self) -> set[str]:
        """What it declares or re-exports under any flags."""
        names = set()
        waiting = list(self.tree.declarations)
        while waiting:
            node = waiting.pop()
            if isinstance(node, Group):
                waiting += node.declarations
            elif isinstance(node, Named):
                names.add(node.name.text)
            elif isinstance(node, Import) and node.is_public:
                names.update(imported.name for imported in node.items)
        return names


class WeslModule:
    """A parsed module. Variants share it, so nothing here changes once it is made."""

    def __init__(self, source: ParsedFile, flags: Set[str]) -> None:
        self.source = source
        kept, self._dropped = source.conditions.split(flags)
        self.declarations = list(self._active(source.tree.declarations))
        """With directives and imports, and with groups opened."""
        self.items: dict[str, list[Named]] = {}
        self.imports: dict[str, list[Imported]] = {}
        self.re_exports: dict[str, Imported] = {}
        self.wildcards: list[Imported] = []
        self.is_wildcardable = False
        self.filters: list[tree.Directive] = []
        """Its `diagnostic` directives for WGSL's rules."""
        self._severities: dict[str, str] = {}
        for node in self.declarations:
            if isinstance(node, Named):
                self.items.setdefault(node.name.text, []).append(node)
            elif isinstance(node, Import):
                self._add_imports(node)
            elif isinstance(node, ModuleAttribute):
                if node.name != "wildcardable":
                    message = f"there is no module attribute '{node.name}'"
                    raise source.error(node.start, message, "the only one is '@!wildcardable;'")
                self.is_wildcardable = True
            elif isinstance(node, tree.Directive) and node.keyword == "diagnostic":
                if _is_for_wesl(node):
                    self._severities[rule_of(node)] = node.words[0].text
                else:
                    self.filters.append(node)

        active = tree.Tree(self.declarations, ())
        self.names = Names(active, self._dropped)
        self._opened = self._blocks_to_open(active, kept)
        if self._opened:
            self.names = Names(active, self._dropped, self._opened)
        self.references = self._references()
        """For each declaration, its identifiers that mean no local, in order."""
        self.removals = sorted(self._removals(kept))
        """What turns the file into WGSL, but for names. One may lie inside another."""

    @functools.cached_property
    def bare_names(self) -> set[str]:
        """All that it declares, imports or uses, which a wildcard import might have too."""
        return {*self.items, *self.imports, *(name.name for name in self.names.free)}

    @functools.cached_property
    def exported(self) -> set[str]:
        return {*self.items, *self.re_exports}

    @functools.cached_property
    def suggester(self) -> Suggester:
        return Suggester(self.items)

    def severity(self, rule: str, node: Attributed) -> str | None:
        """What the source says for one of WESL's rules at a declaration."""
        for attribute in node.attributes:
            if attribute.name == "diagnostic" and rule_of(attribute) == rule:
                return attribute.words[0].text
        return self._severities.get(rule)

    def _add_imports(self, node: Import) -> None:
        for imported in node.items:
            if imported.name == WILDCARD:
                self.wildcards.append(imported)
                continue
            self.imports.setdefault(imported.name, []).append(imported)
            if node.is_public:
                first = self.re_exports.setdefault(imported.name, imported)
                if first.path != imported.path:
                    raise self.source.error(imported.start, f"'{first.name}' is re-exported twice")

    def _active(self, declarations: Sequence[Attributed]) -> Iterator[Attributed]:
        for node in declarations:
            if node not in self._dropped:
                yield from self._active(node.declarations) if isinstance(node, Group) else (node,)

    def _blocks_to_open(self, active: tree.Tree, kept: list[Conditional]) -> set[Node]:
        """The blocks under a condition that must lose their braces.

        The specification keeps such a block as a scope, while Bevy's linker removes its braces.
        Both kinds of code work if the braces go only where a later name would be unresolved.
        """
        blocks = {node for node, _ in kept if isinstance(node, tree.Block)}
        if not blocks:
            return set()
        parents = {child: block for block in blocks for child in block.children()}
        callees = {node.callee for node in tree.walk(active) if isinstance(node, tree.Call)}
        targets = Names(active, self._dropped, blocks).targets
        opened: set[Node] = set()
        for name in self.names.free:
            if name in targets and name not in callees and name.name not in self.imports:
                block = parents.get(targets[name])
                while block and block.end <= name.start:
                    opened.add(block)
                    block = parents.get(block)
        return opened

    def _references(self) -> dict[Node, list[Identifier]]:
        references: dict[Node, list[Identifier]] = {node: [] for node in self.declarations}
        starts = [node.start for node in self.declarations]
        own = [name for name, target in self.names.targets.items() if target in references]
        for name in sorted([*own, *self.names.free], key=lambda name: name.start):
            references[self.declarations[bisect_right(starts, name.start) - 1]].append(name)
        return references

    def _removals(self, kept: list[Conditional]) -> Iterator[Edit]:
        code = self.source.code
        for node in self._dropped:
            comma = _COMMA.match(code, node.end) if isinstance(node, tree.Field) else None
            yield self._removal(node.start, comma.end() if comma else node.end)
        for node, attribute in kept:
            if isinstance(node, Group) or node in self._opened:
                yield self._removal(node.start, code.index("{", node.start) + 1)
                yield self._removal(node.end - 1, node.end)
            else:
                yield self._removal(attribute.start, attribute.end)
        for node in self.declarations:
            if isinstance(node, Import | ModuleAttribute) or _is_for_wesl(node):
                yield self._removal(node.start, node.end)
            for attribute in filter(_is_for_wesl, node.attributes):
                yield self._removal(attribute.start, attribute.end)
            if keyword := self.source.visibility.get(node):
                yield self._removal(keyword.start, keyword.end)

    def _removal(self, start: int, end: int) -> Edit:
        """Takes the blanks that follow too, and the whole line if nothing else is on it."""
        text = self.source.text
        blanks = _BLANKS.match(text, end)
        end = blanks.end() if blanks else end
        line_start = start
        while line_start and text[line_start - 1] in " \t":
            line_start -= 1
        if text.startswith("\n", end) and (not line_start or text[line_start - 1] == "\n"):
            return Edit(line_start, end + 1)
        # In `@compute@if(a)fn`, two words would otherwise become one.
        return Edit(start, end, " " if text[start - 1 : start].isalnum() else "")


def rule_of(diagnostic: tree.Attribute | tree.Directive) -> str:
    return ".".join(word.text for word in diagnostic.words[1:])


def _is_for_wesl(node: Node) -> bool:
    """Whether it sets the severity of one of WESL's rules, which WGSL does not know."""
    if isinstance(node, tree.Attribute):
        return node.name == "diagnostic" and rule_of(node) in RULES
    return (
        isinstance(node, tree.Directive) and node.keyword == "diagnostic" and rule_of(node) in RULES
    )


parse_file = functools.lru_cache(maxsize=512)(ParsedFile)
_translate = functools.lru_cache(maxsize=1024)(WeslModule)


def load_module(file: str, text: str, flags: Set[str]) -> WeslModule:
    source = parse_file(file, text)
    return _translate(source, frozenset(flags & source.conditions.flags))
