"""Printing a report in the format that the flags ask for."""

import argparse
import json
import sys

from wgslbuild.base.report import Report
from wgslbuild.cli.terminal import wants_colour, write_result
from wgslbuild.cli.text import format_findings, format_summary

_REMOTE_LINE = "remote cache: {fetched} fetched, {stored} stored [{url}]\n"


def format_report(
    report: Report, args: argparse.Namespace, summary: str | None = None
) -> tuple[str, str]:
    """Returns the standard output and standard error. `summary` replaces the usual last lines."""
    if getattr(args, "json", False):
        return json.dumps(report.to_json()) + "\n", ""
    verbose = getattr(args, "verbose", False)
    if summary is None:
        summary = format_summary(report, wants_colour(sys.stdout), verbose)
    if remote := report.details.get("remoteCache"):
        summary = _REMOTE_LINE.format(**remote) + summary
    explained = "".join(
        "{step} {subject}: {reason}\n".format(**reason)
        for reason in report.details.get("explain", ())
    )
    form, project = getattr(args, "format", None), getattr(args, "project", None) or "."
    if form == "github":
        from wgslbuild.cli.annotations import format_annotations

        return format_annotations(report, project, verbose) + explained + summary, ""
    findings = format_findings(report, wants_colour(sys.stderr), verbose)
    if form == "sarif":
        from wgslbuild.cli.sarif import format_sarif

        return format_sarif(report, project, verbose), findings + explained + summary
    return explained + summary, findings


def finish(report: Report, args: argparse.Namespace, summary: str | None = None) -> int:
    """Print the report, and give the exit status."""
    write_result(*format_report(report, args, summary))
    return report.exit_status
