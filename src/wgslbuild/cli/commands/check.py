"""Validate loose WGSL files: each module, each compute pipeline, and their limits."""

import argparse

from wgslbuild.cli import flags
from wgslbuild.cli.output import finish
from wgslbuild.cli.progress import progress_bar
from wgslbuild.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE")
    flags.add_project(parser, paths=False)
    flags.add_checking(parser)
    flags.add_sharing(parser, shard=False)
    flags.add_output(parser, for_ci=True)


def run(args: argparse.Namespace) -> int:
    workspace = Workspace(flags.options_from(args), keep_cache=False)
    with workspace, progress_bar(workspace.progress):
        report = workspace.check(args.files)
    return finish(report, args)
