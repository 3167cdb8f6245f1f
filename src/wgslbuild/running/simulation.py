"""The simulator as an engine: what it offers, and running a job whose WGSL Dawn has accepted."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from wgslbuild.base.diagnostics import InputError
from wgslbuild.building.checks.accepted import SIMULATOR
from wgslbuild.building.checks.checker import Checker, Started
from wgslbuild.building.units.shader import Shader
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.project.options import Options
from wgslbuild.running.findings import place_finding
from wgslbuild.running.protocol import LANGUAGE_FEATURES, Adapter, Skip
from wgslbuild.running.sim.findings import Finding, KernelError, NotSimulated, Site
from wgslbuild.webgpu.device import DEFAULT_LIMITS, SUBGROUP_SIZES, Device
from wgslbuild.webgpu.program import Blobs, Program

if TYPE_CHECKING:
    from wgslbuild.running.sim.simulator import Result

_SHARE_BESIDE_ADAPTER = 0.125
_PER_DIMENSION = "maxComputeWorkgroupsPerDimension"
_FEATURES = frozenset(("shader-f16", "subgroups", "subgroup-size-control"))
# Those of a large desktop GPU, so that a kernel for any device can run.
_LIMITS = {
    **DEFAULT_LIMITS,
    "maxBindGroups": 8,
    "maxBufferSize": 2**32,
    "maxStorageBufferBindingSize": 2**32,
    "maxStorageBuffersPerShaderStage": 64,
    "maxComputeWorkgroupStorageSize": 2**16,
    "maxComputeInvocationsPerWorkgroup": 1024,
    "maxComputeWorkgroupSizeX": 1024,
    "maxComputeWorkgroupSizeY": 1024,
}


class Simulator:
    """It runs in this process. Close it, since it may have started Dawn."""

    def __init__(self, workspace: Workspace, profile: Device | None = None) -> None:
        self.beside_adapter = False
        """True if an adapter runs the job too. The simulator then has a lower step limit."""
        self._timeout = workspace.options.timeout
        judge = "naga" if workspace.project.config.engine == "naga" else "dawn"
        self._checker = Checker(replace(workspace.options, shard=None), workspace.db, judge)
        features = profile.features if profile else _FEATURES
        smallest, largest = profile.subgroup_sizes if profile else SUBGROUP_SIZES
        self._sizes = [2**power for power in range(smallest.bit_length() - 1, largest.bit_length())]
        sizes = {"subgroupMinSize": smallest, "subgroupMaxSize": largest}
        self.adapter: Adapter = {
            "engine": SIMULATOR,
            "name": "the simulator",
            "driver": "numpy",
            "backend": "the CPU",
            "profile": profile.name if profile else None,
            "device": {
                "features": sorted(features),
                "wgslLanguageFeatures": list(LANGUAGE_FEATURES),
                "limits": dict(profile.limits if profile else _LIMITS),
                "adapterInfo": sizes if "subgroups" in features else {},
            },
        }

    def close(self) -> None:
        self._checker.close()

    def start_checking(self, units: Sequence[Unit]) -> list[Started]:
        """The simulator assumes valid WGSL, so the project's compiler checks it first."""
        return self._checker.start(units)

    def valid_shaders(self, started: Sequence[Started]) -> list[Shader]:
        """Raises `InputError` for one that does not compile."""
        results = [self._checker.wait(item) for item in started]
        faults = [fault for result in results for fault in result.diagnostics]
        # Whether a kernel fits a device is for the planner or the caller to say.
        errors = [f for f in faults if f.severity == "error" and f.code not in ("limit", "feature")]
        if errors:
            raise InputError.of(errors)
        return [result.shader for result in results if result.shader]

    def run(self, program: Program, blobs: Blobs, shaders: Sequence[Shader]) -> "Result":
        """Raises `Skip`, or `InputError` at a place in `shaders`, which are the job's."""
        from wgslbuild.running.sim.simulator import STEP_LIMIT, simulate

        share = _SHARE_BESIDE_ADAPTER if self.beside_adapter else 1
        step_limit = int(STEP_LIMIT * share * self._timeout / Options.timeout)
        with self.explained(shaders):
            result = simulate(program, blobs, self._sizes, step_limit)
        limit = self.adapter["device"]["limits"][_PER_DIMENSION]
        for dispatch in program.dispatches:
            if isinstance(counts := dispatch.workgroups, tuple) and (count := max(counts)) > limit:
                message = f"it dispatches {count:,} workgroups, and {_PER_DIMENSION} is {limit:,}"
                site = Site(program.code(program.pipelines[dispatch.pipeline]), 0, 0, 1)
                result.findings.append(Finding("limit", "warning", message, site))
        return result

    @contextlib.contextmanager
    def explained(self, shaders: Sequence[Shader]) -> Iterator[None]:
        """Turns the simulator's exceptions into `Skip`, or an `InputError` in the user's file."""
        try:
            yield
        except NotSimulated as reason:
            raise Skip(str(reason)) from None
        except KernelError as error:
            fault = place_finding(error.finding, shaders)
            # Dawn has accepted the WGSL, and an adapter shows whether a loop ends.
            if fault.code == "wgsl" or (fault.code == "step-limit" and self.beside_adapter):
                raise Skip(f"{fault.file}:{fault.line}: {fault.message}") from None
            raise InputError.of([fault]) from None
        except Exception as error:  # the other cases and engines can still run
            raise Skip(f"the simulator itself failed: {error!r}") from None
