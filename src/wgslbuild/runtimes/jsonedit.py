"""Setting values in a user's JSON text, so that the rest of it stays as they wrote it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from wgslbuild.base.jsontext import JsonPath, value_spans

_INDENT = re.compile(r"[ \t]*")


def set_values(text: str, values: Mapping[JsonPath, Any]) -> str:
    """Each path is replaced, or added as the last key of its object, which must have others."""
    starts = {path: start for path, start, _ in value_spans(text)}
    first_indent = re.search(r"\n([ \t]+)\S", text)
    unit = first_indent[1] if first_indent else None
    edits = []
    for path, value in values.items():
        if path in starts:
            start, end = starts[path], _end_of(text, starts[path])
            new = _format(value, unit, _indent_at(text, start))
        else:
            owner = starts[path[:-1]]
            start = end = owner + len(text[owner : _end_of(text, owner) - 1].rstrip())
            key = json.dumps(path[-1], ensure_ascii=False)
            if text.find("\n", owner, start) < 0:
                new = f", {key}: {_format(value, None, '')}"
            else:
                indent = _indent_at(text, start)
                new = f",\n{indent}{key}: {_format(value, unit, indent)}"
        edits.append((start, end, new))
    pieces, position = [], 0
    for start, end, new in sorted(edits):
        pieces += [text[position:start], new]
        position = end
    return "".join([*pieces, text[position:]])


def _end_of(text: str, start: int) -> int:
    return json.JSONDecoder().raw_decode(text, start)[1]


def _indent_at(text: str, offset: int) -> str:
    found = _INDENT.match(text, text.rfind("\n", 0, offset) + 1)
    return found[0] if found else ""


def _format(value: Any, unit: str | None, indent: str) -> str:
    is_flat = isinstance(value, list) and not any(isinstance(item, dict) for item in value)
    text = json.dumps(value, ensure_ascii=False, indent=None if is_flat else unit)
    return text.replace("\n", f"\n{indent}")
