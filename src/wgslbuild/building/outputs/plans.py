"""An operator's plan file: its requests, plans and WGSL. See docs/reference/formats.md."""

import json
from collections.abc import Sequence
from typing import Any

from wgslbuild.building.checks.limits import excesses
from wgslbuild.building.runtimes.operators import OperatorPlans
from wgslbuild.building.units.requests import ServedRequest
from wgslbuild.building.units.shader import reflect
from wgslbuild.building.units.unit import NO_CONSTANTS
from wgslbuild.inputs.db.query import Database, stored_query
from wgslbuild.inputs.project.profiles import BUILT_IN_PROFILES
from wgslbuild.packages.folder import PackageFolder
from wgslbuild.packages.plans import BUFFER_LIMITS, PlannedRequest
from wgslbuild.packages.uses import ENTRY
from wgslbuild.webgpu.device import DEFAULT_LIMITS

# A file with no named axis keeps the first format, which every runtime reads.
_FIXED_FORMAT, _RANGE_FORMAT = 1, 2

_EVERY_DEVICE = BUILT_IN_PROFILES["webgpu-compat"].limits


def operator_plans(
    db: Database, folder: PackageFolder, name: str, served: Sequence[ServedRequest]
) -> OperatorPlans:
    requests, contract = [], _contract(db, folder)
    shaders: dict[str, str] = {}
    outputs: dict[tuple[str, str], None] = {}
    for request in served:
        first = request.plans[0][1]
        described = {"tensors": first.tensors, "results": first.results}
        call = request.call._asdict()
        # The plan has refused any name that is neither a port's nor ONNX's.
        ports = {onnx: port for port, onnx in reversed(contract["names"]["inputs"].items())}
        call["inputs"] = {
            given if given in first.tensors else ports[given]: tensor
            for given, tensor in request.call.inputs.items()
        }
        if not request.call.axes:
            del call["axes"]
        requests.append({**call, **described, "plans": _plans(db, request)})
        outputs |= dict.fromkeys((port, first.tensors[port]["dtype"]) for port in first.results)
        for _, plan in request.plans:
            shaders |= {digest: shader.text for digest, shader in plan.shaders.items()}
    document = {
        "format": _RANGE_FORMAT if any(r.call.axes for r in served) else _FIXED_FORMAT,
        "operator": name,
        **contract,
        "requests": requests,
        "shaders": shaders,
    }
    return OperatorPlans(name, json.dumps(document, separators=(",", ":")), tuple(outputs))


@stored_query()
def _contract(db: Database, folder: PackageFolder) -> dict[str, Any]:
    from wgslbuild.packages.package import open_package

    manifest = open_package(db, folder).manifest
    names = {
        "inputs": {name: port.onnx or name for name, port in manifest.inputs.items()},
        "attrs": list(manifest.attributes),
        "args": list(manifest.args),
        "outputs": list(manifest.outputs),
    }
    return {"attributeDefaults": dict(manifest.attribute_defaults), "names": names}


def _plans(db: Database, request: ServedRequest) -> list[dict[str, Any]]:
    """Targets that lead to the same steps share one plan."""
    distinct: list[PlannedRequest] = []
    for _, planned in request.plans:
        if all(planned.steps != other.steps for other in distinct):
            distinct.append(planned)
    plans: list[dict[str, Any]] = []
    for planned in distinct:
        targets = [target for target, other in request.plans if other.steps == planned.steps]
        features, limits = _needs(db, planned)
        plans.append(
            {
                "profiles": list(dict.fromkeys(target.profile.name for target in targets)),
                "requiredFeatures": features,
                "requiredLimits": limits,
                "subgroupSize": min(target.subgroup_size or 0 for target in targets) or None,
                **planned.steps,
            }
        )
    return plans


def _needs(db: Database, planned: PlannedRequest) -> tuple[list[str], dict[str, int]]:
    """The features and limits that a plan uses, which are often less than its profile offers."""
    steps, features = planned.steps, set[str]()
    amounts = [(limit, planned.largest_buffer) for limit in BUFFER_LIMITS]
    for pipeline in steps["pipelines"]:
        # A layout counts all its bindings, whether or not the shader uses them.
        uniforms = pipeline["bindings"].count("uniform")
        amounts.append(("maxUniformBuffersPerShaderStage", uniforms))
        amounts.append(("maxStorageBuffersPerShaderStage", len(pipeline["bindings"]) - uniforms))
    for shader in planned.shaders.values():
        facts = reflect(db, shader.text, NO_CONSTANTS).facts
        if entry := facts and facts["entries"].get(ENTRY):
            features.update(entry["requiredFeatures"])
            demands = excesses(entry, dict.fromkeys(DEFAULT_LIMITS, 0))
            amounts += ((limit, amount) for (limit, amount, _, _), _, _ in demands)
    limits = {limit: amount for limit, amount in sorted(amounts) if amount > _EVERY_DEVICE[limit]}
    return sorted(features), limits
