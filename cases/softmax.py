import numpy as np
from samples import normal, size_of


def softmax(params, rows, columns, offset=0):
    values = normal(params["dtype"], rows, columns, scale=4, offset=offset)
    powers = np.exp(values)
    return {
        "workgroups": rows,
        "inputs": {"params": {"columns": columns}, "values": values},
        "expected": {"result": powers / powers.sum(axis=1, keepdims=True)},
        # Most results are tiny. Some devices flush an f16 below 6.1e-5 to zero.
        "atol": 1e-9 if params["dtype"] == "f32" else 6.2e-5,
        "rtol": 2e-5 if params["dtype"] == "f32" else 1e-3,
        "bytes": 2 * values.size * size_of(params["dtype"]),
    }


def test_one_column(params):
    return softmax(params, 2, 1)


def test_ragged_rows(params):
    return softmax(params, 3, 2 * params["workgroup_size"] + 37)


def test_values_whose_exp_overflows(params):
    return softmax(params, 3, 100, offset=200)


def bench_256x4096(params):
    return softmax(params, 256, 4096)
