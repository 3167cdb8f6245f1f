"""WGSL's types, with their sizes and alignments: https://www.w3.org/TR/WGSL/#memory-layouts"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from wgslbuild.wgsl.errors import MAX_TYPE_NESTING, DeclarationFault
from wgslbuild.wgsl.facts import Shape

Kind = Literal["scalar", "atomic", "vector", "matrix", "array", "struct", "opaque"]

_LARGEST_SIZE = 2**53


class Type:
    """`opaque` is any other name: a texture, an address space, a function, or one unknown to us."""

    count = 0
    """Of a vector's components or a matrix's columns."""
    members: Sequence["Member"] = ()
    arguments: Sequence[str] = ()
    """An opaque type's template arguments."""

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
        self.depth: int = element.depth + 1 if element else 0
        self.scalar: str | None = element.scalar if element else name if kind == "scalar" else None
        """What it holds in the end, unless that is a struct."""
        if self.depth > MAX_TYPE_NESTING:
            raise DeclarationFault(f"the type nests deeper than {MAX_TYPE_NESTING} levels")


class MemberSpec(NamedTuple):
    """`align` and `size` are the attributes' values if there are any, else the type's."""

    name: str
    type: Type
    align: int | None
    size: int | None


class Member(NamedTuple):
    name: str
    type: Type
    offset: int | None
    size: int | None


def round_up(multiple: int | None, size: int | None) -> int | None:
    return None if size is None or not multiple else -(-size // multiple) * multiple


def _vector(count: int, scalar: Type) -> Type:
    width = scalar.size or 0
    shape: Shape = {"kind": "vector", "scalar": scalar.name, "length": count}
    align = width * (4 if count == 3 else count)
    made = Type("vector", f"vec{count}<{scalar.name}>", width * count, align, shape, scalar)
    made.count = count
    return made


def _matrix(columns: int, rows: int, scalar: Type) -> Type:
    column = _vector(rows, scalar)
    stride = column.align or 0
    shape: Shape = {
        "kind": "matrix",
        "scalar": scalar.name,
        "columns": columns,
        "rows": rows,
        "stride": stride,
    }
    name = f"mat{columns}x{rows}<{scalar.name}>"
    made = Type("matrix", name, columns * stride, stride, shape, column)
    made.count = columns
    return made


def array(element: Type, length: int | Literal["runtime"] | None) -> Type:
    """A runtime array is sized as one element, which makes its minimum binding size."""
    stride = round_up(element.align, element.size)
    count = 1 if length == "runtime" else length
    size = count * stride if count and stride and count * stride < _LARGEST_SIZE else None
    shape: Shape = {"kind": "array", "element": element.shape, "length": length, "stride": stride}
    suffix = "" if length == "runtime" else f", {length or '?'}"
    return Type("array", f"array<{element.name}{suffix}>", size, element.align, shape, element)


def struct(name: str, specs: Iterable[MemberSpec]) -> Type:
    members = []
    end: int | None = 0
    align: int | None = 1
    for spec in specs:
        offset = 0 if end == 0 else round_up(spec.align, end)
        members.append(Member(spec.name, spec.type, offset, spec.size))
        end = None if offset is None or spec.size is None else offset + spec.size
        align = max(align, spec.align) if align and spec.align else None
    size = round_up(align, end) if end and end < _LARGEST_SIZE else None
    made = Type("struct", name, size, align, {"kind": "struct", "name": name})
    made.members = members
    return made


def opaque(name: str, arguments: Sequence[str] = ()) -> Type:
    made = Type("opaque", name)
    made.arguments = arguments
    return made


def spelling(type_: Type) -> str:
    return f"{type_.name}<{', '.join(type_.arguments)}>" if type_.arguments else type_.name


def _predeclared() -> dict[str, Type]:
    """By the names that need no template list, and by their full spellings."""
    types = {}
    for name, size in (("bool", 4), ("i32", 4), ("u32", 4), ("f32", 4), ("f16", 2)):
        scalar = types[name] = Type("scalar", name, size, size, name)
        composites = [_vector(count, scalar) for count in (2, 3, 4)]
        if name[0] == "f":
            composites += [_matrix(c, r, scalar) for c in (2, 3, 4) for r in (2, 3, 4)]
        for made in composites:
            types[made.name] = made
            if name != "bool":
                types[made.name[: made.name.index("<")] + name.replace("f16", "h")[0]] = made
        if name in ("i32", "u32"):
            types[f"atomic<{name}>"] = Type("atomic", f"atomic<{name}>", size, size, name)
    return types


PREDECLARED = _predeclared()
