"""What is known about a variable before the kernel runs, and its type's layout in memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wgslbuild.language.wgsl.layout import Type
from wgslbuild.running.sim.findings import Site
from wgslbuild.running.sim.values import Array, Value, part_types


class CompiledVariable:
    """A variable's slot holds its value if it is small and per-invocation, or else a `Memory`."""

    def __init__(self, name: str, space: str, type_: Type, site: Site, slot: int) -> None:
        self.name = name
        self.space = space
        self.type = type_
        self.site = site
        self.slot = slot
        """An index into `Machine.slots`. The next slot holds the mask it was declared under."""
        self.in_memory = space not in ("function", "private", "sampler")
        self.unit = 2 if _holds(type_, "f16") else 4
        """The size of its smallest scalar. Addresses in it are in multiples of this many bytes."""
        self.binding: tuple[int, int] | None = None
        self.is_read = False
        self.is_written = False
        """Neither flag counts atomic operations, which cannot race."""
        self.first_store: Site | None = None

    @property
    def size(self) -> int:
        """In bytes, to a whole number of words."""
        return -(-(self.type.size or 0) // 4) * 4

    def describe(self, offset: int) -> tuple[str, int | None]:
        """The scalar or vector at a byte offset, such as `tile[3].sum`, and its first index."""
        text, type_, indices = self.name, self.type, []
        while type_.kind in ("struct", "array", "matrix"):
            if type_.element:
                index, offset = divmod(offset, type_.stride or 1)
                text, type_ = f"{text}[{index}]", type_.element
                indices.append(index)
            else:
                member = [m for m in type_.members if (m.offset or 0) <= offset][-1]
                text, type_ = f"{text}.{member.name}", member.type
                offset -= member.offset or 0
        return text, indices[0] if indices else None

    def left_unwritten(self, flags: Array, size: int) -> tuple[int, int]:
        """How many of its numbers a buffer's flags mark, and the byte offset of the first."""
        halves = (flags != 0) & occupied(self.type, size)
        return int(np.count_nonzero(halves)) * 2 // self.unit, 2 * int(halves.argmax())


def _holds(type_: Type, scalar: str) -> bool:
    if type_.element:
        return _holds(type_.element, scalar)
    return type_.name == scalar or any(_holds(member.type, scalar) for member in type_.members)


class Cell(NamedTuple):
    """A scalar or a vector in memory."""

    offset: int
    """In bytes."""
    scalar: str
    components: int
    """0 for a scalar."""


def cells(type_: Type, offset: int = 0) -> Iterator[Cell]:
    if type_.kind == "struct":
        for member in type_.members:
            yield from cells(member.type, offset + (member.offset or 0))
    elif type_.kind in ("array", "matrix"):
        for index, part in enumerate(part_types(type_)):
            yield from cells(part, offset + index * (type_.stride or 0))
    else:
        yield Cell(offset, type_.scalar or "", type_.count)


def from_cells(type_: Type, values: Iterator[Value]) -> Value:
    if type_.kind in ("struct", "array", "matrix"):
        return tuple([from_cells(part, values) for part in part_types(type_)])
    return next(values)


def to_cells(type_: Type, value: Value) -> list[Value]:
    if type_.kind in ("struct", "array", "matrix"):
        parts = zip(part_types(type_), value, strict=True)
        return [cell for part in parts for cell in to_cells(*part)]
    return [value]


def occupied(type_: Type, size: int, scalar: str | None = None) -> Array:
    """A flag for every two bytes: true if they hold data (of type `scalar`) and not padding."""
    halves = np.zeros(size // 2, bool)
    if type_.kind == "struct":
        for member in type_.members:
            start = member.offset or 0
            halves[start // 2 :] = occupied(member.type, size - start, scalar)
    elif type_.kind in ("array", "matrix") and type_.element and type_.stride:
        count = size // type_.stride if type_.length == "runtime" else len(part_types(type_))
        repeated = np.tile(occupied(type_.element, type_.stride, scalar), count)
        halves[: len(repeated)] = repeated
    elif scalar in (None, type_.scalar):
        halves[: (type_.size or 0) // 2] = True
    return halves
