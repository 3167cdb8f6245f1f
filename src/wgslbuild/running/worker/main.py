"""The child's message loop. Each request gets `alive` notices, then a `done` or a `fault`."""

import os
import pickle
import queue
import re
import threading
from typing import Any

from wgslbuild.base.channel import Channel
from wgslbuild.running.protocol import DeviceFault, FaultKind
from wgslbuild.running.worker.adapter import OpenDevice
from wgslbuild.running.worker.program import DeviceProgram, PipelineCache
from wgslbuild.running.worker.timing import measure
from wgslbuild.webgpu.program import Program

_PREAMBLE = re.compile(r"^Validation Error\s+Caused by:\s+In \w+,?")


class _Worker:
    def __init__(self, channel: Channel, opened: OpenDevice) -> None:
        self._channel = channel
        self._opened = opened
        self._pipelines = PipelineCache(opened)
        self._blobs: dict[str, bytes] = {}

    def answer(
        self, pickled: bytes, new: dict[str, bytes], seconds: float | None
    ) -> tuple[Any, ...]:
        """Run a program, or time it for `seconds`. `new` is the data that the last one lacked."""
        program: Program = pickle.loads(pickled)
        known = self._blobs | new
        self._blobs = {key: known[key] for key in program.data_keys}
        del known
        try:
            return "done", self._execute(program, seconds)
        except Exception as error:
            code = error.code if isinstance(error, DeviceFault) else ""
            return "fault", self._classify(error), _cause(error), code

    def _execute(self, wanted: Program, seconds: float | None) -> Any:
        program = DeviceProgram(self._opened, wanted, lambda: self._channel.send(("alive",)))
        try:
            program.prepare(self._pipelines, self._blobs)
            if seconds is not None:
                return tuple(measure(self._opened, program, seconds))
            program.submit(program.encode())
            return program.read_outputs()
        finally:
            program.release()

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


def _cause(error: Exception) -> str:
    return _PREAMBLE.sub("", str(error)).strip() or repr(error)


def serve(channel: Channel) -> None:
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        for message in channel:
            messages.put(message)
        os._exit(0)  # the parent is gone, and a kernel that hangs must not outlive it

    threading.Thread(target=listen, daemon=True).start()
    try:
        opened = OpenDevice(*messages.get())
        channel.send(("done", opened.describe()))
    except Exception as error:
        channel.send(("fault", "lost", _cause(error)))
        return
    worker = _Worker(channel, opened)
    while True:
        channel.send(worker.answer(*messages.get()))
