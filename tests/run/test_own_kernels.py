"""The repository's plain and templated kernels, against numpy."""

import contextlib

import numpy as np
import pytest

import needs
from wgslbuild.run.fixture import KernelRunner

pytestmark = pytest.mark.filterwarnings("error")

TYPES = {"f32": (np.float32, 1e-5), "f16": (np.float16, 2e-3)}
each_type = pytest.mark.parametrize("dtype", TYPES)


@pytest.fixture(scope="module", params=["auto", "sim"])
def run_kernel(request):
    """On an adapter, and on the simulator, where any finding fails the test."""
    if request.param == "auto":
        needs.adapter()
    with contextlib.closing(KernelRunner(needs.REPOSITORY, request.param, None)) as runner:
        yield runner


def sample(dtype, *shape):
    return np.random.default_rng(shape).normal(size=shape).astype(TYPES[dtype][0])


def assert_close(actual, expected, dtype):
    np.testing.assert_allclose(actual, expected, rtol=TYPES[dtype][1], atol=TYPES[dtype][1])


@each_type
@pytest.mark.parametrize(("name", "function"), [("add", np.add), ("mul", np.multiply)])
def test_elementwise(run_kernel, name, function, dtype):
    a, b = sample(dtype, 2, 1001)
    inputs = {"params": {"count": a.size}, "a": a, "b": b}
    out = run_kernel(
        f"{name}_{dtype}.wgsl", workgroups=2, inputs=inputs, outputs={"result": a.shape}
    )
    assert_close(out["result"], function(a, b), dtype)


@each_type
@pytest.mark.parametrize("op", ["sum", "max"])
def test_reduce(run_kernel, op, dtype):
    values = sample(dtype, 3, 300) - 9
    inputs = {"params": {"columns": 300}, "values": values}
    out = run_kernel(
        f"reduce_{op}_{dtype}.wgsl", workgroups=3, inputs=inputs, outputs={"result": 3}
    )
    assert_close(out["result"], getattr(values.astype(float), op)(axis=1), "f32")


@each_type
@pytest.mark.parametrize("size", [64, 256])
def test_softmax(run_kernel, size, dtype):
    values = sample(dtype, 3, 100) * 4 + 200
    inputs = {"params": {"columns": 100}, "values": values}
    name, outputs = f"softmax_{dtype}_{size}.wgsl", {"result": values.shape}
    out = run_kernel(name, workgroups=3, inputs=inputs, outputs=outputs)
    powers = np.exp(values.astype(float))
    assert_close(out["result"], powers / powers.sum(axis=1, keepdims=True), dtype)


@each_type
@pytest.mark.parametrize("tile", [8, 16])
def test_matmul(run_kernel, tile, dtype):
    a, b = sample(dtype, 19, 21), sample(dtype, 21, 35)
    inputs = {"params": {"m": 19, "n": 35, "k": 21}, "a": a, "b": b}
    name, workgroups = f"matmul_{dtype}_{tile}.wgsl", (35 // tile + 1, 19 // tile + 1)
    out = run_kernel(name, workgroups=workgroups, inputs=inputs, outputs={"c": (19, 35)})
    assert_close(out["c"], a.astype(float) @ b.astype(float), dtype)


@pytest.mark.parametrize("tile", [8, 16])
def test_transpose(run_kernel, tile):
    values = sample("f32", 19, 35)
    out = run_kernel(
        "transpose.wgsl",
        workgroups=(35 // tile + 1, 19 // tile + 1),
        inputs={"params": {"rows": 19, "columns": 35}, "values": values},
        outputs={"result": (35, 19)},
        constants={"TILE": tile},
    )
    assert (out["result"] == values.T).all()
