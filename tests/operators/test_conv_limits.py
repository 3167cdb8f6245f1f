"""Convolutions whose tensors fill WebGPU's default buffers get plans that fit that device."""

from pathlib import Path

import pytest

from wgslbuild.base.webgpu import DEFAULT_LIMITS, DEFAULT_PROFILE
from wgslbuild.hub.planning.device import Device
from wgslbuild.hub.planning.request import Request, Tensor
from wgslbuild.packages.package import load_package

REPOSITORY = Path(__file__).resolve().parents[2]
BUFFER_BYTES = DEFAULT_LIMITS["maxStorageBufferBindingSize"]
FULL = BUFFER_BYTES // 4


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
    folder = REPOSITORY / "kernels" / f"ai.onnx.{operator}"
    planner = load_package(folder, REPOSITORY / "templates").planner
    dtype = "uint8" if operator == "ConvInteger" else "float32"
    request = Request({"x": Tensor(dtype, x), "w": Tensor(dtype, w)}, attrs)
    device = Device.from_profile(DEFAULT_PROFILE)
    eligible = planner.select(request, device).eligible
    assert "general" in eligible
    for variant in eligible:
        plan = planner.plan(request, device, variant)
        buffers = [*plan.tensors.values(), *plan.intermediates.values()]
        assert max(buffer.byte_size for buffer in buffers) <= BUFFER_BYTES
        for step in plan.passes:
            assert 0 < min(step.dispatch) <= max(step.dispatch) <= 65535
            assert len(step.wgsl) < 100_000
