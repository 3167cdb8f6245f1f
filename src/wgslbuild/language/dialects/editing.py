"""What a host program does to a shader's text before its dialect expands it.

It takes the text from one of its own strings, prepends other files, and replaces placeholders.
"""

import dataclasses
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, InputError, suggest
from wgslbuild.base.spans import Lines, Piece, SourceMap
from wgslbuild.language.dialects import Dialect, Expansion, Params, Read
from wgslbuild.language.dialects.expanding import ExpandedOutput, InputFile
from wgslbuild.language.dialects.hosts import host_language, split_source


class Editing:
    def __init__(
        self, dialect: Dialect, string: str, prepend: Sequence[str], replace: Mapping[str, str]
    ) -> None:
        """With a `string`, the file is a host's. `replace` applies to included files too."""
        self._dialect = dialect
        self._string = string
        self._prepend = prepend
        self._replace = replace

    def expand(self, file: str, params: Params, read: Read) -> Expansion:
        edited = self._files(file, read)
        try:
            text, warnings = self._dialect.expand(file, params, edited.read)
        except InputError as error:
            raise error.of(map(edited.placed, error.diagnostics)) from None
        return Expansion(text, tuple(map(edited.placed, warnings)))

    def source_map(self, file: str, params: Params, read: Read) -> SourceMap:
        edited = self._files(file, read)
        return _through(self._dialect.source_map(file, params, edited.read), edited.maps)

    def _files(self, file: str, read: Read) -> "_EditedFiles":
        sources = [*map(split_source, self._prepend), (file, self._string)]
        return _EditedFiles(read, self._replace, file, _joined(sources, read))


class _Text(NamedTuple):
    text: str
    source_map: SourceMap


class _EditedFiles:
    def __init__(self, read: Read, replace: Mapping[str, str], root: str, joined: _Text) -> None:
        self._read = read
        self._replace = replace
        text, source_map = replaced(InputFile(root, joined.text), replace)
        self._texts = {root: text}
        self.maps = {root: _through(source_map, {root: joined.source_map})}

    def read(self, name: str) -> str | None:
        if name not in self._texts and (text := self._read(name)) is not None:
            self._texts[name], self.maps[name] = replaced(InputFile(name, text), self._replace)
        return self._texts.get(name)

    def placed(self, fault: Diagnostic) -> Diagnostic:
        if fault.file not in self._texts or fault.line is None:
            return fault
        offset = Lines.of(self._texts[fault.file]).offset(fault.line, fault.column or 1)
        if not (span := self.maps[fault.file].to_source(offset, offset)):
            return fault
        column = fault.column and span.column
        return dataclasses.replace(fault, file=span.file, line=span.line, column=column)


def replaced(source: InputFile, replace: Mapping[str, str]) -> _Text:
    """Replaces in one pass. Of two keys at one place, the longer wins."""
    keys = "|".join(map(re.escape, sorted(replace, key=len, reverse=True)))
    output, position = ExpandedOutput(with_map=True), 0
    for match in re.finditer(keys, source.text) if keys else ():
        output.copy(source, position, match.start())
        output.replace(replace[match[0]], source, *match.span())
        position = match.end()
    output.copy(source, position, len(source.text))
    return _Text(output.text(), output.source_map())


def _joined(sources: Sequence[tuple[str, str]], read: Read) -> _Text:
    output = ExpandedOutput(with_map=True)
    for index, (file, string) in enumerate(sources, start=1):
        if (text := read(file)) is None:
            raise InputError("there is no such file", file=file)
        source = InputFile(file, text)
        if string:
            _add_string(output, source, string)
        else:
            output.copy(source, 0, len(text))
        if index < len(sources) and not output.text().endswith("\n"):
            output.replace("\n", source, len(text), len(text))
    return _Text(output.text(), output.source_map())


def _add_string(output: ExpandedOutput, source: InputFile, name: str) -> None:
    from wgslbuild.language.dialects.hosts.strings import read_host

    strings = read_host(source.text, host_language(source.file) or "").strings
    if name not in strings:
        message = f"the file has no WGSL string named '{name}'"
        raise InputError(message, file=source.file, hint=suggest(name, strings))
    for text, start, end, _ in strings[name].parts:
        if text == source.text[start:end]:
            output.copy(source, start, end)
        else:
            output.replace(text, source, start, end)


def _through(outer: SourceMap, inner: Mapping[str, SourceMap]) -> SourceMap:
    """Composes source maps.

    `outer` leads to texts that were themselves made from files, as `inner` says by name.
    """
    pieces = [part for piece in outer.pieces for part in _split(piece, inner[piece.file].pieces)]
    maps: Iterable[SourceMap] = (inner[file] for file in outer.lines)
    return SourceMap(pieces, {file: lines for each in maps for file, lines in each.lines.items()})


def _split(piece: Piece, sources: list[Piece]) -> Iterator[Piece]:
    index = max(bisect_right(sources, piece.source_start, key=lambda source: source.start) - 1, 0)
    while index < len(sources):
        source = sources[index]
        first, last = max(piece.source_start, source.start), min(piece.source_end, source.end)
        shift = source.source_start - source.start
        span = (first + shift, last + shift) if source.copied else source[3:5]
        if not piece.copied:
            yield Piece(piece.start, piece.end, source.file, *span, False)
            return
        if first >= last:
            return
        start = piece.start + first - piece.source_start
        yield Piece(start, start + last - first, source.file, *span, source.copied)
        index += 1
