"""The arrays that a case's `data` and `dist` describe."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from wgslbuild.base.diagnostics import InputError
from wgslbuild.packages.hub.cases import CaseTensor
from wgslbuild.running.cases.tensors import Array

_NON_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_Spec = Mapping[str, Any]
_Type = np.dtype[Any]


def is_guessed(tensor: CaseTensor) -> bool:
    """Whether the format leaves the elements unspecified, so that other runners differ."""
    if tensor.data is None:
        return math.prod(tensor.shape) > 0
    return bool(tensor.data["kind"] == "fillFloat32")


def generate(name: str, tensor: CaseTensor) -> Array:
    """A tensor with neither `data` nor `dist` gets seeded random elements."""
    dtype, count = np.dtype(tensor.dtype), math.prod(tensor.shape)
    try:
        with np.errstate(over="ignore"):
            if tensor.data is not None:
                flat = _KINDS[tensor.data["kind"]](tensor.data, count, dtype)
            else:
                flat = _random(tensor.dist or {}, count, dtype)
            return _cast(flat, dtype).reshape(tensor.shape)
    except KeyError as error:
        raise InputError(f"the data of '{name}' has no {error}") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"the data of '{name}' is wrong: {error}") from None


def to_values(array: Array) -> list[Any]:
    """The shortest JSON values that `generate` reads back as these elements."""
    flat = array.reshape(-1)
    if array.dtype == np.int64:
        return [str(element) for element in flat.tolist()]
    if array.dtype.kind != "f":
        return [int(element) for element in flat.tolist()]
    return [_NON_FINITE.get(text) or float(text) for text in map(str, flat)]


def _numbers(values: Any, dtype: _Type) -> Array:
    if dtype.kind == "f":
        return np.array([float(value) for value in values], np.float64)
    if fraction := next((value for value in values if type(value) is float and value % 1), None):
        raise ValueError(f"{fraction} is not a whole number")
    return np.array([int(value) for value in values], np.int64)


def _cast(values: Array, dtype: _Type) -> Array:
    if dtype.kind != "f" and values.size:
        values = np.rint(values) if values.dtype.kind == "f" else values
        low, high = _range(dtype)
        for extreme in (values.min(), values.max()):
            if not low <= extreme <= high:
                raise ValueError(f"{extreme} is outside the range of {dtype.name}")
    return values.astype(dtype, copy=False)


def _range(dtype: _Type) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _repeated(values: Any, count: int, dtype: _Type) -> Array:
    pattern = _cast(_numbers(values, dtype), dtype)
    return np.tile(pattern, -(-count // max(1, pattern.size)))[:count]


def _waves(data: _Spec, count: int, _: _Type) -> Array:
    index = np.arange(count, dtype=np.float64)
    mix = (np.sin(index * data["sinStep"]) + np.cos(index * data["cosStep"])) / 2
    waves: Array = data.get("offset", 0) + data.get("scale", 1) * mix
    return waves


_KINDS: dict[str, Callable[[_Spec, int, _Type], Array]] = {
    "values": lambda data, _, dtype: _numbers(data["values"], dtype),
    "constant": lambda data, count, dtype: _repeated([data["value"]], count, dtype),
    "negativeInfinity": lambda _, count, dtype: _repeated(["-Infinity"], count, dtype),
    "cycle": lambda data, count, dtype: _repeated(data["values"], count, dtype),
    "linspace": lambda data, count, _: np.linspace(float(data["start"]), float(data["end"]), count),
    "fillFloat32": _waves,
}


def _random(dist: _Spec, count: int, dtype: _Type) -> Array:
    kind = dist.get("dist", "uniform")
    random = np.random.default_rng(abs(int(dist.get("seed", 0))))
    if kind == "empty":
        return np.zeros(count, dtype)
    if kind == "linearMod":
        return np.arange(count) % max(1, int(dist["mod"]))
    if kind == "randint":
        # Whether `max` is included is unknown. Leaving it out keeps indices in range either way.
        low = int(dist.get("min", 0))
        return random.integers(low, max(low + 1, int(dist["max"])), count)
    if kind == "normal":
        normal: Array = random.standard_normal(count, np.float32) * np.float32(dist.get("scale", 1))
        return normal if dtype.kind == "f" else np.clip(normal, *_range(dtype))
    if dtype.kind == "f":
        return random.random(count, np.float32)
    low, high = _range(dtype) if dtype.itemsize == 1 else (0, 255)
    return random.integers(low, high + 1, count, np.int16)
