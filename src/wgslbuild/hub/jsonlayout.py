"""JSON text in the layout of published packages."""

import json
import math
from typing import Any

from wgslbuild.hub.dialect.printing import printed

_WIDTH = 120
_CONTAINERS = (dict, list, tuple)


def format_json(value: Any) -> str:
    """Floats that are whole keep their `.0`. Non-finite numbers are a `ValueError`."""
    return _laid_out(value, "", "") + "\n"


def _one_line(value: Any) -> str:
    if isinstance(value, dict):
        members = ", ".join(f"{_one_line(key)}: {_one_line(item)}" for key, item in value.items())
        return f"{{ {members} }}" if members else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_one_line, value))}]"
    if isinstance(value, float) and math.isfinite(value):
        return printed(float(value))
    return (
        str(value) if type(value) is int else json.dumps(value, ensure_ascii=False, allow_nan=False)
    )


def _laid_out(value: Any, indent: str, label: str) -> str:
    line = indent + label + _one_line(value)
    is_map = isinstance(value, dict)
    can_break = (
        bool(value)
        if is_map
        else (
            isinstance(value, _CONTAINERS) and any(isinstance(item, _CONTAINERS) for item in value)
        )
    )
    if not can_break or len(line) <= _WIDTH:
        return line
    inner = indent + "  "
    if is_map:
        members = [_laid_out(item, inner, f"{_one_line(key)}: ") for key, item in value.items()]
    else:
        members = [_laid_out(item, inner, "") for item in value]
    opening, closing = "{}" if is_map else "[]"
    return f"{indent}{label}{opening}\n" + ",\n".join(members) + f"\n{indent}{closing}"
