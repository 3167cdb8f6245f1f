"""From trimmed text to tokens."""

import re

from wgslbuild.packages.hub.dialect.faults import Fault
from wgslbuild.packages.hub.dialect.values import SPACE

Token = tuple[str, str, int]
"""Kind, text and offset. The kinds are `text`, `name`, `number`, `string`, `sign` and `end`; any
other token's kind is its text."""

_OPENING = re.compile(r"\{[{%#]")
_SPACES = re.compile(r"[\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]*")
_IN_TAG = re.compile(
    r"""[\t-\r ]*(?:
      (?P<name>[A-Za-z_][A-Za-z0-9_]*)
    | (?P<number>[0-9]+(?:\.[0-9]+)?)
    | (?P<close>-?[%}]\})
    | (?P<symbol>\{[{%]|[<>=!]=|\*\*|//|[-+~*/%<>=()\[\]{},.:|])
    | (?P<string>"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*')
    | (?P<other>.|$))""",
    re.VERBOSE | re.DOTALL,
)
_ENDS_OPERAND = frozenset({"name", "number", "string", ")", "]"})
_ESCAPES = dict(zip("ntrbfv'\"\\", "\n\t\r\b\f\v'\"\\", strict=True))
_OTHER_LANGUAGES = {
    "&": "write 'and'; there are no bitwise operators",
    "!": "write 'not'",
    "?": "write 'a if condition else b'",
    "^": "write '**' for a power; there are no bitwise operators",
}


def tokenize(text: str) -> list[Token]:
    tokens: list[Token] = []
    position = 0
    while opening := _OPENING.search(text, position):
        start, inside = opening.span()
        literal = text[position:start]
        if text.startswith("-", inside):
            literal, inside = literal.rstrip(SPACE), inside + 1
        if literal:
            tokens.append(("text", literal, position))
        if opening[0] == "{#":
            end = text.find("#}", inside)
            if end < 0:
                raise Fault("this comment is never closed", start)
            position, strips = end + 2, text.endswith("-", inside, end)
        else:
            tokens.append((opening[0], opening[0], start))
            position, strips = _read_tag(text, inside, tokens)
        if strips and (spaces := _SPACES.match(text, position)):
            position = spaces.end()
    if position < len(text):
        tokens.append(("text", text[position:], position))
    tokens.append(("end", "", len(text)))
    return tokens


def _read_tag(text: str, position: int, tokens: list[Token]) -> tuple[int, bool]:
    """Append the tokens up to a closing brace. Returns its end, and whether it strips space."""
    opened_at, open_maps = tokens[-1][2], 0
    while match := _IN_TAG.match(text, position):
        kind = match.lastgroup or "other"
        start, position = match.span(kind)
        value = match[kind]
        if kind == "close":
            if value != "}}" or open_maps <= 0:
                tokens.append((value[-2:], value[-2:], start))
                return position, value[0] == "-"
            kind, value, position = "symbol", "}", start + 1
        if kind == "symbol":
            is_sign = value in ("-", "+") and tokens[-1][0] not in _ENDS_OPERAND
            kind = "sign" if is_sign else value
            open_maps += (value == "{") - (value == "}")
        elif kind == "number":
            before, sign, sign_at = tokens[-1]
            if before == ".":  # `s.0.1` is two indices
                value = value.partition(".")[0]
                position = start + len(value)
            elif before == "sign" and sign_at + 1 == start:
                tokens.pop()
                value, start = sign + value, sign_at
        elif kind == "string":
            value = _unescape(value[1:-1], start)
        elif kind == "other":
            if not value:
                break
            if value in SPACE:
                continue
            if value in "'\"":
                raise Fault("this string is never closed", start)
            raise Fault(f"unexpected character {value!r}", start, _OTHER_LANGUAGES.get(value))
        tokens.append((kind, value, start))
    raise Fault("this tag is never closed", opened_at)


def _unescape(body: str, at: int) -> str:
    def replace(escape: re.Match[str]) -> str:
        if escape[1] not in _ESCAPES:
            raise Fault(f"the Hub's dialect has no escape '{escape[0]}'", at + 1 + escape.start())
        return _ESCAPES[escape[1]]

    return re.sub(r"(?s)\\(.)", replace, body) if "\\" in body else body
