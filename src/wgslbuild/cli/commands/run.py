"""Run one entry of a kernel once, on the buffers that a case file describes."""

import argparse
import contextlib
import json
import os
import sys
from collections.abc import Iterator

from wgslbuild.base.report import Report
from wgslbuild.building.workspace import Workspace
from wgslbuild.cli import debugging, flags, running
from wgslbuild.cli.output import finish
from wgslbuild.cli.text import strip_control_characters
from wgslbuild.running.cases.lookup import named_kernel
from wgslbuild.running.executors.pool import Engines, engines_for
from wgslbuild.running.testing.summary import Run
from wgslbuild.running.testing.validation import Validator

_NUMBERS_SHOWN = 8
_NUMBERS_PER_PART = 2**16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a kernel's source, or the name of a kernel or a variant in the project",
    )
    parser.add_argument(
        "--case",
        required=True,
        metavar="CASE",
        help="a JSON or Python file, FILE.py::NAME, or the name of one of the kernel's cases",
    )
    parser.add_argument(
        "--accept", action="store_true", help="add the findings to the accepted-findings file"
    )
    debugging.add_flags(parser)
    flags.add_project(parser)
    flags.add_checking(parser, simulator=True)
    flags.add_output(parser, for_ci=True)


def run(args: argparse.Namespace) -> int:
    # We use no BLAS, whose threads are a third of the time that numpy takes to load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with Workspace(flags.options_from(args), keep_cache=False) as workspace:
        result = _run_case(workspace, args)
        if args.accept:
            from wgslbuild.building.workspace.accept import accept_also

            result.counts["written"] = accept_also(workspace, result.diagnostics)
            workspace.begin()
        report = result.report(workspace)
    if args.json:
        sys.stdout.writelines(_json_parts(report, result))
        return report.exit_status
    lines = [*debugging.lines(report), *_lines(result)]
    counts = [name for name in ("accepted", "skipped") if report.counts.get(name)]
    return finish(report, args, running.summary(report, args, lines, *counts))


def _run_case(workspace: Workspace, args: argparse.Namespace) -> Run:
    project, choice = workspace.begin(), args.engine or "auto"
    profile = project.chosen[0] if workspace.options.profiles else None
    with (
        contextlib.closing(
            Engines(engines_for(choice), profile, workspace.options.timeout, in_process=True)
        ) as engines,
        contextlib.closing(Validator(workspace)) as validator,
    ):
        is_file = workspace.db.files.type_of(os.path.abspath(args.file))
        name, _, variant = (args.file, "", "") if is_file else args.file.partition("#")
        validator.start(unit := named_kernel(workspace, name))
        # numpy loads while the other processes start.
        from wgslbuild.running.testing.session import Session
        from wgslbuild.running.testing.single import run_case

        session = Session(
            workspace,
            engines,
            keep_outputs=True,
            debugger=debugging.debugger_from(args, workspace),
            command=("run", args.file, "--case", args.case),
            validator=validator,
        )
        return run_case(session, unit, args.case, variant, choice)


def _json_parts(report: Report, result: Run) -> Iterator[str]:
    """The report with `outputs`, which may be too large to hold as one text."""
    yield json.dumps(report.to_json()).removesuffix("}") + ', "outputs": {'
    for position, (name, output) in enumerate(result.outputs.items()):
        yield f"{', ' if position else ''}{json.dumps(name)}: ["
        for start in range(0, len(output), _NUMBERS_PER_PART):
            part = json.dumps(output.numbers(start, start + _NUMBERS_PER_PART))[1:-1]
            yield f", {part}" if start else part
        yield "]"
    yield "}}\n"


def _lines(result: Run) -> Iterator[str]:
    for name, output in result.outputs.items():
        shown = [
            f"{number:.6g}" if isinstance(number, float) else "-" if number is None else str(number)
            for number in output.numbers(0, _NUMBERS_SHOWN)
        ]
        more = f", ... ({len(output):,} in all)" if len(output) > len(shown) else ""
        yield strip_control_characters(f"{name}: {', '.join(shown)}{more}")
