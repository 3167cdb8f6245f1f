"""Validate WGSL files, or all the variants of templates: each module, pipeline and limit."""

import argparse

from wgslbuild.building.workspace import Workspace
from wgslbuild.cli import flags, standard_input
from wgslbuild.cli.output import finish
from wgslbuild.cli.progress import progress_bar


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="a file, a variant's name, or - for standard input"
    )
    standard_input.add_flag(parser)
    flags.add_project(parser, paths=False)
    flags.add_checking(parser)
    flags.add_sharing(parser, shard=False)
    flags.add_output(parser, for_ci=True)


def run(args: argparse.Namespace) -> int:
    workspace = Workspace(flags.options_from(args, run_project_code=False), keep_cache=False)
    files = standard_input.with_standard_input(workspace, args.files, args.stdin_name)
    with workspace, progress_bar(workspace.progress):
        report = workspace.check(files)
    return finish(report, args)
