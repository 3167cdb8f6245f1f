"""GRU and LSTM on a real adapter: ONNX's node cases, random requests and the extremes."""

import numpy as np
import pytest

from support.device_operators import OperatorPackage, node_cases

PACKAGES = {op: OperatorPackage(f"ai.onnx.{op}") for op in ("GRU", "LSTM")}
each_operator = pytest.mark.parametrize("op", PACKAGES)

# Bounded gates keep a random recurrence from growing rounding errors.
GATE_ACTIVATIONS = ["Sigmoid", "HardSigmoid", "Softsign", "Tanh"]
WITH_BETA = ["Affine", "HardSigmoid", "ScaledTanh"]
WITH_ALPHA = [*WITH_BETA, "Elu", "LeakyRelu", "ThresholdedRelu"]
ACTIVATIONS = sorted({*GATE_ACTIVATIONS, *WITH_ALPHA, "Relu", "Softplus"})
# Small requests take the chunks and tiles of large ones through these. 0 is the default.
TUNABLE_VALUES = {
    "CHUNK_STEPS": [1, 2, 3, 100],
    "LANES": [0, 2, 8],
    "TEAM_ROWS": [0, 1, 3, 8],
    "TEAM_UNITS": [0, 2],
    "UNROLL": [0, 1, 2],
}


def make_inputs(op, attrs, *, steps, batch, width, hidden, seed=0, dtype=np.float32):
    """Every input but sequence_lens, with weights scaled so that no gate saturates."""
    rng = np.random.default_rng(seed)
    directions = 2 if attrs.get("direction") == "bidirectional" else 1
    units = (4 if op == "LSTM" else 3) * hidden
    batch_major = attrs.get("layout")
    state = (batch, directions, hidden) if batch_major else (directions, batch, hidden)

    def draw(shape, terms=1):
        return (rng.uniform(-1, 1, shape) / max(terms, 1) ** 0.5).astype(dtype)

    inputs = {
        "x": draw((batch, steps, width) if batch_major else (steps, batch, width)),
        "w": draw((directions, units, width), width),
        "r": draw((directions, units, hidden), hidden),
        "b": draw((directions, 2 * units), 4),
        "initial_h": draw(state),
    }
    if op == "LSTM":
        inputs |= {"initial_c": draw(state), "p": draw((directions, 3 * hidden), 4)}
    return inputs


def random_attrs(op, rng):
    attrs = {
        "direction": str(rng.choice(["forward", "reverse", "bidirectional"])),
        "layout": int(rng.integers(2)),
        "input_forget" if op == "LSTM" else "linear_before_reset": int(rng.integers(2)),
    }
    if rng.random() < 0.4:
        attrs["clip"] = float(rng.uniform(0.2, 2))
    if rng.random() < 0.6:
        choices = [GATE_ACTIVATIONS, ACTIVATIONS, ACTIVATIONS][: 3 if op == "LSTM" else 2]
        directions = 2 if attrs["direction"] == "bidirectional" else 1
        attrs["activations"] = names = [str(rng.choice(pool)) for pool in choices * directions]
        for key, takers in ("activation_alpha", WITH_ALPHA), ("activation_beta", WITH_BETA):
            if values := [float(rng.uniform(0.1, 0.9)) for name in names if name in takers]:
                attrs[key] = values
    return attrs


def output_ports(op):
    return ["y", "y_h", "y_c"] if op == "LSTM" else ["y", "y_h"]


@pytest.mark.parametrize(("op", "name"), [(op, name) for op in PACKAGES for name in node_cases(op)])
def test_onnx_node_case(op, name):
    PACKAGES[op].check_node_case(name)


@each_operator
@pytest.mark.parametrize("seed", range(6))
def test_random_request_matches_onnxruntime(op, seed):
    rng = np.random.default_rng([seed, len(op)])
    attrs = random_attrs(op, rng)
    steps, batch, width, hidden = (int(rng.integers(1, top)) for top in (8, 7, 40, 25))
    inputs = make_inputs(op, attrs, steps=steps, batch=batch, width=width, hidden=hidden, seed=seed)
    inputs["sequence_lens"] = rng.integers(0, steps + 1, batch, dtype=np.int32)
    inputs = {
        port: tensor
        for port, tensor in inputs.items()
        if port in ("x", "w", "r") or rng.random() < 0.6
    }
    ran = PACKAGES[op].check(
        inputs=inputs,
        attrs=attrs | {"hidden_size": hidden},
        tunables={name: int(rng.choice(values)) for name, values in TUNABLE_VALUES.items()},
        tolerance=2e-5,
    )
    assert {"general", "resident", "step_matmul", "step_tiled"} <= set(ran)


