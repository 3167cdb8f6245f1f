"""Propose a config for the shaders in a folder, or create a starter if it has no project."""

import argparse
from pathlib import Path

from wgslbuild.base.report import Report
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish
from wgslbuild.cli.text import strip_control_characters
from wgslbuild.inputs.project.scaffold import create_project


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=".", metavar="DIR", help="default: here")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--package", action="store_true", help="create a starter Hub package")
    kind.add_argument(
        "--operator",
        action="append",
        metavar="NAME",
        help="copy one of wgslbuild's ONNX operators, such as LSTM, into the project",
    )
    flags.add_project(parser, paths=False)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    root = Path(args.project or ".", args.folder)
    copied = None
    if args.operator:
        from wgslbuild.packages.bundled import operator_sources

        copied = operator_sources(args.operator)
    written, findings, next_step = create_project(root, args.package or bool(copied), copied)
    where = "" if root == Path() else f" in {root}"
    lines = [
        *map(strip_control_characters, findings),
        *(f"wrote {name}" for name in written),
        f"next: {next_step}{where}",
    ]
    report = Report(counts={"written": len(written)}, details={"files": written, "found": findings})
    return finish(report, args, "\n".join(lines) + "\n")
