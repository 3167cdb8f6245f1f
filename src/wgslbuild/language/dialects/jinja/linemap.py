"""The source map of a rendered template.

The template is rendered a second time with a marker before each piece of output. That happens only
when a diagnostic needs a position, so the text that ships never passes through this.
"""

import difflib
import re
from collections.abc import Callable
from typing import NamedTuple

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from wgslbuild.base.spans import Lines, Piece, SourceMap

# Private-use characters, which filters such as `upper` and `trim` leave alone.
_OPEN, _CLOSE = "\U0010fff0", "\U0010fff1"
_MARKER = re.compile(f"{_OPEN}([0-9]+){_CLOSE}")


class TemplatePosition(NamedTuple):
    template: str
    line: int
    column: int
    length: int
    is_text: bool
    """If not, it is a `{{ tag }}`."""


class Marked(NodeTransformer):
    """Adds the markers to one template, and their origins to a list shared by all."""

    def __init__(self, template: str, source: str, origins: list[TemplatePosition]) -> None:
        self._template = template
        self._lines = source.split("\n")
        self._origins = origins
        self._searched: dict[int, int] = {}

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        children: list[nodes.Expr] = []
        for child in node.nodes:
            if isinstance(child, nodes.TemplateData):
                pieces = enumerate(child.data.split("\n"), child.lineno)
                child.data = "\n".join(self._mark_text(*piece) for piece in pieces)
            else:
                column = self._find(child.lineno, "{{")
                length = max(self._find(child.lineno, "}}") - column, 0) + len("}}")
                marker = self._marker(child.lineno, column, length, is_text=False)
                children.append(nodes.TemplateData(marker, lineno=child.lineno))
            children.append(child)
        node.nodes = children
        return node

    def _mark_text(self, line: int, piece: str) -> str:
        text = piece.lstrip()
        if not text:
            return piece
        marker = self._marker(line, self._find(line, text), len(text), is_text=True)
        return piece[: -len(text)] + marker + text

    def _marker(self, line: int, column: int, length: int, is_text: bool) -> str:
        self._origins.append(TemplatePosition(self._template, line, column, length, is_text))
        return f"{_OPEN}{len(self._origins) - 1}{_CLOSE}"

    def _find(self, line: int, text: str) -> int:
        """The column of the next `text` on a line. Jinja's tree has no columns."""
        offset = self._lines[line - 1].find(text, self._searched.get(line, 0))
        if offset >= 0:
            self._searched[line] = offset + len(text)
        return max(offset, 0) + 1


def unmarked_if_value(marked: str) -> str:
    """One line from a macro or a `set` block may be a value that the template computes with."""
    plain = _MARKER.sub("", marked)
    return marked if "\n" in plain.strip() else plain


def agrees(text: str, marked: str) -> bool:
    """Whether the markers changed nothing but blank space."""
    return _MARKER.sub("", marked).split() == text.split()


def source_map(
    text: str, marked: str, origins: list[TemplatePosition], text_of: Callable[[str], str]
) -> SourceMap:
    """`text` is the true rendering, and `marked` the one with markers."""
    true_lines, marked_lines = text.split("\n"), marked.split("\n")
    if (plain := _MARKER.sub("", marked)) != text:  # a filter or a test saw a marker
        marked_lines = [marked_lines[i] for i in _matching_lines(true_lines, plain.split("\n"))]
    pieces, lines, line_start = [], {}, 0
    for true_line, marked_line in zip(true_lines, marked_lines, strict=True):
        before, *parts = _MARKER.split(marked_line)
        start, line_end = line_start + len(before), line_start + len(true_line)
        for number, output in zip(map(int, parts[::2]), parts[1::2], strict=True):
            end = min(start + len(output), line_end)
            if number < len(origins) and (start < end or not output):
                file, line, column, length, is_text = origins[number]
                if file not in lines:
                    lines[file] = Lines.of(text_of(file))
                offset = lines[file].offset(line, column)
                pieces.append(Piece(min(start, end), end, file, offset, offset + length, is_text))
            start = end
        line_start = line_end + 1
    return SourceMap(pieces, lines)


def _matching_lines(true: list[str], other: list[str]) -> list[int]:
    """Returns, for each true line, the index of the nearest of the other lines."""
    matcher = difflib.SequenceMatcher(None, [s.strip() for s in true], [s.strip() for s in other])
    return [
        min(other_start + line - start, max(other_end - 1, 0))
        for _, start, end, other_start, other_end in matcher.get_opcodes()
        for line in range(start, end)
    ]
