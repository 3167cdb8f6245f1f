"""ConvInteger against ONNX's node cases and onnxruntime, with every eligible variant."""

import numpy as np
import pytest

from support.device_operators import OperatorPackage, node_cases
from wgslbuild.base.diagnostics import InputError

CONV = OperatorPackage("ai.onnx.ConvInteger")
PADDING_MODES = ["NOTSET", "SAME_UPPER", "NOTSET", "SAME_LOWER", "VALID"]


def random_bytes(rng, dtype, shape):
    bounds = np.iinfo(dtype)
    return rng.integers(bounds.min, bounds.max, shape, dtype, endpoint=True)


def random_request(seed):
    rng = np.random.default_rng(seed)
    axes = 1 + seed % 3
    mode = PADDING_MODES[seed % len(PADDING_MODES)]
    group = int(rng.integers(1, 4))
    group_inputs = 1 if seed % 6 == 1 else int(rng.integers(1, 11))
    outputs = group * int(rng.choice([1, 2, 5, 37]))
    kernel = rng.integers(1, 5, axes)
    # onnxruntime refuses dilations with SAME padding.
    dilations = rng.integers(1, 2 if "SAME" in mode else 4, axes)
    size = (kernel - 1) * dilations + rng.integers(1, [40, 12, 5][axes - 1], axes)
    attrs = {
        "auto_pad": mode,
        "group": group,
        "strides": rng.integers(1, 4, axes).tolist(),
        "dilations": dilations.tolist(),
    }
    if mode == "NOTSET":
        attrs["pads"] = rng.integers(0, 4, 2 * axes).tolist()

    x_type, w_type = rng.choice(["int8", "uint8"], 2)
    inputs = {
        "x": random_bytes(rng, x_type, (rng.integers(1, 4), group * group_inputs, *size)),
        "w": random_bytes(rng, w_type, (outputs, group_inputs, *kernel)),
    }
    if rng.random() < 0.7:
        inputs["x_zero_point"] = random_bytes(rng, x_type, ())
    if rng.random() < 0.7:
        inputs["w_zero_point"] = random_bytes(rng, w_type, (outputs,) if seed % 2 else ())
    return inputs, attrs


@pytest.mark.parametrize("name", node_cases("ConvInteger"))
def test_onnx_node_case(name):
    CONV.check_node_case(name)


@pytest.mark.parametrize("seed", range(15))
def test_random_request_matches_onnxruntime(seed):
    assert len(CONV.check(*random_request(seed))) >= 3


@pytest.mark.parametrize(("mode", "pads"), [("SAME_UPPER", [1, 2]), ("SAME_LOWER", [2, 1])])
def test_same_padding_spans_the_dilated_kernel(mode, pads):
    rng = np.random.default_rng(0)
    inputs = {"x": random_bytes(rng, "uint8", (1, 2, 7)), "w": random_bytes(rng, "int8", (2, 2, 2))}
    expected = CONV.reference(inputs, {"dilations": [3], "pads": pads})
    CONV.check(inputs, {"dilations": [3], "auto_pad": mode}, expected=expected)


def test_sums_wrap_around_in_32_bits():
    shape = (1, 34_000, 1)
    inputs = {"x": np.full(shape, 255, np.uint8), "w": np.full(shape, 255, np.uint8)}
    CONV.check(inputs, {}, expected={"y": np.array([[[34_000 * 255 * 255 - 2**32]]], np.int32)})


def test_dispatches_beyond_65535_workgroups_are_folded():
    rng = np.random.default_rng(0)
    groups = 66_000
    x = random_bytes(rng, "uint8", (1, groups, 1, 1))
    w = random_bytes(rng, "int8", (groups, 1, 1, 1))
    ran = CONV.check(
        {"x": x, "w": w},
        {"group": groups},
        tunables={"WORKGROUP_SIZE": 1},
        profile="webgpu-default",
        expected={"y": x.astype(np.int32) * w.reshape(x.shape)},
    )
    assert {"general", "matmul", "depthwise"} <= set(ran)


@pytest.mark.parametrize(
    ("w_shape", "attrs"),
    [
        ((2, 3, 3), {}),
        ((2, 4, 3, 3), {}),
        ((3, 2, 3), {"group": 2}),
        ((2, 4, 3), {"group": 0}),
        ((2, 4, 9), {}),
        ((2, 4, 3), {"strides": [0]}),
        ((2, 4, 3), {"strides": [1, 1]}),
        ((2, 4, 3), {"dilations": [0]}),
        ((2, 4, 3), {"pads": [-1, 0]}),
        ((2, 4, 3), {"pads": [1, 1, 1, 1]}),
        ((2, 4, 3), {"kernel_shape": [2]}),
        ((2, 4, 3), {"auto_pad": "SAME"}),
    ],
    ids=str,
)
def test_invalid_request_is_refused(w_shape, attrs):
    with pytest.raises(InputError):
        CONV.run({"x": np.ones((1, 4, 5), np.uint8), "w": np.ones(w_shape, np.uint8)}, attrs)
