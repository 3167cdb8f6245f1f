"""Running one of the project's Python files, inside a child process."""

import os
import runpy
import site
import sys
import traceback
from typing import Any


def run_script(file: str) -> dict[str, Any]:
    """As if it were run as a script: installed packages and its neighbours can be imported."""
    site.main()
    sys.dont_write_bytecode = True
    sys.path.insert(0, os.path.dirname(file))
    return runpy.run_path(file)


def line_in(file: str | None, where: BaseException | traceback.StackSummary) -> int | None:
    """The innermost line of `file` that an error or a stack passed through."""
    if isinstance(where, SyntaxError) and where.filename == file:
        return where.lineno
    if isinstance(where, BaseException):
        where = traceback.extract_tb(where.__traceback__)
    return next((frame.lineno for frame in reversed(where) if frame.filename == file), None)
