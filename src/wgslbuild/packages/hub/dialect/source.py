"""Preparing a template's text for the lexer, and mapping an offset back to a file and line."""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from wgslbuild.base.bounds import MAX_INCLUDE_DEPTH, MAX_RENDERED_CHARACTERS
from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.spans import Span
from wgslbuild.base.text import line_and_column
from wgslbuild.packages.hub.dialect.values import SPACE

MAX_INCLUDES = 10_000

_INCLUDE = r"""\{%\s*include\s+(?:"([^"\n]*)"|'([^'\n]*)')\s*%\}"""
_INDENT_BEFORE_TAG = r"(?<![^\n\r\u2028\u2029])[ \t]+(?=\{[#%-])"
_NEWLINE_AFTER_TAG = r"(?<=[#%-]\})\n"
_GENERATION = rf"\{{%(-?)[{SPACE}]*(?:end)?generation[{SPACE}]*(-?)%\}}([{SPACE}]*)"


class SourceFile(NamedTuple):
    label: str
    """How diagnostics name the file."""
    text: str


Reader = Callable[[str], SourceFile | None]
"""From a path within the package to that file, if it exists."""


class TemplateSource:
    """A template with its includes pasted in. `hint` is for an include that does not exist."""

    def __init__(self, path: str, file: SourceFile, read: Reader, hint: str | None = None) -> None:
        self._read = read
        self._hint = hint
        self._starts: list[int] = []
        self._origins: list[tuple[SourceFile, int]] = []
        self._parts: list[str] = []
        self._size = self._includes = 0
        self.files = {path: file}
        """Itself and all that it includes, by path."""
        self._paste(file, (path,))
        self.text = "".join(self._parts)

    def place(self, offset: int) -> Span:
        file, start, _ = next(self.origins(offset, offset))
        return Span(file.label, *line_and_column(file.text, start))

    def origins(self, start: int, end: int) -> Iterator[tuple[SourceFile, int, int]]:
        """The parts of files that a part of `text` was pasted from."""
        for index in range(bisect_right(self._starts, start) - 1, len(self._starts)):
            (file, at), first = self._origins[index], self._starts[index]
            last = first + len(self._parts[index])
            yield file, at + max(start - first, 0), at + min(end, last) - first
            if last >= end:
                return

    def _copy(self, file: SourceFile, start: int, end: int) -> None:
        self._starts.append(self._size)
        self._origins.append((file, start))
        self._parts.append(file.text[start:end])
        self._size += end - start
        if self._size > MAX_RENDERED_CHARACTERS:
            raise _error(
                file,
                start,
                f"the template is past the limit of {MAX_RENDERED_CHARACTERS:,} characters",
            )

    def _paste(self, file: SourceFile, chain: tuple[str, ...]) -> None:
        text, copied = file.text, 0
        for match in re.finditer(_INCLUDE, text) if "include" in text else ():
            start, end = _replaced_span(match)
            self._copy(file, copied, start)
            path, included = self._open(match, file, chain)
            self.files[path] = included
            self._paste(included, (*chain, path))
            copied = end
        self._copy(file, copied, len(text))

    def _open(
        self, tag: re.Match[str], file: SourceFile, chain: tuple[str, ...]
    ) -> tuple[str, SourceFile]:
        name = tag[1] or tag[2] or ""
        folder = posixpath.dirname(chain[-1]) if name.startswith(".") else ""
        path = posixpath.normpath(posixpath.join(folder, name))
        self._includes += 1
        if path.split("/")[0] in ("", "..") or "\\" in path or ":" in path:
            problem = f"the include '{name}' leaves the package"
        elif path in chain:
            problem = f"the includes form a cycle: {' -> '.join((*chain, path))}"
        elif len(chain) > MAX_INCLUDE_DEPTH:
            problem = f"includes nest past the limit of {MAX_INCLUDE_DEPTH} levels"
        elif self._includes > MAX_INCLUDES:
            problem = f"the template is past the limit of {MAX_INCLUDES:,} includes"
        elif included := self._read(path):
            return path, included
        else:
            raise _error(
                file, tag.start(), f"the included file '{path}' does not exist", self._hint
            )
        raise _error(file, tag.start(), problem)


def _replaced_span(tag: re.Match[str]) -> tuple[int, int]:
    """The tag's whole line if it stands alone on one that ends in a newline, else the tag."""
    text, (start, end) = tag.string, tag.span()
    while start and text[start - 1] in " \t":
        start -= 1
    rest = re.compile(r"[ \t]*\r?\n").match(text, end)
    return (start, rest.end()) if rest and text[start - 1 : start] in ("", "\n") else tag.span()


def _error(file: SourceFile, offset: int, message: str, hint: str | None = None) -> InputError:
    line, column = line_and_column(file.text, offset)
    return InputError(
        message, code="template", file=file.label, line=line, column=column, hint=hint
    )


class Trimmed:
    """The text after `lstrip_blocks`, `trim_blocks` and the removal of generation tags.

    The engine does these as blind replacements, one after the other, and so does this.
    """

    def __init__(self, text: str) -> None:
        self.text = text.removesuffix("\n")
        self._rounds: list[tuple[list[int], list[int]]] = []
        for pattern in (_INDENT_BEFORE_TAG, _NEWLINE_AFTER_TAG):
            self._cut(match.span() for match in re.finditer(pattern, self.text))
        if "generation" in self.text:
            self._cut(_generation_tags(self.text))

    def original_offset(self, offset: int) -> int:
        for cuts, removed in reversed(self._rounds):
            offset += removed[bisect_right(cuts, offset) - 1]
        return offset

    def _cut(self, spans: Iterable[tuple[int, int]]) -> None:
        kept, cuts, removed, position = [], [0], [0], 0
        for start, end in spans:
            kept.append(self.text[position:start])
            cuts.append(start - removed[-1])
            removed.append(removed[-1] + end - start)
            position = end
        self.text = "".join(kept) + self.text[position:]
        self._rounds.append((cuts, removed))


def _generation_tags(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    for tag in re.finditer(_GENERATION, text):
        before = text[position : tag.start()]
        start = position + len(before.rstrip(SPACE) if tag[1] else before)
        yield start, tag.end() if tag[2] else tag.start(3)
        position = tag.end()
