"""Values as text, in JavaScript's spellings, and text as numbers."""

import json
import math
import re
import unicodedata
from typing import NamedTuple

from wgslbuild.base.order import ASCII_ORDER
from wgslbuild.packages.hub.dialect.budget import joined, reserve_items, reserve_text
from wgslbuild.packages.hub.dialect.faults import Fault
from wgslbuild.packages.hub.dialect.values import (
    NUMBERS,
    SEQUENCES,
    SPACE,
    UNDEFINED,
    Absent,
    Namespace,
    Value,
    kind_of,
    to_double,
)
from wgslbuild.packages.hub.numbers import float_text, number_text

PRINTED_AS_IN_PYTHON = frozenset({int, str})

_DECIMAL = r"[+-]?(?:Infinity|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
_CONTAINER_ITEMS = 32  # what printing a list or a map is charged, as shared ones recur


def printed(value: Value) -> str:
    """What `{{ value }}` gives, for all but none and undefined, which print nothing there."""
    if type(value) is float:
        return float_text(value)
    if isinstance(value, list | tuple | dict | Namespace):
        return json_text(value, JsonStyle(undefined="undefined"))
    return plain_text(value)


def plain_text(value: Value) -> str:
    """What JavaScript makes of a value in a concatenation."""
    if isinstance(value, str):
        return value
    if type(value) in NUMBERS:
        return number_text(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None or isinstance(value, Absent):
        return "undefined"
    if isinstance(value, SEQUENCES):
        return joined(",", [printed(item) for item in value])
    if isinstance(value, dict | Namespace):
        return "[object Map]"
    raise Fault("a function has no text", hint="call it, with parentheses")


class JsonStyle(NamedTuple):
    indent: str = ""
    comma: str = ", "
    colon: str = ": "
    ascii_only: bool = False
    sort_keys: bool = False
    undefined: str = "null"


def json_text(value: Value, style: JsonStyle, depth: int = 0) -> str:
    if isinstance(value, str):
        reserve_text(len(value))
        return json.dumps(value, ensure_ascii=style.ascii_only)
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "null"
    if value is UNDEFINED:
        return style.undefined
    if isinstance(value, int | float | Absent):
        return plain_text(value)
    reserve_items(_CONTAINER_ITEMS)
    reserve_text(len(style.indent) * (depth + 1))
    closing = "\n" + style.indent * depth if style.indent else ""
    opening = closing + style.indent
    if isinstance(value, list):
        items = [json_text(item, style, depth + 1) for item in value]
        return f"[{opening}{joined(style.comma + opening, items)}{closing}]"
    members = value.members if isinstance(value, Namespace) else value
    if not isinstance(members, dict):
        raise Fault(f"{kind_of(value)} cannot be printed")
    pairs = [
        joined(style.colon, [json_text(key, style), json_text(members[key], style, depth + 1)])
        for key in (sorted(members, key=_collation_key) if style.sort_keys else members)
    ]
    return f"{{{opening if pairs else ''}{joined(style.comma + opening, pairs)}{closing}}}"


def _collation_key(key: str) -> tuple[list[int], str]:
    """Orders Latin text as Unicode does: punctuation, digits, letters; lower case first."""
    letters = (
        c for c in unicodedata.normalize("NFKD", key.lower()) if not unicodedata.combining(c)
    )
    ranks = [ASCII_ORDER.index(c) if c in ASCII_ORDER else 128 + ord(c) for c in letters]
    return ranks, key.swapcase()


def text_as_number(text: str) -> float:
    """Converts as JavaScript's `Number(text)` does."""
    text = text.strip(SPACE)
    if re.fullmatch(r"0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+", text):
        return to_double(int(text, 0))
    return float(text or 0) if not text or re.fullmatch(_DECIMAL, text) else math.nan


def leading_number(text: str, *, whole: bool) -> float | None:
    """Converts as JavaScript's `parseInt` or `parseFloat` does."""
    match = re.match(r"[+-]?[0-9]+" if whole else _DECIMAL, text.lstrip(SPACE))
    return float(match[0]) if match else None
