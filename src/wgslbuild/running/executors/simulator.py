"""The child process that runs the simulator, on WGSL that a compiler has already accepted."""

import gc
from typing import Any

from wgslbuild.base.channel import Channel
from wgslbuild.running.executors.protocol import DeviceFault, Execution, Skip, describe_simulator
from wgslbuild.running.executors.serving import serve_backend
from wgslbuild.running.sim.findings import Finding, KernelError, NotSimulated, Site
from wgslbuild.running.sim.simulator import STEP_LIMIT, refuse_if_too_large, simulate
from wgslbuild.webgpu.device import SUBGROUP_SIZES, Device
from wgslbuild.webgpu.program import Blobs, Program

_PER_DIMENSION = "maxComputeWorkgroupsPerDimension"


class SimulatorBackend:
    def __init__(self, profile: Device | None) -> None:
        self._limits = describe_simulator(profile)["device"]["limits"]
        smallest, largest = profile.subgroup_sizes if profile else SUBGROUP_SIZES
        self._sizes = [2**power for power in range(smallest.bit_length() - 1, largest.bit_length())]

    def admit(self, program: Program, blobs: Blobs, options: Any) -> None:
        refuse_if_too_large(program, sampling=options.get("sample_steps") is not None)

    def run(self, program: Program, blobs: Blobs, options: dict[str, Any]) -> Execution:
        """The option `budget` scales the step limit. The others are arguments of `simulate`."""
        options.setdefault("subgroup_sizes", self._sizes)
        step_limit = int(STEP_LIMIT * options.pop("budget", 1))
        result = simulate(program, blobs, step_limit=step_limit, **options)
        limit = self._limits[_PER_DIMENSION]
        for dispatch in program.dispatches:
            if isinstance(counts := dispatch.workgroups, tuple) and (count := max(counts)) > limit:
                message = f"it dispatches {count:,} workgroups, and {_PER_DIMENSION} is {limit:,}"
                site = Site(program.code(program.pipelines[dispatch.pipeline]), 0, 0, 1)
                result.findings.append(Finding("limit", "warning", message, site))
        return Execution(**result._asdict())

    def explain(self, error: Exception) -> Exception:
        if isinstance(error, KernelError):
            return error
        if isinstance(error, NotSimulated):
            return Skip(str(error))
        if isinstance(error, MemoryError):
            return Skip("too large for the host's memory")
        return DeviceFault("crash", f"the simulator itself failed: {error!r}")


def serve(channel: Channel) -> None:
    # Loading a kernel makes many objects and no cycles, so frequent collections find nothing.
    gc.freeze()
    gc.set_threshold(100_000)
    serve_backend(channel, lambda _, profile: SimulatorBackend(profile))
