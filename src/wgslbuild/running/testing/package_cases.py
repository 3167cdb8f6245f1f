"""The cases of a package's `test.json`, as the tester takes them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from wgslbuild.base.hashing import content_hash
from wgslbuild.base.spans import SourceMap
from wgslbuild.building.units.unit import Expanded, Unit
from wgslbuild.inputs.db.query import Database
from wgslbuild.packages.hub.cases import HubCase
from wgslbuild.packages.hub.planning import plan as planning
from wgslbuild.packages.hub.planning.plan import Plan
from wgslbuild.packages.package import Package
from wgslbuild.packages.uses import ENTRY
from wgslbuild.running.eligibility import case_variants, plan_variant
from wgslbuild.running.jobs import compile_errors_placed, make_job, wrong_outputs
from wgslbuild.running.outcomes import TROUBLE, Outcome
from wgslbuild.running.protocol import Adapter
from wgslbuild.running.references import NoReference
from wgslbuild.running.references.library import References
from wgslbuild.running.targets import planning_device
from wgslbuild.running.testing.case_data import CaseData
from wgslbuild.running.testing.trial import Loaded, Suite, Trial
from wgslbuild.webgpu.device import Device


def package_suite(package: Package, cases: Iterable[HubCase], references: References) -> Suite:
    variants = [variant.id for variant in package.manifest.variants]
    wrapped = [_PackageCase(package, case, references) for case in cases]
    return Suite(package.name, package.tests.file, variants, wrapped)


class _PackageCase(NamedTuple):
    package: Package
    case: HubCase
    references: References

    @property
    def name(self) -> str:
        return self.case.name

    def trials(
        self, adapter: Adapter, profile: Device | None, wants: Callable[[str], bool]
    ) -> Iterator[Outcome | Trial]:
        package, case, references = self
        whole = Outcome(package.name, case.name, adapter, package.tests.file, case.line)
        device = planning_device(adapter, profile)
        try:
            variants = case_variants(package, case, device)
        except TROUBLE as trouble:
            yield whole.ended_by(trouble)
            return
        data = None
        for variant in filter(wants, variants):
            outcome = replace(whole, variant=variant)
            try:
                plan = plan_variant(package, case.request, device, variant)
                data = data or CaseData(package, case, plan, references)
                yield _PackageTrial(outcome, package, plan, data)
            except TROUBLE as trouble:
                yield outcome.ended_by(trouble)


class _PackageTrial(NamedTuple):
    outcome: Outcome
    package: Package
    plan: Plan
    data: CaseData

    def hashes(self) -> tuple[str, str]:
        return make_job(self.package, self.plan, {})[0].digest, self.data.key

    def lacking(self) -> NoReference | None:
        return self.data.expected.lacking

    def load(self) -> Loaded:
        expected, tolerances = self.data.expected.arrays, self.data.tolerances
        job, blobs = make_job(self.package, self.plan, self.data.input_bytes, expected)
        check = partial(wrong_outputs, self.plan, job, expected=expected, tolerances=tolerances)
        return Loaded(job, blobs, check if expected else None)

    def units(self) -> dict[str, Unit]:
        package, steps = self.package, self.plan.passes
        passes = {step.rendered.wgsl: (step, step.rendered) for step in steps if step.rendered}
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

    def errors_placed(self) -> AbstractContextManager[None]:
        return compile_errors_placed(self.plan)


class _PlannedSource(NamedTuple):
    file: str
    shader: planning.PassShader

    @property
    def params(self) -> Mapping[str, Any]:
        return {}

    def expand(self, db: Database, about: str) -> Expanded:
        return Expanded(self.shader.wgsl, {})

    def source_map(self, db: Database) -> SourceMap:
        return self.shader.source_map()
