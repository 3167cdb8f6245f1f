"""The flags of `run` and `test` that look inside one case, and how their results are shown."""

import argparse
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from wgslbuild.base.diagnostics import ConfigError
from wgslbuild.base.report import Report
from wgslbuild.building.engines.engine import KINDS
from wgslbuild.building.workspace import Workspace
from wgslbuild.cli.text import strip_control_characters

if TYPE_CHECKING:
    from wgslbuild.running.testing.debugger import Debugger

_LINES_SHOWN = 6
_SOURCE_WIDTH = 100
_MODEL = "a model of one kind of GPU: subgroups of 32, 32-byte sectors, 32 banks, no cache"


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("debugging one case").add_argument
    add(
        "--print",
        action="append",
        default=[],
        type=_line,
        metavar="[FILE:]LINE",
        help="show the variables on a line each time that one invocation has run it (repeatable)",
    )
    add("--invocation", type=_global_id, metavar="X[,Y,Z]", help="its global id (default: 0)")
    add("--counters", action="store_true", help="show memory traffic and idle lanes, by line")
    add("--dump", type=_npz, metavar="FILE.npz", help="save inputs, outputs and expected values")


def _line(text: str) -> tuple[str | None, int]:
    file, _, line = text.rpartition(":")
    if not line.isdecimal() or not int(line):
        raise argparse.ArgumentTypeError(f"'{text}' is not LINE or FILE:LINE, with lines from 1")
    return file or None, int(line)


def _global_id(text: str) -> tuple[int, ...]:
    parts = [part.strip() for part in text.split(",")]
    if len(parts) > 3 or not all(part.isdecimal() and int(part) < 2**32 for part in parts):
        raise argparse.ArgumentTypeError(f"'{text}' is not X, X,Y or X,Y,Z in whole numbers")
    return (*map(int, parts), 0, 0)[:3]


def _npz(text: str) -> str:
    if not text.lower().endswith(".npz"):
        raise argparse.ArgumentTypeError(f"'{text}' does not end in .npz")
    return text


def is_wanted(args: argparse.Namespace) -> bool:
    return bool(args.print or args.counters or args.dump)


def debugger_from(args: argparse.Namespace, workspace: Workspace) -> "Debugger | None":
    if args.invocation and not args.print:
        raise ConfigError("--invocation goes with --print")
    if (args.print or args.counters) and args.engine in KINDS:
        raise ConfigError("--print and --counters need the simulator", hint="use --engine sim")
    if not is_wanted(args):
        return None
    from wgslbuild.running.testing.debugger import Debugger

    invocation = args.invocation or (0, 0, 0)
    return Debugger(workspace.db, args.print, invocation, args.counters, args.dump)


def lines(report: Report) -> Iterator[str]:
    return map(strip_control_characters, _lines(report.details))


def _lines(details: dict[str, Any]) -> Iterator[str]:
    if "counters" in details:
        yield from _costliest([*details["counters"], *details["costs"]])
    for shown in details.get("prints", ()):
        values = (f"{name} = {json.dumps(value)}" for name, value in shown["values"].items())
        yield f"{shown['file']}:{shown['line']}: {', '.join(values).replace(chr(34), '')}"
    if "dump" in details:
        yield f"wrote {details['dump']}"


def _costliest(rows: list[dict[str, Any]]) -> Iterator[str]:
    by_line: dict[tuple[str, int], list[dict[str, Any]]] = {}
    for row in rows:
        by_line.setdefault((row["file"], row["line"]), []).append(row)
    shares = {place: sum(row["share"] for row in own) for place, own in by_line.items()}
    yield f"the costliest lines, on {_MODEL}"
    for place in sorted(shares, key=shares.__getitem__, reverse=True)[:_LINES_SHOWN]:
        source = (by_line[place][0]["source"] or "")[:_SOURCE_WIDTH]
        yield f"{shares[place]:5.0%}  {place[0]}:{place[1]}: {source}"
        for row in by_line[place]:
            if row["kind"] != "lanes" or row["efficiency"] < 1:
                yield f"         {row['summary']}"
