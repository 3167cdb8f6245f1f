"""A recording as plain data: the commands of a `Program`, and what is known about each."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from wgslbuild.base.hashing import content_hash
from wgslbuild.base.spans import Span
from wgslbuild.building.units.shader import Shader
from wgslbuild.language.wgsl.facts import Binding
from wgslbuild.language.wgsl.resources import slot_type
from wgslbuild.webgpu.program import (
    BufferRange,
    Clear,
    Command,
    Copy,
    Data,
    Dispatch,
    Module,
    Pipeline,
    Program,
    Resource,
    Sampler,
    Slot,
    Submit,
    Write,
)

FROM_DEVICE = "device"
"""The `array_type` of what a render pass left."""
UNREADABLE = "invalid, or using objects that the recording does not describe"
"""Why a dispatch is left out if its calls make no sense."""

CallSite = tuple[Span, ...]
"""The call, and then, if that is in a library, the application's own call that led to it."""


@dataclass(eq=False)
class RecordedModule:
    """One for each distinct text."""

    shader: Shader
    label: str
    site: CallSite
    entries: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """The sets of constants that each entry was given in a pipeline."""
    ran_on_naga: bool = False
    """wgpu-native accepted it."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """One for each distinct compute pipeline."""

    module: RecordedModule
    entry: str
    constants: tuple[tuple[str, float], ...]
    layout: tuple[Slot, ...]
    variables: Sequence[Binding]
    """One for each slot of `layout`."""


class RenderPipeline(NamedTuple):
    descriptor: dict[str, Any]
    """As WebGPU takes it, but with a `RecordedModule` in each stage, and as its layout a list of
    bind group layouts' descriptors, which is empty for `auto`."""
    site: CallSite
    ran_on_naga: bool


@dataclass(frozen=True, eq=False)
class Launch:
    """A dispatch that the application submitted."""

    number: int
    kernel: Kernel
    bindings: tuple[BufferRange, ...]
    samplers: tuple[tuple[int, int, Sampler], ...]
    workgroups: tuple[int, int, int] | BufferRange
    labels: str
    site: CallSite

    @property
    def inputs(self) -> list[BufferRange]:
        counts = [self.workgroups] if isinstance(self.workgroups, BufferRange) else []
        return [*self.bindings, *counts]

    @property
    def sizes(self) -> Hashable:
        return tuple(
            replace(bound, resource="", offset=0) for bound in self.bindings
        ), self.workgroups

    @property
    def outputs(self) -> dict[int, BufferRange]:
        """By slot."""
        pairs = enumerate(zip(self.kernel.variables, self.bindings, strict=True))
        return {slot: bound for slot, (variable, bound) in pairs if is_written(variable)}

    @property
    def is_aliased(self) -> bool:
        """Whether two writable buffer bindings overlap, which only wgpu-native allows."""
        buffers = (bound for bound in self.outputs.values() if type(bound) is BufferRange)
        return any(one.overlaps(other) for one, other in itertools.combinations(buffers, 2))


@dataclass(frozen=True, eq=False)
class Upload:
    target: BufferRange
    data: Data
    array_type: str | None
    """Such as `Float32Array`, if the host said."""
    site: CallSite


class Download(NamedTuple):
    """What the application read back."""

    source: BufferRange
    data: Data
    site: CallSite


class Lost(NamedTuple):
    """From here on, no replay can tell what this range holds."""

    target: BufferRange
    why: str


Step = Launch | Upload | Download | Lost | Copy | Clear | Submit


class Demand(NamedTuple):
    """How much of one of WebGPU's limits a call used."""

    amount: int
    what: str
    site: CallSite
    launch: Launch | None = None


class DeviceError(NamedTuple):
    message: str
    was_caught: bool
    site: CallSite


@dataclass
class Recording:
    modules: dict[str, RecordedModule] = field(default_factory=dict)
    render_pipelines: list[RenderPipeline] = field(default_factory=list)
    resources: dict[str, Resource] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    """Of resources."""
    steps: list[Step] = field(default_factory=list)
    dispatches: int = 0
    left_out: dict[int, str] = field(default_factory=dict)
    """By number, why each dispatch that is no `Launch` cannot be run."""
    demands: dict[str, Demand] = field(default_factory=dict)
    """The largest for each limit."""
    tested: set[str] = field(default_factory=set)
    """The features that the application asked about, and was told that it had."""
    requested: dict[str, int] = field(default_factory=dict)
    """The highest limits that it asked a device for."""
    errors: list[DeviceError] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """What the recording lacks, in words."""
    subgroup_sizes: dict[str, int] = field(default_factory=dict)
    """The adapter's, if the application asked for them."""

    @property
    def digest(self) -> str:
        """Equal for recordings of the same work, whatever their call sites and labels."""
        runnable = [step for step in self.steps if not isinstance(step, Download | Lost)]
        others = [
            (index, step[:2] if isinstance(step, Download | Lost) else step.array_type)
            for index, step in enumerate(self.steps)
            if isinstance(step, Download | Lost | Upload)
        ]
        program = program_of(runnable, self.resources)
        return content_hash(ascii((program.digest, others, self.left_out)).encode())


def program_of(
    steps: Iterable[Command | Launch | Upload],
    resources: dict[str, Resource],
    outputs: Sequence[str] = (),
) -> Program:
    """It has only the modules, pipelines and resources that the steps use."""
    modules: dict[RecordedModule, int] = {}
    kernels: dict[Kernel, int] = {}
    commands: list[Command] = []
    used = dict.fromkeys(outputs)
    for step in steps:
        used.update(dict.fromkeys(place.resource for place in places_of(step)))
        if isinstance(step, Launch):
            modules.setdefault(step.kernel.module, len(modules))
            pipeline = kernels.setdefault(step.kernel, len(kernels))
            commands.append(Dispatch(pipeline, step.bindings, step.workgroups, step.samplers))
        else:
            commands.append(Write(step.target, step.data) if isinstance(step, Upload) else step)
    return Program(
        tuple(Module(module.shader.text, module.shader.name) for module in modules),
        tuple(Pipeline(modules[k.module], k.entry, k.layout, k.constants) for k in kernels),
        {name: resources[name] for name in used},
        tuple(commands),
        tuple(outputs),
    )


def places_of(step: Step | Command) -> list[BufferRange]:
    if isinstance(step, Launch):
        return step.inputs
    return [getattr(step, end) for end in ("source", "target") if hasattr(step, end)]


def is_written(variable: Binding) -> bool:
    return Slot(0, 0, slot_type(variable)).is_writable


def narrowed(place: BufferRange, offset: int, size: int) -> BufferRange:
    return BufferRange(place.resource, place.offset + offset, size)
