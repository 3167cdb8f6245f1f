"""A pipeline as a module: the same WGSL with its overrides turned into constants.

naga then evaluates them as it would for the pipeline, with no driver, and can say where it fails.
"""

import re

from wgslbuild.language.wgsl.lexer import short_code

_OVERRIDE = re.compile(r"override(?<!\woverride)\s+([^\s:=;]+)\s*(?::([^=;]*))?(?:=([^;]*))?;")
_ID = re.compile(r"@\s*id\s*\(([^;]*?)\)\s*(?=override\b)")
_LITERAL = re.compile(r"(true|false)|-?(?:\d+([iu]?)|[\d.]+(?:[eE][+-]?\d+)?([fh]?))")
_TYPE_OF_SUFFIX = {"i": "i32", "u": "u32", "f": "f32", "h": "f16"}


def fold_overrides(text: str, constants: dict[str, float]) -> str | None:
    """Turns overrides into constants, and keeps lines and columns.

    It returns `None` if a type or an `@id` would have to be worked out.

    An override with no value stays as it is: an entry point that does not use it needs none.
    """
    code = short_code(text) if "override" in text else ""
    ids = {match.end(): match for match in _ID.finditer(code)}
    kept: list[str] = []
    added, position = [], 0
    for override in _OVERRIDE.finditer(code):
        name, written_type, default = override.groups()
        numbered = ids.get(override.start())
        key = numbered[1].strip(" \n,ui") if numbered else name
        if numbered and not key.isdecimal():
            return None
        if key not in constants and default is None:
            continue
        # A constant with no type would be abstract, and an override never is.
        scalar = written_type.strip() if written_type else _literal_type(default or "")
        if scalar not in ("bool", *_TYPE_OF_SUFFIX.values()):
            return None
        start = (numbered or override).start()
        kept += code[position:start], blank(code[start : override.start()])
        if written_type and key not in constants:
            kept.append(override[0].replace("override", "const   ", 1))
        else:
            kept.append(blank(override[0]))
            value = _value(constants[key], str(scalar)) if key in constants else default
            added.append(f"\nconst {name}: {scalar} = {value};")
        position = override.end()
    return "".join([*kept, code[position:], *added]) if kept else text


def blank(text: str) -> str:
    return "\n".join([" " * len(line) for line in text.split("\n")])


def _literal_type(expression: str) -> str | None:
    literal = _LITERAL.fullmatch(expression.strip())
    if literal is None:
        return None
    if literal[1]:
        return "bool"
    return _TYPE_OF_SUFFIX[literal[3] or "f" if literal[2] is None else literal[2] or "i"]


def _value(number: float, scalar: str) -> str:
    if scalar == "bool":
        return "true" if number else "false"
    return repr(number) if scalar[0] == "f" else f"{number:f}".partition(".")[0]
