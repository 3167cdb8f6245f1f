"""What `test`, `bench` and `run` share: their flags, their workspace and their summary."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from wgslbuild.base.codes import SIMULATOR_CODES
from wgslbuild.base.diagnostics import InputError, plural
from wgslbuild.base.report import Report
from wgslbuild.building.workspace import Workspace
from wgslbuild.cli import flags
from wgslbuild.cli.terminal import wants_colour
from wgslbuild.cli.text import format_diagnostic, paint
from wgslbuild.inputs.db.files import Files
from wgslbuild.inputs.project.config import CONFIG_NAME

if TYPE_CHECKING:
    from wgslbuild.running.testing.summary import Run

_LESSER_PASSES = ("uncompared", "with no expected values"), ("unsimulated", "not simulated")


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        nargs="*",
        metavar="KERNEL|DIR",
        help="the name of a [kernel.NAME] table, a package's folder or a capture (default: all)",
    )
    for name, files in ("case", ", or a case file to run on KERNEL"), ("variant", ""):
        parser.add_argument(
            f"--{name}",
            dest=f"{name}s",
            action="append",
            default=[],
            metavar="GLOB",
            help=f"only the {name}s with such a name{files} (repeatable)",
        )


def open_workspace(args: argparse.Namespace) -> Workspace:
    """Outside a project there is no cache, so that the working folder stays as it is."""
    return Workspace(flags.options_from(args), keep_cache=has_own_cache(args))


def has_own_cache(args: argparse.Namespace) -> bool:
    files = Files(os.path.abspath(args.project or "."))
    in_project = args.project or any(map(files.type_of, (CONFIG_NAME, "kernels")))
    return bool(args.cache_path or (in_project and not _is_download(files)))


def _is_download(files: Files) -> bool:
    """A download may bring stored results, or a config that puts the cache anywhere."""
    from wgslbuild.packages.folder import MANIFEST, METADATA, PUBLISHED_FOLDER

    return any(
        all(files.type_of(f"{inner}/{name}") for name in (MANIFEST, METADATA))
        for inner in (".", PUBLISHED_FOLDER)
    )


def require_cases(run: "Run") -> None:
    if not (run.counts["packages"] or run.counts.get("kernels") or run.diagnostics):
        raise InputError(
            "the project has no packages, and no kernel with cases",
            hint='add cases = "FILE.py" to a [kernel.NAME] table, or name a PACKAGE_DIR',
        )


def summary(report: Report, args: argparse.Namespace, lines: Iterable[str], *counts: str) -> str:
    """Notes show without -v, because they say what was not checked."""
    colour = wants_colour(sys.stdout)
    notes = [] if args.verbose else [format_diagnostic(note, colour) for note in report.notes]
    dimmed = [paint(line, "dim", colour) for line in _engine_lines(report)]
    parts = [f"{report.counts.get(name, 0)} {name}" for name in counts]
    if "passed" in counts:
        parts[0] += lesser_passes(report.counts)
    if "failed" not in counts:
        errors = sum(diagnostic.severity == "error" for diagnostic in report.diagnostics)
        parts += [plural(errors, "error")] if errors else []
    if warnings := sum(diagnostic.severity == "warning" for diagnostic in report.diagnostics):
        parts.append(plural(warnings, "warning") + (" (--strict)" if report.strict else ""))
    if codes := sorted({fault.code for fault in report.diagnostics} & {*SIMULATOR_CODES}):
        parts[-1] += f"; the simulator found: {', '.join(codes)}"
    verdict = paint("ok", "ok", colour) if report.ok else paint("failed", "error", colour)
    return "".join(notes) + "\n".join(
        [*lines, *dimmed, f"{verdict}: {', '.join(parts) or 'no findings'}\n"]
    )


def lesser_passes(counts: Mapping[str, int]) -> str:
    """The words to put after "N passed", if some of those passes checked less than the rest."""
    lesser = [f"{counts[name]} {words}" for name, words in _LESSER_PASSES if name in counts]
    return f" ({', '.join(lesser)})" if lesser else ""


def _engine_lines(report: Report) -> Iterator[str]:
    for engine in report.engines:
        if engine["status"] == "unavailable":
            yield f"{engine['name']}: not run ({engine['reason']})"
            continue
        parts = [engine["adapter"]]
        if engine.get("cached"):
            parts.append(f"{plural(engine['cached'], 'result')} from the cache")
        if engine.get("remote"):
            parts.append(f"{plural(engine['remote'], 'result')} from the remote cache")
        yield f"{engine['name']}: {', '.join(parts)}"
