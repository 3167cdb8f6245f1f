"""The child process that owns a device, so that a hang or a crash costs one program."""

import pickle
import re
from collections.abc import Callable
from contextlib import closing
from typing import Any

from wgslbuild.base.channel import Channel
from wgslbuild.building.engines.quick_cffi import parse_only_mentioned_typedefs
from wgslbuild.running.executors.adapter.device import OpenDevice
from wgslbuild.running.executors.adapter.program import DeviceProgram, PipelineCache
from wgslbuild.running.executors.adapter.timing import measure
from wgslbuild.running.executors.protocol import DeviceFault, Execution, FaultKind, Timing
from wgslbuild.running.executors.serving import serve_backend
from wgslbuild.webgpu.device import Device
from wgslbuild.webgpu.program import Blobs, Program

_PREAMBLE = re.compile(r"^Validation Error\s+Caused by:\s+In \w+,?")


class AdapterBackend:
    def __init__(self, opened: OpenDevice, alive: Callable[[], None]) -> None:
        self._opened = opened
        self._alive = alive
        self._pipelines = PipelineCache(opened)

    def run(self, program: Program, blobs: Blobs, options: dict[str, Any]) -> Execution:
        with closing(DeviceProgram(self._pipelines, program, blobs, self._alive)) as prepared:
            prepared.submit(prepared.encode())
            return Execution(prepared.read_outputs())

    def time(self, program: Program, blobs: Blobs, seconds: float) -> Timing:
        with closing(DeviceProgram(self._pipelines, program, blobs, self._alive)) as prepared:
            return measure(self._opened, prepared, seconds)

    def explain(self, error: Exception) -> DeviceFault:
        message = _PREAMBLE.sub("", str(error)).strip() or repr(error)
        code = error.code if isinstance(error, DeviceFault) else ""
        return DeviceFault(self._classify(error), message, code)

    def _classify(self, error: Exception) -> FaultKind:
        wgpu, text = self._opened.wgpu, str(error).lower()
        # Both engines report a lost device as a validation error of whatever call comes next.
        if re.search(r"device\]? is lost", text):
            return "lost"
        if isinstance(error, DeviceFault):
            return error.kind
        if isinstance(error, MemoryError | wgpu.GPUOutOfMemoryError) or "enough memory" in text:
            return "memory"
        return "invalid" if isinstance(error, wgpu.GPUValidationError) else "lost"


def serve(channel: Channel) -> None:
    def open_backend(engine: str, profile: Device | None) -> AdapterBackend:
        if engine == "naga":
            parse_only_mentioned_typedefs()
        opened = OpenDevice(engine, profile)
        channel.send(pickle.dumps(opened.describe()))
        return AdapterBackend(opened, lambda: channel.send(None))

    serve_backend(channel, open_backend)
