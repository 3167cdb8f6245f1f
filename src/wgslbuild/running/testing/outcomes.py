"""The diagnostics that report a run's outcomes. Variants that share a fault share one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from wgslbuild.base.diagnostics import Diagnostic, plural, with_ellipsis
from wgslbuild.running.cases.scripts import printed_notes
from wgslbuild.running.testing.findings import as_warnings, merge_findings
from wgslbuild.running.testing.judge import Outcome
from wgslbuild.running.testing.results import Result

_NAMED_CASES = 5
# Variants with one wrong number may still differ in their precision, or in how many others are.
_PARTICULARS = re.compile(r", tolerance [^;]*; \d+ of \d+ wrong")


def diagnose(outcomes: Sequence[Outcome], code: str = "test") -> list[Diagnostic]:
    return [
        *_failures((result for outcome in outcomes for result in outcome.failures), code),
        *as_warnings(_failures((r for outcome in outcomes for r in outcome.doubts), code)),
        *_mismatches(outcomes),
        *merge_findings(finding for outcome in outcomes for finding in outcome.findings),
        *_skips(outcomes),
    ]


def _failures(results: Iterable[Result], code: str) -> Iterator[Diagnostic]:
    groups: dict[object, list[Result]] = {}
    for result in results:
        places = tuple((error.file, error.line) for error in result.errors)
        key = result.case, places, _PARTICULARS.sub("", result.message or "")
        groups.setdefault(key, []).append(result)
    for group in groups.values():
        first, engines = group[0], " and ".join(dict.fromkeys(result.where for result in group))
        diagnostic = _about(group, code, f", on {engines}: {first.message}")
        diagnostic = replace(diagnostic, engine=first.engine, notes=printed_notes(first.printed))
        for error in first.errors[:1]:
            file, line = (
                (error.file, error.line) if error.file else (diagnostic.file, diagnostic.line)
            )
            notes = diagnostic.notes or error.notes
            diagnostic = replace(diagnostic, file=file, line=line, hint=error.hint, notes=notes)
        yield first.last_write.added_to(diagnostic) if first.last_write else diagnostic


def _mismatches(outcomes: Iterable[Outcome]) -> list[Diagnostic]:
    groups: dict[tuple[object, str], list[Outcome]] = {}
    for outcome in outcomes:
        if outcome.mismatch:
            key = outcome.results[0].case, _PARTICULARS.sub("", outcome.mismatch)
            groups.setdefault(key, []).append(outcome)
    return as_warnings(
        _about([outcome.results[0] for outcome in group], "mismatch", f": {group[0].mismatch}")
        for group in groups.values()
    )


def _about(group: Sequence[Result], code: str, problem: str) -> Diagnostic:
    """An error about one case, which names the first variant and counts the others."""
    case, variant = group[0].case, group[0].variant
    variants = tuple(dict.fromkeys(result.variant or "" for result in group))
    message = f"case '{case.name}'{f', variant {variant}' if variant else ''}{problem}"
    error = Diagnostic(
        "error", code, message, case.file, case.line, kernel=case.suite, variant=variant
    )
    return replace(error, count=len(variants), kernels=variants) if len(variants) > 1 else error


def _skips(outcomes: Iterable[Outcome]) -> Iterator[Diagnostic]:
    """Each reason for skipping once, with the cases that it covers."""
    groups: dict[object, list[Result]] = {}
    partly = set()
    for outcome in outcomes:
        for skip in outcome.skips:
            groups.setdefault(key := (skip.case.file, skip.message), []).append(skip)
            if outcome.status != "skipped":
                partly.add(key)
    for reason, group in groups.items():
        first, names = group[0], list(dict.fromkeys(f"'{skip.case.name}'" for skip in group))
        listed = ", ".join(with_ellipsis(names, _NAMED_CASES))
        engines = " and ".join(dict.fromkeys(skip.where for skip in group))
        where = f" on {engines}" if reason in partly else ""
        yield Diagnostic(
            "note" if first.expected else "warning",
            "skipped",
            f"skipped {plural(len(names), 'case')} ({listed}){where}: {first.message}",
            first.case.file,
            first.case.line,
            kernel=first.case.suite,
        )
