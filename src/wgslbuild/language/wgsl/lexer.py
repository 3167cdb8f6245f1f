"""WGSL's comments, blank space and tokens: https://www.w3.org/TR/WGSL/#textual-structure

`plain_code` keeps every offset, so a place in the result is the same place in the source.
"""

import re
from itertools import compress, count, islice

# Any character beyond ASCII counts as a letter. Dawn refuses those that Unicode does not allow.
NAME_CHARACTER = r"[^\x00-/:-@\[-^`{-\x7f]"
NAME = rf"[^\x00-@\[-^`{{-\x7f]{NAME_CHARACTER}*+"

TEMPLATE_START = "<:"
TEMPLATE_END = ":>"

_NOT_NAME_STARTS = frozenset(("", *(c for c in map(chr, range(128)) if not c.isidentifier())))
_TEMPLATE_PUNCTUATION = frozenset((*"<>()[];:{=", "&&", "||"))
_COMMENT_START = re.compile("/(?:/[^\n-\r\x85\u2028\u2029]*|\\*)")
_LINE_COMMENT = re.compile("//.*")
# With one of these in a text, `//` may start no comment, or one that ends before the line feed.
_NO_SHORTENING = ("/*", *"\v\f\r\x85\u2028\u2029")
_BLOCK_MARK = re.compile(r"/\*|\*/")
_NON_ASCII_BLANKS = "\x85\u200e\u200f\u2028\u2029"

_TOKEN = re.compile(
    rf"""\s*+(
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
            end = block_comment_end(text, end)
            parts.append("\n".join(" " * len(line) for line in text[start:end].split("\n")))
        position = end
    parts.append(text[position:])
    return "".join(parts)


def block_comment_end(text: str, position: int) -> int:
    """Block comments nest. One that is left open runs to the end of the text."""
    depth = 1
    for mark in _BLOCK_MARK.finditer(text, position):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(text)


def plain_code(text: str) -> str:
    """The text with no comments, and with all of its blank space in ASCII."""
    return _with_ascii_blanks(without_comments(text))


def _with_ascii_blanks(code: str) -> str:
    if not code.isascii():
        for blank in _NON_ASCII_BLANKS:
            code = code.replace(blank, " ")
    return code


def short_code(text: str) -> str:
    """Gives a shorter `plain_code`, which keeps lines and columns but not offsets."""
    if any(map(text.__contains__, _NO_SHORTENING)):
        return plain_code(text)
    return _with_ascii_blanks(_LINE_COMMENT.sub("", text))


def tokenise(code: str) -> list[str]:
    """The tokens of plain code, then an empty string. Each `>` stands alone, even in `>>`."""
    return _TOKEN.findall(code)


def tokenise_with_offsets(code: str) -> tuple[list[str], list[int], list[int]]:
    """The tokens, where they start, and where they end."""
    matches = list(_TOKEN.finditer(code))
    tokens = [match[1] for match in matches]
    return tokens, [match.start(1) for match in matches], [match.end() for match in matches]


def token_offset(code: str, index: int) -> int:
    """Where one token of `tokenise` starts."""
    match = next(islice(_TOKEN.finditer(code), index, None), None)
    return match.start(1) if match else len(code)


def is_name(token: str) -> bool:
    return token[:1] not in _NOT_NAME_STARTS


def mark_template_lists(tokens: list[str]) -> None:
    """Tell `array<f32, 4>` from comparisons: https://www.w3.org/TR/WGSL/#template-lists-sec"""
    pending: list[tuple[int, int]] = []
    depth = 0
    # No list starts before the first `<`, and most tokens are not punctuation.
    first = tokens.index("<") if "<" in tokens else len(tokens)
    for index in compress(count(first), map(_TEMPLATE_PUNCTUATION.__contains__, tokens[first:])):
        token = tokens[index]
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
            if token in ")]":
                depth -= 1
        elif token != "=" or tokens[index - 1] != ">":
            pending.clear()
