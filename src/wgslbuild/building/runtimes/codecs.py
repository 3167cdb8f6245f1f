"""The one rule for values: how they become the bytes of a WGSL type, and back.

Test cases use this module, and each build copies it into the generated Python package, so it
imports nothing of ours. assets/js/internal/codecs.js follows the same rule.
"""

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

_SCALARS = {"u32": "<u4", "i32": "<i4", "f32": "<f4", "f16": "<f2"}


class Tail(NamedTuple):
    """The runtime-sized array that a type ends in."""

    offset: int
    stride: int


class Part(NamedTuple):
    """A run of numbers that lie together in a buffer: a whole array, or one member of a struct."""

    name: str
    offset: int
    given: NDArray[Any]
    stored: NDArray[Any]
    """In the type that the buffer holds them in."""
    strides: tuple[int, ...] | None = None
    """Only if there is padding between them."""

    def within(self, buffer: bytes | bytearray) -> NDArray[Any]:
        stored = self.stored
        return np.ndarray(stored.shape, stored.dtype, buffer, self.offset, self.strides)


class Layout:
    """Where a value's numbers go. Its lists hold messages, and the caller decides which are errors.

    With `widens`, an 8-bit or 16-bit array for `u32` gives one number to each `u32` if it can, as
    the runtimes were released doing. Otherwise its bytes are copied.
    """

    def __init__(self, codec: "Codec", value: Any, name: str, widens: bool = False) -> None:
        self.widens = widens
        self.parts: list[Part] = []
        self.misfits: list[str] = []
        """Scalars, vectors and matrices with too few or too many numbers."""
        self.gaps: list[str] = []
        """Members that were left out, and arrays of another length."""
        self.overflows: list[str] = []
        self.widened: list[str] = []
        self.size = codec.lay_out(self, value, 0, name)

    def to_bytes(self, size: int = 0) -> bytes:
        """Returns the bytes, padded with zeros up to `size`."""
        size = max(size, self.size)
        if len(self.parts) == 1 and self.parts[0].stored.nbytes == size:
            return self.parts[0].stored.tobytes()
        buffer = bytearray(size)
        for part in self.parts:
            if part.stored.size:
                part.within(buffer)[...] = part.stored
        return bytes(buffer)


class Codec(ABC):
    """`count` is the length of the runtime-sized array, and `where` names a value in messages."""

    size: int
    """Without the runtime-sized array."""
    tail: Tail | None = None

    def lay_out(self, layout: Layout, value: Any, offset: int, where: str) -> int:
        """Adds the value's parts to `layout`, and gives the number of bytes that it takes."""
        if not is_bytes(value):
            return self._lay_out(layout, value, offset, where)
        raw = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value
        layout.parts.append(Part(where, offset, raw, raw))
        if raw.nbytes < self.size:
            layout.gaps.append(f"{where} takes at least {self.size} bytes, not {raw.nbytes}")
        return raw.nbytes

    @abstractmethod
    def _lay_out(self, layout: Layout, value: Any, offset: int, where: str) -> int: ...

    @abstractmethod
    def dtype(self, count: int) -> np.dtype[Any]: ...

    @abstractmethod
    def read(self, buffer: memoryview, offset: int, count: int) -> Any: ...


