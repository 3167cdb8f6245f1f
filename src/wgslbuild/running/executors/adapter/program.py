"""A program made ready on the device: its buffers, pipelines and bind groups."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from wgslbuild.building.engines.naga import without_subgroups_directive
from wgslbuild.running.executors.adapter.device import OpenDevice
from wgslbuild.running.executors.adapter.textures import Move, Textures, layout_entry
from wgslbuild.running.executors.adapter.zeroing import with_zeroed_workgroup_memory
from wgslbuild.running.executors.protocol import DeviceFault
from wgslbuild.webgpu.program import (
    Blobs,
    Buffer,
    BufferRange,
    Clear,
    Command,
    Copy,
    Data,
    Dispatch,
    Garbage,
    Pipeline,
    Program,
    Sampler,
    Slot,
    Submit,
    TextureView,
    Write,
)

_KEPT_PIPELINES = 512
_CHUNK_BYTES = 32 * 2**20
_USAGE = "STORAGE|UNIFORM|INDIRECT|COPY_SRC|COPY_DST"


Bound = dict[tuple[int, int], tuple[Slot, BufferRange | Sampler]]
"""What a dispatch binds, by group and binding."""
_Pass = list[tuple[Any, list[Any], Dispatch]]
"""Dispatches that follow each other, each with its pipeline and its bind groups."""
_Stretch = _Pass | Copy | Clear | Submit | Move


class PipelineCache:
    """Compiles each distinct pipeline once: most cases of a package share their shaders."""

    def __init__(self, opened: OpenDevice) -> None:
        self.opened = opened
        self._compiled: dict[tuple[str, Pipeline, str], tuple[Any, list[Any]]] = {}

    def get(self, code: str, wanted: Pipeline, bound: Bound) -> tuple[Any, list[Any]]:
        """Returns the pipeline, and the layout of each of its bind groups."""
        groups: list[list[Any]] = [[] for _ in range(max((g + 1 for g, _ in bound), default=0))]
        for slot, given in bound.values():
            entry: dict[str, Any] = {"buffer": {"type": slot.type}}
            if isinstance(given, TextureView | Sampler):
                entry = layout_entry(slot, given, self.opened.device.features)
            groups[slot.group].append({"binding": slot.binding, "visibility": "COMPUTE", **entry})
        key = code, replace(wanted, module=0), repr(groups)
        if key not in self._compiled:
            if len(self._compiled) >= _KEPT_PIPELINES:
                del self._compiled[next(iter(self._compiled))]
            try:
                self._compiled[key] = self._compile(code, wanted, groups)
            except self.opened.wgpu.GPUError as error:
                raise DeviceFault("compile", str(error), code) from None
        return self._compiled[key]

    def _compile(
        self, code: str, wanted: Pipeline, groups: list[list[Any]]
    ) -> tuple[Any, list[Any]]:
        device, constants = self.opened.device, dict(wanted.constants)
        if self.opened.engine == "naga":
            code = with_zeroed_workgroup_memory(code, wanted.entry, constants)
            code = without_subgroups_directive(code)
        layouts = [device.create_bind_group_layout(entries=entries) for entries in groups]
        pipeline = device.create_compute_pipeline(
            layout=device.create_pipeline_layout(bind_group_layouts=layouts),
            compute={
                "module": device.create_shader_module(code=code),
                "entry_point": wanted.entry,
                "constants": constants,
            },
        )
        return pipeline, layouts


class DeviceProgram:
    """`alive` is called after each step that may be slow, to restart the parent's time limit."""

    def __init__(
        self,
        pipelines: PipelineCache,
        program: Program,
        blobs: Blobs,
        alive: Callable[[], None] = lambda: None,
    ) -> None:
        self._device = pipelines.opened.device
        self.program = program
        self._alive = alive
        self.buffers: dict[str, Any] = {}
        self._textures = Textures(self._device, self.buffers)
        self._restoring: list[Copy] = []
        self._stretches: list[_Stretch] = []
        self._fence = self._device.create_buffer(size=4, usage="COPY_SRC")
        self._prepare(pipelines, blobs)

    def _prepare(self, pipelines: PipelineCache, blobs: Blobs) -> None:
        program = self.program
        for name, buffer in program.resources.items():
            self._allocate(name, buffer, blobs)
        self._textures.create(
            pair for dispatch in program.dispatches for pair in self._bound(dispatch).values()
        )
        self._run(self._textures.first_moves())
        ready: dict[Dispatch, tuple[Any, list[Any]]] = {}
        steps: _Pass = []
        for command in program.commands:
            if moves := self._textures.moves_before(_used(command), program.targets(command)):
                self._stretches += moves
                steps = []
            if isinstance(command, Dispatch):
                if (key := replace(command, workgroups=(0, 0, 0))) not in ready:
                    wanted, bound = program.pipelines[command.pipeline], self._bound(command)
                    pipeline, layouts = pipelines.get(program.code(wanted), wanted, bound)
                    ready[key] = pipeline, self._bind(bound, layouts)
                    self._alive()
                if not steps:
                    self._stretches.append(steps)
                steps.append((*ready[key], command))
                continue
            steps = []
            # A write is a copy from a buffer of its own, so that it keeps its place in the order.
            if isinstance(command, Write):
                size, data = command.target.size, command.data
                source = self._allocate(f"<{size} of {data.key}>", Buffer(size, data), blobs)
                command = Copy(source, command.target)
            self._stretches.append(command)
        self._wait()

    def encode(self, runs: int = 1, queries: Any = None) -> list[Any]:
        """Encodes `runs` runs, between timestamps 0 and 1 of `queries` if that is given."""
        stretches = self._stretches * runs
        if stretches and isinstance(stretches[-1], Submit):
            stretches.pop()
        # Only a compute pass can write a timestamp.
        if queries is not None and not isinstance(stretches[0], list):
            stretches.insert(0, [])
        if queries is not None and not isinstance(stretches[-1], list):
            stretches.append([])
        return self._encode(stretches, queries)

    def _encode(self, stretches: Sequence[_Stretch], queries: Any = None) -> list[Any]:
        finished = []
        encoder = self._device.create_command_encoder()
        for index, stretch in enumerate(stretches):
            if isinstance(stretch, list):
                writes = {"beginning_of_pass_write_index": 0} if index == 0 else {}
                writes |= {"end_of_pass_write_index": 1} if index == len(stretches) - 1 else {}
                timestamps = {"query_set": queries, **writes} if queries and writes else None
                self._encode_pass(encoder, stretch, timestamps)
            elif isinstance(stretch, Move):
                self._textures.encode(encoder, stretch)
            elif isinstance(stretch, Submit):
                finished.append(encoder.finish())
                encoder = self._device.create_command_encoder()
            elif isinstance(stretch, Clear):
                encoder.clear_buffer(*self._place(stretch.target), stretch.target.size)
            else:
                source, target = self._place(stretch.source), self._place(stretch.target)
                encoder.copy_buffer_to_buffer(*source, *target, stretch.target.size)
        return [*finished, encoder.finish()]

    def submit(self, command_buffers: list[Any]) -> None:
        for commands in command_buffers:
            self._device.queue.submit([commands])
            self._wait()

    def keep_first_contents(self) -> bool:
        """Copy the buffers that a run both starts from and changes. True if there are any."""
        program = self.program
        leading = itertools.takewhile(lambda c: isinstance(c, Clear), program.commands)
        cleared = {target for command in leading for target in program.targets(command)}
        for name in program.written:
            buffer = program.resources[name]
            if not isinstance(buffer.start, Garbage) and program.whole(name) not in cleared:
                kept = self._allocate(f"<first {name}>", Buffer(buffer.size), {})
                self._restoring.append(Copy(kept, program.whole(name)))
        self._run([Copy(copy.target, copy.source) for copy in self._restoring])
        return bool(self._restoring)

    def restore_first_contents(self) -> None:
        if self._restoring:
            self._run([*self._restoring, *self._textures.first_moves()])

    def read_outputs(self) -> dict[str, bytes]:
        self._run(self._textures.last_moves())
        read = self._device.queue.read_buffer
        return {name: bytes(read(self.buffers[name])) for name in self.program.outputs}

    def close(self) -> None:
        self._textures.release()
        for buffer in self.buffers.values():
            buffer.destroy()

    def _wait(self) -> None:
        # Unlike waiting on the queue, reading a buffer fails when the device has been lost.
        self._device.queue.read_buffer(self._fence)
        self._alive()

    def _allocate(self, name: str, wanted: Buffer, blobs: Blobs) -> BufferRange:
        size, start = wanted.size, wanted.start
        if name in self.buffers:
            return BufferRange(name, 0, size)
        buffer = self.buffers[name] = self._device.create_buffer(
            label=name, size=size, usage=_USAGE
        )
        for offset in range(0, size, _CHUNK_BYTES):
            length = min(_CHUNK_BYTES, size - offset)
            if isinstance(start, Data):
                chunk = blobs[start.key][offset : offset + length].ljust(length, b"\0")
            elif isinstance(start, Garbage):
                first = offset % len(start.pattern)
                chunk = (start.pattern * (length // len(start.pattern) + 2))[first : first + length]
            else:
                break
            self._device.queue.write_buffer(buffer, offset, chunk)
            if length == _CHUNK_BYTES:
                self._wait()
        return BufferRange(name, 0, size)

    def _run(self, stretches: Sequence[_Stretch]) -> None:
        if stretches:
            self.submit(self._encode(stretches))

    def _place(self, part: BufferRange) -> tuple[Any, int]:
        return self.buffers[part.resource], part.offset

    def _bound(self, dispatch: Dispatch) -> Bound:
        slots = zip(
            self.program.pipelines[dispatch.pipeline].layout, dispatch.bindings, strict=True
        )
        bound: Bound = {(slot.group, slot.binding): (slot, given) for slot, given in slots}
        for group, binding, sampler in dispatch.samplers:
            bound[group, binding] = Slot(group, binding, "sampler"), sampler
        return bound

    def _bind(self, bound: Bound, layouts: list[Any]) -> list[Any]:
        entries: list[list[Any]] = [[] for _ in layouts]
        for slot, given in bound.values():
            if isinstance(given, TextureView | Sampler):
                resource = self._textures.binding(given)
            else:
                buffer = self.buffers[given.resource]
                resource = {"buffer": buffer, "offset": given.offset, "size": given.size}
            entries[slot.group].append({"binding": slot.binding, "resource": resource})
        return [
            self._device.create_bind_group(layout=layout, entries=group_entries)
            for layout, group_entries in zip(layouts, entries, strict=True)
        ]

    def _encode_pass(self, encoder: Any, steps: _Pass, timestamps: dict[str, Any] | None) -> None:
        compute = encoder.begin_compute_pass(timestamp_writes=timestamps)
        bound = None
        for pipeline, groups, dispatch in steps:
            if pipeline is not bound:
                compute.set_pipeline(bound := pipeline)
            for index, group in enumerate(groups):
                compute.set_bind_group(index, group)
            if isinstance(counts := dispatch.workgroups, BufferRange):
                compute.dispatch_workgroups_indirect(*self._place(counts))
            else:
                compute.dispatch_workgroups(*counts)
        compute.end()


def _used(command: Command) -> Iterator[BufferRange]:
    places = (getattr(command, name, None) for name in ("source", "target", "workgroups"))
    yield from (place for place in places if isinstance(place, BufferRange))
    yield from command.bindings if isinstance(command, Dispatch) else ()
