"""Positions in source files, and source maps between generated text and its sources."""

import functools
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple


class Span(NamedTuple):
    """Lines and columns count from 1, in characters. The end is just past the last character."""

    file: str
    line: int | None = None
    column: int | None = None
    end_line: int | None = None
    end_column: int | None = None


class Lines(NamedTuple):
    """Converts between offsets and positions in a text with LF line ends."""

    starts: list[int]

    @classmethod
    def of(cls, text: str) -> "Lines":
        return cls(list(accumulate([len(line) + 1 for line in text.split("\n")[:-1]], initial=0)))

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self.starts, offset)
        return line, offset - self.starts[line - 1] + 1

    def offset(self, line: int, column: int = 1) -> int:
        return self.starts[min(line, len(self.starts)) - 1] + column - 1

    def span(self, file: str, start: int, end: int) -> Span:
        return Span(file, *self.position(start), *self.position(end))


# The maps of a template's variants lead to the same few files.
_lines_of = functools.lru_cache(maxsize=16)(Lines.of)


class Piece(NamedTuple):
    """The output from `start` to `end` came from `source_start` to `source_end` of `file`."""

    start: int
    end: int
    file: str
    source_start: int
    source_end: int
    copied: bool
    """Character for character. If not, it is the value of a macro, a tag or the like."""


class SourceMap(NamedTuple):
    pieces: list[Piece]
    """In the output's order. They do not overlap, and may leave gaps."""
    lines: dict[str, Lines]
    """For each file that a piece names."""

    def to_source(self, start: int, end: int) -> Span | None:
        """The source span of the output between two offsets. `None` if the map is empty."""
        if not self.pieces:
            return None
        first, last = self._piece_at(start), self._piece_at(max(start, end - 1))
        source_start = _source_offset(first, start) if first.copied else first.source_start
        source_end = _source_offset(last, end) if last.copied else last.source_end
        if last.file != first.file or source_end < source_start:
            source_end = first.source_end
        return self.lines[first.file].span(first.file, source_start, source_end)

    def to_output(self, file: str, line: int, column: int) -> list[int]:
        """The output offsets of a source position: none if left out, several in a loop."""
        offset = self.lines[file].offset(line, column) if file in self.lines else -1
        return [
            piece.start + (offset - piece.source_start if piece.copied else 0)
            for piece in self.pieces
            if piece.file == file and piece.source_start <= offset < piece.source_end
        ]

    def lines_used(self) -> Iterator[tuple[str, int]]:
        """The file and line of everything that reached the output. A line may come twice."""
        for piece in self.pieces:
            lines = self.lines[piece.file]
            first = lines.position(piece.source_start)[0]
            last = lines.position(max(piece.source_start, piece.source_end - 1))[0]
            yield from ((piece.file, line) for line in range(first, last + 1))

    def renamed(self, rename: Callable[[str], str]) -> "SourceMap":
        names = {file: rename(file) for file in self.lines}
        return SourceMap(
            [piece._replace(file=names[piece.file]) for piece in self.pieces],
            {names[file]: lines for file, lines in self.lines.items()},
        )

    def _piece_at(self, offset: int) -> Piece:
        """Returns the piece at an offset, or else the one before it, or else the first."""
        index = bisect_right(self.pieces, offset, key=lambda piece: piece.start)
        return self.pieces[max(index - 1, 0)]


def _source_offset(piece: Piece, offset: int) -> int:
    return min(piece.source_start + max(offset - piece.start, 0), piece.source_end)


class MapBuilder:
    """Builds a source map from the output's pieces, in order."""

    def __init__(self, text_of: Callable[[str], str]) -> None:
        self._text_of = text_of
        self._pieces: list[Piece] = []
        self.length = 0
        """Of the output so far. Add to it to leave a gap."""

    def copy(self, file: str, start: int, end: int) -> None:
        """Append this part of a file to the output."""
        self._add(end - start, file, start, end, copied=True)

    def replace(self, length: int, file: str, start: int, end: int) -> None:
        """Append `length` characters of output that replace this part of a file."""
        self._add(length, file, start, end, copied=False)

    def finish(self) -> SourceMap:
        files = dict.fromkeys(piece.file for piece in self._pieces)
        return SourceMap(self._pieces, {file: _lines_of(self._text_of(file)) for file in files})

    def _add(self, length: int, file: str, start: int, end: int, copied: bool) -> None:
        if length:
            self._pieces.append(Piece(self.length, self.length + length, file, start, end, copied))
            self.length += length
