"""The text that a string literal stands for, by its language's rules."""

import contextlib
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from wgslbuild.language.dialects.hosts.literals import Literal


class Part(NamedTuple):
    """A piece of a string's text, and where it is written in the host file."""

    text: str
    start: int
    end: int
    is_hole: bool = False
    """The host puts a value here. `text` is what the config's `replace` calls it."""


_HEX = "[0-9a-fA-F]"
_ESCAPES = {
    "javascript": rf"x{_HEX}{{2}}|u{_HEX}{{4}}(?:\\u[dD][c-fC-F]{_HEX}{{2}})?"
    rf"|u\{{{_HEX}+\}}|(?s:.)",
    "python": rf"x{_HEX}{{2}}|u{_HEX}{{4}}|U{_HEX}{{8}}|N\{{[\w -]+\}}|[0-7]{{1,3}}"
    r"|[\n\\'\"abfnrtv]",
    "rust": rf"x{_HEX}{{2}}|u\{{{_HEX}[_0-9a-fA-F]*\}}|\n\s*|.",
    "c++": rf"x{_HEX}+|u{_HEX}{{4}}|U{_HEX}{{8}}|[0-7]{{1,3}}|(?s:.)",
}
# Line ends are normalised, as a file's are.
_CONTROLS = {"n": "\n", "r": "\n", r"r\n": "\n", "t": "\t", "v": "\v", "f": "\f", "b": "\b"}
_FIELD = r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]*+\})*+\}"


def parts_of(text: str, literal: Literal, language: str) -> Iterator[Part]:
    marks = [] if literal.is_raw else [rf"\\(?:r\\n|{_ESCAPES[language]})"]
    pattern = re.compile("|".join([*marks, _FIELD if literal.has_fields else "(?!)"]))
    position = literal.body_start
    for start, end in (*literal.holes, (literal.body_end, literal.body_end)):
        for mark in pattern.finditer(text, position, start):
            yield Part(text[position : mark.start()], position, mark.start())
            if mark[0].startswith("\\"):
                yield Part(_unescaped(mark[0][1:], language), *mark.span())
            elif mark[0] in ("{{", "}}"):
                yield Part(mark[0][0], *mark.span())
            else:
                yield Part(mark[0], *mark.span(), is_hole=True)
            position = mark.end()
        yield Part(text[position:start], position, start)
        if start < end:
            yield Part(text[start:end], start, end, is_hole=True)
        position = end


def _unescaped(escape: str, language: str) -> str:
    """Returns the text that an escape stands for. `escape` is what follows the backslash."""
    if escape[0] == "\n":
        return ""
    if escape == "a" and language != "javascript":
        return "\a"
    if escape in _CONTROLS or (len(escape) == 1 and escape not in "01234567"):
        return _CONTROLS.get(escape, escape)
    with contextlib.suppress(KeyError, ValueError, OverflowError):  # it names no character
        if escape[0] == "N":
            return unicodedata.lookup(escape[2:-1])
        if escape[0].isdigit():
            units = chr(int(escape, 8))
        else:  # JavaScript writes some characters as two halves
            numbers = re.findall(f"{_HEX}+", escape.replace("_", ""))
            units = "".join(chr(int(number, 16)) for number in numbers)
        return units.encode("utf-16", "surrogatepass").decode("utf-16").replace("\r", "\n")
    return "\N{REPLACEMENT CHARACTER}"
