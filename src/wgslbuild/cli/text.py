"""Diagnostics and summaries as text for people."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, plural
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


def paint(text: str, style: str, colour: bool) -> str:
    """`style` is a severity, `ok`, `bold` or `dim`."""
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour else text


def format_diagnostic(found: Diagnostic, colour: bool = False) -> str:
    place = ":".join(str(part) for part in (found.file, found.line, found.column) if part)
    label = paint(f"{found.severity}[{found.code}]", found.severity, colour)
    message = (
        strip_control_characters(found.message[:_MESSAGE_WIDTH])
        .replace("\n\n", "\n")
        .replace("\n", "\n    ")
    )
    head = f"{paint(strip_control_characters(place), 'bold', colour)}: {label}" if place else label
    lines = [f"{head}: {message}"]
    if found.excerpt and found.excerpt.strip():
        lines += _excerpt(found, found.excerpt, colour)
    lines += (
        f"  {paint(name + ':', 'dim', colour)} {strip_control_characters(text)}"
        for name, text in remarks(found)
    )
    return "\n".join(lines) + "\n"


def format_findings(report: Report, colour: bool = False, notes: bool = False) -> str:
    """Errors come last, where they are still on the screen."""
    shown = [*(report.notes if notes else ()), *report.diagnostics]
    shown.sort(key=lambda each: each.severity == "error")
    return "".join(format_diagnostic(each, colour) for each in shown)


def format_summary(report: Report, colour: bool = False, notes: bool = False) -> str:
    counts = report.counts
    errors = sum(each.severity == "error" for each in report.diagnostics)
    warnings = len(report.diagnostics) - errors
    work = [
        f"{counts[name]} {name}"
        for name in ("rendered", "validated", "written")
        if counts.get(name)
    ]
    parts = [plural(counts["entries"], "entry", "entries")] if counts.get("entries") else []
    parts += [plural(counts["packages"], "package")] if counts.get("packages") else []
    is_bare = counts.get("kernels") and not counts.get("entries")
    parts += work
    if report.ok and not work:
        parts.append("valid, with no entry point" if is_bare else "up to date")
    parts += [plural(errors, "error")] if errors else []
    parts += [plural(warnings, "warning") + " (--strict)" * report.strict] if warnings else []
    parts += [f"{counts['accepted']} accepted"] if counts.get("accepted") else []
    parts += [f"{plural(len(report.notes), 'note')} (-v)"] if report.notes and not notes else []
    verdict = paint("ok", "ok", colour) if report.ok else paint("failed", "error", colour)
    engines = "".join(paint(line, "dim", colour) + "\n" for line in format_engines(report.engines))
    return f"{engines}{verdict}: {', '.join(parts)}\n"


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


def remarks(found: Diagnostic) -> Iterator[tuple[str, str]]:
    if found.kernel and (found.params or found.count > 1):
        values = (
            f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in (found.params or {}).items()
        )
        params = f" ({', '.join(values)})" if found.params else ""
        others = f", and {found.count - 1} more: {found.count} variants in all" * (found.count > 1)
        yield "in", f"{found.kernel}{params}{others}"
    yield from (("note", note) for note in found.notes)
    if found.hint:
        yield "fix", found.hint


def _excerpt(found: Diagnostic, line: str, colour: bool) -> list[str]:
    caret = (found.caret or 1) - 1
    start = max(0, caret - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
    before = "..." * (start > 0) + strip_control_characters(line[start:caret])
    end = start + _EXCERPT_WIDTH
    gutter = f"{found.line or '':>5} | "
    lines = [
        paint(gutter, "dim", colour)
        + before
        + strip_control_characters(line[caret:end])
        + "..." * (end < len(line))
    ]
    if found.caret:
        margin = paint("| ".rjust(len(gutter)), "dim", colour)
        lines.append(margin + " " * _width(before) + paint("^", found.severity, colour))
    return lines


def strip_control_characters(text: str) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROLS.sub(lambda found: "    " if found[0] == "\t" else "?", text)


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF")
        for each in text
    )
