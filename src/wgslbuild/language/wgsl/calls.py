"""Resolving and evaluating calls of constructors and built-in functions."""

import functools
from collections.abc import Sequence

from wgslbuild.language.wgsl import (
    builtins,
    constructors,
    memory_overloads,
    operators,
    overloads,
    texture_overloads,
)
from wgslbuild.language.wgsl.layout import Type
from wgslbuild.language.wgsl.typed import Callee
from wgslbuild.language.wgsl.values import Value

BUILTIN_FUNCTIONS = frozenset(
    (
        *filter(str.isidentifier, overloads.SIGNATURES),
        *memory_overloads.FUNCTIONS,
        *texture_overloads.FUNCTIONS,
        "bitcast",
    )
)


def is_const(callee: Callee) -> bool:
    if callee.kind == "constructor":
        return callee.result.kind != "opaque"
    return callee.name in overloads.CONST_FUNCTIONS or callee.name == "bitcast"


def constructor(type_: Type, arguments: Sequence[Type]) -> Callee | None:
    overload = constructors.constructor(type_, arguments)
    return overload and Callee("constructor", str(type_), *overload)


@functools.lru_cache(maxsize=4096)
def builtin(
    name: str, template: tuple[Type, ...], arguments: tuple[Type, ...], constant: bool
) -> Callee | None:
    """Resolves a call of a built-in.

    `constant` says that all the arguments are const-expressions.
    """
    if name in overloads.SIGNATURES:
        overload = overloads.resolve(
            name, arguments, constant and name in overloads.CONST_FUNCTIONS
        )
    elif name in texture_overloads.FUNCTIONS:
        overload = overloads.best(texture_overloads.overloads(name, arguments), arguments)
    elif name == "bitcast":
        fits = len(template) == len(arguments) == 1
        overload = constructors.bitcast(template[0], arguments[0]) if fits else None
    else:
        only = memory_overloads.overload(name, template, arguments)
        overload = only and overloads.best([only], arguments)
    return overload and Callee("builtin", name, *overload)


def evaluate(callee: Callee, arguments: Sequence[Value]) -> Value:
    if callee.kind == "constructor":
        return operators.construct(callee.result, arguments)
    return builtins.call(callee.name, arguments, callee.result)
