"""A module as named declarations in any order, and which of them each one reaches."""

import re
from collections.abc import Iterator
from hashlib import sha256

from wgslbuild.base.text import line_and_column
from wgslbuild.wgsl.declarations import Declaration, parse_declaration
from wgslbuild.wgsl.errors import DeclarationFault, ReflectionError
from wgslbuild.wgsl.lexer import plain_code, token_offset

# Up to a declaration's end, or to the start of its block.
_HEAD = re.compile(r"[\s;]*+([^;{}]*+(.?))", re.ASCII)


class Module:
    def __init__(self, text: str) -> None:
        self.declarations: dict[str, Declaration] = {}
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
        try:
            declaration = parse_declaration(code)
        except DeclarationFault as fault:
            raise self._error_at(start + fault.offset, str(fault)) from None
        name = declaration.name
        if name in self.declarations:
            offset = start + token_offset(code, declaration.token)
            raise self._error_at(offset, f"'{name}' is declared twice")
        if name:
            self.declarations[name] = declaration
            self._sources[name] = code, start, line
        elif declaration.kind == "diagnostic":
            self._directives.add(" ".join(("diagnostic", *declaration.words)))
        else:
            for word in declaration.words:
                self._directives.add(f"{declaration.kind} {word}")
                if declaration.kind == "enable":
                    self.enables.setdefault(word, line)

    def _error_at(self, offset: int, message: str) -> ReflectionError:
        return ReflectionError(message, *line_and_column(self._code, offset))

    def error(self, name: str, message: str) -> ReflectionError:
        return ReflectionError(message, self.line(name), self.column(name))

    def line(self, name: str, token: int | None = None) -> int:
        """The line of a declaration's name, or of another of its tokens."""
        code, _, line = self._sources[name]
        if "\n" not in code:
            return line
        index = self.declarations[name].token if token is None else token
        return line + code.count("\n", 0, token_offset(code, index))

    def column(self, name: str) -> int:
        code, start, _ = self._sources[name]
        offset = start + token_offset(code, self.declarations[name].token)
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

    def reach(self, entry: str) -> list[Declaration]:
        """An entry point and all that it statically uses, in source order."""
        reached = {entry}
        waiting = [entry]
        while waiting:
            new = self.uses(waiting.pop()) - reached
            reached |= new
            waiting += new
        return [self.declarations[name] for name in sorted(reached, key=self._order.__getitem__)]

    def semantic_digest(self, reached: list[Declaration]) -> str:
        """Of the directives and of these declarations' tokens, whatever their order."""
        directives = ";".join(sorted(self._directives)).encode(errors="surrogatepass")
        parts = sorted(declaration.digest for declaration in reached)
        return sha256(b"".join([sha256(directives).digest(), *parts])).hexdigest()
