"""The tensor data types of the Hub's format."""

import math
from collections.abc import Sequence
from typing import NamedTuple

# As in numpy. With no bound, the product of a shape could take hours to compute.
MAX_RANK = 64


class Dtype(NamedTuple):
    name: str
    wgsl: str
    bytes: int
    """Per element on the GPU, where narrow integers and booleans take a whole word."""
    onnx_code: int


DTYPES = {
    dtype.name: dtype
    for dtype in (
        Dtype("float32", "f32", 4, 1),
        Dtype("float16", "f16", 2, 10),
        Dtype("int32", "i32", 4, 6),
        Dtype("int16", "i32", 4, 5),
        Dtype("int8", "i32", 4, 3),
        Dtype("uint32", "u32", 4, 12),
        Dtype("uint8", "u32", 4, 2),
        Dtype("bool", "u32", 4, 9),
        Dtype("int64", "vec2<u32>", 8, 7),
    )
}


def buffer_size(dtype: str, shape: Sequence[int], packed: bool = False) -> int:
    size = math.prod(shape) * (1 if packed else DTYPES[dtype].bytes)
    return max(4, -(-size // 4) * 4)
