"""WGSL's comments, blank space and tokens: https://www.w3.org/TR/WGSL/#textual-structure

Blanking keeps every offset, so a place in the result is the same place in the source.
"""

import re
from itertools import accumulate

# Any character beyond ASCII counts as a letter. Dawn refuses those that Unicode does not allow.
NAME_CHARACTER = r"[^\x00-/:-@\[-^`{-\x7f]"
NAME = rf"[^\x00-@\[-^`{{-\x7f]{NAME_CHARACTER}*+"

TEMPLATE_START = "<:"
TEMPLATE_END = ":>"

_TEMPLATE_PUNCTUATION = frozenset((*"<>()[];:{=", "&&", "||"))
_COMMENT_START = re.compile("/(?:/[^\n-\r\x85\u2028\u2029]*|\\*)")
_BLOCK_MARK = re.compile(r"/\*|\*/")
_NON_ASCII_BLANKS = "\x85\u200e\u200f\u2028\u2029"

_TOKEN = re.compile(
    rf"""(\s*+)(
        {NAME}
      | [@(),;] | ::?
      | 0[xX] (?: [0-9a-fA-F]*+ \.? [0-9a-fA-F]*+ [pP] [+-]? \d+ [fh]?
                | [0-9a-fA-F]*+ \. [0-9a-fA-F]*+
                | [0-9a-fA-F]++ [iu]? )
      | (?: \d++ \.? \d*+ | \. \d++ ) (?: [eE] [+-]? \d+ )? [iufh]?
      | && | \|\| | -> | << | [<=!]=
      | .
      | \Z
    )""",
    re.ASCII | re.VERBOSE,
)


def without_comments(text: str) -> str:
    """The text with a space for each character of a comment, but for its line feeds."""
    parts = []
    position = 0
    while comment := _COMMENT_START.search(text, position):
        start, end = comment.span()
        parts.append(text[position:start])
        if text[start + 1] == "/":
            parts.append(" " * (end - start))
        else:
            end = _block_comment_end(text, end)
            parts.append("\n".join(" " * len(line) for line in text[start:end].split("\n")))
        position = end
    parts.append(text[position:])
    return "".join(parts)


def _block_comment_end(text: str, position: int) -> int:
    """Block comments nest. One that is left open runs to the end of the text."""
    depth = 1
    for mark in _BLOCK_MARK.finditer(text, position):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(text)


def plain_code(text: str) -> str:
    """The text with no comments, and with all of its blank space in ASCII."""
    code = without_comments(text)
    if not code.isascii():
        for blank in _NON_ASCII_BLANKS:
            code = code.replace(blank, " ")
    return code


def tokenise(code: str) -> list[str]:
    """The tokens of plain code, then an empty string. Each `>` stands alone, even in `>>`."""
    return _TOKEN.split(code)[2::3]


def tokenise_with_offsets(code: str) -> tuple[list[str], list[int], list[int]]:
    """The tokens, where they start, and where they end."""
    # For each token: the empty text between two matches, the blank space, and the token.
    pieces = _TOKEN.split(code)
    offsets = list(accumulate(map(len, pieces)))
    return pieces[2::3], offsets[1::3], offsets[2::3]


def is_name(token: str) -> bool:
    first = token[:1]
    return first.isalpha() or first == "_" or first > "\x7f"


def mark_template_lists(tokens: list[str]) -> None:
    """Tell `array<f32, 4>` from comparisons: https://www.w3.org/TR/WGSL/#template-lists-sec"""
    pending: list[tuple[int, int]] = []
    depth = 0
    for index, token in enumerate(tokens):
        if token not in _TEMPLATE_PUNCTUATION:
            continue
        if token == "<":
            if is_name(tokens[index - 1]):
                pending.append((index, depth))
        elif token == ">":
            if pending and pending[-1][1] == depth:
                tokens[pending.pop()[0]] = TEMPLATE_START
                tokens[index] = TEMPLATE_END
        elif token in "([":
            depth += 1
        elif token in ")]&&||":
            while pending and pending[-1][1] >= depth:
                pending.pop()
            depth -= token in ")]"
        elif token != "=" or tokens[index - 1] != ">":
            pending.clear()
