"""The built-in functions that count, move, pack and unpack bits."""

import functools
import operator
from typing import Any

import numpy as np

from wgslbuild.running.sim.operators import Function, join_halves, split_halves
from wgslbuild.running.sim.values import Array, Value, apply

_WORD = 0xFFFFFFFF


def _widened(function: Function) -> Function:
    """Computes in 64 bits, and wraps the result to the first operand's type."""

    def on_numbers(*operands: Array) -> Array:
        result = function(*(operand.astype(np.int64) for operand in operands))
        return result.astype(operands[0].dtype)

    return functools.partial(apply, on_numbers)


def _bit_length(x: Array) -> Array:
    return np.frexp(x.astype(np.float64))[1]


def _count_ones(x: Array) -> Array:
    x = (x & 0x55555555) + (x >> 1 & 0x55555555)
    x = (x & 0x33333333) + (x >> 2 & 0x33333333)
    x = (x + (x >> 4)) & 0x0F0F0F0F
    return x * 0x01010101 >> 24 & 0xFF


def _reverse(x: Array) -> Array:
    for shift, mask in (1, 0x55555555), (2, 0x33333333), (4, 0xF0F0F0F), (8, 0xFF00FF):
        x = (x & mask) << shift | x >> shift & mask
    return x << 16 | x >> 16


def _field(offset: Array, count: Array) -> tuple[Array, Array]:
    offset = np.minimum(offset, 32)
    return offset, np.minimum(count, 32 - offset)


def _extract(x: Value, offset: Value, count: Value) -> Value:
    signed = x.dtype.kind == "i"

    def extract(x: Array, offset: Array, count: Array) -> Array:
        offset, count = _field(offset, count)
        field = x >> offset & (1 << count) - 1
        sign = 1 << count >> 1
        return (field ^ sign) - sign if signed else field

    return _widened(extract)(x, offset, count)


def _insert(x: Array, new: Array, offset: Array, count: Array) -> Array:
    offset, count = _field(offset, count)
    mask = (1 << count) - 1 << offset
    return x & ~mask | new << offset & mask


COMPONENTWISE: dict[str, Function] = {
    "countLeadingZeros": _widened(lambda x: 32 - _bit_length(x & _WORD)),
    "countOneBits": _widened(_count_ones),
    "countTrailingZeros": _widened(lambda x: _count_ones((x & -x) - 1)),
    "extractBits": _extract,
    "firstLeadingBit": _widened(lambda x: _bit_length(x ^ x >> 63) - 1),
    "firstTrailingBit": _widened(lambda x: _bit_length(x & -x) - 1),
    "insertBits": _widened(_insert),
    "reverseBits": _widened(_reverse),
}


def _pack(vector: Value) -> Value:
    """Packs the low bits of two or four integers into one word."""
    width = 32 // len(vector)
    mask = np.uint32(2**width - 1)
    fields = [(x.astype(np.uint32) & mask) << np.uint32(width * at) for at, x in enumerate(vector)]
    return functools.reduce(operator.or_, fields)


def _unpack(word: Value, field: Any, result: Any) -> Value:
    shifts = range(0, 32, np.iinfo(field).bits)
    return tuple([(word >> np.uint32(shift)).astype(field).astype(result) for shift in shifts])


def _clamped(vector: Value, low: float, high: float) -> Value:
    number = vector[0].dtype.type
    return [np.fmin(np.fmax(x, number(low)), number(high)) for x in vector]


def _pack_normalised(field: Any, vector: Value) -> Value:
    limits = np.iinfo(field)
    scale, half = np.float32(limits.max), np.float32(0.5)
    clamped = _clamped(vector, -1 if limits.min else 0, 1)
    return _pack([np.floor(half + scale * x).astype(np.int32) for x in clamped])


def _unpack_normalised(field: Any, word: Value) -> Value:
    scale = np.float32(np.iinfo(field).max)
    return tuple([np.fmax(x / scale, np.float32(-1)) for x in _unpack(word, field, np.float32)])


def _packed_dot(field: Any, result: Any, left: Array, right: Array) -> Array:
    products = np.multiply(left[..., None].view(field), right[..., None].view(field), dtype=result)
    return products[..., 0] + products[..., 1] + products[..., 2] + products[..., 3]


_NORMALISED = {
    "4x8snorm": np.int8,
    "4x8unorm": np.uint8,
    "2x16snorm": np.int16,
    "2x16unorm": np.uint16,
}
PACKING: dict[str, Function] = {
    **{f"pack{end}": functools.partial(_pack_normalised, to) for end, to in _NORMALISED.items()},
    **{f"unpack{end}": functools.partial(_unpack_normalised, f) for end, f in _NORMALISED.items()},
    "pack4xI8": _pack,
    "pack4xU8": _pack,
    "pack4xI8Clamp": lambda vector: _pack(_clamped(vector, -128, 127)),
    "pack4xU8Clamp": lambda vector: _pack(_clamped(vector, 0, 255)),
    "pack2x16float": lambda vector: join_halves(*(x.astype(np.float16) for x in vector)),
    "unpack4xI8": lambda word: _unpack(word, np.int8, np.int32),
    "unpack4xU8": lambda word: _unpack(word, np.uint8, np.uint32),
    "unpack2x16float": lambda word: tuple([x.astype(np.float32) for x in split_halves(word)]),
    "dot4I8Packed": functools.partial(apply, functools.partial(_packed_dot, np.int8, np.int32)),
    "dot4U8Packed": functools.partial(apply, functools.partial(_packed_dot, np.uint8, np.uint32)),
}
