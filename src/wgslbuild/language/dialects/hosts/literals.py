"""Finding a host file's comments and string literals, in time linear in its length."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wgslbuild.language.wgsl.lexer import block_comment_end


class Comment(NamedTuple):
    start: int
    end: int


class Literal(NamedTuple):
    start: int
    end: int
    body_start: int
    body_end: int
    """It equals `end` if the literal is never closed."""
    is_raw: bool = False
    has_fields: bool = False
    """Whether `{x}` is a hole and `{{` a brace, as in Python's f-strings."""
    holes: tuple[tuple[int, int], ...] = ()
    """Where each `${x}` of a JavaScript template is."""


_BLOCK_COMMENT = r"/\*(?s:.*?)(?:\*/|\Z)"
_ONE_LINE = r"(?P<quote>[\"'])(?P<body>(?:(?!(?P=quote))[^\\\n]|\\(?s:.))*+)(?P=quote)?"

_JAVASCRIPT = re.compile(rf"(?P<comment>//.*|{_BLOCK_COMMENT})|{_ONE_LINE}|[`{{}}/]")
_TEMPLATE_TEXT = re.compile(r"(?:[^`\\$]++|\\.?|\$(?!\{))*+", re.DOTALL)
_REGULAR_EXPRESSION = re.compile(r"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.){0,200}+\]){1,500}+/")
_EXPECTS_A_VALUE = re.compile(r"(?:[-(,=:\[!&|?{;+*%>~^]|\b(?:return|case|typeof)|^)\s*\Z")

_PYTHON = re.compile(
    r"(?P<comment>#.*)|(?P<prefix>\b[rbuft]{1,2})?"
    r"(?:(?P<long>'''|\"\"\")(?P<lines>(?:(?!(?P=long))[^\\]|\\(?s:.))*+)(?P=long)?"
    rf"|{_ONE_LINE})",
    re.IGNORECASE,
)
_RUST = re.compile(
    r"(?P<comment>//.*|/\*)|'(?:[^\\'\n]|\\.[^'\n]{0,8})'"
    r'|\b[bc]?r(?P<fence>#{0,255}+)"(?P<raw>(?s:.*?))(?:"(?P=fence)|\Z)'
    r'|(?:\b[bc])?"(?P<body>(?:[^"\\]++|\\(?s:.))*+)"?'
)
_CPP = re.compile(
    rf"(?P<comment>//(?:\\\n|.)*+|{_BLOCK_COMMENT})|\b\d[\w']*+|'(?:[^\\'\n]|\\.){{1,10}}+'"
    r'|\b(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\((?P<raw>(?s:.*?))(?:\)(?P=fence)"|\Z)'
    r'|(?:\b(?:u8|[uUL]))?"(?P<body>(?:[^"\\\n]++|\\(?s:.))*+)"?'
)


def scan(text: str, language: str) -> Iterator[Comment | Literal]:
    """Yields the comments and literals in order, leaving out what is inside a literal's holes."""
    if language == "javascript":
        return _scan_javascript(text)
    return _scan_python(text) if language == "python" else _scan_native(text, language == "rust")


def _scan_python(text: str) -> Iterator[Comment | Literal]:
    for token in _PYTHON.finditer(text):
        if token["comment"]:
            yield Comment(*token.span())
        else:
            prefix, body = (token["prefix"] or "").lower(), "lines" if token["long"] else "body"
            has_fields = "f" in prefix or "t" in prefix
            yield Literal(*token.span(), *token.span(body), "r" in prefix, has_fields)


def _scan_native(text: str, is_rust: bool) -> Iterator[Comment | Literal]:
    position = 0
    while token := (_RUST if is_rust else _CPP).search(text, position):
        position = token.end()
        if is_rust and token[0] == "/*":  # they nest, as WGSL's do
            position = block_comment_end(text, position)
        if token["comment"]:
            yield Comment(token.start(), position)
        elif token["raw"] is not None:
            yield Literal(*token.span(), *token.span("raw"), is_raw=True)
        elif token["body"] is not None:
            yield Literal(*token.span(), *token.span("body"))


def _scan_javascript(text: str) -> Iterator[Comment | Literal]:
    position = start = hole_start = 0
    holes: list[tuple[int, int]] = []
    open_braces: list[int] = []  # for each hole that the scan is in
    while token := _JAVASCRIPT.search(text, position):
        mark, position = token[0], token.end()
        if token["comment"] or token["quote"]:
            if not open_braces:
                span = token.span()
                yield Comment(*span) if token["comment"] else Literal(*span, *token.span("body"))
        elif mark == "/":
            if _EXPECTS_A_VALUE.search(text[max(position - 40, 0) : position - 1]):
                position = (_REGULAR_EXPRESSION.match(text, token.start()) or token).end()
        elif mark == "`" or (mark == "}" and open_braces[-1:] == [0]):
            if mark == "}":
                open_braces.pop()
            if not open_braces and mark == "}":
                holes.append((hole_start, position))
            elif not open_braces:
                start, holes = token.start(), []
            end = (_TEMPLATE_TEXT.match(text, position) or token).end()
            if text.startswith("${", end):
                hole_start, position = hole_start if open_braces else end, end + 2
                open_braces.append(0)
                continue
            position = min(end + 1, len(text))
            if not open_braces:
                is_raw = text.endswith("String.raw", 0, start)
                yield Literal(start, position, start + 1, end, is_raw, holes=tuple(holes))
        elif open_braces:
            open_braces[-1] += 1 if mark == "{" else -1
    if open_braces:
        yield Literal(start, len(text), start + 1, len(text), holes=tuple(holes))
