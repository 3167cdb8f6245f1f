"""Render, validate and emit the project's kernels. Only what changed is done again."""

import argparse
import dataclasses
import sys

from wgslbuild.base.report import Report
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish, format_report
from wgslbuild.cli.progress import progress_bar
from wgslbuild.cli.shortcut import stamp_key
from wgslbuild.engines.engine import KINDS
from wgslbuild.engines.machine import driver_paths
from wgslbuild.graph.session import Session
from wgslbuild.store import stamp
from wgslbuild.store.versions import own_files, package_home


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--check",
        action="store_true",
        help="write no output; fail if the digests on disk are stale",
    )
    parser.add_argument("--explain", action="store_true", help="say why each step ran")
    flags.add_project(parser)
    flags.add_checking(parser)
    flags.add_sharing(parser)
    flags.add_output(parser, for_ci=True)


def run(args: argparse.Namespace) -> int:
    with Session(flags.options_from(args)) as session, progress_bar(session.checker.progress):
        build = session.build()
    status = finish(build.report, args)
    # Another machine may add to a remote cache at any time.
    if build.products.out and build.project and session.steps.repeatable and not args.remote_cache:
        result = status, *format_report(_as_repeated(build.report), args)
        key = stamp_key(args.arguments)
        stamp.save(build.project.cache, key, session.files, _tool_paths(), result)
    return status


def _as_repeated(report: Report) -> Report:
    """The report that the same build would give if it ran again now."""
    return dataclasses.replace(
        report,
        counts=report.counts | {"rendered": 0, "validated": 0, "written": 0},
        engines=[
            {key: value for key, value in engine.items() if key != "log"}
            | ({"status": "cached"} if engine["status"] == "ran" else {})
            for engine in report.engines
        ],
        details={name: [] for name in report.details},
    )


def _tool_paths() -> list[str]:
    """Installing or upgrading a package changes the folder that it is in."""
    homes = {package_home(name) for name in ("jinja2", *(kind.package for kind in KINDS.values()))}
    return [sys.executable, *filter(None, homes), *own_files(), *driver_paths()]
