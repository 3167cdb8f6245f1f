"""Test data that the case files share."""

import numpy as np

TYPES = {"f32": np.float32, "f16": np.float16}


def normal(dtype, *shape, scale=1, offset=0):
    """Rounded to the kernel's type, and held as float64 for the reference's sake."""
    values = np.random.default_rng(shape).normal(offset, scale, shape)
    return values.astype(TYPES[dtype]).astype(np.float64)


def size_of(dtype):
    return np.dtype(TYPES[dtype]).itemsize
