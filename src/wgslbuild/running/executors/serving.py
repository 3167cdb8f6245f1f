"""The message loop of an executor's child process."""

import os
import pickle
import queue
import threading
from collections.abc import Callable
from typing import Any, Protocol

from wgslbuild.base.channel import Channel
from wgslbuild.running.executors.protocol import DeviceFault, Execution
from wgslbuild.webgpu.program import Blobs, Program


class Backend(Protocol):
    """An engine as its own process sees it. An adapter also has `time`, the simulator `admit`."""

    def run(self, program: Program, blobs: Blobs, options: dict[str, Any]) -> Execution: ...

    def explain(self, error: Exception) -> Exception:
        """The exception that the parent should raise for one of the engine's own."""


def serve_backend(channel: Channel, open_backend: Callable[..., Backend]) -> None:
    """`open_backend` is given the engine and the profile, and may send messages of its own."""
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        for message in channel:
            messages.put(message)
        os._exit(0)  # the parent is gone, and a kernel that hangs must not outlive it

    threading.Thread(target=listen, daemon=True).start()
    try:
        backend = open_backend(*pickle.loads(messages.get()))
    except Exception as error:
        channel.send(pickle.dumps(DeviceFault("lost", str(error) or repr(error))))
        return
    blobs: dict[str, bytes] = {}
    while True:
        request, new = messages.get()
        method, program, setting = pickle.loads(request)
        if new is not None:
            blobs = {key: new[key] if key in new else blobs[key] for key in program.data_keys}
        try:
            channel.send(pickle.dumps(getattr(backend, method)(program, blobs, setting)))
        except Exception as error:
            channel.send(pickle.dumps(backend.explain(error)))
