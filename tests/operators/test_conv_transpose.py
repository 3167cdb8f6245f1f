"""ConvTranspose against ONNX's node cases and onnxruntime, with every eligible variant."""

import numpy as np
import pytest

from support.device_operators import OperatorPackage, node_cases
from wgslbuild.base.diagnostics import InputError

CONV = OperatorPackage("ai.onnx.ConvTranspose")
PADDING_MODES = ["NOTSET", "SAME_UPPER", "NOTSET", "SAME_LOWER", "VALID"]


def random_request(seed, dtype=np.float32):
    rng = np.random.default_rng(seed)
    axes = 1 + seed % 3
    mode = PADDING_MODES[seed % len(PADDING_MODES)]
    group = int(rng.integers(1, 4))
    channels = group * int(rng.integers(1, 20))
    group_outputs = int(rng.choice([1, 2, 3, 11]))
    size = rng.integers(1, [40, 9, 5][axes - 1], axes)
    kernel = rng.integers(1, 5, axes)
    strides = rng.integers(1, 4, axes)
    dilations = rng.integers(1, 4 if seed % 4 == 3 else 2, axes)
    output_padding = rng.integers(0, strides)
    uncropped = (size - 1) * strides + (kernel - 1) * dilations + 1 + output_padding
    attrs = {
        "auto_pad": mode,
        "group": group,
        "strides": strides.tolist(),
        "dilations": dilations.tolist(),
        "output_padding": output_padding.tolist(),
    }
    if rng.random() < 0.3:
        attrs["output_shape"] = np.maximum(uncropped - rng.integers(0, 4, axes), 1).tolist()
    elif mode == "NOTSET":
        attrs["pads"] = rng.integers(0, np.tile((uncropped + 1) // 2, 2).clip(max=5)).tolist()

    shapes = {"x": (rng.integers(1, 4), channels, *size), "w": (channels, group_outputs, *kernel)}
    if rng.random() < 0.5:
        shapes["b" if seed % 4 == 0 else "bias"] = (group * group_outputs,)
    return {name: rng.uniform(-1, 1, shape).astype(dtype) for name, shape in shapes.items()}, attrs


@pytest.mark.parametrize("name", node_cases("ConvTranspose"))
def test_onnx_node_case(name):
    CONV.check_node_case(name)


@pytest.mark.parametrize("seed", range(15))
def test_random_request_matches_onnxruntime(seed):
    assert len(CONV.check(*random_request(seed))) >= 2


@pytest.mark.parametrize("seed", range(15, 18))
def test_random_f16_request_matches_onnxruntime(seed):
    CONV.check(*random_request(seed, np.float16), tolerance=1e-4, rel_tolerance=1e-3)


@pytest.mark.parametrize("port", ["x", "w"])
@pytest.mark.parametrize("seed", [0, 2, 4, 16])
def test_non_finite_values_reach_only_the_outputs_that_they_are_summed_into(seed, port):
    inputs, attrs = random_request(seed, np.float16 if seed == 16 else np.float32)
    values = inputs[port].reshape(-1)
    values[[0, -1, values.size // 2]] = np.inf, -np.inf, np.nan
    expected = CONV.reference(inputs, attrs)
    assert 0 < np.isfinite(expected["y"]).mean() < 1
    CONV.check(inputs, attrs, expected=expected, tolerance=1e-4, rel_tolerance=1e-3, allow_nan=True)


@pytest.mark.parametrize(
    ("x", "w", "attrs", "is_finite"),
    [
        ((2, 6, 9, 4), (6, 2, 5, 3), {"strides": [3, 2], "pads": [4, 0, 1, 1], "group": 2}, True),
        ((1, 3, 8, 7), (3, 64, 4, 3), {"strides": [2, 2], "pads": [1, 3, 1, 0]}, True),
        ((1, 2, 9, 9), (2, 1, 3, 3), {"strides": [2, 2], "output_padding": [1, 1]}, False),
    ],
    ids=["groups", "a batch for each phase", "infinities"],
)
def test_toom_cook_blocks_overlap_and_crop_like_the_rest(x, w, attrs, is_finite):
    rng = np.random.default_rng(0)
    inputs = {"x": np.float16(rng.uniform(-1, 1, x)), "w": np.float16(rng.uniform(-1, 1, w))}
    if not is_finite:
        inputs["x"][0, 0, [3, 6], [4, 8]] = np.inf, np.nan
    assert "toom" in CONV.check(inputs, attrs, tolerance=1e-4, rel_tolerance=1e-3, allow_nan=True)


def test_the_bias_under_both_names_is_refused():
    one = np.ones((1, 1, 1), "f")
    with pytest.raises(InputError):
        CONV.run({"x": one, "w": one, "bias": np.ones(1, "f"), "b": np.ones(1, "f")})


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [
        ({"strides": [2], "output_shape": [8]}, [1, 2, 10, 20, 0, 0, 0, 0]),
        ({"dilations": [3], "output_padding": [2]}, [1, 10, 0, 2, 20, 0, 0]),
    ],
    ids=["output_shape", "output_padding"],
)
def test_output_longer_than_onnxruntime_allows_is_extended(attrs, expected):
    inputs = {"x": np.float32([[[1, 10]]]), "w": np.float32([[[1, 2]]])}
    CONV.check(inputs, attrs, expected={"y": np.float32([[expected]])})


def test_no_input_channels_gives_the_bias():
    inputs = {"x": np.ones((1, 0, 2), "f"), "w": np.ones((0, 1, 2), "f"), "b": np.float32([7])}
    CONV.check(inputs, {}, expected={"y": np.full((1, 1, 3), 7, np.float32)})


def test_dispatches_beyond_65535_workgroups_are_folded():
    rng = np.random.default_rng(0)
    groups = 66_000
    x = rng.uniform(-1, 1, (1, groups, 1)).astype(np.float32)
    w = rng.uniform(-1, 1, (groups, 1, 1)).astype(np.float32)
    ran = CONV.check(
        {"x": x, "w": w},
        {"group": groups},
        tunables={"WORKGROUP_SIZE": 1},
        profile="webgpu-default",
        expected={"y": x * w.reshape(x.shape)},
    )
    assert set(ran) == {"general", "patches", "subpixel_direct", "subpixel_matmul"}


@pytest.mark.parametrize(
    ("w_shape", "attrs"),
    [
        ((3, 2, 3), {}),
        ((4, 2, 3, 3), {}),
        ((4, 2, 3), {"group": 3}),
        ((4, 2, 3), {"group": 0}),
        ((4, 2, 3), {"strides": [0]}),
        ((4, 2, 3), {"strides": [1, 1]}),
        ((4, 2, 3), {"dilations": [0]}),
        ((4, 2, 3), {"pads": [-1, 0]}),
        ((4, 2, 3), {"pads": [5, 5]}),
        ((4, 2, 3), {"output_padding": [-1]}),
        ((4, 2, 3), {"output_shape": [1, 2, 7]}),
        ((4, 2, 3), {"kernel_shape": [2]}),
    ],
    ids=str,
)
def test_invalid_request_is_refused(w_shape, attrs):
    with pytest.raises(InputError):
        CONV.run({"x": np.ones((1, 4, 5), "f"), "w": np.ones(w_shape, "f")}, attrs)
