"""Finding a module's entry points. The text may be invalid, as Dawn has not checked it yet."""

import re
from typing import NamedTuple, cast

from wgslbuild.language.wgsl.facts import Stage
from wgslbuild.language.wgsl.lexer import NAME, NAME_CHARACTER, plain_code

_STAGE = re.compile(rf"@\s*+(compute|vertex|fragment)(?!{NAME_CHARACTER})", re.ASCII)
_ATTRIBUTES_END = re.compile(rf"(?<!{NAME_CHARACTER})fn\s++({NAME})|[;{{}}]", re.ASCII)


class EntryPoint(NamedTuple):
    """`line` and `column` are those of the function's name."""

    name: str
    stage: Stage
    line: int
    column: int


def find_entry_points(text: str) -> list[EntryPoint]:
    """Lists the entry points in source order.

    A name that is declared twice, which Dawn will refuse, is listed once.
    """
    code = plain_code(text)
    entries: dict[str, EntryPoint] = {}
    position = counted = line_start = 0
    line = 1
    while (stage := _STAGE.search(code, position)) and (
        end := _ATTRIBUTES_END.search(code, stage.end())
    ):
        position = end.end()
        if (name := end[1]) and name not in entries:
            start = end.start(1)
            line += code.count("\n", counted, start)
            line_start = code.rfind("\n", counted, start) + 1 or line_start
            counted = start
            entries[name] = EntryPoint(name, cast(Stage, stage[1]), line, start - line_start + 1)
    return list(entries.values())
