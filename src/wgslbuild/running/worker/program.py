"""A job made ready on the device: its buffers, pipelines and bind groups."""

from collections.abc import Callable, Mapping
from typing import Any

from wgslbuild.building.engines.naga import without_subgroups_directive
from wgslbuild.running.protocol import Buffer, DeviceFault, Dispatch, Job, Pipeline
from wgslbuild.running.worker.adapter import OpenDevice
from wgslbuild.running.worker.zeroing import with_zeroed_workgroup_memory

_KEPT_PIPELINES = 512
_CHUNK_BYTES = 32 * 2**20
_USAGE = "STORAGE|UNIFORM|COPY_SRC|COPY_DST"


class PipelineCache:
    """Compiles each distinct pipeline once: most cases of a package share their shaders."""

    def __init__(self, opened: OpenDevice) -> None:
        self._opened = opened
        self._compiled: dict[str, tuple[Any, list[Any]]] = {}

    def get(self, wanted: Pipeline) -> tuple[Any, list[Any]]:
        """The pipeline, and the layout of each of its bind groups."""
        key = repr((wanted["entry"], wanted["constants"], wanted["layout"])) + wanted["code"]
        if key not in self._compiled:
            if len(self._compiled) >= _KEPT_PIPELINES:
                del self._compiled[next(iter(self._compiled))]
            try:
                self._compiled[key] = self._compile(wanted)
            except self._opened.wgpu.GPUError as error:
                raise DeviceFault("compile", str(error), wanted["code"]) from None
        return self._compiled[key]

    def _compile(self, wanted: Pipeline) -> tuple[Any, list[Any]]:
        device, code = self._opened.device, wanted["code"]
        if self._opened.engine == "naga":
            code = with_zeroed_workgroup_memory(code, wanted["entry"], wanted["constants"])
            code = without_subgroups_directive(code)
        layouts = [
            device.create_bind_group_layout(
                entries=[
                    {"binding": number, "visibility": "COMPUTE", "buffer": {"type": kind}}
                    for group, number, kind in wanted["layout"]
                    if group == index
                ]
            )
            for index in range(max((group + 1 for group, _, _ in wanted["layout"]), default=0))
        ]
        pipeline = device.create_compute_pipeline(
            layout=device.create_pipeline_layout(bind_group_layouts=layouts),
            compute={
                "module": device.create_shader_module(code=code),
                "entry_point": wanted["entry"],
                "constants": wanted["constants"],
            },
        )
        return pipeline, layouts


