"""Run the kernels' and the packages' test cases, each on every variant that can serve it."""

import argparse
from collections import Counter
from collections.abc import Iterator

from wgslbuild.base.diagnostics import ConfigError, InputError
from wgslbuild.base.report import Report
from wgslbuild.cli import debugging, flags, running
from wgslbuild.cli.output import finish
from wgslbuild.cli.progress import progress_bar
from wgslbuild.cli.text import strip_control_characters
from wgslbuild.running.capture import is_capture
from wgslbuild.running.cases.selection import Selection
from wgslbuild.running.testing.command import record_tests, run_tests


def configure(parser: argparse.ArgumentParser) -> None:
    running.add_selection(parser)
    parser.add_argument("--no-cache", action="store_true", help="run even what has a stored result")
    parser.add_argument(
        "--record",
        action="store_true",
        help="run no kernel: write the reference's results into the cases that have none",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="with --record: replace expected values too"
    )
    debugging.add_flags(parser)
    flags.add_project(parser)
    flags.add_checking(parser, simulator=True)
    flags.add_sharing(parser)
    flags.add_coverage(parser, "lines that nothing renders or executes, and unread parameters")
    flags.add_output(parser, for_ci=True)


def run(args: argparse.Namespace) -> int:
    if args.overwrite and not args.record:
        raise ConfigError("--overwrite goes with --record")
    if (args.record or any(map(is_capture, args.folders))) and debugging.is_wanted(args):
        raise ConfigError("--print, --counters and --dump do not go with --record or a capture")
    if any(map(is_capture, args.folders)):
        from wgslbuild.cli import capturing

        with capturing.open_workspace(args) as workspace:
            return capturing.check(workspace, args, args.folders[0])
    selection = Selection(args.folders, args.cases, args.variants)
    progress = [(0, 0)]
    with running.open_workspace(args) as workspace:
        workspace.begin()
        if args.record:
            results = record_tests(workspace, selection, args.overwrite)
        else:
            with progress_bar(lambda: progress[-1], "testing"):
                reuse, debugger = not args.no_cache, debugging.debugger_from(args, workspace)
                results = run_tests(
                    workspace, selection, reuse, progress.append, args.engine, args.lcov, debugger
                )
        if args.record and not results.counts["packages"] and not results.diagnostics:
            raise InputError("--record is for a package's test.json, and no package was chosen")
        running.require_cases(results)
        report = results.report(workspace)
    counts = ("recorded",) if args.record else ("passed", "failed", "skipped")
    lines = [*debugging.lines(report), *_lines(report, args)]
    return finish(report, args, running.summary(report, args, lines, *counts))


def _lines(report: Report, args: argparse.Namespace) -> Iterator[str]:
    """A line for each variant that failed on an engine, or with -v for each variant and case."""
    tallies: dict[str, Counter[str]] = {}
    for result in report.details.get("results", ()):
        where = " ".join(filter(None, (result["engine"], result["profile"])))
        name = f"{result['package']} {result['variant'] or '-'} [{where}]"
        tallies.setdefault(name, Counter())[result["status"]] += 1
        if args.verbose:
            yield strip_control_characters(f"{result['status']:<8}{name} {result['case']}")
    tallies = {name: tally for name, tally in tallies.items() if args.verbose or tally["failed"]}
    width = max(map(len, tallies), default=0)
    for name, tally in sorted(tallies.items()):
        counts = (f"{tally[s]} {s}" for s in ("passed", "failed", "skipped") if tally[s])
        yield strip_control_characters(f"{name:<{width}}  {', '.join(counts)}")
