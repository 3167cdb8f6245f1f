"""Time kernels and packages on a real adapter: every variant that can serve each case."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

from wgslbuild.base.diagnostics import WgslbuildError
from wgslbuild.base.writing import write_atomically
from wgslbuild.cli import capturing, flags, running
from wgslbuild.cli.output import finish
from wgslbuild.cli.terminal import write
from wgslbuild.cli.text import strip_control_characters
from wgslbuild.running.benchmarks.baseline import Baseline, saved
from wgslbuild.running.benchmarks.command import Settings, run_benchmarks
from wgslbuild.running.benchmarks.measurement import (
    Measurement,
    Tuning,
    format_seconds,
    format_tunables,
)
from wgslbuild.running.benchmarks.plot import plot
from wgslbuild.running.capture import is_capture
from wgslbuild.running.cases.selection import Selection


def configure(parser: argparse.ArgumentParser) -> None:
    running.add_selection(parser)
    add = parser.add_argument
    add("--preset", action="append", default=[], metavar="NAME", help="only its cases (repeatable)")
    add(
        "--set",
        action="append",
        default=[],
        type=_tunable,
        metavar="TUNABLE=VALUE",
        help="fix a tunable, a parameter or a constant (repeatable)",
    )
    add("--tune", action="store_true", help="find the fastest variants that pass the tests")
    add("--plot", metavar="FILE", help="draw the variants side by side, as SVG")
    add(
        "--seconds",
        type=flags.seconds,
        default=Settings.seconds,
        help="time to spend on each variant or setting (default: %(default)s)",
    )
    add("--save", metavar="FILE", help="write the results, for use as a baseline")
    add("--baseline", metavar="FILE", help="compare with saved results; what is slower warns")
    flags.add_project(parser)
    flags.add_checking(parser)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    def show(case: list[Measurement]) -> None:
        if case and not args.json:
            write(
                sys.stdout, "".join(strip_control_characters(line) + "\n" for line in _table(case))
            )

    is_captured = any(map(is_capture, args.folders))
    selection = Selection(args.folders, args.cases, args.variants, args.preset)
    with (capturing if is_captured else running).open_workspace(args) as workspace:
        baseline = None
        workspace.begin()
        if args.baseline:
            baseline = Baseline(
                workspace.db.files.text(os.path.abspath(args.baseline)), args.baseline
            )
        settings = Settings(args.seconds, dict(args.set), args.tune, baseline)
        if is_captured:
            results, measurements = capturing.bench(workspace, args, baseline)
        else:
            results, measurements = run_benchmarks(workspace, selection, settings, show)
            running.require_cases(results)
        written = [results.details["tuningFile"]] if "tuningFile" in results.details else []
        for path, form in ((args.save, saved), (args.plot, plot)):
            if path and measurements:
                target = os.path.abspath(path)
                try:
                    if not (args.baseline and target == os.path.abspath(args.baseline)):
                        workspace.db.files.refuse_to_overwrite_input(target, "the results")
                    write_atomically(path, form(measurements))
                    written.append(path)
                except WgslbuildError as error:  # the report still holds the measurements
                    results.diagnostics += error.diagnostics
        report = results.report(workspace)
    lines = [f"wrote {path}" for path in written]
    counts = ("measured", "failed", "skipped")
    return finish(report, args, running.summary(report, args, lines, *counts))


def _tunable(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name.isidentifier() and equals):
        raise argparse.ArgumentTypeError(f"'{text}' is not TUNABLE=VALUE")
    try:
        return name, json.loads(value, parse_constant=str)
    except ValueError:
        return name, value


def _table(case: list[Measurement]) -> Iterator[str]:
    first = case[0]
    yield f"{first.package} {first.case} [{first.adapter['engine']}, {first.timing.clock} clock]"
    width = max(len(measurement.variant) for measurement in case)
    for measurement in case:
        notes = ["chosen"] if measurement.chosen else []
        notes += [f"{measurement.speedup:.2f}x the baseline's speed"] if measurement.speedup else []
        row = f"  {measurement.variant:<{width}}  {_figures(measurement)}  {', '.join(notes)}"
        yield row.rstrip()
        if measurement.tuning:
            yield from (f"    {line}" for line in _tuning(measurement, measurement.tuning))


def _figures(measurement: Measurement) -> str:
    rates = "".join(f"  {rate:8.{2 if rate < 1e3 else 0}f} {u}" for _, u, rate in measurement.rates)
    return f"{format_seconds(measurement.median):>9}  spread {measurement.spread:5.1%}{rates}"


def _tuning(untuned: Measurement, tuning: Tuning) -> Iterator[str]:
    for setting, why in tuning.rejected:
        yield f"rejected {format_tunables(setting)}: {' '.join(why.split())[:200]}"
    if best := tuning.best:
        gain = f"{untuned.median / best.median:.2f}x" if best.beats(untuned) else "no clear gain"
        yield (
            f"best of {len(tuning.timed)}: {format_tunables(best.tunables)}  "
            f"{_figures(best).strip()}  {gain}"
        )
    else:
        yield "no setting was kept"
