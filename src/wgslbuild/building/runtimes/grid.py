"""Working out how many threads or workgroups a kernel's `grid` asks for.

Test cases use this module, and each build copies it into the generated Python package, so it
imports nothing of ours. assets/js/internal/grid.js does the same.

A grid is `{"threads": [TERM, ...]}` or `{"workgroups": [TERM, ...]}`. A term is one of:

- a number;
- `["len", text, binding, offset, stride]`: the length of a runtime-sized array;
- `["read", text, binding, offset, type]`: a scalar in a buffer;
- `["override", text, key, default]`: a pipeline constant, by the key that WebGPU takes it by;
- `[operation, TERM, ...]`.
"""

import math
import operator
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

OPERATIONS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": math.fmod,
    "ceil": math.ceil,
    "floor": math.floor,
    "min": min,
    "max": max,
}
_FORMATS = {"u32": "<I", "i32": "<i", "f32": "<f", "f16": "<e"}


def grid_counts(
    terms: Sequence[Any],
    sizes: Mapping[str, int],
    data: Mapping[str, bytes],
    constants: Mapping[str, float],
) -> list[int]:
    """`sizes` has the bytes that each binding was given, and `data` those that are on the host."""

    def value(term: Any) -> float:
        match term:
            case ["len" | "read", _, binding, *_] if binding not in sizes:
                raise ValueError(f"its grid needs a value for '{binding}'")
            case ["len", _, binding, offset, stride]:
                # Bytes that end in the middle of a word fill it.
                return float(max(0, sizes[binding] - offset + min(stride, 4) - 1) // stride)
            case ["read", text, binding, offset, scalar]:
                if binding not in data:
                    raise ValueError(f"its grid reads {text}, so give '{binding}' as a value")
                if offset + struct.calcsize(_FORMATS[scalar]) > sizes[binding]:
                    raise ValueError(f"its grid reads {text}, and '{binding}' is too short")
                return float(struct.unpack_from(_FORMATS[scalar], data[binding], offset)[0])
            case ["override", text, key, default]:
                if (given := constants.get(key, default)) is None:
                    raise ValueError(f"its grid needs a value for the override {text}")
                return float(given)
            case [operation, *operands]:
                numbers = list(map(value, operands))
                try:
                    is_lost = any(map(math.isnan, numbers))  # `min` and `max` would hide it
                    return math.nan if is_lost else float(OPERATIONS[operation](*numbers))
                except (ArithmeticError, ValueError):
                    return math.nan
        return float(term)

    counts = list(map(value, terms))
    if not all(count.is_integer() and count >= 0 for count in counts):
        shown = ", ".join(f"{count:g}" for count in counts)
        raise ValueError(f"its grid comes to {shown}, and must be whole numbers from 0 up")
    return list(map(int, counts))
