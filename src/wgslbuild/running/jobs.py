"""From a package's plan to the job that a device runs, and from its bytes back to arrays."""

import contextlib
import math
from collections.abc import Iterator, Mapping

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.spans import Lines
from wgslbuild.packages.hub.planning.plan import Plan
from wgslbuild.packages.lowering import lower
from wgslbuild.packages.package import Package
from wgslbuild.running import tensors
from wgslbuild.running.comparison import Tolerance, mismatch
from wgslbuild.running.protocol import DeviceFault
from wgslbuild.running.tensors import Array
from wgslbuild.webgpu.program import Blobs, Data, Garbage, Program, Start, Unwritten


def input_bytes(plan: Plan, inputs: Mapping[str, Array]) -> dict[str, bytes]:
    """The same for every variant of one request."""
    return {
        name: tensors.to_bytes(name, array, plan.tensors[name]) for name, array in inputs.items()
    }


def make_job(
    package: Package,
    plan: Plan,
    inputs: Mapping[str, bytes],
    expected: Mapping[str, Array] | None = None,
) -> tuple[Program, Blobs]:
    """Outputs are poisoned with a value that `expected` does not hold."""
    program, blobs = lower(package, plan)
    starts: dict[str, Start] = {name: Data.stored_in(blobs, data) for name, data in inputs.items()}
    for name, port in plan.tensors.items():
        if name not in package.manifest.inputs:
            fill = tensors.poison(tensors.element_type(port.storage), (expected or {}).get(name))
            starts[name] = Unwritten(fill, len(fill) * math.prod(port.shape))
    for name, scratch in plan.intermediates.items():
        fill = tensors.scratch_poison(tensors.element_type(scratch.dtype))
        starts[name] = Garbage(fill, scratch.byte_size)
    return program.starting_with(starts), blobs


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
    job: Program,
    data: Mapping[str, bytes],
    expected: Mapping[str, Array],
    tolerances: Mapping[str, Tolerance],
) -> str | None:
    actual = read_outputs(plan, data)
    faults = [
        f"output '{name}': {wrong}"
        for name, wanted in expected.items()
        if (
            wrong := mismatch(
                actual[name],
                wanted,
                tolerances[name],
                getattr(job.resources[name].start, "pattern", None),
            )
        )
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
