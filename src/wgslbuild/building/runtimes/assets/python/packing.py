"""Turns plain values into the bytes that a shader reads, and back."""

import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._codecs import Codec, Layout, Numbers, codec_of, known

T = TypeVar("T")

Array: TypeAlias = Sequence[T] | NDArray[Any]
"""A vector, a matrix (by columns) or an array. Its numbers may also come flat."""


class Packer(Generic[T]):
    def __init__(self, name: str, shape: Any, size: int, structs: Mapping[str, Any]) -> None:
        self.name = name
        self.size = size
        """In bytes. A runtime-sized array counts as one element."""
        is_struct = isinstance(shape, dict) and shape["kind"] == "struct"
        members = structs[shape["name"]]["members"] if is_struct else []
        self.offsets: Mapping[str, int] = {each["name"]: each["offset"] for each in members}
        self._shape, self._structs = shape, structs
        self._warned: set[str] = set()

    @functools.cached_property
    def _codec(self) -> Codec:
        return codec_of(self._shape, self._structs)

    def dtype(self, count: int = 1) -> np.dtype[Any]:
        """The layout for numpy, with `count` elements in a runtime-sized array."""
        return self._codec.dtype(count)

    def byte_length(self, count: int = 1) -> int:
        """The size of a buffer with `count` such elements: a multiple of 4, as WebGPU wants."""
        tail = self._codec.tail
        end = max(known(self.size), tail.offset + count * tail.stride if tail else 0)
        return end + -end % 4

    def pack(self, value: T | NDArray[Any] | bytes) -> bytes:
        """Raises a `ValueError` that names the field, if one is missing, unknown or does not fit.

        A float that is too large becomes infinity, with a warning.
        """
        return self._pack(value)[0]

    def _pack(self, value: object) -> tuple[bytes, int]:
        """The bytes, and how many of them the value takes."""
        layout = self._lay_out(value)
        if problems := layout.misfits + layout.gaps:
            raise ValueError(problems[0])
        overflows = [f"{problem}, so it becomes infinity" for problem in layout.overflows[:1]]
        for kind, messages in ("overflow", overflows), ("widened", layout.widened):
            if messages and kind not in self._warned:
                self._warned.add(kind)
                warnings.warn(messages[0], RuntimeWarning, stacklevel=3)
        size = max(known(self.size), layout.size)
        return layout.to_bytes(size + -size % 4), layout.size

    def _lay_out(self, value: object) -> Layout:
        return Layout(self._codec, value, self.name, widens=True)

    def unpack(self, data: bytes | bytearray | memoryview) -> T:
        """Unpacks to dicts, lists and numbers. On large buffers, `unpack_typed` is quicker."""
        view = memoryview(data).cast("B")
        value: T = self._codec.read(view, 0, self._count_in(view))
        return value

    def unpack_typed(self, data: bytes | bytearray | memoryview, like: T | None = None) -> Any:
        """Unpacks as `unpack` does, but a vector, matrix or array of numbers is a numpy array.

        A buffer is a whole number of words and never empty, so it may hold more than was packed.
        With `like`, a runtime-sized array gets as many elements as it has there.
        """
        view, codec = memoryview(data).cast("B"), self._codec
        count = self._count_in(view)
        if like is not None and codec.tail:
            given = self._lay_out(like).size - codec.tail.offset
            count = min(count, -(-given // codec.tail.stride))
        if isinstance(codec, Numbers) and codec.shape:
            return codec.view(view, 0, count).copy()
        return codec.read(view, 0, count)

    def _count_in(self, view: memoryview) -> int:
        if len(view) < known(self.size):
            raise ValueError(f"{self.name} takes at least {self.size} bytes, not {len(view)}")
        tail = self._codec.tail
        return (len(view) - tail.offset) // tail.stride if tail else 1
