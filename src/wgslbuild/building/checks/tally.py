"""Which entries passed, which failed, and which nothing checked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from wgslbuild.base.report import Report
from wgslbuild.building.checks.checker import Checked
from wgslbuild.building.units.unchecked import Unchecked

# With one of these, the module is valid but its pipeline was never made.
_NO_PIPELINE = ("override", "unchecked")


def with_tally(
    report: Report, checked: Sequence[Checked], unchecked: Sequence[Unchecked], verbose: bool
) -> Report:
    """If `verbose`, the report also gives each entry's result."""
    results = _results(report, checked)
    totals = Counter(results.values())
    counts = {
        "entriesPassed": totals["passed"],
        "entriesFailed": totals["failed"],
        "entriesUnchecked": totals["unchecked"] + sum(item.entries for item in unchecked),
        "unchecked": len({item.note.file for item in unchecked}),
    }
    details = report.details | ({"entryResults": results} if verbose else {})
    return replace(report, counts=report.counts | counts, details=details)


def _results(report: Report, checked: Sequence[Checked]) -> dict[str, str]:
    """Returns each entry's result by its key.

    A unit whose entries are unknown counts as one, under its name.
    """
    # By kernel, the entries that its findings are about. `None` stands for all.
    failing: dict[str | None, set[str | None]] = {}
    passed_over: dict[str | None, set[str | None]] = {}
    for finding in report.diagnostics:
        for kernel in finding.kernels or (finding.kernel,):
            if report.strict or finding.severity == "error":
                failing.setdefault(kernel, set()).add(finding.entry)
            if finding.code in _NO_PIPELINE:
                passed_over.setdefault(kernel, set()).add(finding.entry)
    results = {}
    for unit, shader, compiles, by_engine, _ in checked:
        faults, skipped = failing.get(unit.name, ()), passed_over.get(unit.name, ())
        is_judged = next(iter(by_engine.values())) != "unchecked"
        if not (shader and shader.entries) and (faults or not (shader and compiles)):
            results[unit.name] = "failed"
        for entry in shader.entries if shader else ():
            if not compiles or None in faults or entry in faults:
                result = "failed"
            elif not is_judged or None in skipped or entry in skipped:
                result = "unchecked"
            else:
                result = "passed"
            results[f"{unit.name}#{entry}"] = result
    return results
