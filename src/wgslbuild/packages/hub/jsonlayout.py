"""JSON text in the layout of published packages."""

import json
import math
from typing import Any

from wgslbuild.base.diagnostics import InputError
from wgslbuild.packages.hub.numbers import float_text

_WIDTH = 120
_CONTAINERS = (dict, list, tuple)
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def format_json(value: Any) -> str:
    """Floats that are whole keep their `.0`. Non-finite numbers are a `ValueError`."""
    return _laid_out(value, "", "")[1] + "\n"


def parse_exactly(text: str) -> Any:
    """Parses valid JSON that is to be written again.

    Python would read `-0` as an unsigned integer.
    """
    return json.loads(text, parse_int=lambda digits: -0.0 if digits == "-0" else int(digits))


def format_file(value: Any, file: str) -> str:
    """Calls `format_json` on what a user's file held."""
    try:
        return format_json(value)
    except ValueError:
        hint = 'write the string "Infinity"'
        raise InputError("a number is too large", file=file, hint=hint) from None


def _scalar(value: Any) -> str:
    if isinstance(value, float) and math.isfinite(value):
        text = float.__repr__(value)
        return float_text(float(value)) if "e" in text else text
    return str(value) if type(value) is int else _encode(value)


def _laid_out(value: Any, indent: str, label: str) -> tuple[str, str]:
    """The value on one line after its label, and its lines in the file."""
    if not isinstance(value, _CONTAINERS):
        line = label + _scalar(value)
        return line, indent + line
    inner = indent + "  "
    if isinstance(value, dict) and value:
        members = [_laid_out(item, inner, f"{_encode(key)}: ") for key, item in value.items()]
        opening, closing, padding = "{", "}", " "
    elif any(isinstance(item, _CONTAINERS) for item in value):
        members = [_laid_out(item, inner, "") for item in value]
        opening, closing, padding = "[", "]", ""
    else:
        line = label + ("{}" if isinstance(value, dict) else f"[{', '.join(map(_scalar, value))}]")
        return line, indent + line
    line = f"{label}{opening}{padding}{', '.join(text for text, _ in members)}{padding}{closing}"
    if len(indent) + len(line) <= _WIDTH:
        return line, indent + line
    body = ",\n".join(lines for _, lines in members)
    return line, f"{indent}{label}{opening}\n{body}\n{indent}{closing}"
