"""WGSL's types, with their sizes and alignments: https://www.w3.org/TR/WGSL/#memory-layouts"""

import functools
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from wgslbuild.language.wgsl.errors import MAX_TYPE_NESTING, TypeTooDeep
from wgslbuild.language.wgsl.facts import Shape

Kind = Literal[
    "scalar",
    "atomic",
    "vector",
    "matrix",
    "array",
    "struct",
    "pointer",
    "opaque",
    "void",
    "unknown",
]
Length = int | Literal["runtime"] | None

ABSTRACT_INT = "abstract-int"
ABSTRACT_FLOAT = "abstract-float"

_LARGEST_SIZE = 2**53
_LONGEST_SPELLING = 4096


class MemoryView(NamedTuple):
    """Where a reference or pointer leads. Textures and samplers are in the space `handle`."""

    space: str
    access: str


class Type:
    """`str` spells it as WGSL does. Sizes are in bytes, and `None` if unknown or meaningless.

    An `opaque` type is a texture, a sampler or their like, or a word such as `storage`.
    """

    count = 0
    """Of a vector's components or a matrix's columns."""
    length: Length = None
    """An array's. It is `None` if it depends on an override that has no value."""
    stride: int | None = None
    """From one `element` of a vector, matrix or array to the next."""
    members: Sequence["MemberLayout"] = ()
    arguments: Sequence[str] = ()
    """An opaque type's template arguments."""
    memory: MemoryView | None = None
    """A pointer's."""

    def __init__(
        self,
        kind: Kind,
        name: str,
        size: int | None = None,
        align: int | None = None,
        shape: Shape = None,
        element: "Type | None" = None,
    ) -> None:
        self.kind = kind
        self.name = name
        self.size = size
        self.align = align
        self.shape = shape
        self.element = element
        """A component, a column, an array's element, or what an atomic or pointer holds."""
        self.depth: int = element.depth + 1 if element else 0
        self.scalar: str | None = element.scalar if element else name if kind == "scalar" else None
        """What it holds in the end, unless that is a struct of the user's."""
        self._hash: int = id(self) if kind == "struct" else hash((name, element))
        if self.depth > MAX_TYPE_NESTING:
            raise TypeTooDeep(f"the type nests deeper than {MAX_TYPE_NESTING} levels")

    @functools.cached_property
    def places(self) -> dict[str, int]:
        """The index in `members` of each name."""
        return {member.name: place for place, member in enumerate(self.members)}

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Type)
            and self.name == other.name
            and self.kind == other.kind != "struct"
            and self.arguments == other.arguments
            and self.element == other.element
        )

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        text = f"{self.name}<{', '.join(self.arguments)}>" if self.arguments else self.name
        # Otherwise an enormous name would be copied at each use of its short alias.
        return text if len(text) <= _LONGEST_SPELLING else text[:_LONGEST_SPELLING] + "..."


class MemberSpec(NamedTuple):
    """`align` and `size` are the attributes' values if there are any, else the type's."""

    name: str
    type: Type
    align: int | None
    size: int | None


class MemberLayout(NamedTuple):
    name: str
    type: Type
    offset: int | None
    size: int | None


def round_up(multiple: int | None, size: int | None) -> int | None:
    return None if size is None or not multiple else -(-size // multiple) * multiple


@functools.cache
def vector(count: int, scalar: Type) -> Type:
    """A `count` of 1 gives the scalar."""
    if count == 1:
        return scalar
    shape: Shape = {"kind": "vector", "scalar": scalar.name, "length": count}
    size = scalar.size and scalar.size * count
    align = scalar.size and scalar.size * (4 if count == 3 else count)
    made = Type("vector", f"vec{count}<{scalar.name}>", size, align, shape, scalar)
    made.count, made.stride = count, scalar.size
    return made


@functools.cache
def matrix(columns: int, rows: int, scalar: Type) -> Type:
    column = vector(rows, scalar)
    stride = column.align
    shape: Shape = {
        "kind": "matrix",
        "scalar": scalar.name,
        "columns": columns,
        "rows": rows,
        "stride": stride or 0,
    }
    name = f"mat{columns}x{rows}<{scalar.name}>"
    made = Type("matrix", name, stride and columns * stride, stride, shape, column)
    made.count, made.stride = columns, stride
    return made


@functools.lru_cache(maxsize=1024)
def array(element: Type, length: Length) -> Type:
    """A runtime array is sized as one element, which makes its minimum binding size."""
    stride = round_up(element.align, element.size)
    count = 1 if length == "runtime" else length
    size = count * stride if count and stride and count * stride < _LARGEST_SIZE else None
    shape: Shape = {"kind": "array", "element": element.shape, "length": length, "stride": stride}
    suffix = "" if length == "runtime" else f", {length or '?'}"
    made = Type("array", f"array<{element}{suffix}>", size, element.align, shape, element)
    made.length, made.stride = length, stride
    return made


def atomic(element: Type) -> Type:
    return Type("atomic", f"atomic<{element}>", element.size, element.align, element.shape, element)


def pointer(element: Type, memory: MemoryView) -> Type:
    made = Type("pointer", f"ptr<{memory.space}, {element}, {memory.access}>", element=element)
    made.memory, made.scalar = memory, None
    return made


def struct(name: str, specs: Iterable[MemberSpec]) -> Type:
    members = []
    end: int | None = 0
    align: int | None = 1
    for spec in specs:
        offset = 0 if end == 0 else round_up(spec.align, end)
        members.append(MemberLayout(spec.name, spec.type, offset, spec.size))
        end = None if offset is None or spec.size is None else offset + spec.size
        align = max(align, spec.align) if align and spec.align else None
    size = round_up(align, end) if end and end < _LARGEST_SIZE else None
    made = Type("struct", name, size, align, {"kind": "struct", "name": name})
    made.members = members
    return made


def opaque(name: str, arguments: Sequence[str] = (), kind: Kind = "opaque") -> Type:
    made = Type(kind, name)
    made.arguments = tuple(arguments)
    return made


UNKNOWN = Type("unknown", "?")
VOID = Type("void", "void")
SCALARS = {
    **{name: Type("scalar", name, 4, 4, name) for name in ("bool", "i32", "u32", "f32")},
    "f16": Type("scalar", "f16", 2, 2, "f16"),
    **{name: Type("scalar", name) for name in (ABSTRACT_INT, ABSTRACT_FLOAT)},
}
BOOL, I32, U32, F32 = (SCALARS[name] for name in ("bool", "i32", "u32", "f32"))
