"""Check a release's files, recompute its kernel digests, and check its signature with a key."""

import argparse

from wgslbuild.base.diagnostics import plural
from wgslbuild.base.report import Report
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish
from wgslbuild.releases.verification import verify_release


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a release's .tar.gz, or its unpacked folder")
    parser.add_argument("--key", help="a minisign or SSH public key: its file, or the key itself")
    parser.add_argument("--sums", metavar="FILE", help="SHA256SUMS (default: the one beside PATH)")
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    report = verify_release(args.path, args.key, args.sums)
    return finish(report, args, _summary(report, args))


def _summary(report: Report, args: argparse.Namespace) -> str:
    details = report.details
    unasked = " (no --key, so this says nothing of who made it)" if args.key is None else ""
    head = f"SHA256SUMS: {details['checksums']}\nsignature: {details['signature']}{unasked}\n"
    if not report.ok:
        return f"{head}failed: do not use this release\n"
    release, counts = details["release"], report.counts
    checked = f"{plural(counts['files'], 'file')}, {plural(counts['entries'], 'kernel digest')}"
    return f"{head}ok: {release['name']} {release['version']}, {checked}\n"
