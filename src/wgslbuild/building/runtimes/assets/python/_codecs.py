"""Reading and writing one WGSL type, through numpy views of a buffer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

_SCALARS = {"u32": "<u4", "i32": "<i4", "f32": "<f4", "f16": "<f2"}


class Tail(NamedTuple):
    """The runtime-sized array that a type ends in."""

    offset: int
    stride: int


class Codec(ABC):
    """`count` is the length of the runtime-sized array, and `where` names a value in errors."""

    tail: Tail | None = None

    @abstractmethod
    def dtype(self, count: int) -> np.dtype[Any]: ...

    @abstractmethod
    def count(self, value: Any, where: str) -> int: ...

    @abstractmethod
    def write(self, buffer: bytearray, offset: int, value: Any, where: str) -> None: ...

    @abstractmethod
    def read(self, buffer: memoryview, offset: int, count: int) -> Any: ...


class Numbers(Codec):
    """A scalar, or any nest of vectors, matrices and arrays of one. A length of -1 is runtime."""

    def __init__(self, scalar: str, shape: tuple[int, ...] = (), strides: tuple[int, ...] = ()):
        self.scalar, self.shape, self.strides = scalar, shape, strides
        self._type: np.dtype[Any] = np.dtype(known(_SCALARS.get(scalar)))
        if shape[:1] == (-1,):
            self.tail = Tail(0, strides[0])

    def repeated(self, length: int, stride: int | None = None) -> "Numbers":
        strides = (stride or self._type.itemsize, *self.strides)
        return Numbers(self.scalar, (length, *self.shape), strides)

    def _shape(self, count: int) -> tuple[int, ...]:
        return (count, *self.shape[1:]) if self.tail else self.shape

    def dtype(self, count: int) -> np.dtype[Any]:
        # A subarray cannot have gaps, so the padding after a vec3 shows as a fourth lane.
        padded = [
            outer // inner for outer, inner in zip(self.strides, self.strides[1:], strict=False)
        ]
        return np.dtype((self._type, (*self._shape(count)[:1], *padded)))

    def count(self, value: Any, where: str) -> int:
        return len(self._array(value, where))

    def write(self, buffer: bytearray, offset: int, value: Any, where: str) -> None:
        array = self._array(value, where)
        with np.errstate(over="ignore", invalid="ignore"):
            converted = array.astype(self._type)
        if self._type.kind != "f" and (misfits := array[converted != array]).size:
            problem = f"must be a whole number that fits {self.scalar}"
            raise ValueError(f"{where} {problem}, not {misfits.flat[0]}")
        if array.size:
            np.ndarray(array.shape, self._type, buffer, offset, self.strides)[...] = converted

    def read(self, buffer: memoryview, offset: int, count: int) -> Any:
        return self.view(buffer, offset, count).tolist()

    def view(self, buffer: memoryview, offset: int, count: int) -> NDArray[Any]:
        return np.ndarray(self._shape(count), self._type, buffer, offset, self.strides)

    def _array(self, value: Any, where: str) -> NDArray[Any]:
        try:
            array = np.asarray(value)
        except ValueError:
            raise ValueError(f"{where} has lists of unequal lengths") from None
        if array.dtype.kind not in "buif":
            wanted = "hold only numbers" if self.shape else "be a number"
            raise ValueError(f"{where} must {wanted} of type {self.scalar}, not {value!r:.60}")
        is_flat = array.ndim == 1 and (isinstance(value, np.ndarray) or not array.size)
        if is_flat and len(self.shape) > 1 and array.size % math.prod(self.shape[1:]) == 0:
            array = array.reshape(-1, *self.shape[1:])
        if array.shape != self._shape(len(array) if array.ndim else 0):
            wanted = str(self.shape).replace("-1", "n")
            raise ValueError(f"{where} must have the shape {wanted}, not {array.shape}")
        return array


class Record(Codec):
    """A struct. Only padding, named with a leading `_`, may be left out of a value."""

    def __init__(self, size: int, members: dict[str, tuple[int, Codec]]) -> None:
        self._size, self._members = size, members
        self._last, (offset, codec) = next(reversed(members.items()))
        if codec.tail:
            self.tail = Tail(offset, codec.tail.stride)

    def dtype(self, count: int) -> np.dtype[Any]:
        end = self.tail.offset + count * self.tail.stride if self.tail else 0
        return np.dtype(
            {
                "names": list(self._members),
                "formats": [codec.dtype(count) for _, codec in self._members.values()],
                "offsets": [offset for offset, _ in self._members.values()],
                "itemsize": max(self._size, end),
            }
        )

    def count(self, value: Any, where: str) -> int:
        self._check_fields(value, where)
        _, codec = self._members[self._last]
        return codec.count(value.get(self._last, ()), f"{where}.{self._last}")

    def write(self, buffer: bytearray, offset: int, value: Any, where: str) -> None:
        self._check_fields(value, where)
        for name, field in value.items():
            start, codec = self._members[name]
            codec.write(buffer, offset + start, field, f"{where}.{name}")

    def read(self, buffer: memoryview, offset: int, count: int) -> Any:
        return {
            name: codec.read(buffer, offset + start, count)
            for name, (start, codec) in self._members.items()
        }

    def _check_fields(self, value: Any, where: str) -> None:
        if not isinstance(value, Mapping):
            raise ValueError(f"{where} must be a dict, not {value!r:.60}")
        for name in value:
            if name not in self._members:
                names = ", ".join(self._members)
                raise ValueError(f"{where} has no field {name!r}; its fields are {names}")
        for name in self._members:
            if name not in value and not name.startswith("_"):
                raise ValueError(f"{where}.{name} is missing")


class Records(Codec):
    """An array whose elements hold structs. A length of -1 is runtime."""

    def __init__(self, element: Codec, length: int, stride: int) -> None:
        self._element, self._length, self._stride = element, length, stride
        if length == -1:
            self.tail = Tail(0, stride)

    def dtype(self, count: int) -> np.dtype[Any]:
        base, shape = (element := self._element.dtype(1)).subdtype or (element, ())
        return np.dtype((base, (count if self.tail else self._length, *shape)))

    def count(self, value: Any, where: str) -> int:
        if not isinstance(value, Sequence) or not (self.tail or len(value) == self._length):
            length = "" if self.tail else f"{self._length} "
            raise ValueError(f"{where} must be a list of {length}elements, not {value!r:.60}")
        return len(value)

    def write(self, buffer: bytearray, offset: int, value: Any, where: str) -> None:
        for index in range(self.count(value, where)):
            start = offset + index * self._stride
            self._element.write(buffer, start, value[index], f"{where}[{index}]")

    def read(self, buffer: memoryview, offset: int, count: int) -> Any:
        return [
            self._element.read(buffer, offset + index * self._stride, count)
            for index in range(count if self.tail else self._length)
        ]


def known(fact: T | None) -> T:
    if fact is None:
        raise ValueError("the build could not work out this layout")
    return fact


def codec_of(shape: Any, structs: Mapping[str, Any]) -> Codec:
    """The codec of a shape, as the manifest describes shapes."""
    if isinstance(known(shape), str):
        return Numbers(shape)
    if shape["kind"] == "vector":
        return Numbers(shape["scalar"]).repeated(shape["length"])
    if shape["kind"] == "matrix":
        column = Numbers(shape["scalar"]).repeated(shape["rows"])
        return column.repeated(shape["columns"], shape["stride"])
    if shape["kind"] == "struct":
        struct = structs[shape["name"]]
        members = {
            member["name"]: (known(member["offset"]), codec_of(member["shape"], structs))
            for member in struct["members"]
        }
        return Record(known(struct["size"]), members)
    element = codec_of(shape["element"], structs)
    length = -1 if shape["length"] == "runtime" else known(shape["length"])
    if isinstance(element, Numbers):
        return element.repeated(length, known(shape["stride"]))
    return Records(element, length, known(shape["stride"]))
