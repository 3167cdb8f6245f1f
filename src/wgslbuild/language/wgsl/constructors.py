"""The overloads of constructors and of `bitcast`: https://www.w3.org/TR/WGSL/#constructor-builtin-function"""

from collections.abc import Sequence

from wgslbuild.language.wgsl import layout
from wgslbuild.language.wgsl.conversions import common, concrete, is_abstract, with_scalar
from wgslbuild.language.wgsl.layout import ABSTRACT_FLOAT, ABSTRACT_INT, SCALARS, Type
from wgslbuild.language.wgsl.overloads import best
from wgslbuild.language.wgsl.predeclared import MATRICES, VECTORS
from wgslbuild.language.wgsl.typed import Overload

INFERRED = frozenset(("array", *VECTORS, *MATRICES))
"""The constructors whose template list may be left out."""


def inferred_type(name: str, arguments: Sequence[Type]) -> Type | None:
    if name == "array":
        element = common(arguments)
        return element and layout.array(element, len(arguments))
    if any(argument.scalar is None for argument in arguments):
        return None
    scalars = [SCALARS[argument.scalar or ""] for argument in arguments]
    if name in VECTORS:
        scalar = common([SCALARS[ABSTRACT_INT], *scalars]) or common(scalars)
        return scalar and layout.vector(VECTORS[name], scalar)
    scalar = common([SCALARS[ABSTRACT_FLOAT], *scalars]) if scalars else None
    return scalar and layout.matrix(*MATRICES[name], scalar)


def constructor(type_: Type, arguments: Sequence[Type]) -> Overload | None:
    lists = _parameter_lists(type_, arguments) if arguments else [()]
    return best((Overload(parameters, type_) for parameters in lists), arguments)


def _parameter_lists(type_: Type, arguments: Sequence[Type]) -> list[Sequence[Type]]:
    first, element = arguments[0], type_.element
    if type_.kind == "struct":
        fits = len(arguments) == len(type_.members)
        return [[member.type for member in type_.members]] if fits else []
    if type_.kind == "array":
        return [[element] * len(arguments)] if element and type_.length == len(arguments) else []
    if type_.name.startswith("subgroup_matrix_") and type_.arguments:
        return [[subgroup_matrix_scalar(type_)]]
    if type_.kind not in ("scalar", "vector", "matrix") or not type_.scalar:
        return []
    if first.kind == type_.kind and with_scalar(first, type_.scalar) == type_:
        return [[first]]
    scalar = SCALARS[type_.scalar]
    if type_.kind == "matrix" and element:
        return [[element] * type_.count, [scalar] * (type_.count * element.count)]
    counts = [argument.count or 1 for argument in arguments]
    if type_.kind == "vector" and sum(counts) in (1, type_.count):
        return [[layout.vector(count, scalar) for count in counts]]
    return []


def subgroup_matrix_scalar(matrix: Type) -> Type:
    """The type in which a subgroup matrix's numbers are given."""
    name = matrix.arguments[0]
    return SCALARS.get({"i8": "i32", "u8": "u32"}.get(name, name), layout.UNKNOWN)


def bitcast(target: Type, source: Type) -> Overload | None:
    if not {target.kind, source.kind} <= {"scalar", "vector"}:
        return None
    if "bool" in (target.scalar, source.scalar):
        return None
    parameter = concrete(source)
    if parameter.size != target.size and is_abstract(source):
        parameter = with_scalar(source, "f16")
    if parameter.size != target.size:
        return None
    # Both -1 and 0xFFFFFFFF may be given for the bits of a u32.
    either_sign = parameter.scalar == "i32" and target.scalar == "u32"
    return Overload([source if either_sign else parameter], target)
