"""A module as named declarations in any order, and which of them each one reaches."""

import re
from collections.abc import Iterator
from hashlib import sha256

from wgslbuild.base.text import line_and_column
from wgslbuild.wgsl.declarations import Declaration, parse_declaration
from wgslbuild.wgsl.errors import ReflectionError
from wgslbuild.wgsl.lexer import plain_code
from wgslbuild.wgsl.tree import Directive, Name, Named, Problem

# Up to a declaration's end, or to the start of its block.
_HEAD = re.compile(r"[\s;]*+([^;{}]*+(.?))", re.ASCII)


class Module:
    def __init__(self, text: str) -> None:
        self.declarations: dict[str, Declaration] = {}
        self.nodes: dict[str, Named] = {}
        """Their offsets count from their own starts, and functions' bodies are left empty."""
        self.enables: dict[str, int] = {}
        """The line of each extension."""
        self._code = plain_code(text)
        self._sources: dict[str, tuple[str, int, int]] = {}
        """By name: the code, its offset and its first line."""
        self._directives: set[str] = set()
        self._uses: dict[str, set[str]] = {}

        line, counted = 1, 0
        for start, end in self._spans():
            line += self._code.count("\n", counted, start)
            counted = start
            self._add(self._code[start:end], start, line)
        self._names = set(self.declarations)
        self._order = {name: place for place, name in enumerate(self.declarations)}

    def _spans(self) -> Iterator[tuple[int, int]]:
        code = self._code
        end = 0
        while (head := _HEAD.match(code, end)) and head[1]:
            start, end = head.span(1)
            depth = int(head[2] == "{")
            while depth:
                close = code.find("}", end)
                if close < 0:
                    raise self._error_at(head.start(2), "this '{' is never closed")
                depth += code.count("{", end, close) - 1
                end = close + 1
            yield start, end

    def _add(self, code: str, start: int, line: int) -> None:
        declaration = parse_declaration(code)
        if isinstance(declaration, Problem):
            raise self._error_at(start + declaration.start, declaration.message)
        node = declaration.node
        if isinstance(node, Named):
            name = node.name.text
            if name in self.declarations:
                raise self._error_at(start + node.name.start, f"'{name}' is declared twice")
            self.declarations[name] = declaration
            self.nodes[name] = node
            self._sources[name] = code, start, line
        elif isinstance(node, Directive):
            words = [word.text for word in node.words]
            if node.keyword == "diagnostic":
                words = [" ".join(words)]
            for word in words:
                self._directives.add(f"{node.keyword} {word}")
                if node.keyword == "enable":
                    self.enables.setdefault(word, line)

    def _error_at(self, offset: int, message: str) -> ReflectionError:
        return ReflectionError(message, *line_and_column(self._code, offset))

    def error(self, node: Named, message: str) -> ReflectionError:
        return ReflectionError(message, self.line(node), self.column(node))

    def line(self, node: Named, inner: Name | None = None) -> int:
        """The line of a declaration's name, or of another name in it."""
        code, _, line = self._sources[node.name.text]
        return line + code.count("\n", 0, (inner or node.name).start)

    def column(self, node: Named) -> int:
        offset = self._sources[node.name.text][1] + node.name.start
        return offset - self._code.rfind("\n", 0, offset)

    def uses(self, name: str) -> set[str]:
        """The declarations that one refers to directly."""
        used = self._uses.get(name)
        if used is None:
            declaration = self.declarations[name]
            used = self._uses[name] = declaration.names & self._names
            if declaration.body:
                used |= declaration.body.uses(self._names)
        return used

    def reach(self, entry: str) -> list[str]:
        """An entry point and all that it statically uses, in source order."""
        reached = {entry}
        waiting = [entry]
        while waiting:
            new = self.uses(waiting.pop()) - reached
            reached |= new
            waiting += new
        return sorted(reached, key=self._order.__getitem__)

    def semantic_digest(self, reached: list[str]) -> str:
        """Of the directives and of these declarations' tokens, whatever their order."""
        directives = ";".join(sorted(self._directives)).encode(errors="surrogatepass")
        parts = sorted([self.declarations[name].digest for name in reached])
        return sha256(b"".join([sha256(directives).digest(), *parts])).hexdigest()