class DeviceProgram:
    """`alive` is called after each step that may be slow, to restart the parent's time limit."""

    def __init__(self, opened: OpenDevice, job: Job, alive: Callable[[], None]) -> None:
        self._device = opened.device
        self._job = job
        self._alive = alive
        self.buffers: dict[str, Any] = {}
        self._steps: list[tuple[Any, list[Any], Dispatch]] = []
        self._fence = self._device.create_buffer(size=4, usage="COPY_SRC")

    def prepare(self, pipelines: PipelineCache, inputs: Mapping[str, bytes]) -> None:
        compiled = []
        for wanted in self._job["pipelines"]:
            compiled.append(pipelines.get(wanted))
            self._alive()
        for name, buffer in self._job["buffers"].items():
            self._allocate(name, buffer, inputs)
        groups: dict[str, list[Any]] = {}
        for dispatch in self._job["dispatches"]:
            pipeline, layouts = compiled[dispatch["pipeline"]]
            key = repr((dispatch["pipeline"], dispatch["resources"]))
            if key not in groups:
                groups[key] = self._bind(dispatch, layouts)
            self._steps.append((pipeline, groups[key], dispatch))
        self._wait()

    def encode(self, runs: int = 1, queries: Any = None) -> list[Any]:
        """Command buffers for `runs` runs, between timestamps 0 and 1 of `queries` if given."""
        zeroed = [self.buffers[n] for n, buffer in self._job["buffers"].items() if buffer["clear"]]
        # A stretch is one compute pass: whether to clear before it, and its dispatches.
        stretches: list[tuple[bool, list[tuple[Any, list[Any], Dispatch]]]] = [(False, [])]
        for _ in range(runs):
            if zeroed:
                stretches.append((True, []))
            for step in self._steps:
                current = stretches[-1][1]
                if current and current[-1][2]["submit"]:
                    stretches.append((False, []))
                stretches[-1][1].append(step)

        finished = []
        encoder = self._device.create_command_encoder()
        for index, (clear, steps) in enumerate(stretches):
            last = index == len(stretches) - 1
            for buffer in zeroed if clear else ():
                encoder.clear_buffer(buffer)
            _encode_pass(encoder, steps, _timestamp_writes(queries, index == 0, last))
            if not last and steps and steps[-1][2]["submit"]:
                finished.append(encoder.finish())
                encoder = self._device.create_command_encoder()
        return [*finished, encoder.finish()]

    def submit(self, command_buffers: list[Any]) -> None:
        for commands in command_buffers:
            self._device.queue.submit([commands])
            self._wait()

    def read_outputs(self) -> dict[str, bytes]:
        read = self._device.queue.read_buffer
        return {name: bytes(read(self.buffers[name])) for name in self._job["outputs"]}

    def release(self) -> None:
        for buffer in self.buffers.values():
            buffer.destroy()

    def _wait(self) -> None:
        # Unlike waiting on the queue, reading a buffer fails when the device has been lost.
        self._device.queue.read_buffer(self._fence)
        self._alive()

    def _allocate(self, name: str, wanted: Buffer, inputs: Mapping[str, bytes]) -> None:
        size, fill = wanted["size"], wanted["fill"]
        buffer = self._device.create_buffer(label=name, size=size, usage=_USAGE)
        self.buffers[name] = buffer
        for offset in range(0, 0 if fill == b"" else size, _CHUNK_BYTES):
            length = min(_CHUNK_BYTES, size - offset)
            if fill is None:
                chunk = inputs[name][offset : offset + length].ljust(length, b"\0")
            else:
                start = offset % len(fill)
                chunk = (fill * (length // len(fill) + 2))[start : start + length]
            self._device.queue.write_buffer(buffer, offset, chunk)
            if length == _CHUNK_BYTES:
                self._wait()

    def _bind(self, dispatch: Dispatch, layouts: list[Any]) -> list[Any]:
        entries: list[list[Any]] = [[] for _ in layouts]
        slots = self._job["pipelines"][dispatch["pipeline"]]["layout"]
        for (group, number, _), (name, offset, size) in zip(
            slots, dispatch["resources"], strict=True
        ):
            resource = {"buffer": self.buffers[name], "offset": offset, "size": size}
            entries[group].append({"binding": number, "resource": resource})
        return [
            self._device.create_bind_group(layout=layout, entries=group_entries)
            for layout, group_entries in zip(layouts, entries, strict=True)
        ]


def _timestamp_writes(queries: Any, first: bool, last: bool) -> dict[str, Any] | None:
    if queries is None or not (first or last):
        return None
    return {
        "query_set": queries,
        **({"beginning_of_pass_write_index": 0} if first else {}),
        **({"end_of_pass_write_index": 1} if last else {}),
    }


def _encode_pass(
    encoder: Any, steps: list[tuple[Any, list[Any], Dispatch]], timestamps: dict[str, Any] | None
) -> None:
    compute = encoder.begin_compute_pass(timestamp_writes=timestamps)
    bound = None
    for pipeline, groups, dispatch in steps:
        if pipeline is not bound:
            compute.set_pipeline(bound := pipeline)
        for index, group in enumerate(groups):
            compute.set_bind_group(index, group)
        compute.dispatch_workgroups(*dispatch["workgroups"])
    compute.end()
