"""Write the status page as one HTML file, also when kernels fail. Nothing else is written."""

import argparse
import dataclasses
import sys

from wgslbuild.base.writing import write_atomically
from wgslbuild.building.workspace import Workspace
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish
from wgslbuild.cli.progress import progress_bar
from wgslbuild.cli.terminal import wants_colour
from wgslbuild.cli.text import format_summary
from wgslbuild.editing.live.page import static_page
from wgslbuild.editing.live.status import Status

_DEFAULT_FILE = "wgslbuild-report.html"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--to", metavar="FILE", help=f"where to write it (default: {_DEFAULT_FILE} in the project)"
    )
    flags.add_project(parser)
    flags.add_checking(parser)
    flags.add_sharing(parser, shard=False)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    with Workspace(flags.options_from(args)) as workspace, progress_bar(workspace.progress):
        build = workspace.build(write=False)
    report = build.report
    if build.project is None or not build.products.out:
        return finish(report, args)
    path = build.project.path(args.to or _DEFAULT_FILE)
    files = workspace.db.files
    files.refuse_to_overwrite_input(path, "the report")
    write_atomically(path, static_page(Status(build, report, files.contents())))
    report = dataclasses.replace(report, details=report.details | {"file": path})
    summary = format_summary(report, wants_colour(sys.stdout), args.verbose)
    return finish(report, args, f"{summary}wrote {path}\n")
