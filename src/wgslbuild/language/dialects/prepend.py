"""Prepending files to a kernel before its dialect expands it, as many host programs do."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.spans import Lines, Piece, SourceMap
from wgslbuild.language.dialects import Dialect, Expansion, Params, Read


class Prepending:
    def __init__(self, dialect: Dialect, files: Sequence[str]) -> None:
        self._dialect = dialect
        self._files = files

    def expand(self, file: str, params: Params, read: Read) -> Expansion:
        joined = _Joined(self._files, file, read)
        try:
            text, warnings = self._dialect.expand(file, params, joined.read)
        except InputError as error:
            raise error.of(map(joined.placed, error.diagnostics)) from None
        return Expansion(text, tuple(map(joined.placed, warnings)))

    def source_map(self, file: str, params: Params, read: Read) -> SourceMap:
        joined = _Joined(self._files, file, read)
        pieces, lines = self._dialect.source_map(file, params, joined.read)
        own_lines = {name: Lines.of(text) for name, text in joined.parts}
        return SourceMap(
            [part for piece in pieces for part in joined.split(piece)], lines | own_lines
        )


class _Joined:
    def __init__(self, before: Sequence[str], file: str, read: Read) -> None:
        self._file = file
        self._read = read
        self.parts: list[tuple[str, str]] = []
        for name in before:
            text = read(name)
            if text is None:
                raise InputError("there is no such file", file=name)
            self.parts.append((name, text if text.endswith("\n") else text + "\n"))
        self.parts.append((file, read(file) or ""))

    def read(self, name: str) -> str | None:
        return "".join(text for _, text in self.parts) if name == self._file else self._read(name)

    def placed(self, diagnostic: Diagnostic) -> Diagnostic:
        line = diagnostic.line
        if diagnostic.file != self._file or line is None:
            return diagnostic
        for name, text in self.parts[:-1]:
            if line <= text.count("\n"):
                return replace(diagnostic, file=name, line=line)
            line -= text.count("\n")
        return replace(diagnostic, line=line)

    def split(self, piece: Piece) -> Iterator[Piece]:
        """A piece of the joined text, as pieces of the files."""
        if piece.file != self._file:
            yield piece
            return
        offset = 0
        for index, (name, text) in enumerate(self.parts, start=1):
            first = max(piece.source_start, offset)
            is_last = index == len(self.parts)
            last = piece.source_end if is_last else min(piece.source_end, offset + len(text))
            if piece.copied and first < last:
                start = piece.start + first - piece.source_start
                yield Piece(start, start + last - first, name, first - offset, last - offset, True)
            elif not piece.copied and (is_last or first < offset + len(text)):
                yield Piece(piece.start, piece.end, name, first - offset, last - offset, False)
                return
            offset += len(text)