class Numbers(Codec):
    """A scalar, or any nest of vectors, matrices and arrays of one. A length of -1 is runtime."""

    def __init__(
        self,
        scalar: str,
        shape: tuple[int, ...] = (),
        strides: tuple[int, ...] = (),
        is_array: bool = False,
    ) -> None:
        self.scalar, self.shape, self.strides, self._is_array = scalar, shape, strides, is_array
        self.type: np.dtype[Any] = np.dtype(known(_SCALARS.get(scalar)))
        self.size = max(shape[0], 0) * strides[0] if shape else self.type.itemsize
        self._row = math.prod(shape[1:])
        self.is_dense = not shape or strides[0] == self._row * self.type.itemsize
        """Whether there is no padding, as there is after each `vec3` of a matrix or an array."""
        if shape[:1] == (-1,):
            self.tail = Tail(0, strides[0])

    def repeated(self, length: int, stride: int | None = None, is_array: bool = False) -> "Numbers":
        strides = (stride or self.type.itemsize, *self.strides)
        return Numbers(self.scalar, (length, *self.shape), strides, is_array)

    def _shape(self, count: int) -> tuple[int, ...]:
        return (count, *self.shape[1:]) if self.tail else self.shape

    def dtype(self, count: int) -> np.dtype[Any]:
        # A subarray cannot have gaps, so the padding after a vec3 shows as a fourth lane.
        padded = [
            outer // inner for outer, inner in zip(self.strides, self.strides[1:], strict=False)
        ]
        return np.dtype((self.type, (*self._shape(count)[:1], *padded)))

    def read(self, buffer: memoryview, offset: int, count: int) -> Any:
        return self.view(buffer, offset, count).tolist()

    def view(self, buffer: memoryview, offset: int, count: int) -> NDArray[Any]:
        return np.ndarray(self._shape(count), self.type, buffer, offset, self.strides)

    def _lay_out(self, layout: Layout, value: Any, offset: int, where: str) -> int:
        array = self._array(value, where)
        if not self.is_dense:
            rows = self._rows(layout, array, where)
            stored = self._converted(layout, rows, where)
            layout.parts.append(Part(where, offset, rows, stored, self.strides))
            return len(rows) * self.strides[0]
        if self._is_packed(layout, array, where):
            stored = np.asarray(array)
        else:
            stored = self._converted(layout, array, where)
        count = math.ceil(stored.nbytes / self.type.itemsize)
        if not self._takes(count):
            wanted = f"a multiple of {self._row}" if self.tail else math.prod(self.shape)
            is_loose = self._is_array or (self.shape, count) == ((3,), 4)
            problem = f"{where} must have {wanted} number{'s' * bool(self.shape)}, not {count}"
            (layout.gaps if is_loose else layout.misfits).append(problem)
        layout.parts.append(Part(where, offset, array, stored))
        return stored.nbytes

    def _takes(self, count: int) -> bool:
        return count % self._row == 0 if self.tail else count == math.prod(self.shape)

    def _array(self, value: Any, where: str) -> NDArray[Any]:
        try:
            # It keeps the mask of a case that does not expect every number.
            array: NDArray[Any] = np.asanyarray(value)
        except ValueError:
            raise ValueError(f"{where} has lists of unequal lengths") from None
        if array.dtype == object and all(isinstance(item, numbers.Real) for item in array.flat):
            return array.astype(float)
        if array.dtype.kind not in "buif":
            wanted = "hold only numbers" if self.shape else "be a number"
            raise ValueError(f"{where} must {wanted} of type {self.scalar}, not {value!r:.60}")
        return array

    def _is_narrow(self, array: NDArray[Any]) -> bool:
        is_small = array.itemsize < 4 and array.dtype.kind != "b"
        return self.scalar == "u32" and is_small and array.ndim > 0

    def _is_packed(self, layout: Layout, array: NDArray[Any], where: str) -> bool:
        if not self._is_narrow(array):
            return False
        if layout.widens and self._takes(array.size) and (self._cast(array) == array).all():
            layout.widened.append(
                f"{where} is an array of {array.dtype}: here each number fills a u32, but a test "
                "case copies its bytes. Pass .tobytes() for the bytes, or .astype(np.uint32) for "
                "one number in each u32"
            )
            return False
        return True

    def _rows(self, layout: Layout, given: NDArray[Any], where: str) -> NDArray[Any]:
        """The numbers in this type's shape. They may come flat, or each `vec3` with its padding."""
        array, inner = given, self.shape[1:]
        if array.ndim == len(self.shape):
            if self._is_narrow(array) and array.shape[-1] * array.itemsize in (12, 16):
                array = np.ascontiguousarray(array).view(self.type)
            array = array[..., :3] if array.shape[-1] == 4 else array
        elif array.size % self._row == 0 and array.shape[1:] in ((), (self._row,)):
            array = array.reshape(-1, *inner)
        wanted = str(self.shape).replace("-1", "n")
        problem = f"{where} must have the shape {wanted}, not {given.shape}"
        if array.ndim != len(self.shape) or np.greater(array.shape[1:], inner).any():
            raise ValueError(problem)
        if array.shape != self._shape(len(array)):
            is_loose = self._is_array and array.shape[1:] == inner
            (layout.gaps if is_loose else layout.misfits).append(problem)
        return array

    def _cast(self, array: NDArray[Any]) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            return array.astype(self.type, copy=False)

    def _converted(self, layout: Layout, array: NDArray[Any], where: str) -> NDArray[Any]:
        array = np.asarray(array)
        if self.type.kind != "f":
            stored = self._cast(array)
            if stored is not array and (misfits := array[stored != array]).size:
                problem = f"must be a whole number that fits {self.scalar}"
                raise ValueError(f"{where} {problem}, not {misfits.flat[0]}")
            return stored
        try:
            with np.errstate(all="ignore", over="raise"):
                return array.astype(self.type, copy=False)
        except FloatingPointError:
            stored, largest = self._cast(array), float(np.finfo(self.type).max)
        lost = array[np.isinf(stored) & np.isfinite(array)].flat[0]
        layout.overflows.append(
            f"{where} holds {lost:g}, and the largest {self.scalar} is {largest:g}"
        )
        return stored


