"""Planning one variant for every request that reaches it, down to its distinct shaders."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.inputs.db.query import ByValue, Database, stored_query
from wgslbuild.inputs.db.store import RENDER_STEP
from wgslbuild.packages.folder import PackageFolder
from wgslbuild.packages.hub.dialect.faults import LimitError
from wgslbuild.packages.hub.planning.plan import Plan, PlannedPass
from wgslbuild.packages.hub.planning.planner import SharedPasses
from wgslbuild.packages.hub.planning.request import Request
from wgslbuild.packages.package import Package, open_package
from wgslbuild.packages.targets import PlanningTarget, Targets
from wgslbuild.packages.uses import ShaderUse, Slot
from wgslbuild.webgpu.device import limit_on_buffer


class RenderedVariant(NamedTuple):
    """Requests are known by their index in the list that was given."""

    shaders: dict[str, list[ShaderUse[int]]]
    """By their WGSL."""
    diagnostics: list[tuple[int | None, Diagnostic]]


@stored_query(RENDER_STEP)
def render_variant(
    db: Database,
    folder: PackageFolder,
    variant: str,
    requests: ByValue[list[tuple[Request, str, bool]]],
    profiles: Targets,
) -> RenderedVariant:
    """Each request comes with its target, and whether this variant is the one chosen for it."""
    package = open_package(db, folder)
    (definition,) = (item for item in package.manifest.variants if item.id == variant)
    try:
        for path in definition.shaders():
            package.template(path)
    except InputError as error:
        return RenderedVariant({}, [(None, fault) for fault in error.diagnostics])
    shaders: dict[str, dict[object, ShaderUse[int]]] = {}
    first_at_place: dict[object, tuple[int | None, Diagnostic]] = {}
    shared: SharedPasses = {}
    for index, (request, name, wins) in enumerate(requests.value):
        target = profiles.value[name]
        if index and request is not requests.value[index - 1][0]:
            shared.clear()
        try:
            plan = package.planner.plan(request, target.device, variant, shared)
        except LimitError:
            raise
        except InputError as error:
            faults = error.diagnostics
            # A request that the variant cannot be planned for does no harm while another wins.
            if not wins and faults[0].code != "template":
                faults = [dataclasses.replace(fault, severity="warning") for fault in faults]
        else:
            faults = [*_oversized(package, plan, target)]
            for planned in distinct_passes(plan):
                assert planned.rendered
                faults += planned.rendered.rendering.warnings
                if all(planned.dispatch):  # a pass that is skipped is never compiled
                    use = use_of(plan, planned, index, name)
                    _add(shaders.setdefault(planned.rendered.wgsl, {}), use, id(planned.definition))
        for fault in faults:
            place = fault.severity, fault.code, fault.file, fault.line, fault.column
            first_at_place.setdefault(place, (index, fault))
    uses = {wgsl: list(by_pass.values()) for wgsl, by_pass in shaders.items()}
    return RenderedVariant(uses, list(first_at_place.values()))


def distinct_passes(plan: Plan) -> Sequence[PlannedPass]:
    firsts: dict[object, PlannedPass] = {}
    for planned in plan.passes:
        if planned.rendered:
            firsts.setdefault(
                (id(planned.definition), id(planned.rendered), all(planned.dispatch)), planned
            )
    return list(firsts.values())


def use_of(plan: Plan, planned: PlannedPass, request: int, target: str) -> ShaderUse[int]:
    slots = []
    for binding, definition in zip(planned.bindings, planned.definition.bindings, strict=True):
        buffers = plan.intermediates if binding.scratch else plan.tensors
        size = buffers[binding.resource].byte_size if binding.resource else len(binding.data)
        fields = tuple((field.name, field.type) for field in definition.fields)
        slots.append(Slot(binding.name, binding.buffer, size, request, fields))
    return ShaderUse(
        plan.variant, planned.id, planned.shader, request, target, planned.workgroup_threads, slots
    )


def _add(uses: dict[object, ShaderUse[int]], use: ShaderUse[int], definition: int) -> None:
    """One use for each pass and device is enough, with the smallest buffers that any case has."""
    slots = uses.setdefault((definition, use.target, use.threads), use).slots
    for index, slot in enumerate(use.slots):
        if slot.size < slots[index].size:
            slots[index] = slot


def _oversized(package: Package, plan: Plan, target: PlanningTarget) -> Iterator[Diagnostic]:
    """Reports intermediates too large for a device that the caller's own tensors fit on."""
    if any(limit_on_buffer(tensor.byte_size, target.device) for tensor in plan.tensors.values()):
        return
    (variant,) = (
        candidate for candidate in package.manifest.variants if candidate.id == plan.variant
    )
    for name, scratch in plan.intermediates.items():
        if limit := limit_on_buffer(scratch.byte_size, target.device):
            most = target.device.limits[limit]
            yield package.formulas.document.diagnostic(
                "error",
                "limit",
                variant.intermediates[name].shape.path,
                f"makes '{name}' {scratch.byte_size} bytes;"
                f" the profile '{target.profile.name}' offers {most} ({limit})",
                f"compare its size with device.limits.{limit} in the variant's 'when'",
            )
