"""The cases of a package's `test.json` and `bench.json`."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.hashing import content_hash
from wgslbuild.base.spans import SourceMap
from wgslbuild.building.units.unit import Expanded, Unit
from wgslbuild.inputs.db.query import Database
from wgslbuild.packages.folder import BENCHES
from wgslbuild.packages.hub.cases import HubCase
from wgslbuild.packages.hub.planning.plan import PassShader, Plan
from wgslbuild.packages.lowering import lower
from wgslbuild.packages.package import Package
from wgslbuild.packages.uses import ENTRY
from wgslbuild.running.cases import tensors
from wgslbuild.running.cases.case import TROUBLE, Attempt, Case, LazyBlobs, Trial, Wants, tried
from wgslbuild.running.cases.eligibility import case_variants
from wgslbuild.running.cases.package_data import CaseData, output_field
from wgslbuild.running.cases.references.library import References
from wgslbuild.webgpu.device import Device
from wgslbuild.webgpu.program import Data, Garbage, Start, Unwritten

_UNITS = {"bandwidth": "GB/s", "gflops": "GFLOP/s"}


@dataclass(frozen=True, eq=False)
class PackageCase(Case):
    package: Package
    contents: HubCase
    references: References
    is_benchmark: bool
    """A benchmark has metrics, and no expected values."""

    def with_tunables(self, tunables: Mapping[str, Any]) -> "PackageCase":
        request = self.contents.request
        request = replace(request, tunables={**request.tunables, **tunables})
        return replace(self, contents=self.contents._replace(request=request))

    def attempts(self, devices: Mapping[str, Device], wants: Wants) -> Iterator[Attempt]:
        engines: dict[str, list[str]] = {}
        refusals: dict[str, Trial | Exception] = {}
        for engine, device in devices.items():
            try:
                for variant in filter(wants, case_variants(self.package, self.contents, device)):
                    engines.setdefault(variant, []).append(engine)
            except TROUBLE as trouble:
                refusals[engine] = trouble
        if refusals:
            yield Attempt(None, refusals)
        shared: dict[str, CaseData] = {}
        for variant, able in engines.items():
            trials = {e: tried(self._trial, variant, devices[e], shared) for e in able}
            yield Attempt(variant, trials)

    def _trial(self, variant: str, device: Device, shared: dict[str, CaseData]) -> Trial:
        package, case = self.package, self.contents
        plan = package.planner.plan(case.request, device, variant)
        data = shared.setdefault(repr(plan.tensors), CaseData(package, case, plan, self.references))
        inputs = {n: (key, partial(data.input_bytes, n)) for n, key in data.input_keys.items()}
        trial = plan_trial(package, plan, inputs)
        if self.is_benchmark:
            return replace(trial, params=case.request.tunables, work=list(self._work(device)))
        return replace(trial, key=data.key, expected=lambda: data.expected)

    def _work(self, device: Device) -> Iterator[tuple[str, str, float]]:
        case = self.contents
        for metric in case.metrics:
            amount = self.package.planner.evaluate(metric.value, case.request, device, case.vars)
            if type(amount) not in (int, float) or not 0 <= amount < math.inf:
                raise InputError(f"its {metric.type} metric is {amount!r}, not an amount")
            yield metric.name or metric.type, _UNITS[metric.type], float(amount)


def package_cases(package: Package, file: str, references: References) -> list[PackageCase]:
    suite, is_benchmark = package.suite(file), file == BENCHES
    return [
        PackageCase(package.name, c.name, suite.file, c.line, package, c, references, is_benchmark)
        for c in suite.cases
    ]


def plan_trial(
    package: Package, plan: Plan, inputs: Mapping[str, tuple[str, bytes | Callable[[], bytes]]]
) -> Trial:
    """The plan's program on these inputs, each a key and its bytes. Other buffers are poisoned."""
    program, uniforms = lower(package, plan)
    starts: dict[str, Start] = {name: Data(key) for name, (key, _) in inputs.items()}
    for name, port in plan.tensors.items():
        if name not in package.manifest.inputs:
            pattern = tensors.poison(tensors.element_type(port.storage))
            starts[name] = Unwritten(pattern, len(pattern) * math.prod(port.shape))
    for name, scratch in plan.intermediates.items():
        # It differs from an output's, so that copying it there does not look like writing nothing.
        usual = tensors.poison(tensors.element_type(scratch.dtype))
        pattern = (int.from_bytes(usual, "little") - 1).to_bytes(len(usual), "little")
        starts[name] = Garbage(pattern, scratch.byte_size)
    return Trial(
        program.starting_with(starts),
        LazyBlobs({**uniforms, **dict(inputs.values())}),
        plan_units(package, plan),
        fields={name: [output_field(name, plan.tensors[name])] for name in program.outputs},
        preferred=plan.variant == plan.selection.winner,
    )


def plan_units(package: Package, plan: Plan) -> dict[str, Unit]:
    """A unit for each distinct shader of the plan, by its WGSL."""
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


class _PlannedSource(NamedTuple):
    file: str
    shader: PassShader

    @property
    def params(self) -> Mapping[str, Any]:
        return {}

    def expand(self, db: Database, about: str) -> Expanded:
        return Expanded(self.shader.wgsl, {})

    def source_map(self, db: Database) -> SourceMap:
        return self.shader.source_map()
