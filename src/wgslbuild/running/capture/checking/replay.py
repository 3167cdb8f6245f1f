"""Running a recording on an adapter, to get the outputs of its dispatches."""

from collections.abc import Iterable

from wgslbuild.running.capture.contents import Flow, Known
from wgslbuild.running.capture.folder import Folder
from wgslbuild.running.capture.programs import Parts, output_name, replay_program
from wgslbuild.running.capture.steps import (
    Launch,
    RecordedModule,
    Recording,
    Upload,
    places_of,
)
from wgslbuild.running.cases.eligibility import planning_device
from wgslbuild.running.executors.executor import Executor
from wgslbuild.running.executors.protocol import DeviceFault
from wgslbuild.webgpu.device import Device, Needs, unmet
from wgslbuild.webgpu.program import Copy, TextureView

MAX_REPLAY_BYTES = 4 * 2**30
_TOO_LARGE = f"a replay would need more than {MAX_REPLAY_BYTES >> 30} GiB of buffers"


class Replay:
    """One adapter's replay. `blocked` says why it cannot run some of the dispatches."""

    def __init__(
        self,
        recording: Recording,
        flow: Flow,
        executor: Executor,
        refused: Iterable[RecordedModule],
    ) -> None:
        self._recording, self._flow, self._executor = recording, flow, executor
        self._device = planning_device(executor.open(), None)
        self._refused = {module.shader.text for module in refused}
        self.blocked = self._find_blocked()

    def run(self, wanted: Parts, folder: Folder) -> Known:
        """Gives those of the parts that are not blocked. Raises `DeviceFault`."""
        while parts := {o: part for o, part in wanted.items() if o.launch not in self.blocked}:
            try:
                outputs = self._executor.run(
                    replay_program(self._recording, self._flow, parts), folder
                ).outputs
                return {
                    output: (part[0], outputs[output_name(output)])
                    for output, part in parts.items()
                }
            except DeviceFault as fault:
                if fault.kind != "compile" or fault.code in self._refused:
                    raise
                self._refused.add(fault.code)
                self.blocked = self._find_blocked()
        return {}

    def _find_blocked(self) -> dict[Launch, str]:
        resources, engine = self._recording.resources, self._executor.engine
        used: set[str] = set()
        total, too_late = 0, set()
        ragged: set[str] = set()
        uses_ragged = set()
        for step in self._recording.steps:
            places = places_of(step)
            new = {place.resource for place in places} - used
            used |= new
            total += sum(resources[name].size for name in new)
            if total > MAX_REPLAY_BYTES and isinstance(step, Launch):
                too_late.add(step)
            # An adapter copies whole words, and the rows of a texture need not be.
            odd = (p for p in places if p.resource in ragged or (p.offset | p.size) % 4)
            if isinstance(step, Copy | Upload) and any(odd):
                ragged.add(step.target.resource)
            elif isinstance(step, Launch) and any(
                p.resource in ragged or p.offset % 4 for p in places
            ):
                uses_ragged.add(step)

        def obstacle(launch: Launch) -> str | None:
            name = launch.kernel.module.shader.name
            if lacking := _unfit(launch, self._recording, self._device):
                return f"{engine} cannot run {name}, which {lacking}"
            if launch.kernel.module.shader.text in self._refused:
                return f"{engine} does not compile {name}"
            if launch.is_aliased and engine != "naga":
                return f"{engine} refuses the overlapping bindings of {name}"
            if launch in uses_ragged:
                return (
                    f"{name} uses texels that {engine} cannot be given, as they are no whole words"
                )
            return _TOO_LARGE if launch in too_late else None

        return self._flow.blocked(obstacle)


def _unfit(launch: Launch, recording: Recording, device: Device) -> str | None:
    facts = launch.kernel.module.shader.facts
    assert facts
    entry = facts["entries"][launch.kernel.entry]
    limits = dict(entry["requiredLimits"])
    for place in launch.inputs:
        size = recording.resources[place.resource].size
        limits["maxBufferSize"] = max(limits.get("maxBufferSize", 0), size)
    for slot, bound in zip(launch.kernel.layout, launch.bindings, strict=True):
        if isinstance(bound, TextureView):
            continue
        kind = "Uniform" if slot.type == "uniform" else "Storage"
        limit = f"max{kind}BufferBindingSize"
        limits[limit] = max(limits.get(limit, 0), bound.size)
        if bound.offset % (alignment := device.limits[f"min{kind}BufferOffsetAlignment"]):
            return f"is bound at an offset that is no multiple of {alignment}"
    if isinstance(launch.workgroups, tuple):
        limits["maxComputeWorkgroupsPerDimension"] = max(launch.workgroups)
    return unmet(Needs(frozenset(entry["requiredFeatures"]), limits), device)
