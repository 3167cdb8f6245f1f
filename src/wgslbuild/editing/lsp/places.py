"""Converting between our positions, which count characters from 1, and the protocol's."""

import os
import re
from typing import NamedTuple

from lsprotocol import types

from wgslbuild.base.diagnostics import WgslbuildError
from wgslbuild.base.spans import Lines, Span
from wgslbuild.editing.lsp.projects import Projects
from wgslbuild.inputs.db.query import Database, query

# The codec, and the bytes in one of its units.
_ENCODINGS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_WORD = re.compile(r"\s*([@#]?\w+|.?)")


class Text(NamedTuple):
    """A file as the build reads it: with LF line ends and no byte-order mark."""

    text: str
    lines: Lines

    def line(self, number: int) -> str:
        starts = self.lines.starts
        end = starts[number] - 1 if number < len(starts) else len(self.text)
        return self.text[self.lines.offset(number) : end]


@query
def text_of(db: Database, file: str) -> Text:
    """Returns a file's text, which is empty if the file cannot be read."""
    try:
        text = db.files.text(file)
    except WgslbuildError:
        text = ""
    return Text(text, Lines.of(text))


class Places:
    def __init__(self, db: Database, projects: Projects, encoding: str) -> None:
        self._db = db
        self._projects = projects
        self._codec, self._unit = _ENCODINGS[encoding]

    def offset(self, file: str, position: types.Position) -> int:
        text, mark = text_of(self._db, file), self._mark(file, position.line + 1)
        if position.line >= len(text.lines.starts):
            return len(text.text)
        encoded = (mark + text.line(position.line + 1)).encode(self._codec)
        before = encoded[: position.character * self._unit].decode(self._codec, "ignore")
        return text.lines.offset(position.line + 1) + len(before.removeprefix(mark))

    def range(self, span: Span) -> types.Range:
        """Converts a span.

        With no column it is the whole line, and with no end the word that starts there.
        """
        text = text_of(self._db, span.file)
        number = min(span.line or 1, len(text.lines.starts))
        line = text.line(number)
        if span.column is None:
            start, end = len(line) - len(line.lstrip()) + 1, (number, len(line) + 1)
        elif span.end_line and span.end_column:
            start, end = span.column, (min(span.end_line, len(text.lines.starts)), span.end_column)
        else:
            word = _WORD.match(line, span.column - 1)
            start, end = span.column, (number, word.end() + 1 if word else span.column)
        first, last = self._position(span.file, number, start), self._position(span.file, *end)
        return types.Range(first, max(first, last))

    def location(self, span: Span) -> types.Location:
        return types.Location(self._projects.uri_of(self.path(span.file)), self.range(span))

    def path(self, file: str) -> str:
        return os.path.normpath(self._db.files.path(file))

    def _position(self, file: str, line: int, column: int) -> types.Position:
        before = self._mark(file, line) + text_of(self._db, file).line(line)[: column - 1]
        return types.Position(line - 1, len(before.encode(self._codec)) // self._unit)

    def _mark(self, file: str, line: int) -> str:
        """Most editors hide a byte-order mark. One that sends it also counts it."""
        buffer = self._projects.buffers.get(self.path(file)) if line == 1 else None
        return "\ufeff" if buffer and buffer.has_bom else ""
