"""From a place in rendered text back to the template that wrote it.

The template is rendered a second time with a marker before each piece of output. That happens
only when there is a fault to place, so the text that ships never passes through this.
"""

import bisect
import difflib
import re
from typing import NamedTuple

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

# Private-use characters, which filters such as `upper` and `trim` leave alone.
_OPEN, _CLOSE = "\U0010fff0", "\U0010fff1"
_MARKER = re.compile(f"{_OPEN}([0-9]+){_CLOSE}")


class Origin(NamedTuple):
    template: str
    line: int
    column: int
    literal: int = 0
    """How many characters from here were copied to the output as they are."""


class Marked(NodeTransformer):
    """Adds the markers to one template, and their origins to a list shared by all."""

    def __init__(self, template: str, source: str, origins: list[Origin]) -> None:
        self._template = template
        self._lines = source.split("\n")
        self._origins = origins
        self._searched: dict[int, int] = {}

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        children: list[nodes.Expr] = []
        for child in node.nodes:
            if isinstance(child, nodes.TemplateData):
                pieces = enumerate(child.data.split("\n"), child.lineno)
                child.data = "\n".join(self._mark_text(*each) for each in pieces)
            else:
                column = self._find(child.lineno, "{{")
                self._find(child.lineno, "}}")
                marker = self._marker(child.lineno, column, 0)
                children.append(nodes.TemplateData(marker, lineno=child.lineno))
            children.append(child)
        node.nodes = children
        return node

    def _mark_text(self, line: int, piece: str) -> str:
        text = piece.lstrip()
        if not text:
            return piece
        return piece[: -len(text)] + self._marker(line, self._find(line, text), len(text)) + text

    def _marker(self, line: int, column: int, literal: int) -> str:
        self._origins.append(Origin(self._template, line, column, literal))
        return f"{_OPEN}{len(self._origins) - 1}{_CLOSE}"

    def _find(self, line: int, text: str) -> int:
        """The column of the next `text` on a line. Jinja's tree has no columns."""
        found = self._lines[line - 1].find(text, self._searched.get(line, 0))
        if found >= 0:
            self._searched[line] = found + len(text)
        return max(found, 0) + 1


def unmarked_if_value(marked: str) -> str:
    """One line from a macro or a `set` block may be a value that the template computes with."""
    plain = _MARKER.sub("", marked)
    return marked if "\n" in plain.strip() else plain


def agrees(text: str, marked: str) -> bool:
    """Whether the markers changed nothing but blank space."""
    return _MARKER.sub("", marked).split() == text.split()


def origin_of(
    text: str, marked: str, origins: list[Origin], line: int, column: int
) -> Origin | None:
    """`text` is the true rendering, and `marked` the one with markers."""
    parts = _MARKER.split(marked)
    plain = "".join(parts[::2])
    lines = plain.split("\n")
    if plain != text:  # a filter or a test saw a marker
        line = _matching_line(text.split("\n"), lines, line)
    offset = sum(len(each) + 1 for each in lines[: line - 1]) + column - 1
    if line <= len(lines):
        content = lines[line - 1]
        first, last = len(content) - len(content.lstrip()), max(len(content) - 1, 0)
        offset += min(max(column - 1, first), last) - (column - 1)
    starts, start = [], 0
    for before in parts[:-1:2]:
        start += len(before)
        starts.append(start)
    index = bisect.bisect_right(starts, offset) - 1
    if index < 0 or int(parts[2 * index + 1]) >= len(origins):
        return None
    origin = origins[int(parts[2 * index + 1])]
    return origin._replace(column=origin.column + min(offset - starts[index], origin.literal))


def _matching_line(true: list[str], other: list[str], line: int) -> int:
    matcher = difflib.SequenceMatcher(None, [s.strip() for s in true], [s.strip() for s in other])
    for _, start, end, other_start, other_end in matcher.get_opcodes():
        if start < line <= end:
            return min(other_start + line - start, max(other_end, 1))
    return len(other)