class Record(Codec):
    """A struct. Padding, named with a leading `_`, may always be left out of a value."""

    def __init__(self, size: int, members: dict[str, tuple[int, Codec]]) -> None:
        self._whole_size, self._members = size, members
        offset, last = next(reversed(members.values()))
        self.tail = last.tail and Tail(offset, last.tail.stride)
        self.size = offset if self.tail else size
        ends = [*(start for start, _ in members.values()), math.inf if self.tail else size]
        self._ends = dict(zip(members, ends[1:], strict=True))

    def dtype(self, count: int) -> np.dtype[Any]:
        end = self.tail.offset + count * self.tail.stride if self.tail else 0
        return np.dtype(
            {
                "names": list(self._members),
                "formats": [codec.dtype(count) for _, codec in self._members.values()],
                "offsets": [offset for offset, _ in self._members.values()],
                "itemsize": max(self._whole_size, end),
            }
        )

    def read(self, buffer: memoryview, offset: int, count: int) -> Any:
        return {
            name: codec.read(buffer, offset + start, count)
            for name, (start, codec) in self._members.items()
        }

    def _lay_out(self, layout: Layout, value: Any, offset: int, where: str) -> int:
        if not isinstance(value, Mapping):
            names = ", ".join(self._members)
            raise ValueError(f"{where} must be a dict of {names}, not {value!r:.60}")
        size = self.size
        for name, field in value.items():
            if name not in self._members:
                names = ", ".join(self._members)
                raise ValueError(f"{where} has no field {name!r}; its fields are {names}")
            start, codec = self._members[name]
            end = start + codec.lay_out(layout, field, offset + start, f"{where}.{name}")
            if end > self._ends[name]:
                raise ValueError([*layout.misfits, f"{where}.{name} has too many values"][0])
            size = max(size, end)
        for name in self._members:
            if name not in value and not name.startswith("_"):
                layout.gaps.append(f"{where}.{name} is missing")
        return size


class Records(Codec):
    """An array whose elements hold structs. A length of -1 is runtime."""

    def __init__(self, element: Codec, length: int, stride: int) -> None:
        self._element, self._length, self._stride = element, length, stride
        self.size = max(length, 0) * stride
        if length == -1:
            self.tail = Tail(0, stride)

    def dtype(self, count: int) -> np.dtype[Any]:
        base, shape = (element := self._element.dtype(1)).subdtype or (element, ())
        return np.dtype((base, (count if self.tail else self._length, *shape)))

    def read(self, buffer: memoryview, offset: int, count: int) -> Any:
        return [
            self._element.read(buffer, offset + index * self._stride, count)
            for index in range(count if self.tail else self._length)
        ]

    def _lay_out(self, layout: Layout, value: Any, offset: int, where: str) -> int:
        if isinstance(value, Mapping) or not isinstance(value, Iterable):
            raise ValueError(f"{where} must be a list of elements, not {value!r:.60}")
        items = list(value)
        if not self.tail and len(items) != self._length:
            layout.gaps.append(f"{where} must be a list of {self._length}, not of {len(items)}")
        for index, item in enumerate(items):
            start, name = offset + index * self._stride, f"{where}[{index}]"
            if self._element.lay_out(layout, item, start, name) > self._stride:
                raise ValueError(f"{name} has too many values")
        return len(items) * self._stride


def is_bytes(value: object) -> bool:
    """Whether a value is copied as it is, whatever the type that it is given for."""
    return isinstance(value, bytes) or (isinstance(value, np.ndarray) and bool(value.dtype.names))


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
        return element.repeated(length, known(shape["stride"]), is_array=True)
    return Records(element, length, known(shape["stride"]))
