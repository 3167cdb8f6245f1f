"""Cuts wgpu's start-up to about a third, by changing a private method of cffi.

wgpu looks up about fifty C types, and for each one cffi parses every typedef of webgpu.h again.
Only the typedefs that a declaration mentions can change how it parses, so we pass only those.
"""

import importlib
import re
from typing import Any

_TESTED_VERSIONS = ((1, 17), (2, 1))
"""The oldest and the newest. Any other cffi is left as it is, and only starts more slowly."""


def parse_only_mentioned_typedefs() -> bool:
    """Changes cffi for the whole process, so only workers call it. Returns whether it did."""
    oldest, newest = _TESTED_VERSIONS
    if not oldest <= importlib.import_module("cffi").__version_info__[:2] <= newest:
        return False
    parser_class = importlib.import_module("cffi.cparser").Parser
    parse = parser_class._parse

    def parse_narrowly(parser: Any, source: str) -> Any:
        known = parser._declarations
        mentioned = (f"typedef {word}" for word in re.findall(r"\w+", source))
        parser._declarations = {key: known[key] for key in mentioned if key in known}
        try:
            return parse(parser, source)
        finally:
            parser._declarations = known

    parser_class._parse = parse_narrowly
    return True
