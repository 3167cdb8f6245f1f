"""The functions that manifests and templates can call."""

import math
from collections.abc import Callable
from typing import Any

from wgslbuild.packages.hub.dialect.budget import reserve_items, watch_clock
from wgslbuild.packages.hub.dialect.faults import Fault
from wgslbuild.packages.hub.dialect.operators import power, quotient, strictly_equal
from wgslbuild.packages.hub.dialect.printing import printed
from wgslbuild.packages.hub.dialect.values import (
    NUMBERS,
    SEQUENCES,
    Namespace,
    Scope,
    TemplateFunction,
    Traced,
    Value,
    floor,
    imported,
    kind_of,
    truthy,
)
from wgslbuild.packages.hub.dtypes import DTYPES

_ELEMENT_BYTES = {name: dtype.bytes for dtype in DTYPES.values() for name in dtype[:2]}


def host_function(name: str, function: Callable[..., Any]) -> TemplateFunction:
    code = function.__code__
    most = math.inf if code.co_flags & 4 else code.co_argcount  # 4 marks *arguments
    least = code.co_argcount - len(function.__defaults__ or ())

    def call(arguments: list[Value], _: Scope) -> Value:
        if not least <= len(arguments) <= most:
            wanted = ", ".join(code.co_varnames[: code.co_argcount])
            raise Fault(f"{name}({wanted}) cannot take {len(arguments)} arguments")
        try:
            return imported(function(*arguments))
        except _Misuse as misuse:
            raise Fault(f"{name}() {misuse}") from None

    return TemplateFunction(call)


class _Misuse(Exception):
    """A function was misused.

    The text continues a sentence that starts with the function's name.
    """


def _number(value: Value) -> Value:
    if not isinstance(value, (int, float)):
        if isinstance(value, Traced):
            return value
        raise _Misuse(f"needs a number, not {kind_of(value)}")
    return float(value)


def _is_integer(value: Value) -> bool:
    return type(value) in NUMBERS and value % 1 == 0


def _integer(value: Value) -> int:
    if not _is_integer(value):
        shown = printed(value) if type(value) in NUMBERS else kind_of(value)
        raise _Misuse(f"needs an integer, not {shown}")
    return int(value)


def _list(value: Value) -> list[Value]:
    if not isinstance(value, SEQUENCES):
        raise _Misuse(f"needs a list, not {kind_of(value)}")
    watch_clock()
    return list(value)


def _shape(value: Value) -> list[float]:
    return list(map(_number, _list(value)))


def _count(value: Value) -> int:
    if (count := _integer(value)) < 0:
        raise _Misuse(f"needs a count from 0 up, not {count}")
    reserve_items(count)
    return count


def _wrap(axis: Value, rank: Value) -> int | None:
    return _integer(axis) % _integer(rank) if rank != 0 else None


def _axis_in_range(axis: Value, rank: int) -> int:
    if not -rank <= _integer(axis) < rank:
        raise _Misuse(f"has the axis {printed(axis)}, out of range for rank {rank}")
    return _integer(axis) % rank


def _ceil(x: float) -> float:
    return -floor(-x)


def _ceil_div(a: Value, b: Value) -> float:
    if type(a) is int and type(b) is int and a > 0 and b > 0:
        return math.ceil(a / b)
    return _ceil(quotient(_number(a), _number(b)))


def _extreme(choose: Callable[[list[float]], float]) -> Callable[..., float]:
    def function(first: Value, *others: Value) -> float:
        if len(others) == 1 and type(first) is int and type(others[0]) is int:
            return choose([first, others[0]])
        numbers = _shape((first, *others))
        return math.nan if any(map(math.isnan, numbers)) else choose(numbers)

    return function


def _log2ceil(x: Value) -> float:
    return 0 if _number(x) <= 1 else _ceil(math.log2(x))


def _around(shape: Value, axis: Value) -> tuple[list[float], list[float]]:
    """The dimensions before and after an axis."""
    sizes = _shape(shape)
    index = _wrap(axis, len(sizes)) or 0
    return sizes[:index], sizes[index + 1 :]


def _dim(shape: Value, axis: Value) -> Value:
    index = _wrap(axis, len(_list(shape)))
    return None if index is None else shape[index]


def _move_axis(shape: Value, source: Value, target: Value) -> list[Value]:
    sizes = _list(shape)
    origin, destination = (_axis_in_range(axis, len(sizes)) for axis in (source, target))
    sizes.insert(destination, sizes.pop(origin))
    return sizes


def _permute_shape(shape: Value, permutation: Value) -> list[Value]:
    rank = len(_list(shape))
    axes = [_axis_in_range(axis, rank) for axis in _list(permutation)]
    if sorted(axes) != list(range(rank)):
        raise _Misuse(f"needs a permutation of {rank} axes, not {printed(permutation)}")
    return [shape[axis] for axis in axes]


