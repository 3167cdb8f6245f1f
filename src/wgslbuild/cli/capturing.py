"""What `capture`, `test DIR` and `bench DIR` share: a workspace for a capture, and its summary."""

import argparse
import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, first_few, plural, with_ellipsis
from wgslbuild.base.report import Report
from wgslbuild.building.workspace import Workspace
from wgslbuild.cli import flags, running
from wgslbuild.cli.output import finish
from wgslbuild.cli.progress import progress_bar
from wgslbuild.cli.terminal import write
from wgslbuild.cli.text import format_engines, strip_control_characters
from wgslbuild.inputs.db.files import is_within
from wgslbuild.running.benchmarks.baseline import Baseline
from wgslbuild.running.benchmarks.measurement import Measurement, format_seconds
from wgslbuild.running.capture.folder import Folder
from wgslbuild.running.testing.summary import Run

_MOST_NAMED = 3
_COSTLIEST = 15
_NOT_FOR_CAPTURES = (
    "cases",
    "variants",
    "record",
    "coverage",
    "lcov",
    "shard",
    "tune",
    "set",
    "preset",
)


def _named_capture(args: argparse.Namespace) -> str:
    path: str = args.folders[0]
    if args.folders[1:]:
        raise ConfigError("a capture must be named alone", hint="run the command once for each")
    for name in _NOT_FOR_CAPTURES:
        if getattr(args, name, None):
            raise ConfigError(f"--{name.removesuffix('s')} does not apply to a capture")
    return path


@contextlib.contextmanager
def open_workspace(args: argparse.Namespace) -> Iterator[Workspace]:
    """Outside a project, results are cached for the user, since the capture cannot be trusted to.

    For the same reason, a project that lies inside the capture is ignored.
    """
    capture = args.to if "to" in args else _named_capture(args)
    options, root = flags.options_from(args), os.path.realpath(args.project or ".")
    with contextlib.ExitStack() as stack:
        if is_inside := is_within(root, os.path.realpath(capture)):
            options = replace(options, project=stack.enter_context(tempfile.TemporaryDirectory()))
        if is_inside or not running.has_own_cache(args):
            options = replace(options, paths={"cache": _user_cache(), **options.paths})
        workspace = stack.enter_context(Workspace(options))
        workspace.begin()
        yield workspace


def _user_cache() -> str:
    home = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    return os.path.join(home or os.path.expanduser("~/.cache"), "wgslbuild")


def check(
    workspace: Workspace, args: argparse.Namespace, path: str, faults: Sequence[Diagnostic] = ()
) -> int:
    """Check the capture and print the report."""
    from wgslbuild.running.capture.checking.check import check_capture

    progress, reuse = [(0, 0)], not getattr(args, "no_cache", False)
    with progress_bar(lambda: progress[-1], "simulating"):
        report = check_capture(
            workspace, Folder(path), args.engine or "auto", faults, reuse, progress.append
        )
    lines = [*format_engines(report.engines), *_lines(report)]
    lines = list(map(strip_control_characters, lines))
    return finish(report, args, running.summary(replace(report, engines=[]), args, lines))


def _lines(report: Report) -> Iterator[str]:
    capture: dict[str, Any] = report.details["capture"]
    for replay in capture["replays"] if capture["readBacks"] else ():
        compared = f"{replay['compared']} of {plural(capture['readBacks'], 'result')} read back"
        yield f"{replay['engine']}: replayed, and compared {compared} [{replay['adapter']}]"
    if capture["readBacks"] and not capture["replays"]:
        yield "no engine could replay it far enough to compare what was read back"
    total, cached = report.counts["dispatches"], " (from the cache)" if capture["cached"] else ""
    if total:
        ran = f"{report.counts['simulated']} of {plural(total, 'dispatch', 'dispatches')}"
        yield f"sim: ran {ran}{cached}"
    else:
        yield "sim: not run, as the application submitted no dispatch"
    if partly := capture["partlySimulated"]:
        named = ("{workgroups} of {of} in dispatch {dispatch}".format(**one) for one in partly)
        listed = ", ".join(with_ellipsis(list(named), _MOST_NAMED))
        yield f"  {len(partly)} of them on a sample of their workgroups: {listed}"
    yield from ("  {dispatches} not run: {reason}".format(**n) for n in capture["notSimulated"])
    yield f"capture: {capture['path']}"


def bench(
    workspace: Workspace, args: argparse.Namespace, baseline: Baseline | None
) -> tuple[Run, list[Measurement]]:
    """Time the capture's dispatches, and print the costliest."""
    from wgslbuild.running.capture.checking.bench import bench_capture

    run, costs = bench_capture(workspace, Folder(args.folders[0]), args.seconds)
    measurements = [cost.measurement for cost in costs]
    if baseline:
        measurements = [replace(timed, speedup=baseline.speedup(timed)) for timed in measurements]
        run.diagnostics += baseline.diagnose(measurements)
    run.details["benchmarks"] = [
        timed.to_json()
        | {"dispatch": cost.first, "dispatches": cost.dispatches, "totalMs": cost.seconds * 1e3}
        for timed, cost in zip(measurements, costs, strict=True)
    ]
    for engine in () if args.json else dict.fromkeys(m.adapter["engine"] for m in measurements):
        own = [cost for cost in costs if cost.measurement.adapter["engine"] == engine]
        total = sum(cost.seconds for cost in own)
        rows = [
            f"{cost.seconds / total:6.1%} {format_seconds(cost.seconds):>9} = "
            f"{cost.dispatches:>4} x {format_seconds(cost.measurement.median):<9} "
            f"{cost.measurement.variant}, first in dispatch {cost.first}"
            for cost in own
        ]
        head = f"{args.folders[0]} [{engine}]: {format_seconds(total)} in all"
        lines = [head, *(rows if args.verbose else first_few(rows, _COSTLIEST))]
        write(sys.stdout, "".join(f"{strip_control_characters(line)}\n" for line in lines))
    return run, measurements
