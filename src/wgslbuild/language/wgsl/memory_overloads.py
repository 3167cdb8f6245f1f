"""The overloads of the built-in functions on pointers and subgroup matrices.

Their parameters follow from the first argument, so they are worked out and not listed.
"""

import functools
from collections.abc import Sequence

from wgslbuild.language.wgsl import layout
from wgslbuild.language.wgsl.constructors import subgroup_matrix_scalar
from wgslbuild.language.wgsl.conversions import builtin_struct, concrete
from wgslbuild.language.wgsl.layout import BOOL, U32, VOID, Type
from wgslbuild.language.wgsl.typed import Overload

_UPDATES = [f"atomic{end}" for end in ("Add", "Sub", "Max", "Min", "And", "Or", "Xor", "Exchange")]
_STORES = ("atomicStore", "atomicStoreMax", "atomicStoreMin")
_VIEWS = {"bufferView": 1, "bufferArrayView": 2}
_SCALAR_OPERATIONS = [f"subgroupMatrixScalar{end}" for end in ("Add", "Subtract", "Multiply")]

FUNCTIONS = frozenset(
    (
        *("arrayLength", "workgroupUniformLoad", "bufferLength", *_VIEWS),
        *("atomicLoad", "atomicCompareExchangeWeak", *_UPDATES, *_STORES),
        *(f"subgroupMatrix{end}" for end in ("Load", "Store", "Multiply", "MultiplyAccumulate")),
        *_SCALAR_OPERATIONS,
    )
)


def overload(name: str, template: Sequence[Type], arguments: Sequence[Type]) -> Overload | None:
    """The only overload that could match. The caller checks that it does."""
    if not arguments:
        return None
    if name.startswith("subgroupMatrix"):
        return _subgroup_matrix(name, template, arguments)
    pointer, held = arguments[0], arguments[0].element
    if pointer.memory is None or held is None:
        return None
    if name == "workgroupUniformLoad":
        loaded = held.element if held.kind == "atomic" else held
        return Overload([pointer], loaded) if loaded else None
    if name == "arrayLength":
        return Overload([pointer], U32) if held.length == "runtime" else None
    if name.startswith("atomic"):
        return _atomic(name, pointer, held.element) if held.kind == "atomic" else None
    if held.name != "buffer":
        return None
    if name in _VIEWS and template:
        numbers = [concrete(number) for number in arguments[1 : 1 + _VIEWS[name]]]
        return Overload([pointer, *numbers], layout.pointer(template[0], pointer.memory))
    return Overload([pointer], U32) if name == "bufferLength" else None


def _atomic(name: str, pointer: Type, number: Type | None) -> Overload | None:
    if number is None:
        return None
    if name == "atomicLoad":
        return Overload([pointer], number)
    if name == "atomicCompareExchangeWeak":
        return Overload([pointer, number, number], _exchange_result(number))
    return Overload([pointer, number], VOID if name in _STORES else number)


@functools.lru_cache
def _exchange_result(number: Type) -> Type:
    name = f"__atomic_compare_exchange_result_{number}"
    return builtin_struct(name, {"old_value": number, "exchanged": BOOL})


def _subgroup_matrix(
    name: str, template: Sequence[Type], arguments: Sequence[Type]
) -> Overload | None:
    """The extension is an experiment whose parameters still change, so they are taken as given."""
    given = [concrete(argument) for argument in arguments]
    if name == "subgroupMatrixStore":
        return Overload(given, VOID)
    if name == "subgroupMatrixLoad":
        return Overload(given, template[0]) if template else None
    left, last = given[0], given[-1]
    if len(left.arguments) != 3:
        return None
    if name in _SCALAR_OPERATIONS:
        return Overload([left, subgroup_matrix_scalar(left)], left)
    if name == "subgroupMatrixMultiplyAccumulate":
        return Overload(given, last)
    if not template or len(last.arguments) != 3:
        return None
    sizes = last.arguments[1], left.arguments[2]
    return Overload(given, layout.opaque("subgroup_matrix_result", (template[0].name, *sizes)))