def _broadcast_shape(a: Value, b: Value) -> list[float]:
    first, second = _shape(a), _shape(b)
    rank = max(len(first), len(second))
    pairs = list(zip(*([1.0] * (rank - len(s)) + s for s in (first, second)), strict=True))
    if any(x != y and 1 not in (x, y) for x, y in pairs):
        raise _Misuse(f"cannot broadcast {printed(first)} with {printed(second)}")
    return [y if x == 1 else x for x, y in pairs]


def _matmul_shape(a: Value, b: Value) -> list[float]:
    first, second = _shape(a), _shape(b)
    if not first or not second or first[-1] != second[-2:][0]:
        raise _Misuse(f"cannot multiply {printed(first)} by {printed(second)}")
    columns = second[-1:] if len(second) > 1 else []
    return _broadcast_shape(first[:-2], second[:-2]) + first[-2:-1] + columns


def _broadcastable(a: Value, b: Value) -> bool:
    source, target = _shape(a), _shape(b)
    pairs = zip(reversed(source), reversed(target), strict=False)
    return len(source) <= len(target) and all(x in (1, y) for x, y in pairs)


def _same_shape(a: Value, b: Value) -> bool:
    return len(_list(a)) == len(_list(b)) and all(map(strictly_equal, a, b))


def _find_axis(axes: Value, axis: Value, rank: Value) -> int | None:
    wrapped = [_wrap(candidate, rank) for candidate in _list(axes)]
    wanted = _wrap(axis, rank)
    return wrapped.index(wanted) if wanted is not None and wanted in wrapped else None


def _axis_value(values: Value, axes: Value, axis: Value, rank: Value, fallback: Value) -> Value:
    index = _find_axis(axes, axis, rank)
    return fallback if index is None or index >= len(_list(values)) else values[index]


def _is_unique_int_list(items: Value, low: Value, high: Value, modulus: Value = 0) -> bool:
    if not isinstance(items, SEQUENCES) or not all(
        map(_is_integer, (*_list(items), low, high, modulus))
    ):
        return False
    distinct = {item % modulus if modulus > 0 else item for item in items}
    return len(distinct) == len(items) and all(low <= item < high for item in items)


def _has(container: Value, key: Value) -> bool:
    members = container.members if isinstance(container, Namespace) else container
    return isinstance(members, dict) and isinstance(key, str) and key in members


def _lookup(table: dict[str, int], dtype: Value) -> int:
    if not isinstance(dtype, str) or dtype not in table:
        shown = repr(dtype) if isinstance(dtype, str) else kind_of(dtype)
        raise _Misuse(f"needs one of {', '.join(table)}, not {shown}")
    return table[dtype]


def _pick(choices: Value, fallback: Value = None) -> Value:
    for choice in _list(choices):
        if len(_list(choice)) != 2:
            raise _Misuse("needs a list of [condition, value] pairs")
        if isinstance(choice[0], list | dict) or truthy(choice[0]):
            return choice[1]
    return fallback


_ONNX_CODES = {name: dtype.onnx_code for name, dtype in DTYPES.items()}
_PLAIN: dict[str, Callable[..., Any]] = {
    "ceil": lambda x: _ceil(_number(x)),
    "floor": lambda x: floor(_number(x)),
    "pow": lambda x, y: power(_number(x), _number(y)),
    "min": _extreme(min),
    "max": _extreme(max),
    "ceilDiv": _ceil_div,
    "log2ceil": _log2ceil,
    "pow2ceil": lambda x: power(2, _log2ceil(x)),
    "numel": lambda shape: math.prod(_shape(shape)),
    "dim": _dim,
    "outer": lambda shape, axis: math.prod(_around(shape, axis)[0]),
    "inner": lambda shape, axis: math.prod(_around(shape, axis)[1]),
    "rows": lambda shape, axis: math.prod(map(math.prod, _around(shape, axis))),
    "prefix": lambda shape, n: _list(shape)[: max(_integer(n), 0)],
    "suffix": lambda shape, n: _list(shape)[max(_integer(n), 0) :],
    "fill": lambda value, n: [value] * _count(n),
    "moveAxis": _move_axis,
    "permuteShape": _permute_shape,
    "reversedAxes": lambda n: list(reversed(range(_count(n)))),
    "broadcastShape": _broadcast_shape,
    "matmulShape": _matmul_shape,
    "broadcastable": _broadcastable,
    "sameShape": _same_shape,
    "hasAxis": lambda axes, axis, rank: _find_axis(axes, axis, rank) is not None,
    "axisValue": _axis_value,
    "isUniqueIntList": _is_unique_int_list,
    "has": _has,
    "dtypeBytes": lambda dtype: _lookup(_ELEMENT_BYTES, dtype),
    "onnxDtypeCode": lambda dtype: _lookup(_ONNX_CODES, dtype),
    "pick": _pick,
}
FUNCTIONS: Scope = {name: host_function(name, function) for name, function in _PLAIN.items()}
"""All but `f16Ok`, which depends on the device."""
