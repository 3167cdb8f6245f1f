"""Whether a kernel takes a binding's numbers as their declared type, or only as bits."""

import re

from wgslbuild.language.wgsl.lexer import plain_code

_REINTERPRETS = r"bitcast|unpack\w+|dot4[IU]8Packed"


def is_used_as_declared(text: str, field: str) -> bool:
    code = plain_code(text)
    # A kernel that only moves an array's elements serves any type of that size.
    element = rf"\b{re.escape(field)}\s*\["
    moves = re.findall(rf"\]\s*=\s*{element}(?:[^][;]|\[[^][;]*\])*\]\s*;", code)
    is_only_moved = 0 < len(moves) == len(re.findall(element, code))
    return not (is_only_moved or _is_reinterpreted(code, field))


def _is_reinterpreted(code: str, field: str) -> bool:
    """Whether a statement casts the member's bits, or those of a value that may come from it."""
    functions = re.findall(r"\bfn\s+(\w+)((?:(?!\bfn\b).)*)", code, re.S)
    casting = [name for name, body in functions if re.search(rf"\b({_REINTERPRETS})\b", body)]
    casts = re.compile(rf"\b({'|'.join([_REINTERPRETS, *casting])})\b")
    names = {field.rpartition(".")[2]}
    statements = [s for s in re.split(r"[;{}]", code) if not re.search(r"\bfn\b", s)]
    for statement in statements if casting else ():
        if not names.isdisjoint(re.findall(r"\w+", statement)):
            if casts.search(statement):
                return True
            names.update(re.findall(r"^\s*(?:let\s|var\s)?\s*(\w+)[^=]*=(?!=)", statement))
            if re.match(r"\s*return\b", statement):
                return True
    return False
