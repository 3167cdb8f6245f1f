"""A package's plan on the simulator, and how its outcomes count beside an adapter's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.hashing import content_hash
from wgslbuild.base.spans import SourceMap
from wgslbuild.checks.accepted import set_aside_accepted
from wgslbuild.db.query import Database
from wgslbuild.hub.planning import plan as planning
from wgslbuild.hub.planning.plan import Plan
from wgslbuild.packages.package import Package
from wgslbuild.packages.uses import ENTRY
from wgslbuild.run.findings import (
    as_warnings,
    finding_from_json,
    finding_to_json,
    merge_findings,
    place_finding,
)
from wgslbuild.run.jobs import make_job, wrong_outputs
from wgslbuild.run.outcomes import Outcome, diagnose
from wgslbuild.run.simulation import Simulator
from wgslbuild.run.testing.case_data import CaseData
from wgslbuild.units.shader import shader_of
from wgslbuild.units.unit import Expanded, Unit
from wgslbuild.workspace import Workspace


class _PlannedSource(NamedTuple):
    file: str
    shader: planning.Shader

    @property
    def params(self) -> Mapping[str, Any]:
        return {}

    def expand(self, db: Database, about: str) -> Expanded:
        return Expanded(self.shader.wgsl, {})

    def source_map(self, db: Database) -> SourceMap:
        return self.shader.source_map()


def _units(package: Package, plan: Plan) -> dict[str, Unit]:
    """By their WGSL."""
    passes = {step.rendered.wgsl: (step, step.rendered) for step in plan.passes if step.rendered}
    return {
        wgsl: Unit(
            f"{package.name}/{step.shader}@{content_hash(wgsl.encode())[:7]}",
            "pass",
            _PlannedSource(package.files.label(step.shader), rendered),
            (),
            package.name,
            (ENTRY,),
        )
        for wgsl, (step, rendered) in passes.items()
    }


def simulate_and_compare(
    package: Package, plan: Plan, data: CaseData, simulator: Simulator
) -> dict[str, Any]:
    """The result as JSON. It holds places in the WGSL, which a template's edit may not change."""
    units, expected = _units(package, plan), data.expected.arrays
    job, texts = make_job(package, plan, expected), list(units)
    used = [units[pipeline["code"]] for pipeline in job["pipelines"]]
    shaders = simulator.valid_shaders(simulator.start_checking(used))
    result = simulator.run(job, data.input_bytes, shaders)
    return {
        "wrong": wrong_outputs(plan, job, result.outputs, expected, data.tolerances),
        "findings": [finding_to_json(finding, texts) for finding in result.findings],
        "lines": [sorted(result.lines.get(text, ())) for text in texts],
    }


def with_findings(
    outcome: Outcome, package: Package, plan: Plan, result: Mapping[str, Any], db: Database
) -> Outcome:
    """`result` is from `simulate_and_compare`."""
    units = _units(package, plan)
    shaders = [shader_of(db, unit) for unit in units.values()] if result["findings"] else []
    findings = tuple(
        replace(
            place_finding(finding_from_json(stored, list(units)), shaders),
            variant=outcome.variant,
            params={"case": outcome.case, "variant": outcome.variant},
        )
        for stored in result["findings"]
    )
    executed = dict(zip(units, result["lines"], strict=True))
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
