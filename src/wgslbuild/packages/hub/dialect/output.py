"""Rendered text that remembers which part of the template wrote each piece of it."""

from collections.abc import Iterator

from wgslbuild.packages.hub.dialect.budget import joined


class LiteralText(str):
    """A piece of template text that starts at the offset `at`."""

    at: int


class Tag(str):
    """An empty piece: the next one was printed by the tag at the offset `at`."""

    at: int


class Composed(str):
    """A block's text. It is an ordinary string to templates."""

    pieces: list[str]

    def origins(self) -> Iterator[tuple[str, int, bool]]:
        """Each piece, the template offset that wrote it, and whether it is the template's text."""
        before = ""
        for piece in self.pieces:
            if isinstance(piece, Composed):
                yield from piece.origins()
            elif isinstance(piece, LiteralText):
                yield piece, piece.at, True
            elif piece:
                yield piece, before.at if isinstance(before, Tag) else 0, False
            before = piece


def compose(pieces: list[str]) -> Composed:
    text = Composed(joined("", pieces))
    text.pieces = pieces
    return text
