"""Moving arrays to and from a device quickly. For a large tensor this is most of a call's time."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from wgslbuild.running.cases.tensors import Array

_PIECE_BYTES = 16 * 2**20
_THREAD_BYTES = 2**21  # Less is not worth waking a thread for.
_MAX_THREADS = 8
_MAX_IDLE_BUFFERS = 16
_UPLOAD, _DOWNLOAD = "MAP_WRITE|COPY_SRC", "MAP_READ|COPY_DST"


class ArrayTransfers:
    """Arrays go in pieces, so that the bus moves one while several threads copy the next.

    The staging buffers are kept, because making one costs more than filling it.
    """

    def __init__(self, device: Any) -> None:
        self._device = device
        self._idle: dict[tuple[str, int], list[Any]] = defaultdict(list)
        self._thread_count = min(os.cpu_count() or 1, _MAX_THREADS)
        self._threads = ThreadPoolExecutor(self._thread_count)

    def write(self, buffer: Any, array: Array) -> None:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        if data.size % 4:
            data = np.pad(data, (0, -data.size % 4))
        if data.size < 2 * _THREAD_BYTES:
            if data.size:
                self._device.queue.write_buffer(buffer, 0, data)
            return
        used = []
        for offset, piece in _pieces(data):
            staging = self._staging(_UPLOAD, piece.size)
            staging.map_sync("WRITE")
            self._in_parts(staging.write_mapped, piece)
            staging.unmap()
            self.copy([(staging, 0, buffer, offset, piece.size)])
            used.append(staging)
        self._release(_UPLOAD, used)

    def read(self, wanted: Sequence[tuple[Any, Array]]) -> None:
        """Fill each array from the start of its buffer, once all submitted work is done."""
        pending, copies = [], []
        for buffer, array in wanted:
            for offset, piece in _pieces(array.reshape(-1).view(np.uint8)):
                staging = self._staging(_DOWNLOAD, size := piece.size + -piece.size % 4)
                pending.append((staging, piece, size))
                copies.append((buffer, offset, staging, 0, size))
                if piece.size == _PIECE_BYTES:
                    self.copy(copies)
                    copies = []
        self.copy(copies)
        for staging, piece, size in pending:
            staging.map_sync("READ")
            mapped = np.frombuffer(staging.read_mapped(0, size, copy=False), np.uint8)
            self._in_parts(functools.partial(_fill, mapped), piece)
            del mapped
            staging.unmap()
        self._release(_DOWNLOAD, [staging for staging, *_ in pending])

    def copy(self, copies: Sequence[tuple[Any, int, Any, int, int]]) -> None:
        """Submit copies between buffers: source, offset, destination, offset and size."""
        if copies:
            encoder = self._device.create_command_encoder()
            for copy in copies:
                encoder.copy_buffer_to_buffer(*copy)
            self._device.queue.submit([encoder.finish()])

    def _in_parts(self, copy: Callable[[Array, int], None], piece: Array) -> None:
        """Call `copy` with each thread's part of the piece, and that part's offset."""
        size = -(-piece.size // (self._thread_count * 4096)) * 4096
        size = max(size, _THREAD_BYTES)
        others = [
            self._threads.submit(copy, piece[offset : offset + size], offset)
            for offset in range(size, piece.size, size)
        ]
        copy(piece[:size], 0)
        for other in others:
            other.result()

    def _staging(self, usage: str, least: int) -> Any:
        size = 1 << (least - 1).bit_length()
        idle = self._idle[usage, size]
        return idle.pop(0) if idle else self._device.create_buffer(size=size, usage=usage)

    def _release(self, usage: str, buffers: Sequence[Any]) -> None:
        for staging in buffers:
            if len(idle := self._idle[usage, staging.size]) < _MAX_IDLE_BUFFERS:
                idle.append(staging)


def _pieces(data: Array) -> Iterator[tuple[int, Array]]:
    for offset in range(0, data.size, _PIECE_BYTES):
        yield offset, data[offset : offset + _PIECE_BYTES]


def _fill(source: Array, part: Array, offset: int) -> None:
    part[:] = source[offset : offset + part.size]
