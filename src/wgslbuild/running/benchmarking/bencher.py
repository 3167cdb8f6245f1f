"""Times the variants of one benchmark case."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from wgslbuild.base.diagnostics import InputError
from wgslbuild.packages.hub.cases import HubCase
from wgslbuild.packages.hub.planning.plan import Plan
from wgslbuild.packages.package import Package
from wgslbuild.running.benchmarking.measurement import Measurement
from wgslbuild.running.eligibility import case_variants, plan_variant
from wgslbuild.running.generators import generate
from wgslbuild.running.jobs import compile_errors_placed, input_bytes, make_job
from wgslbuild.running.outcomes import Outcome
from wgslbuild.running.protocol import Skip
from wgslbuild.running.targets import Target

_UNITS = {"bandwidth": "GB/s", "gflops": "GFLOP/s"}


def with_tunables(case: HubCase, tunables: Mapping[str, Any]) -> HubCase:
    request = replace(case.request, tunables={**case.request.tunables, **tunables})
    return case._replace(request=request)


class Bencher:
    """Its methods raise `TROUBLE`. Each takes tunables to put over the case's own."""

    def __init__(self, package: Package, case: HubCase, target: Target, seconds: float) -> None:
        self.package = package
        self.case = case
        self.target = target
        self.outcome = Outcome(
            package.name, case.name, target.adapter, package.benches.file, case.line
        )
        self._seconds = seconds
        self._inputs: dict[str, bytes] | None = None

    def variants(self, tunables: Mapping[str, Any]) -> list[str]:
        return case_variants(self.package, with_tunables(self.case, tunables), self.target.device)

    def plan(self, variant: str, tunables: Mapping[str, Any]) -> Plan:
        request = with_tunables(self.case, tunables).request
        return plan_variant(self.package, request, self.target.device, variant)

    def measure(self, plan: Plan, tunables: Mapping[str, Any]) -> Measurement:
        work = self._work
        if self._inputs is None:
            arrays = {name: generate(name, tensor) for name, tensor in self.case.inputs.items()}
            self._inputs = input_bytes(plan, arrays)
        job, inputs = make_job(self.package, plan, self._inputs)
        if not job.dispatches:
            raise Skip("it dispatches nothing")
        with compile_errors_placed(plan):
            timing = self.target.submit(lambda gpu: gpu.time(job, inputs, self._seconds)).result()
        return Measurement(
            self.package.name,
            self.case.name,
            plan.variant,
            self.target.adapter,
            plan.variant == plan.selection.winner,
            {**self.case.request.tunables, **tunables},
            timing,
            work,
        )

    @cached_property
    def _work(self) -> list[tuple[str, str, float]]:
        case, work = self.case, []
        for metric in case.metrics:
            amount = self.package.planner.evaluate(
                metric.value, case.request, self.target.device, case.vars
            )
            if type(amount) not in (int, float) or not 0 <= amount < float("inf"):
                raise InputError(f"its {metric.type} metric is {amount!r}, not an amount")
            work.append((metric.name or metric.type, _UNITS[metric.type], float(amount)))
        return work
