"""The units of the config's requests: one for each distinct shader that their plans run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.spans import SourceMap
from wgslbuild.building.units.unit import Expanded, Unit
from wgslbuild.inputs.db.query import ByValue, Database
from wgslbuild.inputs.project.config import CONFIG_NAME
from wgslbuild.inputs.project.profiles import BUILT_IN_PROFILES
from wgslbuild.inputs.project.project import Project
from wgslbuild.inputs.project.requests import OperatorCall, RequestConfig
from wgslbuild.packages.folder import PackageFolder
from wgslbuild.packages.planned import with_case_names
from wgslbuild.packages.plans import PlannedRequest, Unserved, plan_request, request_source_map
from wgslbuild.packages.targets import PlanningTarget, targets_for
from wgslbuild.packages.uses import ENTRY, CaseName
from wgslbuild.webgpu.device import DEFAULT_PROFILE

_DIGEST_IN_NAME = 7


class ServedRequest(NamedTuple):
    call: OperatorCall
    plans: list[tuple[PlanningTarget, PlannedRequest]]
    """The most capable target first."""


class RequestUnits(NamedTuple):
    served: list[ServedRequest]
    units: list[Unit]
    diagnostics: list[Diagnostic]


class RequestSource(NamedTuple):
    folder: PackageFolder
    call: ByValue[OperatorCall]
    target: ByValue[PlanningTarget]
    file: str
    text: str
    case: str

    @property
    def params(self) -> Mapping[str, Any]:
        return {"case": self.case, "profile": self.target.value.profile.name}

    def expand(self, db: Database, about: str) -> Expanded:
        return Expanded(self.text, {})

    def source_map(self, db: Database) -> SourceMap:
        return request_source_map(db, self.folder, self.call, self.target, self.text)


def request_units(
    db: Database, project: Project, folder: PackageFolder, requests: Sequence[RequestConfig]
) -> RequestUnits:
    """`requests` are those of one package."""
    targets = _targets(project)
    result = RequestUnits([], [], [])
    units: dict[str, Unit] = {}
    for position, request in enumerate(requests):
        call = ByValue(request.call)
        case = CaseName(f"{CONFIG_NAME}:{request.table.line}", CONFIG_NAME, position)
        try:
            outcomes = [
                (target, plan_request(db, folder, call, ByValue(target), about=case.name))
                for target in targets
            ]
        except InputError as error:
            result.diagnostics.extend(_placed(fault, request) for fault in error.diagnostics)
            continue
        plans = [(target, plan) for target, plan in outcomes if isinstance(plan, PlannedRequest)]
        if fault := _unserved(project, request, outcomes):
            result.diagnostics.append(fault)
        if plans:
            result.served.append(ServedRequest(request.call, plans))
        for target, plan in plans:
            result.diagnostics.extend(plan.warnings)
            for digest, (text, file, anonymous, point) in plan.shaders.items():
                uses = tuple(with_case_names(use, [case]) for use in anonymous)
                if digest not in units:
                    sized = ByValue(request.call.at(point))
                    source = RequestSource(folder, sized, ByValue(target), file, text, case.name)
                    name = f"{uses[0].variant}/{uses[0].pass_id}@{digest[:_DIGEST_IN_NAME]}"
                    name = f"{request.operator}/requests/{name}"
                    units[digest] = Unit(name, "pass", source, (), request.operator, (ENTRY,))
                unit = units[digest]
                devices = unit.devices + (
                    () if target.profile in unit.devices else (target.profile,)
                )
                units[digest] = unit._replace(devices=devices, uses=unit.uses + uses)
    return result._replace(units=list(units.values()))


def _targets(project: Project) -> list[PlanningTarget]:
    """A host takes the first plan that its device can run, so the most capable comes first."""
    own = [profile for name, profile in project.profiles.items() if name not in BUILT_IN_PROFILES]

    def capability(target: PlanningTarget) -> tuple[int, int, bool]:
        limits, defaults = target.profile.limits, DEFAULT_PROFILE.limits
        raised = sum((limits[name] > n) - (limits[name] < n) for name, n in defaults.items())
        return len(target.profile.features), raised, target.subgroup_size is not None

    targets = targets_for([DEFAULT_PROFILE, *own, *project.chosen])
    return sorted(targets.values(), key=capability, reverse=True)


def _placed(fault: Diagnostic, request: RequestConfig) -> Diagnostic:
    """Adds the request's position in the config, since a refusal has no file of its own."""
    return fault if fault.file else replace(fault, file=CONFIG_NAME, line=request.table.line)


def _unserved(
    project: Project,
    request: RequestConfig,
    outcomes: Sequence[tuple[PlanningTarget, PlannedRequest | Unserved]],
) -> Diagnostic | None:
    reasons = {t.profile.name: o.reasons for t, o in outcomes if isinstance(o, Unserved)}
    served = {t.profile.name for t, o in outcomes if not isinstance(o, Unserved)}
    hint = None
    if not served:
        names, problem = list(reasons), "is served on no profile"
        hint = "if it needs a feature or a higher limit, add a [profile.NAME] that has it"
    elif names := [profile.name for profile in project.chosen if profile.name not in served]:
        problem = f"is not served on {', '.join(names)}"
    else:
        return None
    notes = tuple(f"{name}: {reason}" for name in names for reason in reasons[name])
    message = f"this request of {request.operator} {problem}"
    return Diagnostic(
        "error", "request", message, CONFIG_NAME, request.table.line, hint=hint, notes=notes
    )