@each_operator
@pytest.mark.parametrize(
    ("size", "chosen"),
    [
        pytest.param((3, 1, 4, 128), "step_tiled", id="largest common resident size"),
        pytest.param((2, 41, 4, 200), "step_tiled", id="several tiles each way"),
        pytest.param((1, 1, 3, 1101), "step_tiled", id="more units than any workgroup has threads"),
        pytest.param(
            (1, 33_000, 1, 1), "step_tiled", id="more sequences than a dispatch has on an axis"
        ),
        pytest.param((1, 1, 70_000, 1), "general", id="more inputs than lavapipe's loops allow"),
    ],
)
def test_large_request_on_the_default_profile(op, size, chosen):
    steps, batch, width, hidden = size
    attrs = {"hidden_size": hidden, "direction": "bidirectional"}
    inputs = make_inputs(op, attrs, steps=steps, batch=batch, width=width, hidden=hidden)
    ran = PACKAGES[op].check(inputs=inputs, attrs=attrs, profile="webgpu-default", tolerance=1e-4)
    assert ran[0] == chosen


@each_operator
def test_more_steps_than_a_group_may_repeat(op):
    attrs = {"hidden_size": 1, "direction": "reverse"}
    inputs = make_inputs(op, attrs, steps=140_000, batch=1, width=1, hidden=1)
    ran = PACKAGES[op].check(inputs=inputs, attrs=attrs, profile="webgpu-default")
    assert ran == ["resident", "general"]


@each_operator
def test_float16_keeps_its_state_in_float32(op):
    attrs = {"hidden_size": 10}
    inputs = make_inputs(op, attrs, steps=60, batch=2, width=6, hidden=10, dtype=np.float16)
    # One rounding of the result, however many steps led to it.
    PACKAGES[op].check(inputs=inputs, attrs=attrs, rel_tolerance=2**-10)


@each_operator
def test_no_inputs_to_a_step_is_like_inputs_of_zero(op):
    attrs = {"hidden_size": 4}
    inputs = make_inputs(op, attrs, steps=3, batch=2, width=1, hidden=4)
    expected = PACKAGES[op].reference(inputs | {"x": np.zeros_like(inputs["x"])}, attrs)
    empty = {port: inputs[port][..., :0] for port in ("x", "w")}
    PACKAGES[op].check(inputs=inputs | empty, attrs=attrs, expected=expected)


@each_operator
@pytest.mark.parametrize(("steps", "batch", "hidden"), [(0, 2, 3), (2, 0, 3), (2, 2, 0)])
def test_empty_request_gives_zeros(op, steps, batch, hidden):
    inputs = make_inputs(op, {}, steps=steps, batch=batch, width=3, hidden=hidden)
    expected = {port: np.zeros((1, batch, hidden), np.float32) for port in output_ports(op)}
    expected["y"] = np.zeros((steps, 1, batch, hidden), np.float32)
    PACKAGES[op].check(inputs=inputs, expected=expected)


def test_missing_parameters_take_the_defaults_of_onnx():
    # onnxruntime has other defaults for ThresholdedRelu, Affine and ScaledTanh.
    names = ["hardsigmoid", "THRESHOLDEDRELU", "LeakyRelu", "Affine", "Elu", "ScaledTanh"]
    attrs = {"hidden_size": 4, "direction": "bidirectional", "activations": names}
    inputs = make_inputs("LSTM", attrs, steps=3, batch=3, width=2, hidden=4)
    inputs["x"] *= 3
    spelt_out = {"activation_alpha": [0.2, 1.0, 0.01, 1.0, 1.0, 1.0]}
    spelt_out["activation_beta"] = [0.5, 0.0, 1.0]
    expected = PACKAGES["LSTM"].reference(inputs, attrs | spelt_out)
    PACKAGES["LSTM"].check(inputs=inputs, attrs=attrs, expected=expected)


@each_operator
@pytest.mark.parametrize("port", ["x", "w", "r"])
def test_an_infinity_saturates_a_gate_as_a_huge_number_does(op, port):
    rng = np.random.default_rng([len(op), ord(port)])
    attrs = {"hidden_size": 7, "direction": "bidirectional"}
    if op == "GRU":
        attrs["linear_before_reset"] = 1
    inputs = make_inputs(op, attrs, steps=3, batch=3, width=5, hidden=7)
    # In the last column, which is the one that a clamped index reads again. Row 0 is a sigmoid's.
    place, sign = (0, 0, -1), rng.choice([-1, 1])
    inputs[port][place] = sign * 1e30
    expected = PACKAGES[op].reference(inputs, attrs)
    inputs[port][place] = sign * np.inf
    PACKAGES[op].check(inputs=inputs, attrs=attrs, expected=expected, tunables={"UNROLL": 2})


@each_operator
def test_non_finite_tokens_past_the_end_of_a_sequence_are_ignored(op):
    attrs = {"hidden_size": 7, "direction": "bidirectional"}
    inputs = make_inputs(op, attrs, steps=3, batch=3, width=5, hidden=7)
    inputs["sequence_lens"] = np.int32([3, 1, 2])
    expected = PACKAGES[op].reference(inputs, attrs)
    inputs["x"][1:, 1], inputs["x"][2:, 2] = np.nan, np.inf
    PACKAGES[op].check(inputs=inputs, attrs=attrs, expected=expected)


@each_operator
def test_saturated_gates_stay_finite(op):
    attrs = {"hidden_size": 4, "clip": float(np.finfo(np.float32).max)}
    inputs = make_inputs(op, attrs, steps=4, batch=3, width=1, hidden=4)
    inputs["x"] *= 1e6
    PACKAGES[op].check(inputs=inputs, attrs=attrs)
