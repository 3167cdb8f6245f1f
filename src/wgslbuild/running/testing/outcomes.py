"""The diagnostics that report a run's outcomes. Variants that share a fault share one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from wgslbuild.base.diagnostics import Diagnostic, plural, with_ellipsis
from wgslbuild.base.grouping import grouped
from wgslbuild.running.cases.scripts import printed_notes
from wgslbuild.running.testing.findings import as_warnings, merge_findings
from wgslbuild.running.testing.judge import Outcome
from wgslbuild.running.testing.results import Result

_NAMED_CASES = 5
# Variants with one wrong number may still differ in their precision, or in how many others are.
_PARTICULARS = re.compile(r", tolerance [^;]*; \d+ of \d+ wrong")


def diagnose(outcomes: Sequence[Outcome], code: str = "test") -> list[Diagnostic]:
    # The first of alike findings stands for them all, so it must not be one that is accepted.
    faulty_first = sorted(outcomes, key=lambda outcome: not any(r.faults for r in outcome.results))
    return [
        *_failures((result for outcome in outcomes for result in outcome.failures), code),
        *as_warnings(_failures((r for outcome in outcomes for r in outcome.doubts), code)),
        *as_warnings(_mismatches(outcomes)),
        *merge_findings(finding for outcome in faulty_first for finding in outcome.findings),
        *_skips(outcomes),
    ]


def _failures(results: Iterable[Result], code: str) -> Iterator[Diagnostic]:
    def fault(result: Result) -> object:
        places = tuple((error.file, error.line) for error in result.errors)
        return result.case, places, _PARTICULARS.sub("", result.message or "")

    for group in grouped(results, fault).values():
        first, engines = group[0], " and ".join(dict.fromkeys(result.where for result in group))
        diagnostic = _about(group, code, f", on {engines}: {first.message}")
        diagnostic = replace(diagnostic, engine=first.engine, notes=printed_notes(first.printed))
        for error in first.errors[:1]:
            place = error if error.file else diagnostic
            diagnostic = replace(diagnostic, file=place.file, line=place.line, hint=error.hint)
            diagnostic = replace(diagnostic, notes=diagnostic.notes or error.notes)
        if written := first.last_write:
            diagnostic = diagnostic.with_related(written.message, written.span)
        yield replace(diagnostic, hint=written.hint) if written else diagnostic


def _mismatches(outcomes: Iterable[Outcome]) -> Iterator[Diagnostic]:
    differing = [(outcome.results[0], outcome.mismatch) for outcome in outcomes if outcome.mismatch]
    for group in grouped(differing, lambda d: (d[0].case, _PARTICULARS.sub("", d[1]))).values():
        yield _about([result for result, _ in group], "mismatch", f": {group[0][1]}")


def _about(group: Sequence[Result], code: str, problem: str) -> Diagnostic:
    """An error about one case, which names the first variant and counts the others."""
    case, variant = group[0].case, group[0].variant
    variants = tuple(dict.fromkeys(result.variant or "" for result in group))
    message = f"case '{case.name}'{f', variant {variant}' if variant else ''}{problem}"
    error = case.diagnostic("error", code, message, variant=variant)
    return replace(error, count=len(variants), kernels=variants) if len(variants) > 1 else error


def _skips(outcomes: Sequence[Outcome]) -> Iterator[Diagnostic]:
    """Gives each reason for skipping once, with the cases that it covers."""
    skips = [(skip, outcome.status) for outcome in outcomes for skip in outcome.skips]
    for group in grouped(skips, lambda pair: (pair[0].case.file, pair[0].message)).values():
        first, names = group[0][0], list(dict.fromkeys(f"'{skip.case.name}'" for skip, _ in group))
        listed = ", ".join(with_ellipsis(names, _NAMED_CASES))
        engines = " and ".join(dict.fromkeys(skip.where for skip, _ in group))
        where = f" on {engines}" if any(status != "skipped" for _, status in group) else ""
        message = f"skipped {plural(len(names), 'case')} ({listed}){where}: {first.message}"
        yield first.case.diagnostic("note" if first.expected else "warning", "skipped", message)
