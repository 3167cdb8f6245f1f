"""Print a WGSL file's struct layouts and overrides, and what each entry point needs, as JSON."""

import argparse
import json
import math

from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.reflect import reflect_file
from wgslbuild.cli import flags, standard_input
from wgslbuild.cli.output import finish
from wgslbuild.language.wgsl.facts import Constants


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a file, a variant's name, or - for standard input"
    )
    standard_input.add_flag(parser)
    parser.add_argument("--entry", metavar="E", help="only this entry point")
    parser.add_argument(
        "--constants",
        action="append",
        default=[],
        type=_constants,
        metavar="NAME=VALUE,...",
        help="a set of pipeline constants (repeatable; default: those that the project lists)",
    )
    flags.add_project(parser)
    flags.add_checking(parser)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    # naga would take longer than all the rest, so it runs only on request.
    options = flags.options_from(
        args,
        engine="dawn" if args.engine in (None, "auto") else args.engine,
        run_project_code=False,
    )
    with Workspace(options, keep_cache=False) as workspace:
        (file,) = standard_input.with_standard_input(workspace, [args.file], args.stdin_name)
        report = reflect_file(workspace, file, args.entry, args.constants)
    return finish(
        report, args, json.dumps(report.details, indent=2) + "\n" if report.details else ""
    )


def _constants(text: str) -> Constants:
    constants: Constants = {}
    for setting in text.split(","):
        name, _, spelling = (part.strip() for part in setting.partition("="))
        try:
            value = json.loads(spelling)
            sound = bool(name) and math.isfinite(value)
        except (ValueError, TypeError, OverflowError, RecursionError):
            sound = False
        if not sound:
            raise argparse.ArgumentTypeError(
                f"'{setting}' is not NAME=VALUE with a number, true or false, such as TILE=16"
            )
        constants[name] = value
    return constants
