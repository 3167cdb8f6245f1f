"""Arrays to and from GPU buffers' bytes, and the "poison" value that marks unwritten elements."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from wgslbuild.base.diagnostics import InputError

if TYPE_CHECKING:
    from wgslbuild.packages.hub.planning.plan import BoundTensor

Array = NDArray[Any]

# Narrow integers and booleans take a whole word each.
_WORDS = {"int8": "int32", "int16": "int32", "uint8": "uint32", "bool": "uint32"}
# Quiet NaNs with a payload, and integers that no narrow type holds.
_POISON = {"float16": 0x7EAD, "float32": 0x7FDEAD00, "int64": 0x5EADBEEF5EADBEEF}
_WORD_POISON = 0x5EADBEEF
_F16_PAYLOADS = 0x100


def element_type(dtype: str) -> "np.dtype[Any]":
    """How one element of a package's dtype lies in a buffer."""
    return np.dtype(_WORDS.get(dtype, dtype)).newbyteorder("<")


def stored_type(port: "BoundTensor") -> "np.dtype[Any]":
    return np.dtype(np.uint8) if port.packed else element_type(port.storage)


def as_stored(name: str, array: Array, port: "BoundTensor") -> Array:
    """The array in the element type of the port's buffer. It is copied only if that differs."""
    element = stored_type(port)
    if array.dtype == np.int64 and element.itemsize == 4:
        bounds = np.iinfo(element)
        clamped = np.clip(array, bounds.min, bounds.max)
        if port.narrowing != "saturating" and (clamped != array).any():
            raise InputError(f"input '{name}' has values outside its storage type, {port.storage}")
        array = clamped
    return array.astype(element, copy=False)


def poison(element: "np.dtype[Any]", expected: Array | None = None) -> bytes:
    """One element that `expected` does not hold, so that it can only mean "never written"."""
    value = _POISON.get(element.name, _WORD_POISON) % (1 << 8 * element.itemsize)
    if expected is not None:
        with np.errstate(all="ignore"):
            held = _bits(np.asarray(expected, element))
        for _ in range(_F16_PAYLOADS):
            if not (held == value).any():
                break
            value += 1
    return value.to_bytes(element.itemsize, "little")


def is_poison(array: Array, pattern: bytes | None) -> Array:
    """Which elements still hold the pattern that their buffer started with, if it had one."""
    if pattern is None or len(pattern) != array.itemsize:
        return np.zeros(array.shape, bool)
    return np.asarray(_bits(array) == int.from_bytes(pattern, "little"))


def _bits(array: Array) -> Array:
    return array.view(f"<u{array.itemsize}")
