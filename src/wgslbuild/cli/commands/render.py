"""Print a template's or a dialect's text for a JSON context, with nothing added."""

import argparse
import os
import sys
from typing import Any

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.jsontext import parse_json
from wgslbuild.base.report import Report
from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.render import render_file
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish
from wgslbuild.inputs.db.files import Files


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a file, or a variant's name")
    parser.add_argument("--context", metavar="FILE", help="a JSON object of the template's names")
    parser.add_argument(
        "--dialect",
        choices=("jinja", "hub", "ggml", "vello", "gpp", "wesl"),
        help="hub: a package's template (default: wesl for *.wesl, the project's, or else jinja)",
    )
    flags.add_project(parser, paths=False)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    context = _read_context(args.context) if args.context else {}
    with Workspace(flags.options_from(args), keep_cache=False) as workspace:
        text, warnings = render_file(workspace, args.file, context, args.dialect)
    if not args.json:
        sys.stdout.buffer.write(text.encode(errors="replace"))
    return finish(
        Report(warnings, counts={"rendered": 1}, details={"text": text}), args, summary=""
    )


def _read_context(file: str) -> dict[str, Any]:
    context = parse_json(Files(os.getcwd()).text(os.path.abspath(file)), file)
    if not isinstance(context, dict):
        raise InputError("the context must be a JSON object", file=file, hint='as in {"n": 4}')
    return context
