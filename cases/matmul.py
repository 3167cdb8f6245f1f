from math import ceil

from samples import normal


def matmul(params, m, n, k):
    a, b = normal(params["dtype"], m, k), normal(params["dtype"], k, n, scale=k**-0.5)
    return {
        "workgroups": (ceil(n / params["tile"]), ceil(m / params["tile"])),
        "inputs": {"params": {"m": m, "n": n, "k": k}, "a": a, "b": b},
        "expected": {"c": a @ b},
        "flops": 2 * m * n * k,
    }


def test_one_element(params):
    return matmul(params, 1, 1, 1)


def test_whole_tiles(params):
    tile = params["tile"]
    return matmul(params, tile, 2 * tile, 3 * tile)


def test_ragged(params):
    return matmul(params, 19, 35, 21)


def bench_256(params):
    return matmul(params, 256, 256, 256)
