"""Show or shrink the local cache. Whatever is removed costs only time."""

import argparse
import re

from wgslbuild.base.report import Report
from wgslbuild.building.workspace import Workspace
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish

_MEGABYTE = 2**20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        choices=("stats", "gc"),
        help="stats: entries and sizes by step; gc: drop the longest unused, down to the limit",
    )
    parser.add_argument(
        "--max-megabytes",
        type=_amount,
        metavar="N",
        help="with gc: a limit in place of the config's; 0 empties the cache",
    )
    flags.add_project(parser)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    with Workspace(flags.options_from(args)) as workspace:
        folder = workspace.begin().cache
        cache, lines = workspace.db.store.cache, []
        if args.action == "gc":
            before, limit = cache.size(), args.max_megabytes
            cache.collect(cache.max_bytes if limit is None else int(limit * _MEGABYTE))
            lines.append(f"freed {_megabytes(before - cache.size())}")
        usage, size = cache.usage(), cache.size()
    lines += (f"{step:<16}{n:>8}{_megabytes(total):>12}" for step, (n, total) in usage.items())
    entries = sum(count for count, _ in usage.values())
    lines.append(
        f"{workspace.db.files.display(folder)}: {entries} entries, "
        f"{_megabytes(size)} of at most {_megabytes(cache.max_bytes)}"
    )
    steps = {step: {"entries": count, "bytes": total} for step, (count, total) in usage.items()}
    stats = {"entries": entries, "bytes": size, "maxBytes": cache.max_bytes, "steps": steps}
    return finish(Report(details={"cache": stats}), args, "\n".join(lines) + "\n")


def _megabytes(size: int) -> str:
    return f"{size / _MEGABYTE:.1f} MB"


def _amount(text: str) -> float:
    if not re.fullmatch(r"\d{1,9}(\.\d+)?", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of megabytes")
    return float(text)
