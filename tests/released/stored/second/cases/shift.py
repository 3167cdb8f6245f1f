import numpy as np


def test_ten(params, entry, kernel):
    assert (entry, kernel) == ("main", "shift.wgsl")
    x = np.arange(10, dtype=np.float32)
    return {
        "workgroups": -(-10 // params["SIZE"]),
        "inputs": {"params": {"count": 10, "by": 0.5}, "x": x},
        "expected": {"y": x + 0.5},
        "atol": {"y": 1e-6},
        "rtol": 0,
        "flops": 10,
        "bytes": 80,
    }


def test_only_the_small_one(params):
    if params["SIZE"] == 4:
        inputs = {"params": {"count": 1}, "x": np.float32(3).tobytes(), "y": [0, 7]}
        return {"workgroups": (1, 1), "inputs": inputs, "expected": {"y": [3, 7]}}
    return None
