"""Record today's warnings in the accepted-findings file, so that --strict fails only on new ones.

Findings that no longer occur are removed from the file.
"""

import argparse

from wgslbuild.base.diagnostics import plural
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish
from wgslbuild.cli.progress import progress_bar
from wgslbuild.workspace import Workspace
from wgslbuild.workspace.accept import accept_warnings


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_project(parser)
    flags.add_checking(parser)
    flags.add_sharing(parser, shard=False)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    with Workspace(flags.options_from(args)) as workspace, progress_bar(workspace.progress):
        report = accept_warnings(workspace)
    if not report.ok:
        return finish(report, args, "failed: errors cannot be accepted; fix them first\n")
    counts = report.counts
    summary = (
        f"{report.details['file']}: {plural(counts['accepted'], 'finding')}, "
        f"{counts['added']} added, {counts['removed']} removed\n"
    )
    return finish(report, args, summary)
