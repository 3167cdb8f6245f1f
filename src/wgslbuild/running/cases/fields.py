"""Where the numbers of each type lie in a buffer, from reflection or from an array's dtype."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from wgslbuild.language.wgsl.facts import Shape, StructFacts
from wgslbuild.running.cases.json_format import DTYPES
from wgslbuild.running.cases.packing import scalar_type
from wgslbuild.running.cases.tensors import Array
from wgslbuild.running.sim import texels
from wgslbuild.webgpu.formats import FORMATS


class Field(NamedTuple):
    """A whole array of scalars, or one member of each struct in an array."""

    name: str
    dtype: "np.dtype[Any]"
    shape: tuple[int, ...]
    offset: int = 0
    strides: tuple[int, ...] | None = None
    """They are in bytes. With `None`, the numbers lie together."""
    format: str | None = None
    """If the numbers are the channels of a texture, its format."""

    @property
    def step(self) -> float:
        """How far apart two right numbers may be, as devices round to a texel in different ways."""
        return FORMATS[self.format].step if self.format else 0

    def read(self, data: bytes) -> Array:
        if self.format:
            format_ = FORMATS[self.format]
            size = math.prod(self.shape) // len(format_.bits) * format_.size
            return texels.from_bytes(format_, data[self.offset :][:size]).reshape(self.shape)
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        return np.ndarray(self.shape, self.dtype, data, self.offset, self.strides)

    def offsets(self) -> Array:
        """Returns the byte offset of each number."""
        if self.format:
            format_ = FORMATS[self.format]
            return (
                self.offset + np.arange(math.prod(self.shape)) // len(format_.bits) * format_.size
            )
        strides = self.strides or np.empty(self.shape, self.dtype).strides
        axes = zip(np.indices(self.shape, sparse=True), strides, strict=True)
        return np.ravel(self.offset + sum(index * stride for index, stride in axes))

    def repeated(self, count: int, stride: int) -> "Field":
        strides = self.strides or np.empty(self.shape, self.dtype).strides
        return self._replace(shape=(count, *self.shape), strides=(stride, *strides))


def declared_fields(
    name: str, shape: Shape, structs: Mapping[str, StructFacts], size: int, offset: int = 0
) -> Iterator[Field]:
    """The fields of a WGSL type that has `size` bytes to fill. Padding is left out."""
    if shape is None:
        yield Field(name, np.dtype(np.uint32), (size // 4,), offset)
    elif isinstance(shape, str):
        yield Field(name, np.dtype(DTYPES[shape]), (), offset)
    elif shape["kind"] == "vector":
        yield Field(name, np.dtype(DTYPES[shape["scalar"]]), (shape["length"],), offset)
    elif shape["kind"] == "matrix":
        column = Field(name, np.dtype(DTYPES[shape["scalar"]]), (shape["rows"],), offset)
        yield column.repeated(shape["columns"], shape["stride"])
    elif shape["kind"] == "struct":
        for member in structs[shape["name"]]["members"]:
            if (start := member["offset"]) is not None and member["shape"] is not None:
                path = f"{name}.{member['name']}"
                yield from declared_fields(
                    path, member["shape"], structs, size - start, offset + start
                )
    elif stride := shape["stride"]:
        count = shape["length"] if isinstance(shape["length"], int) else size // stride
        if (scalar := scalar_type(shape)) is not None:
            yield Field(name, scalar, (count * stride // scalar.itemsize,), offset)
        else:
            for inner in declared_fields(name, shape["element"], structs, stride, offset):
                yield inner.repeated(count, stride)


def array_fields(name: str, array: Array, offset: int = 0) -> Iterator[tuple[Field, Array]]:
    """Each numeric field of a contiguous array, however nested, with its values."""
    if array.dtype.kind in "biuf":
        yield Field(name, array.dtype, array.shape, offset, array.strides), array
    for member, (_, start, *_) in (array.dtype.fields or {}).items():
        yield from array_fields(f"{name}.{member}", array[member], offset + start)
