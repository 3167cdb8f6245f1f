"""Setting values in a user's JSON text, leaving the rest of its formatting unchanged."""

import json
import re
from collections.abc import Mapping
from typing import Any

from wgslbuild.base.jsontext import JsonPath, JsonPlaces

_INDENT = re.compile(r"[ \t]*")


def set_values(text: str, values: Mapping[JsonPath, Any]) -> str:
    """Each path is replaced, or added as the last key of its object, which must have others."""
    places = JsonPlaces(text)
    first_indent = re.search(r"\n([ \t]+)\S", text)
    unit = first_indent[1] if first_indent else None
    edits = []
    for path, value in values.items():
        start, exists = places.start(path)
        end = places.end(start)
        if exists:
            # Only a container can take several lines, and so needs to know its indent.
            indent = _indent_at(text, start) if unit and isinstance(value, dict | list) else ""
            new = _format(value, unit, indent)
        else:
            owner = start
            start = end = owner + len(text[owner : end - 1].rstrip())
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


def _indent_at(text: str, offset: int) -> str:
    indent = _INDENT.match(text, text.rfind("\n", 0, offset) + 1)
    return indent[0] if indent else ""


def _format(value: Any, unit: str | None, indent: str) -> str:
    is_flat = isinstance(value, list) and not any(isinstance(item, dict) for item in value)
    text = json.dumps(value, ensure_ascii=False, indent=None if is_flat else unit)
    return text.replace("\n", f"\n{indent}")
