"""Show which kernels were added, removed or changed, and which changes break the host."""

import argparse
import sys

from wgslbuild.base.diagnostics import Diagnostic, WgslbuildError, plural
from wgslbuild.base.report import Report
from wgslbuild.cli import flags
from wgslbuild.cli.changes import changes_as_markdown, changes_as_text
from wgslbuild.cli.output import finish
from wgslbuild.cli.terminal import wants_colour
from wgslbuild.releases.changes import BREAKS_HOSTS, KINDS, compare
from wgslbuild.releases.snapshots import load_snapshot


def configure(parser: argparse.ArgumentParser) -> None:
    kinds = "a release (archive or folder), a manifest.json, an out/ folder or a project's folder"
    parser.add_argument("old", metavar="A", help=kinds)
    parser.add_argument("new", metavar="B", nargs="?", help="the same (default: the project)")
    parser.add_argument(
        "--fail-on-breaking",
        action="store_true",
        help="exit 1 if a change breaks the host, as removing a kernel does too",
    )
    parser.add_argument(
        "--format", choices=("text", "markdown"), help="markdown suits a pull request"
    )
    flags.add_project(parser)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    options = flags.options_from(args)
    try:
        old = load_snapshot(args.old, options)
        new = load_snapshot(options.project if args.new is None else args.new, options)
    except WgslbuildError as error:
        return finish(Report(error.diagnostics), args, summary="")
    changes = compare(old, new)
    counts: dict[str, int] = {
        kind: sum(change.kind == kind for change in changes) for kind in KINDS
    }
    broken = sum(counts[kind] for kind in BREAKS_HOSTS)
    failure = Diagnostic("error", "breaking", f"{plural(broken, 'change')} would break the host")
    report = Report(
        [failure] if broken and args.fail_on_breaking else [],
        counts={"entries": len(new.entries), **counts},
        details={"changes": [change._asdict() for change in changes]},
    )
    if args.format == "markdown":
        return finish(report, args, changes_as_markdown(changes))
    return finish(report, args, changes_as_text(changes, wants_colour(sys.stdout)))
