"""A package's plan on the simulator, and how its outcomes count beside an adapter's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.checks.accepted import set_aside_accepted
from wgslbuild.building.units.shader import shader_of
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.db.query import Database
from wgslbuild.running.findings import (
    as_warnings,
    finding_from_json,
    finding_to_json,
    merge_findings,
    place_finding,
)
from wgslbuild.running.outcomes import Outcome, diagnose
from wgslbuild.running.simulation import Simulator
from wgslbuild.running.testing.trial import Trial


def simulate_and_compare(trial: Trial, simulator: Simulator) -> dict[str, Any]:
    """The result as JSON. It holds places in the WGSL, which a template's edit may not change."""
    units, (job, inputs, check) = trial.units(), trial.load()
    used = [units[module.code] for module in job.modules]
    result = simulator.run(job, inputs, simulator.valid_shaders(simulator.start_checking(used)))
    return {
        "wrong": check(result.outputs) if check else None,
        "findings": [finding_to_json(finding, list(units)) for finding in result.findings],
        "lines": [sorted(result.lines.get(text, ())) for text in units],
    }


def with_findings(
    outcome: Outcome, units: Mapping[str, Unit], result: Mapping[str, Any], db: Database
) -> Outcome:
    """`result` is from `simulate_and_compare`."""

    def with_case(fault: Diagnostic) -> Diagnostic:
        if outcome.entry:  # its variants are kernels, and the report merges what those share
            return replace(fault, params={"case": outcome.case, **(fault.params or {})})
        params = {"case": outcome.case, "variant": outcome.variant}
        return replace(fault, variant=outcome.variant, params=params)

    shaders = [shader_of(db, unit) for unit in units.values()] if result["findings"] else []
    findings = tuple(
        with_case(place_finding(finding_from_json(stored, list(units)), shaders))
        for stored in result["findings"]
    )
    executed = list(zip(units.values(), result["lines"], strict=True))
    return replace(outcome, findings=findings, executed=executed)


def failed_by_findings(workspace: Workspace, outcome: Outcome) -> Outcome:
    """An error that has not been accepted fails a case whatever its numbers are."""
    if outcome.status == "failed" or not outcome.findings:
        return outcome
    remaining, _ = set_aside_accepted(workspace.db, workspace.project, list(outcome.findings))
    codes = sorted({fault.code for fault in remaining if fault.severity == "error"})
    if not codes:
        return outcome
    return replace(outcome, status="failed", message=f"the simulator found: {', '.join(codes)}")


def findings_of(outcomes: Sequence[Outcome]) -> list[Diagnostic]:
    return merge_findings(finding for outcome in outcomes for finding in outcome.findings)


def second_opinion(
    simulated: Sequence[Outcome], on_adapters: Sequence[Outcome]
) -> list[Diagnostic]:
    """The simulator's failures as warnings and its skips as notes, unless an adapter has them."""
    known = {(o.file, o.case, o.variant) for o in on_adapters if o.status != "passed"}
    new = [
        outcome
        for outcome in simulated
        if (outcome.file, outcome.case, outcome.variant) not in known
    ]
    return as_warnings(diagnose((replace(outcome, expected=True) for outcome in new), "test"))
