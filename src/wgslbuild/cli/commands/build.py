"""Render, validate and emit the project's kernels. Only what changed is done again."""

import argparse
import gc
from dataclasses import replace

from wgslbuild.base import fork
from wgslbuild.base.report import Report
from wgslbuild.building.workspace import Workspace
from wgslbuild.cli import flags, shortcut
from wgslbuild.cli.output import finish, format_report
from wgslbuild.cli.progress import progress_bar


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--check",
        action="store_true",
        help="write no output; fail if the digests on disk are stale",
    )
    parser.add_argument(
        "--keep-going", action="store_true", help="write the kernels that pass, even if others fail"
    )
    parser.add_argument("--explain", action="store_true", help="say why each step ran")
    flags.add_project(parser)
    flags.add_checking(parser)
    flags.add_sharing(parser)
    flags.add_coverage(parser, "lines that no variant renders, and parameters that nothing reads")
    flags.add_output(parser, for_ci=True)


def run(args: argparse.Namespace) -> int:
    gc.disable()  # a build keeps nearly all that it makes, and the process then ends
    fork.allow()
    with Workspace(flags.options_from(args)) as workspace, progress_bar(workspace.progress):
        report = _build_with_lcov(workspace, args.lcov) if args.lcov else workspace.update()
    status = finish(report, args)
    # These formats name files from the top of a repository, which the trace does not cover.
    if workspace.saved and args.format not in ("github", "sarif"):
        trace, repeated = workspace.saved
        engines = [engine["name"] for engine in report.engines]
        shortcut.remember(
            args.arguments, trace, engines, repeated.exit_status, *format_report(repeated, args)
        )
    return status


def _build_with_lcov(workspace: Workspace, path: str) -> Report:
    from wgslbuild.building.workspace.coverage import Coverage

    build = workspace.build()
    if not build.products.checked:
        return build.report
    faults = Coverage(workspace, [result.unit for result in build.products.checked]).write_lcov(
        path
    )
    return replace(build.report, diagnostics=[*build.report.diagnostics, *faults])
