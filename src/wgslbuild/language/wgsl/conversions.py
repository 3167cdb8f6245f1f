"""Abstract types and what they convert to: https://www.w3.org/TR/WGSL/#conversion-rank"""

import functools
from collections.abc import Iterable

from wgslbuild.language.wgsl import layout
from wgslbuild.language.wgsl.layout import ABSTRACT_FLOAT, ABSTRACT_INT, SCALARS, MemberSpec, Type

DEFAULTS = {ABSTRACT_INT: "i32", ABSTRACT_FLOAT: "f32"}
_TARGETS = {
    ABSTRACT_INT: (ABSTRACT_FLOAT, "i32", "u32", "f32", "f16"),
    ABSTRACT_FLOAT: ("f32", "f16"),
}


def is_abstract(type_: Type) -> bool:
    return type_.scalar in DEFAULTS


def concrete(type_: Type) -> Type:
    """The concrete type that an abstract one becomes by default."""
    return with_scalar(type_, DEFAULTS[type_.scalar]) if type_.scalar in DEFAULTS else type_


def converts(source: Type, target: Type) -> bool:
    """Whether a value of one type may stand where the other is needed."""
    if source.scalar == target.scalar:
        return source == target
    if target.scalar is None or target.scalar not in _TARGETS.get(source.scalar or "", ()):
        return False
    return with_scalar(source, target.scalar) == target


def common(types: Iterable[Type]) -> Type | None:
    """The one among these to which all the others convert."""
    best = None
    for type_ in types:
        if best is None or converts(best, type_):
            best = type_
        elif not converts(type_, best):
            return None
    return best


def with_scalar(type_: Type, scalar: str) -> Type:
    element = type_.element
    if type_.kind == "struct":
        function = type_.name.split("_")[2]
        return split_result(function, with_scalar(type_.members[0].type, scalar))
    if element is None:
        return SCALARS[scalar]
    if type_.kind == "vector":
        return layout.vector(type_.count, SCALARS[scalar])
    if type_.kind == "matrix":
        return layout.matrix(type_.count, element.count, SCALARS[scalar])
    return layout.array(with_scalar(element, scalar), type_.length)


@functools.cache
def split_result(function: str, argument: Type) -> Type:
    """The struct that `modf` or `frexp` returns. No other struct can be abstract."""
    abstract = is_abstract(argument)
    exponent = with_scalar(argument, ABSTRACT_INT if abstract else "i32")
    second = {"whole": argument} if function == "modf" else {"exp": exponent}
    size = f"vec{argument.count}_" if argument.count else ""
    name = f"__{function}_result_{size}{'abstract' if abstract else argument.scalar}"
    made = builtin_struct(name, {"fract": argument, **second})
    made.scalar = argument.scalar
    return made


def builtin_struct(name: str, members: dict[str, Type]) -> Type:
    specs = [MemberSpec(key, type_, type_.align, type_.size) for key, type_ in members.items()]
    return layout.struct(name, specs)
