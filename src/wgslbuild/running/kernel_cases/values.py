"""Encoding what a case's function returns as a message between processes, and decoding it."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np


def encode(value: Any) -> Any:
    """An array becomes a tuple, which nothing else does."""
    if value is None or type(value) in (bool, int, float, str, bytes):
        return value
    if isinstance(value, Mapping):
        return {str(key): encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, bytearray):
        return bytes(value)
    array = np.asarray(value)
    if array.dtype.hasobject or array.dtype.kind not in "biufV":
        raise TypeError(f"a case holds numbers, arrays and dicts, not {_describe(value)}")
    stream = io.BytesIO()
    np.save(stream, array)
    return (stream.getvalue(),)


def decode(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: decode(item) for key, item in value.items()}
    if isinstance(value, list):
        return [decode(item) for item in value]
    if isinstance(value, tuple):
        array = np.load(io.BytesIO(value[0]))
        return array if array.ndim or array.dtype.names else array.item()
    return value


def _describe(value: Any) -> str:
    return f"an array of {value.dtype}" if isinstance(value, np.ndarray) else type(value).__name__
