from math import ceil

from samples import normal, size_of


def elementwise(params, count, workgroups):
    a, b = normal(params["dtype"], 2, count)
    return {
        "workgroups": workgroups,
        "inputs": {"params": {"count": count}, "a": a, "b": b},
        "expected": {"result": a + b if params["op"]["name"] == "add" else a * b},
        "bytes": 3 * count * size_of(params["dtype"]),
    }


def test_one_element(params):
    return elementwise(params, 1, workgroups=1)


def test_fewer_invocations_than_elements(params):
    return elementwise(params, 2002, workgroups=2)


def bench_1m(params):
    return elementwise(params, 2**20, ceil(2**20 / params["WORKGROUP_SIZE"]))
