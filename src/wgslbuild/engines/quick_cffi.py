"""Cuts wgpu's start-up to about a third.

wgpu names some fifty C types as it goes, and for each cffi parses every typedef of webgpu.h again.
Only the typedefs that a declaration mentions can change how it parses.
"""

import importlib
import re
from typing import Any


def parse_only_mentioned_typedefs() -> None:
    """Changes cffi for the whole process. A cffi that is built differently is left as it is."""
    parser_class = importlib.import_module("cffi.cparser").Parser
    parse = getattr(parser_class, "_parse", None)
    if parse is None or not hasattr(parser_class(), "_declarations"):
        return

    def parse_narrowly(parser: Any, source: str) -> Any:
        known = parser._declarations
        mentioned = (f"typedef {word}" for word in re.findall(r"\w+", source))
        parser._declarations = {key: known[key] for key in mentioned if key in known}
        try:
            return parse(parser, source)
        finally:
            parser._declarations = known

    parser_class._parse = parse_narrowly
