"""`wgslbuild test` runs each test_ function on every variant, and `bench` each bench_ function."""

from math import ceil

import numpy as np


def add(params, count):
    a, b = np.random.default_rng(0).random((2, count), np.float32)
    return {
        "workgroups": ceil(count / params["WORKGROUP_SIZE"]),
        "inputs": {"a": a, "b": b},
        "expected": {"sum": a + b},
        "bytes": 3 * a.nbytes,
    }


def test_a_partly_filled_workgroup(params):
    return add(params, 1000)


def bench_a_million(params):
    return add(params, 1_000_000)
