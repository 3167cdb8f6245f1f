from math import ceil

from samples import normal


def transpose(params, rows, columns):
    values = normal("f32", rows, columns)
    return {
        "workgroups": (ceil(columns / params["TILE"]), ceil(rows / params["TILE"])),
        "inputs": {"params": {"rows": rows, "columns": columns}, "values": values},
        "expected": {"result": values.T},
        "atol": 0,
        "bytes": 2 * 4 * values.size,
    }


def test_one_row(params):
    return transpose(params, 1, 5)


def test_ragged(params):
    return transpose(params, 19, 35)


def bench_1024(params):
    return transpose(params, 1024, 1024)
