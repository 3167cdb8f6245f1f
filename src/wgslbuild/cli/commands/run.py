"""Run one entry of a kernel once, on the buffers that a case file describes."""

import argparse
from collections.abc import Iterator

from wgslbuild.base.report import Report
from wgslbuild.cli import flags, running
from wgslbuild.cli.output import finish
from wgslbuild.cli.text import strip_control_characters
from wgslbuild.run.single import run_case
from wgslbuild.workspace import Workspace

_NUMBERS_SHOWN = 8


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a kernel's source, or its name in the project"
    )
    parser.add_argument(
        "--case", required=True, metavar="FILE", help="JSON: the dispatch, constants and buffers"
    )
    parser.add_argument(
        "--accept", action="store_true", help="add the findings to the accepted-findings file"
    )
    flags.add_project(parser)
    flags.add_checking(parser, simulator=True)
    flags.add_output(parser, for_ci=True)


def run(args: argparse.Namespace) -> int:
    with Workspace(flags.options_from(args), keep_cache=False) as workspace:
        result = run_case(workspace, args.file, args.case, args.engine or "auto")
        if args.accept:
            from wgslbuild.workspace.accept import accept_also

            result.counts["written"] = accept_also(workspace, result.diagnostics)
            workspace.begin()
        report = result.report(workspace)
    counts = [name for name in ("accepted", "skipped") if report.counts.get(name)]
    return finish(report, args, running.summary(report, args, _lines(report), *counts))


def _lines(report: Report) -> Iterator[str]:
    for name, numbers in report.details["outputs"].items():
        shown = [
            f"{number:.6g}" if isinstance(number, float) else "-" if number is None else str(number)
            for number in numbers[:_NUMBERS_SHOWN]
        ]
        more = f", ... ({len(numbers):,} in all)" if len(numbers) > _NUMBERS_SHOWN else ""
        yield strip_control_characters(f"{name}: {', '.join(shown)}{more}")
