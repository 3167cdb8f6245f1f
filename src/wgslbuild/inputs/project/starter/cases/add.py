"""`wgslbuild test` runs each test_ function on every variant, and `bench` each bench_ function."""

import numpy as np


def add(count):
    a, b = np.random.default_rng(0).random((2, count), np.float32)
    return {
        "inputs": {"a": a, "b": b},
        "expected": {"sum": a + b},
        "bytes": 3 * a.nbytes,
    }


def test_a_partly_filled_workgroup():
    return add(1000)


def bench_a_million():
    return add(1_000_000)
