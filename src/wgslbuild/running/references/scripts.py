"""Running one of the project's Python files, inside a child process."""

import io
import os
import site
import sys
import traceback
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from wgslbuild.base.text import decode, split_bom

_MODULE = "<script>"


def run_script(file: str) -> dict[str, Any]:
    """As if it were run as a script: installed packages and its neighbours can be imported."""
    site.main()
    sys.dont_write_bytecode = True
    # The real one carries the parent's messages, so input() or breakpoint() would wait for ever.
    sys.stdin = io.StringIO()
    sys.path.insert(0, os.path.dirname(file))
    data = Path(file).read_bytes()
    # Python itself reads UTF-8 and coding comments, but not UTF-16.
    source = data if split_bom(data)[1] == "utf-8" else decode(data, file)
    module = sys.modules[_MODULE] = ModuleType(_MODULE)  # dataclasses look their module up
    module.__file__ = file
    exec(compile(source, file, "exec"), vars(module))
    return vars(module)


def line_in(file: str | None, where: BaseException | FrameType) -> int | None:
    """The innermost line of `file` that an error or a stack passed through."""
    if isinstance(where, SyntaxError) and where.filename == file:
        return where.lineno
    if isinstance(where, BaseException):
        frames = list(traceback.walk_tb(where.__traceback__))[::-1]
    else:
        frames = list(traceback.walk_stack(where))
    return next((line for frame, line in frames if frame.f_code.co_filename == file), None)
