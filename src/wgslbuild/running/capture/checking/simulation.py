"""Running one dispatch at a time on the simulator, with the data that it really had."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from wgslbuild.running.capture.checking import host_types
from wgslbuild.running.capture.contents import Flow, Known, Output
from wgslbuild.running.capture.folder import Folder
from wgslbuild.running.capture.programs import program_alone
from wgslbuild.running.capture.steps import Launch
from wgslbuild.running.executors.executor import Executor
from wgslbuild.running.executors.protocol import DeviceFault, Skip
from wgslbuild.running.sim.findings import Finding, KernelError
from wgslbuild.webgpu.program import Data

DISPATCH_STEPS = 1_000_000
"""A dispatch that would take more runs on a sample of its workgroups."""
MAX_DISPATCH_BYTES = 512 * 2**20
ALIASED = "writing one part of a buffer through two bindings, which WebGPU forbids"
# What any dispatch costs besides its steps: starting it, and moving its data.
_LEAST_STEPS = 8_000
_BYTES_PER_STEP = 256


class Simulated(NamedTuple):
    findings: Sequence[Finding] = ()
    host_types: Sequence[dict[str, Any]] = ()
    workgroups: tuple[int, int] = 0, 0
    """How many ran, and of how many."""
    skipped: str | None = None
    crash: str | None = None
    cost: int = _LEAST_STEPS


def simulate_launch(
    executor: Executor, launch: Launch, flow: Flow, folder: Folder, known: Known, scale: float
) -> tuple[Simulated, Known]:
    """Its outputs are given only if all its workgroups ran."""
    if launch.is_aliased:  # races between two variables would go unseen
        return Simulated(skipped=ALIASED), {}
    if (size := sum(place.size for place in launch.inputs)) > MAX_DISPATCH_BYTES:
        return Simulated(skipped=f"binding more than {MAX_DISPATCH_BYTES >> 20} MiB"), {}
    program, blobs = program_alone(launch, flow, folder, known)
    starts = (program.resources[str(slot)].start for slot in range(len(launch.bindings)))
    data = [blobs[start.key] for start in starts if isinstance(start, Data)]
    suspects = host_types.suspects(launch, flow.inputs[launch], data)
    options: dict[str, Any] = {"sample_steps": int(DISPATCH_STEPS * scale), "budget": scale / 4}
    if suspects:
        options["observe"] = {"touched": sorted({str(suspect.slot) for suspect in suspects})}
    try:
        execution = executor.run(program, blobs, options)
    except (Skip, KernelError) as reason:
        return Simulated(skipped=str(reason)), {}
    except DeviceFault as fault:
        return Simulated(skipped="ended by a fault of the simulator", crash=str(fault)), {}
    (ran,) = execution.observed["dispatches"]
    simulated = Simulated(
        [finding for finding in execution.findings if finding.code != "limit"],
        list(host_types.confirmed(suspects, execution.observed.get("touched", ()))),
        (ran["workgroups"], ran["total"]),
        ran["skipped"],
        cost=_LEAST_STEPS + ran["steps"] + size // _BYTES_PER_STEP,
    )
    if ran["skipped"] or ran["workgroups"] < ran["total"]:
        return simulated, {}
    return simulated, {Output(launch, n): (0, execution.outputs[str(n)]) for n in launch.outputs}
