"""One request of the config, planned for one device, as data that a host can run with no planner.

docs/calling.md describes the format. The planner is imported only if it has to run.
"""

import struct
from typing import TYPE_CHECKING, NamedTuple, NotRequired, TypedDict

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.refs import entry_digest
from wgslbuild.base.spans import SourceMap
from wgslbuild.inputs.db.query import ByValue, Database, stored_query
from wgslbuild.inputs.db.store import RENDER_STEP
from wgslbuild.inputs.project.requests import OperatorCall
from wgslbuild.packages.folder import PackageFolder
from wgslbuild.packages.hub.planning.request import Tensor, call_request
from wgslbuild.packages.targets import PlanningTarget
from wgslbuild.packages.uses import ENTRY, ShaderUse
from wgslbuild.webgpu.device import Device

if TYPE_CHECKING:
    from wgslbuild.packages.hub.planning.plan import BoundTensor, Plan
    from wgslbuild.packages.package import Package
    from wgslbuild.webgpu.program import Blobs, Program

BUFFER_LIMITS = ("maxStorageBufferBindingSize", "maxBufferSize")


class TensorJson(TypedDict):
    dtype: str
    shape: list[int]
    storage: NotRequired[str]
    packed: NotRequired[bool]
    narrowing: NotRequired[str]


class BufferJson(TypedDict):
    bytes: int
    written: bool


class PipelineJson(TypedDict):
    shader: str
    bindings: list[str]


class PassJson(TypedDict):
    pipeline: int
    resources: list[str | int]
    """By binding: a buffer's name, or an index into `uniforms`."""
    workgroups: list[int]
    submit: NotRequired[bool]


class Steps(TypedDict):
    variant: str
    buffers: dict[str, BufferJson]
    pipelines: list[PipelineJson]
    uniforms: list[list[int]]
    passes: list[PassJson]


class RequestShader(NamedTuple):
    text: str
    file: str
    """Its template, as messages show it."""
    uses: list[ShaderUse[int]]


class PlannedRequest(NamedTuple):
    tensors: dict[str, TensorJson]
    results: list[str]
    steps: Steps
    shaders: dict[str, RequestShader]
    """By digest."""
    warnings: list[Diagnostic]


class Unserved(NamedTuple):
    reasons: list[str]


@stored_query(RENDER_STEP)
def plan_request(
    db: Database,
    folder: PackageFolder,
    call: ByValue[OperatorCall],
    target: ByValue[PlanningTarget],
) -> PlannedRequest | Unserved:
    """Raises `RefusedRequest` for a call that no device could serve."""
    from wgslbuild.packages.lowering import lower
    from wgslbuild.packages.package import open_package
    from wgslbuild.packages.shaders import distinct_passes, use_of

    package = open_package(db, folder)
    plan = _best_plan(package, call.value, target.value.device)
    if isinstance(plan, Unserved):
        return plan
    shaders: dict[str, RequestShader] = {}
    warnings: list[Diagnostic] = []
    for planned in plan.passes:
        if planned.rendered is None:
            raise InputError(f"the template '{planned.shader}' is missing from {package.name}")
    for planned in distinct_passes(plan):
        if planned.rendered and all(planned.dispatch) and (source := folder.source(planned.shader)):
            text, file = planned.rendered.wgsl, source.files[planned.shader].label
            shader = shaders.setdefault(entry_digest(text, ENTRY), RequestShader(text, file, []))
            shader.uses.append(use_of(plan, planned, 0, target.value.profile.name))
            warnings += planned.rendered.rendering.warnings
    program, blobs = lower(package, plan)
    return PlannedRequest(
        {port: _tensor_json(tensor) for port, tensor in plan.tensors.items()},
        list(program.outputs),
        _steps(plan.variant, program, blobs),
        shaders,
        warnings,
    )


@stored_query()
def request_source_map(
    db: Database,
    folder: PackageFolder,
    call: ByValue[OperatorCall],
    target: ByValue[PlanningTarget],
    text: str,
) -> SourceMap:
    from wgslbuild.packages.package import open_package

    plan = _best_plan(open_package(db, folder), call.value, target.value.device)
    assert not isinstance(plan, Unserved)
    return next(p.rendered for p in plan.passes if p.rendered and p.wgsl == text).source_map()


def _best_plan(package: "Package", call: OperatorCall, device: Device) -> "Plan | Unserved":
    from wgslbuild.packages.lowering import NoPlan, best_plan

    inputs = {name: Tensor(t["dtype"], tuple(t["shape"])) for name, t in call.inputs.items()}
    request = call_request(package.manifest, inputs, call.attrs, call.args, call.outputs)
    try:
        return best_plan(package, request, device)
    except NoPlan as error:
        return Unserved(error.reasons)


def _tensor_json(tensor: "BoundTensor") -> TensorJson:
    described: TensorJson = {"dtype": tensor.dtype, "shape": list(tensor.shape)}
    if tensor.storage != tensor.dtype:
        described["storage"] = tensor.storage
    if tensor.packed:
        described["packed"] = True
    if tensor.narrowing:
        described["narrowing"] = tensor.narrowing
    return described


def _steps(variant: str, program: "Program", blobs: "Blobs") -> Steps:
    """The program in the shipped format. It has no clears, as each call gets new buffers."""
    from wgslbuild.packages.lowering import UNIFORMS
    from wgslbuild.webgpu.program import BufferRange, Dispatch, Submit

    block = next(iter(blobs.values()), b"")
    uniforms: dict[BufferRange, int] = {}
    passes: list[PassJson] = []
    for command in program.commands:
        if isinstance(command, Dispatch) and isinstance(command.workgroups, tuple):
            resources: list[str | int] = [
                uniforms.setdefault(b, len(uniforms)) if b.resource == UNIFORMS else b.resource
                for b in command.bindings
            ]
            counts = list(command.workgroups)
            passes.append(
                {"pipeline": command.pipeline, "resources": resources, "workgroups": counts}
            )
        elif isinstance(command, Submit):
            passes[-1]["submit"] = True
    written = program.written
    return {
        "variant": variant,
        "buffers": {
            name: {"bytes": size, "written": name in written}
            for name, size in program.sizes.items()
            if name != UNIFORMS
        },
        "pipelines": [
            {
                "shader": entry_digest(program.code(pipeline), pipeline.entry),
                "bindings": [slot.type for slot in pipeline.layout],
            }
            for pipeline in program.pipelines
        ],
        "uniforms": [
            list(struct.unpack_from(f"<{u.size // 4}I", block, u.offset)) for u in uniforms
        ],
        "passes": passes,
    }
