"""A module as named declarations in any order, and which of them each one reaches."""

import itertools
import re
from collections.abc import Iterator
from hashlib import sha256

from wgslbuild.base.text import line_and_column
from wgslbuild.language.wgsl.bodies import Body, scan_body
from wgslbuild.language.wgsl.declarations import ModuleDeclaration, parse_declaration
from wgslbuild.language.wgsl.errors import ReflectionError
from wgslbuild.language.wgsl.lexer import short_code, token_offset
from wgslbuild.language.wgsl.tree import Directive, Function, Name, Named, Problem

# Up to a declaration's end, or to the start of its block.
_HEAD = re.compile(r"[\s;]*+([^;{}]*+(.?))", re.ASCII)


class Module:
    def __init__(self, text: str) -> None:
        self.declarations: dict[str, ModuleDeclaration] = {}
        self.nodes: dict[str, Named] = {}
        self.enables: dict[str, int] = {}
        self.requires: dict[str, int] = {}
        """The line of each extension, and of each language feature."""
        self.code = short_code(text)
        """It has the text's lines and columns, and no comments."""
        self._sources: dict[str, tuple[str, int, int]] = {}
        """By name: the code, its offset and its first line."""
        self._directives: set[str] = set()
        self.bodies: dict[str, str] = {}
        """Each function's. It is scanned if an entry point reaches it."""
        self._scanned: dict[str, Body] = {}
        self._uses: dict[str, set[str]] = {}
        self._digests: dict[str, bytes] = {}

        line, counted = 1, 0
        for start, middle, end in self._spans():
            line += self.code.count("\n", counted, start)
            counted = start
            self._add(start, middle, end, line)
        self.names = set(self.declarations)
        self._order = dict(zip(self.declarations, itertools.count()))

    def _spans(self) -> Iterator[tuple[int, int, int]]:
        """Where each declaration starts, where its block's content does, and where it ends."""
        code = self.code
        end = 0
        while (head := _HEAD.match(code, end)) and head[1]:
            start, middle = head.span(1)
            end = middle
            depth = int(head[2] == "{")
            while depth:
                close = code.find("}", end)
                if close < 0:
                    raise self._error_at(head.start(2), "this '{' is never closed")
                depth += code.count("{", end, close) - 1
                end = close + 1
            yield start, middle, end

    def _add(self, start: int, middle: int, end: int, line: int) -> None:
        code = self.code[start:middle]
        if code.startswith("struct"):
            code = self.code[start:end]
        declaration = parse_declaration(code)
        if isinstance(declaration, Problem):
            raise self._error_at(start + token_offset(code, declaration.start), declaration.message)
        node = declaration.node
        if isinstance(node, Named):
            name = node.name.text
            if name in self.declarations:
                offset = start + token_offset(code, node.name.start)
                raise self._error_at(offset, f"'{name}' is declared twice")
            self.declarations[name] = declaration
            self.nodes[name] = node
            self._sources[name] = code, start, line
            if isinstance(node, Function):
                self.bodies[name] = self.code[middle - 1 : end]
        elif isinstance(node, Directive):
            words = [word.text for word in node.words]
            if node.keyword == "diagnostic":
                words = [" ".join(words)]
            for word in words:
                self._directives.add(f"{node.keyword} {word}")
                if node.keyword == "enable":
                    self.enables.setdefault(word, line)
                elif node.keyword == "requires":
                    self.requires.setdefault(word, line)

    def _error_at(self, offset: int, message: str) -> ReflectionError:
        return ReflectionError(message, *line_and_column(self.code, offset))

    def error(self, node: Named, message: str) -> ReflectionError:
        return ReflectionError(message, self.line(node), self.column(node))

    def line(self, node: Named, inner: Name | None = None) -> int:
        """The line of a declaration's name, or of another name in it."""
        code, _, line = self._sources[node.name.text]
        if inner is None:
            return line + self.declarations[node.name.text].name_line
        return line + code.count("\n", 0, token_offset(code, inner.start))

    def column(self, node: Named) -> int:
        code, start, _ = self._sources[node.name.text]
        offset = start + token_offset(code, node.name.start)
        return offset - self.code.rfind("\n", 0, offset)

    def source(self, function: str) -> tuple[str, int]:
        """A function's whole code, and its offset in `code`."""
        head, start, _ = self._sources[function]
        return head[:-1] + self.bodies[function], start

    def context_of(self, function: str) -> list[str]:
        """The other declarations that typing a function takes, with empty bodies for functions."""
        needed = {function, *self.uses(function)}
        waiting = list(needed)
        for name in waiting:
            waiting += (more := (self.declarations[name].names & self.names) - needed)
            needed |= more
        names = sorted(needed - {function}, key=self._order.__getitem__)
        return [self._sources[name][0] + "}" * (name in self.bodies) for name in names]

    def scanned(self, function: str) -> Body:
        if function not in self._scanned:
            self._scanned[function] = scan_body(self.bodies[function])
        return self._scanned[function]

    def uses(self, name: str) -> set[str]:
        """The declarations that one refers to directly."""
        return self._uses[name] if name in self._uses else self._scan(name)

    def _scan(self, name: str) -> set[str]:
        """Scans a declaration for the names that it uses, and notes its digest."""
        declaration = self.declarations[name]
        used = self._uses[name] = declaration.names & self.names
        self._digests[name] = declaration.digest
        if isinstance(declaration.node, Function):
            body = self.scanned(name)
            parameters = [field.name.text for field in declaration.node.parameters]
            used |= body.uses(self.names, parameters)
            self._digests[name] = sha256(declaration.tokens + body.digest).digest()
        return used

    def reach(self, entry: str) -> list[str]:
        """An entry point and all that it statically uses, in source order."""
        reached = {entry}
        waiting = [entry]
        for name in waiting:
            if used := self.uses(name):
                waiting += used - reached
                reached |= used
        return sorted(reached, key=self._order.__getitem__)

    def semantic_digest(self, reached: list[str]) -> str:
        """A digest of the directives and these declarations' tokens, in any order."""
        directives = ";".join(sorted(self._directives)).encode(errors="surrogatepass")
        parts = sorted(map(self._digests.__getitem__, reached))
        return sha256(b"".join([sha256(directives).digest(), *parts])).hexdigest()
