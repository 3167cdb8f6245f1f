"""The convolutions' plans fit their device: its subgroup matrices, and its buffers when full."""

from pathlib import Path

import pytest

from wgslbuild.packages.hub.planning.device import device_from_json
from wgslbuild.packages.hub.planning.request import Request, Tensor
from wgslbuild.packages.package import load_package
from wgslbuild.webgpu.device import DEFAULT_LIMITS

REPOSITORY = Path(__file__).resolve().parents[2]
BUFFER_BYTES = DEFAULT_LIMITS["maxStorageBufferBindingSize"]
FULL = BUFFER_BYTES // 4


def planner_of(operator):
    folder = REPOSITORY / "kernels" / f"ai.onnx.{operator}"
    return load_package(folder, REPOSITORY / "templates").planner


def matrix_device(*shapes, subgroup_sizes=(32, 32)):
    keys = "componentType", "resultComponentType", "M", "N", "K"
    info = dict(zip(("subgroupMinSize", "subgroupMaxSize"), subgroup_sizes, strict=True))
    if shapes:
        info["subgroupMatrixConfigs"] = [dict(zip(keys, shape, strict=True)) for shape in shapes]
    return device_from_json(
        {
            "features": ["shader-f16", "subgroups", "chromium-experimental-subgroup-matrix"],
            "wgslLanguageFeatures": ["packed_4x8_integer_dot_product", "subgroup_id"],
            "adapterInfo": info,
        }
    )


MATRICES = ("f16", "f16", 16, 16, 16), ("f16", "f32", 16, 16, 16), ("i8", "i32", 16, 16, 32)


@pytest.mark.parametrize(
    ("operator", "dtype", "matrices", "fallback"),
    [
        ("ConvInteger", "uint8", "subgroup_matrix", "packed"),
        ("ConvTranspose", "float16", "subpixel_matrix", "subpixel_matmul"),
    ],
)
def test_subgroup_matrices_are_chosen_only_where_the_adapter_lists_a_usable_shape(
    operator, dtype, matrices, fallback
):
    planner = planner_of(operator)
    request = Request({"x": Tensor(dtype, (1, 64, 99)), "w": Tensor(dtype, (64, 64, 1))})
    assert planner.plan(request, matrix_device(*MATRICES)).variant == matrices
    for device in (
        matrix_device(),
        matrix_device(("f16", "f16", 8, 8, 8), ("f32", "f32", 8, 8, 8)),
        matrix_device(*MATRICES, subgroup_sizes=(32, 64)),
    ):
        assert planner.plan(request, device).variant == fallback


@pytest.mark.parametrize(
    ("operator", "x", "w", "attrs"),
    [
        ("ConvInteger", (1, 1, 4096, 8192), (1, 1, 3, 3), {"pads": [1, 1, 1, 1]}),
        ("ConvInteger", (FULL, 1, 1), (1, 1, 1), {}),
        ("ConvInteger", (1, FULL, 1), (FULL, 1, 1), {"group": FULL}),
        ("ConvInteger", (1, FULL, 1), (1, FULL, 1), {}),
        ("ConvInteger", (1, 1, 1), (FULL, 1, 1), {}),
        ("ConvInteger", (1, 2, 256, 256, 256), (8, 2, 3, 3, 3), {"strides": [2, 2, 2]}),
        ("ConvInteger", (1, 4, 9, 9), (8, 4, 2, 2), {"pads": [9999] * 4, "strides": [999, 999]}),
        ("ConvTranspose", (1, 4, 2048, 4096), (4, 1, 2, 2), {"strides": [2, 2]}),
        ("ConvTranspose", (1, 32, 1024, 1024), (32, 32, 3, 3), {"pads": [1, 1, 1, 1]}),
        ("ConvTranspose", (1, 1, FULL), (1, 1, 3), {"dilations": [2], "pads": [2, 2]}),
        ("ConvTranspose", (1, FULL, 1), (FULL, 1, 1), {"group": FULL}),
        ("ConvTranspose", (1, 1, 1), (1, FULL, 1), {}),
        ("ConvTranspose", (1, 1, 1), (1, 1, FULL), {}),
        ("ConvTranspose", (1, 1, 2), (1, 1, 1), {"strides": [FULL - 1]}),
    ],
    ids=str,
)
def test_every_eligible_plan_fits_the_default_limits(operator, x, w, attrs):
    planner = planner_of(operator)
    dtype = "uint8" if operator == "ConvInteger" else "float16"
    request = Request({"x": Tensor(dtype, x), "w": Tensor(dtype, w)}, attrs)
    device = matrix_device(*MATRICES)
    eligible = planner.select(request, device).eligible
    assert "general" in eligible
    for variant in eligible:
        plan = planner.plan(request, device, variant)
        buffers = [*plan.tensors.values(), *plan.intermediates.values()]
        assert max(buffer.byte_size for buffer in buffers) <= BUFFER_BYTES
        for step in plan.passes:
            assert 0 < min(step.dispatch) <= max(step.dispatch) <= 65535
            assert len(step.wgsl) < 100_000
