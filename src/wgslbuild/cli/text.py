"""Diagnostics and summaries as text for people."""

import json
import re
import unicodedata
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, plural, with_ellipsis
from wgslbuild.base.report import Report

_STYLES = {
    "error": "1;31",
    "warning": "1;33",
    "note": "1;36",
    "ok": "1;32",
    "bold": "1",
    "dim": "2",
}
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_EXCERPT_WIDTH = 140
_MESSAGE_WIDTH = 2000
_MOST_PLACES = 4


def paint(text: str, style: str, colour: bool) -> str:
    """`style` is a severity, `ok`, `bold` or `dim`."""
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour else text


def format_diagnostic(diagnostic: Diagnostic, colour: bool = False) -> str:
    place = ":".join(
        str(part) for part in (diagnostic.file, diagnostic.line, diagnostic.column) if part
    )
    label = paint(f"{diagnostic.severity}[{diagnostic.code}]", diagnostic.severity, colour)
    message = (
        strip_control_characters(diagnostic.message[:_MESSAGE_WIDTH])
        .replace("\n\n", "\n")
        .replace("\n", "\n    ")
    )
    head = f"{paint(strip_control_characters(place), 'bold', colour)}: {label}" if place else label
    lines = [f"{head}: {message}"]
    if diagnostic.excerpt and diagnostic.excerpt.strip():
        lines += _excerpt(diagnostic, diagnostic.excerpt, colour)
    lines += (
        f"  {paint(name + ':', 'dim', colour)} {strip_control_characters(text)}"
        for name, text in remarks(diagnostic)
    )
    return "\n".join(lines) + "\n"


def format_findings(report: Report, colour: bool = False, notes: bool = False) -> str:
    """Errors come last, where they are still on the screen."""
    shown = [*(report.notes if notes else ()), *_share_warnings(report.diagnostics, notes)]
    counts = report.counts
    if not notes and counts.get("unchecked") and not (counts["entriesPassed"] or report.ok):
        shown += [note for note in report.notes if note.code == "unchecked"][:_MOST_PLACES]
    shown.sort(key=lambda diagnostic: diagnostic.severity == "error")
    return "".join(format_diagnostic(diagnostic, colour) for diagnostic in shown)


def _share_warnings(diagnostics: list[Diagnostic], list_all: bool) -> Iterator[Diagnostic]:
    """A warning that kernels in several files share is given once, with the other places."""
    groups: dict[Hashable, list[Diagnostic]] = {}
    for index, each in enumerate(diagnostics):
        is_shared = each.severity == "warning" and each.kernel and each.file
        key = (each.code, each.message, each.hint, each.notes) if is_shared else index
        groups.setdefault(key, []).append(each)
    for first, *others in groups.values():
        if all(other.file == first.file for other in others):
            yield from (first, *others)
            continue
        places = [
            f"{other.file}:{other.line}" if other.line else f"{other.file}" for other in others
        ]
        listed = ", ".join(places if list_all else with_ellipsis(places, _MOST_PLACES))
        yield replace(first, notes=(*first.notes, f"here, and {len(others)} more: {listed}"))


def format_summary(report: Report, colour: bool = False, notes: bool = False) -> str:
    counts = report.counts
    errors = sum(diagnostic.severity == "error" for diagnostic in report.diagnostics)
    warnings = len(report.diagnostics) - errors
    work = [
        f"{counts[name]} {name}"
        for name in ("rendered", "validated", "written")
        # It counts what was compiled. Beside a failure, it would read as "found valid".
        if counts.get(name) and not (name == "validated" and counts.get("entriesFailed"))
    ]
    parts = [plural(counts["entries"], "entry", "entries")] if counts.get("entries") else []
    is_bare = counts.get("kernels") and not counts.get("entries")
    if any(counts.get(name) for name in ("entriesPassed", "entriesFailed", "entriesUnchecked")):
        parts = _tally(counts)
    parts += [plural(counts["packages"], "package")] if counts.get("packages") else []
    parts += work
    if report.ok and not work:
        parts.append("valid, with no entry point" if is_bare else "up to date")
    parts += [plural(errors, "error")] if errors else []
    if warnings:
        parts.append(plural(warnings, "warning") + (" (--strict)" if report.strict else ""))
    parts += [f"{counts['accepted']} accepted"] if counts.get("accepted") else []
    parts += [f"{plural(len(report.notes), 'note')} (-v)"] if report.notes and not notes else []
    verdict = paint("ok", "ok", colour) if report.ok else paint("failed", "error", colour)
    engines = "".join(paint(line, "dim", colour) + "\n" for line in format_engines(report.engines))
    results = report.details.get("entryResults", {}).items()
    listed = "".join(f"{result:<9} {strip_control_characters(key)}\n" for key, result in results)
    return f"{listed}{engines}{verdict}: {', '.join(parts)}\n"


