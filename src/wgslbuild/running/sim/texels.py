"""Converts between a texture format's bits and its channels' numbers.

A texel's bits are a list of unsigned words: one, unless the texel has more than four bytes.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wgslbuild.running.sim.values import DTYPES, Array
from wgslbuild.webgpu.formats import Format

_ALPHA = 3
# A float of 10 or 11 bits is an f16 without its sign and its lowest bits.
_F16_BITS_WITHOUT_SIGN = 15
_SHARED_MANTISSA_BITS, _SHARED_BIAS = 9, 24


def word_type(format_: Format) -> "np.dtype[np.unsignedinteger]":
    return np.dtype(f"<u{min(format_.size, 4)}")


def decode(format_: Format, words: Sequence[Array]) -> list[Array]:
    """Red first, with only the channels that the format has."""
    codes = [
        words[start // 32].astype(np.uint32) >> np.uint32(start % 32) & np.uint32(2**bits - 1)
        for start, bits in _fields(format_)
    ]
    if format_.kind == "shared-exponent":
        exponent = (words[0] >> np.uint32(27)).astype(np.int32) - _SHARED_BIAS
        return [np.ldexp(code.astype(np.float32), exponent) for code in codes]
    channels = [
        _number(_kind(format_, index), bits, code)
        for index, (code, bits) in enumerate(zip(codes, format_.bits, strict=True))
    ]
    return _in_order(format_, channels)


def encode(format_: Format, channels: Sequence[Array]) -> list[Array]:
    """A number that the format cannot hold is clamped, as `textureStore` does."""
    channels = _in_order(format_, list(channels[: len(format_.bits)]))
    words: list[Array] = [np.uint32(0)] * -(-format_.size // 4)
    with np.errstate(all="ignore"):
        if format_.kind == "shared-exponent":
            codes, exponent = _shared_exponent(channels)
            words[0] = exponent << np.uint32(27)
        else:
            pairs = enumerate(zip(channels, format_.bits, strict=True))
            codes = [_code(_kind(format_, at), bits, number) for at, (number, bits) in pairs]
    for code, (start, bits) in zip(codes, _fields(format_), strict=True):
        placed = (code.astype(np.uint32) & np.uint32(2**bits - 1)) << np.uint32(start % 32)
        words[start // 32] = words[start // 32] | placed
    return [word.astype(word_type(format_)) for word in words]


def from_bytes(format_: Format, data: bytes | Array) -> NDArray[Any]:
    """A row of channels for each texel."""
    words = np.frombuffer(data, word_type(format_)).reshape(-1, -(-format_.size // 4))
    return np.stack(decode(format_, list(words.T)), axis=-1)


def to_bytes(format_: Format, numbers: Array) -> bytes:
    channels = np.asarray(numbers, DTYPES[format_.scalar]).reshape(-1, len(format_.bits))
    return np.stack(encode(format_, list(channels.T)), axis=-1).tobytes()


def _fields(format_: Format) -> list[tuple[int, int]]:
    """Each channel's first bit and its width."""
    return list(zip(itertools.accumulate((0, *format_.bits)), format_.bits, strict=False))


def _kind(format_: Format, index: int) -> str:
    return "unorm" if (format_.kind, index) == ("srgb", _ALPHA) else format_.kind


def _in_order(format_: Format, channels: list[Array]) -> list[Array]:
    return [*channels[2::-1], channels[_ALPHA]] if format_.blue_first else channels


def _number(kind: str, bits: int, code: Array) -> Array:
    if kind == "uint":
        return code
    if kind in ("sint", "snorm"):
        signed = (code << np.uint32(32 - bits)).view(np.int32) >> np.int32(32 - bits)
        if kind == "sint":
            return signed
        return np.maximum(signed / (2 ** (bits - 1) - 1), -1).astype(np.float32)
    if kind in ("unorm", "srgb"):
        number = code / (2**bits - 1)
        if kind == "srgb":
            number = np.where(number <= 0.04045, number / 12.92, ((number + 0.055) / 1.055) ** 2.4)
        return number.astype(np.float32)[()]
    if bits == 32:
        return code.view(np.float32)
    if kind == "ufloat":
        code = code << np.uint32(_F16_BITS_WITHOUT_SIGN - bits)
    with np.errstate(invalid="ignore"):
        return code.astype(np.uint16).view(np.float16).astype(np.float32)


def _code(kind: str, bits: int, number: Array) -> Array:
    if bits == 32:
        return number.view(np.uint32)
    if kind == "float":
        return number.astype(np.float16).view(np.uint16)
    if kind == "ufloat":
        dropped = _F16_BITS_WITHOUT_SIGN - bits
        half = np.abs(np.maximum(number, 0)).astype(np.float16).view(np.uint16)
        return (half.astype(np.uint32) + 2 ** (dropped - 1)) >> dropped
    highest = 2 ** (bits - 1) - 1 if kind in ("sint", "snorm") else 2**bits - 1
    if kind in ("uint", "sint"):
        return np.clip(number, -highest - 1 if kind == "sint" else 0, highest)
    number = np.clip(np.nan_to_num(number.astype(np.float64)), -(kind == "snorm"), 1)
    if kind == "srgb":
        number = np.where(number <= 0.0031308, number * 12.92, 1.055 * number ** (1 / 2.4) - 0.055)
    return np.rint(number * highest).astype(np.int32)


def _shared_exponent(channels: Sequence[Array]) -> tuple[list[Array], Array]:
    largest = 2**_SHARED_MANTISSA_BITS - 1
    numbers = np.clip(np.nan_to_num(channels), 0, np.ldexp(largest, 31 - _SHARED_BIAS))
    exponent = np.frexp(numbers.max(axis=0))[1] - _SHARED_MANTISSA_BITS + _SHARED_BIAS
    exponent = np.maximum(exponent, 0)
    codes = np.minimum(np.rint(np.ldexp(numbers, _SHARED_BIAS - exponent)), largest)
    return list(codes), exponent.astype(np.uint32)
