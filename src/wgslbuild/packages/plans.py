"""One request of the config, planned for one device, as data that a host can run with no planner.

docs/reference/formats.md describes the format. The planner is imported only if it has to run.
"""

import struct
from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired, TypedDict

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.refs import entry_digest
from wgslbuild.base.spans import SourceMap
from wgslbuild.inputs.db.query import ByValue, Database, stored_query
from wgslbuild.inputs.db.store import RENDER_STEP
from wgslbuild.inputs.project.requests import OperatorCall, Point
from wgslbuild.packages.folder import PackageFolder
from wgslbuild.packages.targets import PlanningTarget
from wgslbuild.packages.uses import ENTRY, ShaderUse

if TYPE_CHECKING:
    from wgslbuild.packages.hub.planning.plan import BoundTensor, PassShader, Plan, PlannedPass
    from wgslbuild.packages.package import Package
    from wgslbuild.webgpu.program import Blobs, Program

BUFFER_LIMITS = ("maxStorageBufferBindingSize", "maxBufferSize")


class TensorJson(TypedDict):
    dtype: str
    shape: NotRequired[list[int]]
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
    point: Point
    """Sizes of the named axes that lead to it."""


class PlannedRequest(NamedTuple):
    tensors: dict[str, TensorJson]
    results: list[str]
    steps: dict[str, Any]
    """`Steps`, or with named axes the terms and cases that give them."""
    largest_buffer: int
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
    from wgslbuild.packages.lowering import NoPlan
    from wgslbuild.packages.package import open_package

    plan = _plan_range if call.value.axes else _plan_fixed
    try:
        return plan(open_package(db, folder), call.value, target.value)
    except NoPlan as error:
        return Unserved(error.reasons)


def _plan_fixed(package: "Package", call: OperatorCall, target: PlanningTarget) -> PlannedRequest:
    from wgslbuild.packages.lowering import buffer_sizes, lower, plan_call
    from wgslbuild.packages.shaders import distinct_passes

    plan = plan_call(package, call, target.device)
    program, blobs = lower(package, plan)
    passes = [planned for planned in distinct_passes(plan) if all(planned.dispatch)]
    return PlannedRequest(
        {port: _tensor_json(tensor) for port, tensor in plan.tensors.items()},
        list(program.outputs),
        {**_steps(plan.variant, program, blobs)},
        max(buffer_sizes(plan).values(), default=0),
        *_shaders(package, target, [({}, plan, passes)]),
    )


def _plan_range(package: "Package", call: OperatorCall, target: PlanningTarget) -> PlannedRequest:
    from wgslbuild.packages.ranges import cover

    pipelines: list[PipelineJson] = []

    def index_of(planned: "PlannedPass") -> int:
        shader = entry_digest(_rendered(package, planned).wgsl, ENTRY)
        pipeline = PipelineJson(shader=shader, bindings=[b.buffer for b in planned.bindings])
        if pipeline not in pipelines:
            pipelines.append(pipeline)
        return pipelines.index(pipeline)

    steps, passes, largest_buffer = cover(package, call, target.device, index_of)
    tensors = {port: _tensor_json(tensor) for port, tensor in passes[0][1].tensors.items()}
    for tensor in tensors.values():
        del tensor["shape"]
    return PlannedRequest(
        tensors,
        [port for port in package.manifest.outputs if port in tensors],
        {"pipelines": pipelines, **steps},
        largest_buffer,
        *_shaders(package, target, passes),
    )


def _rendered(package: "Package", planned: "PlannedPass") -> "PassShader":
    if planned.rendered is None:
        raise InputError(f"the template '{planned.shader}' is missing from {package.name}")
    return planned.rendered


def _shaders(
    package: "Package",
    target: PlanningTarget,
    plans: "list[tuple[Point, Plan, list[PlannedPass]]]",
) -> tuple[dict[str, RequestShader], list[Diagnostic]]:
    from wgslbuild.packages.shaders import use_of

    shaders: dict[str, RequestShader] = {}
    warnings: list[Diagnostic] = []
    for point, plan, passes in plans:
        for planned in passes:
            text, rendering = _rendered(package, planned)
            source = package.files.source(planned.shader)
            assert source
            first = RequestShader(text, source.files[planned.shader].label, [], point)
            shader = shaders.setdefault(entry_digest(text, ENTRY), first)
            # A range's first plan with a shader has its smallest buffers.
            if shader.point == point:
                shader.uses.append(use_of(plan, planned, 0, target.profile.name))
                warnings += rendering.warnings
    return shaders, warnings


@stored_query()
def request_source_map(
    db: Database,
    folder: PackageFolder,
    call: ByValue[OperatorCall],
    target: ByValue[PlanningTarget],
    text: str,
) -> SourceMap:
    from wgslbuild.packages.lowering import plan_call
    from wgslbuild.packages.package import open_package

    plan = plan_call(open_package(db, folder), call.value, target.value.device)
    return next(p.rendered for p in plan.passes if p.rendered and p.wgsl == text).source_map()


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