def _tally(counts: dict[str, int]) -> list[str]:
    files = plural(counts["unchecked"], "file")
    where = f" (shaders in {files} not built)" if counts["unchecked"] else ""
    return [
        f"{plural(counts['entriesPassed'], 'entry', 'entries')} passed",
        f"{counts['entriesFailed']} failed",
        f"{counts['entriesUnchecked']} unchecked{where}",
    ]


def format_engines(engines: list[dict[str, Any]]) -> Iterator[str]:
    for engine in engines:
        parts = []
        if engine.get("checked"):
            how = "checked" if engine["status"] == "ran" else "cached verdicts for"
            parts.append(f"{how} {plural(engine['checked'], 'entry', 'entries')}")
        if engine.get("remote"):
            parts.append(f"{engine['remote']} from the remote cache")
        if engine.get("pending"):
            parts.append(f"{engine['pending']} to follow")
        if engine.get("unchecked") or engine["status"] == "unavailable":
            reason = f" ({engine['reason']})" if "reason" in engine else ""
            parts.append(f"{engine.get('unchecked', 'all')} not checked{reason}")
        if parts:
            adapter = f" [{engine['adapter']}]" if "adapter" in engine else ""
            yield f"{engine['name']}: {', '.join(parts)}{adapter}"
        yield from (
            f"{engine['name']} printed: {line}" for line in engine.get("log", "").splitlines()
        )


def remarks(diagnostic: Diagnostic) -> Iterator[tuple[str, str]]:
    if diagnostic.kernel and (diagnostic.params or diagnostic.count > 1):
        values = (
            f"{k} = {json.dumps(v, ensure_ascii=False)}"
            for k, v in (diagnostic.params or {}).items()
        )
        params = f" ({', '.join(values)})" if diagnostic.params else ""
        count = diagnostic.count
        others = f", and {count - 1} more: {count} variants in all" if count > 1 else ""
        yield "in", f"{diagnostic.kernel}{params}{others}"
    yield from (("note", note) for note in diagnostic.notes)
    if diagnostic.hint:
        yield "fix", diagnostic.hint


def _excerpt(diagnostic: Diagnostic, line: str, colour: bool) -> list[str]:
    caret = (diagnostic.caret or 1) - 1
    start = max(0, caret - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
    before = ("..." if start > 0 else "") + strip_control_characters(line[start:caret])
    end = start + _EXCERPT_WIDTH
    gutter = f"{diagnostic.line or '':>5} | "
    lines = [
        paint(gutter, "dim", colour)
        + before
        + strip_control_characters(line[caret:end])
        + ("..." if end < len(line) else "")
    ]
    if diagnostic.caret:
        margin = paint("| ".rjust(len(gutter)), "dim", colour)
        lines.append(margin + " " * _width(before) + paint("^", diagnostic.severity, colour))
    return lines


def strip_control_characters(text: str) -> str:
    """Keeps text from users' files from sending escape sequences to the terminal."""
    return _CONTROLS.sub(lambda match: "    " if match[0] == "\t" else "?", text)


def _width(text: str) -> int:
    return sum(
        0
        if unicodedata.combining(character)
        else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in text
    )
