"""Show which device profiles each entry fits, and what it needs where it does not."""

import argparse
import sys
from collections.abc import Iterable, Mapping

from wgslbuild.building.checks.fit import Fit
from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.fit_table import fit_table
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish
from wgslbuild.cli.progress import progress_bar
from wgslbuild.cli.terminal import wants_colour
from wgslbuild.cli.text import paint

_WORDS = {True: "yes", False: "no", None: "unknown"}
_STYLES = {"yes": "ok", "no": "error", "unknown": "warning"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--profile",
        dest="profiles",
        action="append",
        metavar="NAME",
        help="a column to show: a name, or an adapter's .json (repeatable; default: all)",
    )
    flags.add_project(parser)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    options = flags.options_from(args, engine="dawn")
    with Workspace(options) as workspace, progress_bar(workspace.progress):
        report = fit_table(workspace)
    return finish(report, args, _table([*report.details["profiles"]], report.details["entries"]))


def _table(profiles: list[str], entries: Mapping[str, Mapping[str, Fit]]) -> str:
    rows = [["entry", *profiles, "needs"]]
    for key, fits in entries.items():
        rows.append([key, *(_WORDS[fit["fits"]] for fit in fits.values()), _needs(fits.values())])
    totals = (sum(fits[name]["fits"] is True for fits in entries.values()) for name in profiles)
    rows.append(["fit", *(f"{total} of {len(entries)}" for total in totals), ""])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    colour = wants_colour(sys.stdout)

    def cell(text: str, width: int) -> str:
        return paint(text.ljust(width), _STYLES.get(text, "bold"), colour and text in _STYLES)

    return "".join("  ".join(map(cell, row, widths)).rstrip() + "\n" for row in rows)


def _needs(fits: Iterable[Fit]) -> str:
    needs: set[str] = set()
    for fit in fits:
        needs.update(
            fit["features"], (f"{name} {amount}" for name, amount in fit["limits"].items())
        )
    return ", ".join(sorted(needs))
