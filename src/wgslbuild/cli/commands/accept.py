"""Record today's warnings in the accepted-findings file, so that --strict fails only on new ones.

The simulator runs the test cases, and its findings are recorded too. Findings that no longer
occur are removed from the file.
"""

import argparse
from functools import partial

from wgslbuild.base.codes import SIMULATOR_CODES
from wgslbuild.base.diagnostics import plural
from wgslbuild.building.checks.accepted import SIMULATOR
from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.accept import Simulated, accept_warnings
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish
from wgslbuild.cli.progress import progress_bar


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_project(parser)
    flags.add_checking(parser, simulator=True)
    flags.add_sharing(parser, shard=False)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    with Workspace(flags.options_from(args)) as workspace, progress_bar(workspace.progress):
        simulate = None if args.engine in ("dawn", "naga") else partial(_simulate, workspace)
        report = accept_warnings(workspace, simulate)
    if not report.ok:
        return finish(report, args, "failed: errors cannot be accepted; fix them first\n")
    counts = report.counts
    summary = (
        f"{report.details['file']}: {plural(counts['accepted'], 'finding')}, "
        f"{counts['added']} added, {counts['removed']} removed\n"
    )
    return finish(report, args, summary)


def _simulate(workspace: Workspace) -> Simulated:
    from wgslbuild.running.testing.command import run_tests

    tests = run_tests(workspace, engine=SIMULATOR)
    findings = [fault for fault in tests.diagnostics if fault.code in SIMULATOR_CODES]
    return Simulated(findings, tests.simulated)
