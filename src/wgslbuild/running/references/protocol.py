"""The plain data that is sent to a reference in its child process."""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
PackedArrays = dict[str, tuple[str, tuple[int, ...], bytes]]


class Question(TypedDict):
    """Everything about a request but its inputs' elements."""

    operator: str
    opset: int | None
    input_ports: dict[str, str]
    """Each declared port's name in ONNX, in the manifest's order."""
    output_ports: dict[str, str]
    attrs: dict[str, Any]
    """Those that the request gives."""
    defaults: dict[str, Any]
    """The manifest's."""
    args: dict[str, Any]
    outputs: dict[str, tuple[str, tuple[int, ...]]]
    """The logical dtype and the shape of each output that is wanted."""


def pack(arrays: Mapping[str, NDArray[Any]]) -> PackedArrays:
    return {name: (array.dtype.str, array.shape, array.tobytes()) for name, array in arrays.items()}


def unpack(packed: PackedArrays) -> Arrays:
    return {
        name: np.frombuffer(data, dtype).reshape(shape).copy()
        for name, (dtype, shape, data) in packed.items()
    }
