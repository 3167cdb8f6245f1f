"""The types and words that WGSL declares: https://www.w3.org/TR/WGSL/#predeclared-types"""

from collections.abc import Sequence

from wgslbuild.language.wgsl import layout
from wgslbuild.language.wgsl.layout import SCALARS, UNKNOWN, MemoryView, Type
from wgslbuild.language.wgsl.typed import Typed

_SIZES = (2, 3, 4)
VECTORS = {f"vec{count}": count for count in _SIZES}
MATRICES = {f"mat{columns}x{rows}": (columns, rows) for columns in _SIZES for rows in _SIZES}

_TEXEL_FORMATS = (
    *("bgra8unorm", "rgb10a2unorm", "rgb10a2uint", "rg11b10ufloat"),
    *(
        f"{channels}{bits}{number}"
        for channels in ("r", "rg", "rgba")
        for bits, numbers in ((8, "unorm snorm"), (16, "unorm snorm float"), (32, "float"))
        for number in ("uint", "sint", *numbers.split())
    ),
)
_WORDS = (
    *("function", "private", "workgroup", "uniform", "storage", "immediate"),
    *("read", "write", "read_write", "row_major", "col_major"),
    *_TEXEL_FORMATS,
)
_OPAQUE_TYPES = (
    *("sampler", "sampler_comparison", "texture_external", "buffer", "i8", "u8"),
    *(
        f"texture_depth_{end}"
        for end in ("2d", "2d_array", "cube", "cube_array", "multisampled_2d")
    ),
)
_OPAQUE_TEMPLATES = (
    *(f"texture_{end}" for end in ("1d", "2d", "2d_array", "3d", "cube", "cube_array")),
    *(f"texture_storage_{end}" for end in ("1d", "2d", "2d_array", "3d")),
    *(f"subgroup_matrix_{end}" for end in ("left", "right", "result")),
    *("texture_multisampled_2d", "buffer"),
)
TEMPLATES = frozenset(("array", "atomic", "ptr", *VECTORS, *MATRICES, *_OPAQUE_TEMPLATES))
"""The names that take a template list."""


def _plain() -> dict[str, Type]:
    types = {name: layout.opaque(name) for name in (*_WORDS, *_OPAQUE_TYPES)}
    types["bool"] = layout.BOOL
    for name, suffix in (("i32", "i"), ("u32", "u"), ("f32", "f"), ("f16", "h")):
        scalar = types[name] = SCALARS[name]
        for prefix, count in VECTORS.items():
            types[prefix + suffix] = layout.vector(count, scalar)
        for prefix, sizes in MATRICES.items() if suffix in "fh" else ():
            types[prefix + suffix] = layout.matrix(*sizes, scalar)
    return types


PLAIN = {name: Typed(type_, "type") for name, type_ in _plain().items()}
"""The names that need no template list."""


def memory(space: str, access: str | None = None) -> MemoryView:
    read_only = space in ("uniform", "storage", "immediate", "handle")
    return MemoryView(space, access or ("read" if read_only else "read_write"))


def templated(name: str, arguments: Sequence[Typed]) -> Type:
    """A type that we cannot make sense of is of the kind `unknown`, and keeps its spelling."""
    types = [argument.type if argument.phase == "type" else UNKNOWN for argument in arguments]
    if name == "array" and len(types) in (1, 2):
        return layout.array(types[0], arguments[1].integer(1) if types[1:] else "runtime")
    if name == "ptr" and len(types) in (2, 3):
        return layout.pointer(types[1], memory(str(types[0]), *map(str, types[2:])))
    if name == "atomic" and len(types) == 1:
        return layout.atomic(types[0])
    if len(types) == 1 and types[0].kind == "scalar":
        if name in VECTORS:
            return layout.vector(VECTORS[name], types[0])
        if name in MATRICES:
            return layout.matrix(*MATRICES[name], types[0])
    words = [
        str(argument.type if argument.phase == "type" else argument.integer() or "?")
        for argument in arguments[:4]
    ]
    known = 0 < len(arguments) < 4 and name in _OPAQUE_TEMPLATES
    made = layout.opaque(name, words, "opaque" if known else "unknown")
    if known and name == "buffer":
        made.size = arguments[0].integer(1)
    return made
