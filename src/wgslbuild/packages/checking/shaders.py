"""Planning one variant for every case that reaches it, down to its distinct shaders."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.hub.dialect.faults import LimitError
from wgslbuild.hub.planning.plan import Plan, PlannedPass
from wgslbuild.packages.checking.conformance import Slot, Use
from wgslbuild.packages.checking.targets import Target
from wgslbuild.packages.package import Package


def render_variant(
    package: Package, variant: str, outline: Mapping[str, Any], targets: Mapping[str, Target]
) -> dict[str, Any]:
    """JSON data: each distinct WGSL text with its `Use`s, and diagnostics."""
    found: list[Diagnostic] = []
    for path in outline["shaders"]:
        try:
            package.template(path)
        except InputError as error:
            found += error.diagnostics
    shaders: dict[str, dict[object, Use]] = {}
    for suite, index, target, wins in () if found else outline["uses"]:
        case = package.suite(suite).cases[index]
        device = targets[target].device
        try:
            plan = package.planner.plan(case.request, device, variant)
        except LimitError:
            raise
        except InputError as error:
            # A request that the variant cannot be planned for does no harm while another wins.
            harmless = not wins and error.diagnostics[0].code != "template"
            faults = [
                dataclasses.replace(each, severity="warning") if harmless else each
                for each in error.diagnostics
            ]
        else:
            faults = [*_oversized(package, plan, targets[target])]
            for planned in _distinct_passes(plan):
                assert planned.rendered
                faults += planned.rendered.rendering.warnings
                if all(planned.dispatch):  # a pass that is skipped is never compiled
                    use = _use(plan, planned, [suite, index], case.name, target)
                    _add(shaders.setdefault(planned.rendered.wgsl, {}), use, id(planned.definition))
        where: dict[str, Any] = {
            "kernel": f"{package.name}/{variant}",
            "params": {"case": case.name, "profile": target},
        }
        found += (dataclasses.replace(each, **where) for each in faults)
    return {
        "shaders": [[wgsl, list(uses.values())] for wgsl, uses in shaders.items()],
        "diagnostics": [each.to_json() for each in _first_of_each_place(found)],
    }


def _distinct_passes(plan: Plan) -> Sequence[PlannedPass]:
    firsts: dict[object, PlannedPass] = {}
    for planned in plan.passes:
        if planned.rendered:
            firsts.setdefault(
                (id(planned.definition), id(planned.rendered), all(planned.dispatch)), planned
            )
    return list(firsts.values())


def _use(plan: Plan, planned: PlannedPass, case_at: list[Any], case: str, target: str) -> Use:
    slots: list[Slot] = []
    for binding, definition in zip(planned.bindings, planned.definition.bindings, strict=True):
        buffers = plan.intermediates if binding.scratch else plan.tensors
        slots.append(
            {
                "name": binding.name,
                "buffer": binding.buffer,
                "bytes": buffers[binding.resource].byte_size
                if binding.resource
                else len(binding.data),
                "fields": [[field.name, field.type] for field in definition.fields],
            }
        )
    return {
        "variant": plan.variant,
        "passId": planned.id,
        "template": planned.shader,
        "caseAt": case_at,
        "case": case,
        "target": target,
        "threads": planned.workgroup_threads,
        "slots": slots,
    }


def _add(uses: dict[object, Use], use: Use, definition: int) -> None:
    """One use for each pass and device is enough, with the smallest buffers that any case has."""
    known = uses.setdefault((definition, use["target"], use["threads"]), use)
    for slot, other in zip(known["slots"], use["slots"], strict=True):
        if other["bytes"] < slot["bytes"]:
            slot["bytes"], slot["case"] = other["bytes"], use["case"]


def _oversized(package: Package, plan: Plan, target: Target) -> Iterator[Diagnostic]:
    """Intermediates too large for a device that the caller's own tensors fit on."""
    limit = min(
        ("maxStorageBufferBindingSize", "maxBufferSize"), key=target.device.limits.__getitem__
    )
    most = target.device.limits[limit]
    if any(tensor.byte_size > most for tensor in plan.tensors.values()):
        return
    (variant,) = (each for each in package.manifest.variants if each.id == plan.variant)
    for name, scratch in plan.intermediates.items():
        if scratch.byte_size > most:
            yield package.formulas.document.diagnostic(
                "error",
                "limit",
                variant.intermediates[name].shape.path,
                f"makes '{name}' {scratch.byte_size} bytes;"
                f" the profile '{target.profile.name}' offers {most} ({limit})",
                f"compare its size with device.limits.{limit} in the variant's 'when'",
            )


def _first_of_each_place(found: list[Diagnostic]) -> list[Diagnostic]:
    firsts: dict[object, Diagnostic] = {}
    for each in found:
        firsts.setdefault((each.severity, each.code, each.file, each.line, each.column), each)
    return list(firsts.values())
