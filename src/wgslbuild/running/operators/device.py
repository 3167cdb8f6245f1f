"""The device that all loaded operators share, and the tensors that stay on it."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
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
        """Admits one thread at a time, and turns the engine's own errors into ours."""
        with self._lock:
            try:
                yield
            except (self.opened.wgpu.GPUError, RuntimeError) as error:
                raise UnavailableError(f"the device failed: {error}") from None

    def download(self, stored: Sequence["GpuTensor"]) -> list[Array]:
        """Each tensor as an array of its own dtype."""
        layouts = [tensor._layout for tensor in stored]
        arrays = [np.empty(one.shape, tensors.stored_type(one)) for one in layouts]
        self.transfers.read([(t._buffer, a) for t, a in zip(stored, arrays, strict=True)])
        return [a.astype(one.dtype, copy=False) for a, one in zip(arrays, layouts, strict=True)]

    def copy(self, pairs: Iterable[tuple["GpuTensor", "GpuTensor"]]) -> None:
        """Copy the first tensor of each pair into the second."""
        self.transfers.copy([(a._buffer, 0, b._buffer, 0, b._layout.byte_size) for a, b in pairs])


class GpuTensor:
    """A tensor on the device. It never changes, and any operator takes it as an input."""

    def __init__(self, device: SharedDevice, layout: BoundTensor, buffer: Any = None) -> None:
        create = device.opened.device.create_buffer
        self._device = device
        self._buffer = buffer or create(size=layout.byte_size, usage="COPY_SRC|COPY_DST")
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
            return self._device.download([self])[0]

    def _write(self, name: str, array: Array) -> None:
        self._device.transfers.write(self._buffer, tensors.as_stored(name, array, self._layout))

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
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)  # the engines and drivers print there as they start
        return SharedDevice(OpenDevice(engine))
    except RuntimeError:
        return None
    finally:
        os.dup2(saved, 2)
        os.close(saved)
