"""What a watcher prints after each build: all current errors, and other findings only if new."""

import time
from collections.abc import Hashable, Sequence

from wgslbuild.base.diagnostics import Diagnostic, plural
from wgslbuild.cli.text import format_diagnostic, format_engines, paint
from wgslbuild.editing.live.loop import Round

_MOST_SHOWN = 10
_MOST_NAMED = 3

_Identity = tuple[str | None, ...]


class WatchText:
    def __init__(self, colour_out: bool, colour_err: bool, verbose: bool) -> None:
        self._colour = colour_out
        self._colour_findings = colour_err
        self._verbose = verbose
        self._known: set[_Identity] = set()
        self._engine_faults: set[Hashable] = set()

    def format(self, latest: Round) -> tuple[str, str]:
        """Returns the standard output and standard error."""
        report = latest.report
        findings = [*(report.notes if self._verbose else ()), *report.diagnostics]
        known, self._known = self._known, set(map(_identity, findings))
        new = [finding for finding in findings if _identity(finding) not in known]
        # naga's opinion comes moments after the errors were printed.
        failing = [
            finding
            for finding in (new if latest.cause == "naga" else report.diagnostics)
            if finding.severity == "error" or (report.strict and finding.severity == "warning")
        ]
        failing.sort(
            key=lambda finding: (finding.severity == "error", _identity(finding) not in known)
        )
        shown = set(failing)
        others = [finding for finding in new if finding not in shown]
        # A finding disappears while its kernel is broken or naga is still running. Remember it, so
        # that it is not shown as new when it returns.
        if not report.ok or any(engine["status"] == "pending" for engine in report.engines):
            self._known |= {identity for identity in known if identity[0] != "error"}
        lines = [*self._engines(latest), self._summary(latest, new)]
        return "".join(f"{line}\n" for line in lines), self._list(others) + self._list(failing)

    def _list(self, findings: Sequence[Diagnostic]) -> str:
        """The last are the ones to stay on the screen."""
        left_out = 0 if self._verbose else max(len(findings) - _MOST_SHOWN, 0)
        text = "".join(format_diagnostic(f, self._colour_findings) for f in findings[left_out:])
        if left_out:
            text += paint(f"... and {left_out} more (-v shows all)", "dim", self._colour_findings)
        return text + "\n" if left_out else text

    def _engines(self, latest: Round) -> list[str]:
        """Each engine's line at the start, and later if it begins to leave work unchecked."""
        engines = latest.report.engines
        known, self._engine_faults = self._engine_faults, set(map(_engine_fault, engines))
        if latest.cause != "start":
            engines = [e for e in engines if "reason" in e and _engine_fault(e) not in known]
        return [paint(line, "dim", self._colour) for line in format_engines(engines)]

    def _summary(self, latest: Round, new: Sequence[Diagnostic]) -> str:
        report, counts = latest.report, latest.report.counts
        if latest.cause == "naga":
            subject = "naga's verdict"
        elif latest.changed:
            subject = ", ".join(
                n if n.isprintable() else repr(n) for n in latest.changed[:_MOST_NAMED]
            )
            if (more := len(latest.changed) - _MOST_NAMED) > 0:
                subject += f" and {more} more"
        else:
            entries = max(counts["entries"], counts.get("entriesPassed", 0))  # with packages'
            subject = plural(entries, "entry", "entries") if entries else "the project"
        parts = [f"{counts[n]} {n}" for n in ("rendered", "validated", "written") if counts[n]]
        if unchecked := counts.get("entriesUnchecked"):
            parts.append(f"{unchecked} unchecked")
        for severity in ("error", "warning"):
            if total := sum(finding.severity == severity for finding in report.diagnostics):
                added = sum(finding.severity == severity for finding in new)
                is_worth_saying = added and latest.cause != "start"
                parts.append(
                    plural(total, severity) + (f" ({added} new)" if is_worth_saying else "")
                )
        parts += (f"{e['name']} to follow" for e in report.engines if e["status"] == "pending")
        word, style = ("ok", "ok") if report.ok else ("failed", "error")
        return " ".join(
            [
                paint(time.strftime("%H:%M:%S"), "dim", self._colour),
                paint(word, style, self._colour),
                paint(subject, "bold", self._colour) + ":",
                ", ".join(parts or ["up to date"]),
                paint(f"({latest.seconds * 1000:.0f} ms)", "dim", self._colour),
            ]
        )


def _identity(diagnostic: Diagnostic) -> _Identity:
    """Leaves out the line number, so that an edit above a warning does not make it new."""
    return (
        diagnostic.severity,
        diagnostic.code,
        diagnostic.file,
        diagnostic.entry,
        diagnostic.variant,
        diagnostic.message,
    )


def _engine_fault(engine: dict[str, object]) -> Hashable:
    return engine["name"], engine.get("reason")
