"""From a package's plan to the job that a device runs, and from its bytes back to arrays."""

import contextlib
import math
from collections.abc import Iterator, Mapping

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.spans import Lines
from wgslbuild.packages.hub.planning.plan import Plan, PlannedPass
from wgslbuild.packages.package import Package
from wgslbuild.running import tensors
from wgslbuild.running.comparison import Tolerance, mismatch
from wgslbuild.running.protocol import Buffer, DeviceFault, Dispatch, Job, Pipeline
from wgslbuild.running.tensors import Array

# Not an identifier, so that no port has this name.
_UNIFORMS = "<uniforms>"
_UNIFORM_ALIGNMENT = 256


def input_bytes(plan: Plan, inputs: Mapping[str, Array]) -> dict[str, bytes]:
    """The same for every variant of one request."""
    return {
        name: tensors.to_bytes(name, array, plan.tensors[name]) for name, array in inputs.items()
    }


def buffer_sizes(plan: Plan) -> dict[str, int]:
    return {
        **{name: tensor.byte_size for name, tensor in plan.tensors.items()},
        **{name: tensor.byte_size for name, tensor in plan.intermediates.items()},
    }


def make_job(package: Package, plan: Plan, expected: Mapping[str, Array] | None = None) -> Job:
    """Outputs are poisoned with a value that `expected` does not hold."""
    buffers: dict[str, Buffer] = {}
    for name, port in plan.tensors.items():
        buffers[name] = {"size": port.byte_size, "fill": None, "clear": False}
        if name not in package.manifest.inputs:
            fill = tensors.poison(tensors.element_type(port.storage), (expected or {}).get(name))
            buffers[name] |= {"fill": fill, "unwritten": len(fill) * math.prod(port.shape)}
    for name, scratch in plan.intermediates.items():
        fill = tensors.scratch_poison(tensors.element_type(scratch.dtype))
        buffers[name] = {"size": scratch.byte_size, "fill": fill, "clear": scratch.zero_init}
        if not scratch.zero_init:
            buffers[name]["unwritten"] = scratch.byte_size

    pipelines = _DistinctPipelines(package)
    uniforms: dict[bytes, int] = {}
    block = bytearray()
    dispatches: list[Dispatch] = []
    for step in plan.passes:
        if not all(step.dispatch):
            continue
        resources = []
        for binding in step.bindings:
            if binding.resource is not None:
                resources.append((binding.resource, 0, buffers[binding.resource]["size"]))
                continue
            if binding.data not in uniforms:
                uniforms[binding.data] = len(block)
                block += binding.data + bytes(-len(binding.data) % _UNIFORM_ALIGNMENT)
            resources.append((_UNIFORMS, uniforms[binding.data], len(binding.data)))
        dispatches.append(
            {
                "pipeline": pipelines.index(step),
                "resources": resources,
                "workgroups": step.dispatch,
                "submit": step.submit_after,
            }
        )
    if block:
        buffers[_UNIFORMS] = {"size": len(block), "fill": bytes(block), "clear": False}
    return {
        "buffers": buffers,
        "pipelines": pipelines.listed,
        "dispatches": dispatches,
        "outputs": [name for name in package.manifest.outputs if name in plan.tensors],
    }


def read_outputs(plan: Plan, data: Mapping[str, bytes]) -> dict[str, Array]:
    """Narrow integers stay whole words, so that a value outside their range shows."""
    return {
        name: tensors.from_bytes(
            raw, tensors.element_type(plan.tensors[name].storage), plan.tensors[name].shape
        )
        for name, raw in data.items()
    }


def wrong_outputs(
    plan: Plan,
    job: Job,
    data: Mapping[str, bytes],
    expected: Mapping[str, Array],
    tolerances: Mapping[str, Tolerance],
) -> str | None:
    actual = read_outputs(plan, data)
    faults = [
        f"output '{name}': {wrong}"
        for name, wanted in expected.items()
        if (wrong := mismatch(actual[name], wanted, tolerances[name], job["buffers"][name]["fill"]))
    ]
    return "; ".join(faults) or None


@contextlib.contextmanager
def compile_errors_placed(plan: Plan) -> Iterator[None]:
    """A shader of the plan that does not compile becomes an error at its template's line."""
    try:
        yield
    except DeviceFault as fault:
        step = next((planned for planned in plan.passes if planned.wgsl == fault.code), None)
        if fault.kind != "compile" or step is None or step.rendered is None:
            raise
        message = f"{step.shader} does not compile: {fault}"
        if fault.place is None:
            raise InputError(message) from None
        place = step.rendered.place(Lines.of(fault.code).offset(*fault.place))
        raise InputError(message, file=place.file, line=place.line) from None


class _DistinctPipelines:
    """The distinct pipelines of a plan, in order of first use."""

    def __init__(self, package: Package) -> None:
        self.listed: list[Pipeline] = []
        self._package = package
        self._indices: dict[tuple[str, ...], int] = {}

    def index(self, step: PlannedPass) -> int:
        if step.wgsl is None:
            raise InputError(
                f"the template '{step.shader}' is missing from {self._package.name}",
                hint=self._package.files.hint_if_missing,
            )
        kinds = [binding.buffer for binding in step.bindings]
        index = self._indices.setdefault((step.wgsl, *kinds), len(self.listed))
        if index == len(self.listed):
            self.listed.append(
                {
                    "code": step.wgsl,
                    "entry": "main",
                    "constants": {},
                    "layout": [(0, number, kind) for number, kind in enumerate(kinds)],
                }
            )
        return index
