"""The device that all loaded operators share, and the tensors that stay on it."""

import contextlib
import functools
import math
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from wgslbuild.base.diagnostics import UnavailableError
from wgslbuild.packages.hub.planning.device import device_from_json
from wgslbuild.packages.hub.planning.plan import BoundTensor
from wgslbuild.running.cases import tensors
from wgslbuild.running.cases.tensors import Array
from wgslbuild.running.executors.adapter.device import OpenDevice
from wgslbuild.running.executors.adapter.program import PipelineCache
from wgslbuild.running.executors.pool import no_adapter
from wgslbuild.running.operators.transfers import ArrayTransfers

_opening = threading.Lock()


class SharedDevice:
    def __init__(self, opened: OpenDevice) -> None:
        self.opened = opened
        self.adapter = opened.describe()
        self.capabilities = device_from_json(self.adapter["device"])
        self.pipelines = PipelineCache(opened)
        self.transfers = ArrayTransfers(opened.device)
        self._lock = threading.RLock()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """One thread at a time, with the engine's own errors turned into ours."""
        with self._lock:
            try:
                yield
            except (self.opened.wgpu.GPUError, RuntimeError) as error:
                raise UnavailableError(f"the device failed: {error}") from None

    def new_tensor(self, layout: BoundTensor) -> "GpuTensor":
        buffer = self.opened.device.create_buffer(size=layout.byte_size, usage="COPY_SRC|COPY_DST")
        return GpuTensor(self, buffer, layout)

    def download(self, stored: Sequence[tuple[Any, BoundTensor]]) -> list[Array]:
        """Each buffer as an array of its tensor's own dtype."""
        elements = [
            np.dtype(np.uint8) if layout.packed else tensors.element_type(layout.storage)
            for _, layout in stored
        ]
        sizes = [
            (buffer, math.prod(layout.shape) * element.itemsize)
            for (buffer, layout), element in zip(stored, elements, strict=True)
        ]
        return [
            data[:size].view(element).reshape(layout.shape).astype(layout.dtype, copy=False)
            for data, (_, size), element, (_, layout) in zip(
                self.transfers.read(sizes), sizes, elements, stored, strict=True
            )
        ]


class GpuTensor:
    """A tensor on the device. It never changes, and any operator takes it as an input."""

    def __init__(self, device: SharedDevice, buffer: Any, layout: BoundTensor) -> None:
        self._device = device
        self._buffer = buffer
        self._layout = layout

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def dtype(self) -> "np.dtype[Any]":
        return np.dtype(self._layout.dtype)

    def numpy(self) -> Array:
        """Wait for its values and copy them to the host."""
        with self._device.in_use():
            return self._device.download([(self._buffer, self._layout)])[0]

    def __repr__(self) -> str:
        return f"GpuTensor({self._layout.dtype}, {self.shape})"


def shared_device(engines: Sequence[str]) -> SharedDevice:
    """The device of the first of these engines that has an adapter."""
    with _opening:
        for engine in engines:
            if device := _open(engine):
                return device
    raise no_adapter(engines)


@functools.cache
def _open(engine: str) -> SharedDevice | None:
    with _quiet():
        try:
            return SharedDevice(OpenDevice(engine))
        except RuntimeError:
            return None


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The engines and drivers print to standard error as they start."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
