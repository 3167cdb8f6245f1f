"""Which variants each case can run on each device, and which cases and variants go unmatched.

This never sees a case's name, position or data, so editing those does not cause new planning.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, InputError, Severity, first_few
from wgslbuild.inputs.db.query import ByValue, Database, stored_query
from wgslbuild.packages.folder import PackageFolder
from wgslbuild.packages.hub.cases import HubCase
from wgslbuild.packages.hub.dialect.faults import LimitError
from wgslbuild.packages.hub.manifest.model import OperatorVariant
from wgslbuild.packages.hub.planning.lint import unknown_names
from wgslbuild.packages.hub.planning.plan import VariantSelection
from wgslbuild.packages.hub.planning.request import RefusedRequest
from wgslbuild.packages.package import Package, open_package
from wgslbuild.packages.targets import PlanningTarget, Targets
from wgslbuild.webgpu.device import unmet

_REASONS_SHOWN = 6


class Reach(NamedTuple):
    """A case that a variant is eligible for, on one device."""

    case: int
    target: str
    wins: bool


class CaseCoverage(NamedTuple):
    errors: list[Diagnostic]
    disagreements: list[str]
    """How the case contradicts the manifest, in ways that planning does not notice."""
    unserved: list[str]
    """The targets on which no variant serves it."""
    reasons: list[str]
    is_expected: bool
    """Whether it is no fault that it is unserved there."""


class VariantCoverage(NamedTuple):
    reaches: dict[str, list[Reach]]
    """By variant."""
    cases: list[CaseCoverage]
    diagnostics: list[Diagnostic]


def anonymous(case: HubCase) -> HubCase:
    """The case, with only what planning depends on."""
    inputs, outputs = (
        {name: tensor._replace(data=None, dist=None) for name, tensor in side.items()}
        for side in (case.inputs, case.outputs)
    )
    return case._replace(name="", index=0, line=0, inputs=inputs, outputs=outputs)


@stored_query("plan")
def measure_coverage(
    db: Database, folder: PackageFolder, cases: ByValue[list[HubCase]], profiles: Targets
) -> VariantCoverage:
    return _Measurer(open_package(db, folder), profiles.value).measure(cases.value)


def misstated_shapes(package: Package, case: HubCase) -> Iterator[str]:
    """How a case's outputs differ from those that a caller would get."""
    ports = package.manifest.outputs
    ruled = tuple(
        name
        for name in case.outputs
        if name in ports and ports[name].shape
        if name not in case.inputs
    )
    given = {name: tensor for name, tensor in case.request.tensors.items() if name not in ruled}
    try:
        request = package.planner.complete(
            dataclasses.replace(case.request, tensors=given, outputs=ruled)
        )
    except RefusedRequest as refusal:
        yield f"states outputs that the manifest cannot infer: {refusal}"
        return
    for name in ruled:
        stated, inferred = list(case.outputs[name].shape), list(request.tensors[name].shape)
        if stated != inferred:
            yield f"gives '{name}' the shape {stated}; the manifest infers {inferred}"


class _Measurer:
    def __init__(self, package: Package, targets: Mapping[str, PlanningTarget]) -> None:
        self._package = package
        self._targets = targets
        self._reaches: dict[str, list[Reach]] = {v.id: [] for v in package.manifest.variants}
        self._obstacles: dict[str, dict[str, None]] = {name: {} for name in self._reaches}

    def measure(self, cases: list[HubCase]) -> VariantCoverage:
        package = self._package
        results = [self._case(index, case) for index, case in enumerate(cases)]
        compiled = {
            name: [reach for reach in reaches if self._targets[reach.target].compiled]
            for name, reaches in self._reaches.items()
        }
        gaps = (self._gap(v, bool(compiled[v.id])) for v in package.manifest.variants)
        unknown = unknown_names(package.manifest, package.formulas)
        return VariantCoverage(compiled, results, [*unknown, *filter(None, gaps)])

    def _case(self, index: int, case: HubCase) -> CaseCoverage:
        errors: list[Diagnostic] = []
        disagreements: list[str] = []
        failures: dict[str, list[str]] = {}
        served, applicable = False, False
        for name, target in self._targets.items():
            if lacking := unmet(case.requires, target.device):
                failures[name] = [f"it {lacking}"]
                continue
            applicable = True
            selection, failures[name] = self._select(case, target, errors)
            if selection is not None:
                self._record(index, case, name, selection)
                if selection.winner and not served:
                    disagreements += self._disagreements(case, target)
                    served = True
        missed = [name for name, why in failures.items() if why and self._targets[name].compiled]
        reasons = ([case.skip] if case.skip else []) + (failures[missed[-1]] if missed else [])
        is_expected = served or not applicable or case.skip is not None
        return CaseCoverage(errors, disagreements, missed, reasons, is_expected)

    def _select(
        self, case: HubCase, target: PlanningTarget, errors: list[Diagnostic]
    ) -> tuple[VariantSelection | None, list[str]]:
        """The selection, and why it has no winner."""
        try:
            selection = self._package.planner.select(case.request, target.device)
        except LimitError:
            raise
        except RefusedRequest as refusal:
            (fault,) = refusal.diagnostics
            return None, [f"{fault.message} ({fault.hint})" if fault.hint else fault.message]
        except InputError as error:
            if case.skip is None and target.compiled:
                errors += error.diagnostics
            return None, [error.diagnostics[0].message]
        reasons = [f"{name}: {reason}" for name, reason in selection.rejected.items()]
        return selection, [] if selection.winner else first_few(reasons, _REASONS_SHOWN)

    def _record(self, index: int, case: HubCase, target: str, selection: VariantSelection) -> None:
        for name, reaches in self._reaches.items():
            if name not in selection.eligible and name not in selection.superseded:
                self._obstacles[name][selection.rejected[name]] = None
            elif case.skip is None:
                reaches.append(Reach(index, target, name == selection.winner))

    def _disagreements(self, case: HubCase, target: PlanningTarget) -> Iterator[str]:
        yield from misstated_shapes(self._package, case)
        for metric in case.metrics:
            try:
                self._package.planner.evaluate(metric.value, case.request, target.device, case.vars)
            except InputError as error:
                yield f"has a faulty metric: {error}"

    def _gap(self, variant: OperatorVariant, compiled: bool) -> Diagnostic | None:
        reaches = self._reaches[variant.id]
        severity: Severity = "note" if reaches else "warning"
        hint = None
        if not reaches:
            problem, hint = "is reached by no case, so it is not compiled", "add a case for it"
        elif not compiled:
            problem = "is reached by no case on the chosen profiles, so it is not compiled"
        elif not any(reach.wins for reach in reaches):
            problem = "is eligible for some cases, and chosen for none"
        else:
            return None
        document = self._package.formulas.document
        return Diagnostic(
            severity,
            "unchosen" if compiled else "unreached",
            f"the variant '{variant.id}' {problem}",
            document.file,
            *document.place(variant.path),
            variant=variant.id,
            hint=hint,
            notes=()
            if compiled
            else tuple(first_few(list(self._obstacles[variant.id]), _REASONS_SHOWN)),
        )
