"""Rendered text that remembers which part of the template wrote each piece of it."""

from bisect import bisect_right
from itertools import accumulate

from wgslbuild.hub.dialect.budget import joined


class Literal(str):
    """Template text that starts at the offset `at`."""

    at: int


class Tag(str):
    """An empty piece: the next one was printed by the tag at the offset `at`."""

    at: int


class Composed(str):
    """A block's text. It is an ordinary string to templates."""

    pieces: list[str]

    def origin(self, offset: int) -> int:
        """The template offset that wrote the character at `offset`."""
        ends = list(accumulate(map(len, self.pieces)))
        if not ends:
            return 0
        index = min(bisect_right(ends, offset), len(ends) - 1)
        piece = self.pieces[index]
        within = min(offset - ends[index] + len(piece), len(piece) - 1)
        if isinstance(piece, Literal):
            return piece.at + within
        if isinstance(piece, Composed) and piece:
            return piece.origin(within)
        tag = self.pieces[index - 1]
        return tag.at if isinstance(tag, Tag) else 0


def compose(pieces: list[str]) -> Composed:
    text = Composed(joined("", pieces))
    text.pieces = pieces
    return text
