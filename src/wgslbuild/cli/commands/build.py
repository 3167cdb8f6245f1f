"""Render, validate and emit the project's kernels. Only what changed is done again."""

import argparse
import dataclasses
import os
import sys

from wgslbuild.base.report import Report
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish, format_report
from wgslbuild.cli.shortcut import cache_folder, stamp_key
from wgslbuild.db import stamp
from wgslbuild.db.files import Files
from wgslbuild.db.versions import PACKAGES, own_files, package_home
from wgslbuild.engines.machine import driver_paths
from wgslbuild.workspace import snapshot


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
    options = flags.options_from(args)
    files, cache = Files(os.path.abspath(options.project)), cache_folder(args.arguments)
    # Another machine may add to a remote cache at any time, so no result of one is final.
    is_final = not options.remote_cache
    if is_final and (report := snapshot.restore(options, cache, files)):
        _save_stamp(args, cache, files, _as_repeated(report))
        return finish(report, args)

    from wgslbuild.cli.progress import progress_bar
    from wgslbuild.workspace.session import Session

    with Session(options, files=files) as session, progress_bar(session.checker.progress):
        build = session.build()
    report, project, products = build.report, build.project, build.products
    status = finish(report, args)
    if is_final and products.out and project and session.steps.repeatable:
        repeated = _as_repeated(report)
        outputs = products.outputs(project) if files.outputs else None
        snapshot.save(options, project.cache, files, repeated, outputs)
        _save_stamp(args, project.cache, files, repeated)
        session.steps.cache.trim_records()
    return status


def _save_stamp(args: argparse.Namespace, cache: str, files: Files, repeated: Report) -> None:
    # Installing or upgrading a package changes the folder that it is in.
    homes = filter(None, set(map(package_home, PACKAGES)))
    tools = [sys.executable, *homes, *own_files(), *driver_paths()]
    result = repeated.exit_status, *format_report(repeated, args)
    stamp.save(cache, stamp_key(args.arguments), files, tools, result)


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
