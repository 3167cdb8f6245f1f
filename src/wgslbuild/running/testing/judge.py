"""Decides what the engines' results for one case and variant mean. Every command asks here."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.grouping import grouped
from wgslbuild.running.testing.findings import as_warnings
from wgslbuild.running.testing.results import Result, Status


class Rules(NamedTuple):
    findings_fail: bool
    """Whether the simulator's findings keep their severity. Otherwise they are warnings."""
    has_adapter: bool
    """Whether any engine has an adapter. What the simulator skips is then only a note."""


class Outcome(NamedTuple):
    status: Status
    results: list[Result]
    """Each engine's result. The simulator's is marked as failed if its findings fail it."""
    failures: list[Result]
    """The results to report as errors."""
    doubts: list[Result]
    """The results to report as warnings: the simulator could not run what an adapter passed."""
    skips: list[Result]
    findings: list[Diagnostic]
    mismatch: str | None
    """How two engines that both ran disagree."""


def judge(results: Sequence[Result], rules: Rules) -> Outcome:
    """Adapters decide whether the numbers are right. If none ran the trial, the simulator does."""
    on_adapters = [result for result in results if not result.is_simulated]
    statuses = {result.status for result in on_adapters}
    adapter_ran = bool(statuses - {"skipped"})
    failures = [result for result in on_adapters if result.status == "failed"]
    skips = [result for result in on_adapters if result.status == "skipped"]
    judged, doubts = list(on_adapters), []
    findings: list[Diagnostic] = []
    for result in (result for result in results if result.is_simulated):
        if adapter_ran and result.failure == "step-limit":  # the adapter showed whether it ends
            loop = result.errors[0]
            result = result.skipped(f"{loop.file}:{loop.line}: {loop.message}")
        if result.status == "failed" and (not adapter_ran or result.failure == "crash"):
            failures.append(result)
        elif result.failure == "error" and not failures:
            doubts.append(result)
        elif result.status == "skipped" and statuses <= {"passed"}:
            skips.append(replace(result, expected=result.expected or rules.has_adapter))
        if not adapter_ran:
            statuses.add(result.status)
        findings += result.findings if rules.findings_fail else as_warnings(result.findings)
        if rules.findings_fail and result.faults:
            statuses.add("failed")
            if result.status != "failed":
                message = f"the simulator found: {', '.join(result.faults)}"
                result = replace(result, status="failed", message=message)
        judged.append(result)
    remarks = results[0].remarks
    if failures or any(remark.severity == "error" for remark in remarks):
        statuses.add("failed")
    return Outcome(
        _worst(statuses), judged, failures, doubts, skips, [*remarks, *findings], _mismatch(results)
    )


def _mismatch(results: Sequence[Result]) -> str | None:
    right = [result.engine for result in results if result.status == "passed"]
    wrong = [result for result in results if result.failure == "numbers"]
    if right and wrong:
        # An adapter's wrong numbers are an error, which already gives them.
        detail = f": {wrong[0].message}" if wrong[0].is_simulated else ""
        others = " or ".join(result.engine for result in wrong)
        return f"the outputs are right on {' and '.join(right)}, but not on {others}{detail}"
    return next((result.difference for result in results if result.difference), None)


def judge_all(results: Iterable[Result], rules: Rules) -> list[Outcome]:
    """Judges each case, variant and profile."""
    trials = grouped(results, lambda r: (r.case, r.variant, r.adapter["profile"]))
    return [judge(alike, rules) for alike in trials.values()]


def count(outcomes: Iterable[Outcome]) -> dict[str, int]:
    """Each pair of a case and a variant counts once, however many profiles it ran under.

    The passes that checked less are counted again, if there are any: as `uncompared` if nothing
    was expected, and as `unsimulated` if the simulator could not look for races and bad indices.
    """
    pairs = grouped(outcomes, lambda outcome: (outcome.results[0].case, outcome.results[0].variant))
    planned = {case for case, variant in pairs if variant is not None}
    counts = Counter({"passed": 0, "failed": 0, "skipped": 0})
    for (case, variant), alike in pairs.items():
        status = _worst({outcome.status for outcome in alike})
        if status == "skipped" and variant is None and case in planned:
            continue  # one engine could not run the case, and another could
        counts[status] += 1
        results = [r for outcome in alike for r in outcome.results if status == "passed"]
        if not all(result.has_expected_values for result in results):
            counts["uncompared"] += 1
        if any(r.is_simulated and not r.executed and r.status != "passed" for r in results):
            counts["unsimulated"] += 1
    return dict(counts)


def _worst(statuses: set[Status]) -> Status:
    return "failed" if "failed" in statuses else "passed" if "passed" in statuses else "skipped"
