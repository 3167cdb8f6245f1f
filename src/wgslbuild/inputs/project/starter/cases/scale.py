"""A buffer that changes in place is in both `inputs` and `expected`."""

import numpy as np


def scale(params, count):
    dtype = {"f32": np.float32, "f16": np.float16}[params["dtype"]]
    values = np.random.default_rng(0).normal(size=count).astype(dtype)
    return {
        "inputs": {"params": {"count": count, "factor": -1.5}, "values": values},
        "expected": {"values": values * -1.5},
        "bytes": 2 * values.nbytes,
    }


def test_a_partly_filled_workgroup(params):
    return scale(params, 1000)


def bench_a_million(params):
    return scale(params, 1_000_000)
