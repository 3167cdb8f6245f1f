"""Reading standard input where `-` is given in place of a file's name."""

import argparse
import os
import sys

from wgslbuild.base.bounds import MAX_FILE_BYTES
from wgslbuild.base.diagnostics import ConfigError, InputError
from wgslbuild.base.text import decode
from wgslbuild.building.workspace import Workspace


def add_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stdin-name",
        metavar="FILE",
        help="take standard input as this file's text, so that its variants and settings apply",
    )


def with_standard_input(workspace: Workspace, files: list[str], name: str | None) -> list[str]:
    """The same files, with `-` replaced by a name under which the workspace has the input."""
    if "-" not in files:
        if name:
            raise ConfigError("--stdin-name is for standard input", hint="give '-' as a file")
        return files
    name = name or "<stdin>"
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB", file=name)
    workspace.edit(os.path.abspath(name), decode(data, name))
    return [name if file == "-" else file for file in files]
