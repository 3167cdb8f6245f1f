"""`wgslbuild.load_operator`, on a real adapter."""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import needs
import wgslbuild
from support.device_operators import ENGINE, OperatorPackage
from support.hub_packages import PASS, SHADER, real_package, variant, write_package
from wgslbuild.packages.hub.planning.planner import Planner


def load(folder):
    needs.adapter()
    return wgslbuild.load_operator(folder, engine=ENGINE)


@functools.cache
def operator(name):
    return load(needs.REPOSITORY / "kernels" / f"ai.onnx.{name}")


def draw(seed=0, **shapes):
    rng = np.random.default_rng(seed)
    return {name: rng.uniform(-1, 1, shape).astype("f") for name, shape in shapes.items()}


def assert_matches_onnxruntime(name, result, inputs, attrs=None):
    expected = OperatorPackage(f"ai.onnx.{name}").reference(inputs, attrs)
    assert result.keys() == expected.keys()
    for port, array in expected.items():
        np.testing.assert_allclose(result[port], array, rtol=1e-5, atol=1e-5, strict=True)


def test_lstm_matches_onnxruntime_on_each_call():
    attrs = {"direction": "bidirectional"}
    for seed, steps in enumerate([5, 5, 9]):
        inputs = draw(seed, x=(steps, 2, 3), w=(2, 16, 3), r=(2, 16, 4), b=(2, 32))
        assert_matches_onnxruntime("LSTM", operator("LSTM")(inputs, attrs), inputs, attrs)


def test_conv_transpose_takes_arrays_and_attributes_as_numpy_gives_them():
    inputs = draw(x=(2, 3, 4, 5), w=(3, 2, 3, 3), bias=(2,))
    as_given = {**inputs, "x": np.asfortranarray(inputs["x"]), "w": inputs["w"].astype(">f4")}
    attrs = {"strides": (2, np.int64(2)), "pads": np.ones(4, int), "auto_pad": b"NOTSET"}
    result = operator("ConvTranspose")(as_given, attrs)
    assert_matches_onnxruntime(
        "ConvTranspose", result, inputs, {"strides": [2, 2], "pads": [1] * 4}
    )


def test_inputs_may_go_by_onnxs_names_and_a_new_length_compiles_nothing():
    convolve, weights = operator("ConvTranspose"), draw(w=(3, 2, 3), bias=(2,))
    convolve({**draw(x=(1, 3, 4)), **weights})
    compiled = len(convolve._device.pipelines._compiled)
    inputs = {**draw(x=(2, 3, 7)), **weights}
    result = convolve({"X": inputs["x"], "W": inputs["w"], "B": inputs["bias"]})
    assert_matches_onnxruntime("ConvTranspose", result, inputs)
    assert len(convolve._device.pipelines._compiled) == compiled
    for wrong, message in [("X", "'x' and 'X' are the same input"), ("Z", "no tensor 'Z'")]:
        with pytest.raises(wgslbuild.WgslbuildError, match=message):
            convolve({**inputs, wrong: inputs["x"]})


def test_state_can_stay_on_the_device_between_calls():
    lstm, inputs = operator("LSTM"), draw(x=(6, 2, 3), w=(1, 16, 3), r=(1, 16, 4))
    weights, state, results = {name: lstm.upload(inputs[name]) for name in "wr"}, {}, []
    for chunk in np.split(inputs["x"], 3):
        results.append(lstm({"x": chunk, **weights, **state}, output="gpu"))
        state = {"initial_h": results[-1]["y_h"], "initial_c": results[-1]["y_c"]}
    whole = {name: tensor.numpy() for name, tensor in results[-1].items()}
    whole["y"] = np.concatenate([result["y"].numpy() for result in results])
    assert_matches_onnxruntime("LSTM", whole, inputs)


def test_a_repeated_request_is_not_planned_again_and_sees_its_own_values(tmp_path, monkeypatch):
    double = load(write_package(tmp_path))
    kept = double.upload(np.float32([1, 2]))
    assert double({"x": kept})["y"].tolist() == [2, 4]
    monkeypatch.delattr(Planner, "plan")
    for x, y in (np.float32([5, 6]), [10, 12]), (kept, [2, 4]), (kept, [2, 4]):
        assert double({"x": x})["y"].tolist() == y


def test_an_output_starts_as_zeros_on_every_call(tmp_path):
    add = load(write_package(tmp_path, {"double.wgsl.jinja": SHADER.replace("= x[id.x] +", "+=")}))
    assert [add({"x": np.float32([n])})["y"][0] for n in (5, 7)] == [5, 7]


def test_a_forgotten_request_is_prepared_again(tmp_path, monkeypatch):
    monkeypatch.setattr("wgslbuild.running.operators.operator._KEPT_REQUESTS", 2)
    double = load(write_package(tmp_path))
    results = [double({"x": np.ones(n, "f")}, output="gpu")["y"] for n in (1, 2, 3, 1)]
    assert [result.numpy().sum() for result in results] == [2, 4, 6, 2]


def test_threads_may_call_at_once(tmp_path):
    double = load(write_package(tmp_path))
    with ThreadPoolExecutor(4) as threads:
        results = threads.map(lambda n: double({"x": np.float32([n])})["y"][0], range(40))
    assert list(results) == list(range(0, 80, 2))


@pytest.mark.parametrize(
    "array",
    [
        np.float16([1, 2, 3]),
        np.int8([[-1], [2]]),
        np.array(True),
        np.int64([2**40]),
        np.zeros((0, 3), "f"),
        np.arange(5_000_001, dtype=np.int32),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_a_published_package_returns_each_type_as_it_came(array):
    identity = load(real_package("Identity"))
    for given in array, identity.upload(array):
        (result,) = identity({"x": given}).values()
        np.testing.assert_array_equal(result, array, strict=True)


def test_an_in_place_port_leaves_the_callers_tensor_alone(tmp_path):
    step = {"bindings": ["x", PASS["bindings"][2]]}
    files = {"double.wgsl.jinja": SHADER.replace("y[", "x[")}
    outputs = {"x": {"dtype": "T"}}
    double = load(write_package(tmp_path, files, outputs=outputs, variants=[variant(step=step)]))
    x = double.upload(np.float32([3]))
    assert [double({"x": x})["x"][0] for _ in range(2)] == [6, 6]
    assert x.numpy()[0] == 3


def test_an_output_with_no_shape_rule_takes_the_callers(tmp_path):
    double = load(write_package(tmp_path, outputs={"y": {"dtype": "T"}}))
    with pytest.raises(wgslbuild.WgslbuildError, match="no shape rule"):
        double({"x": np.float32([1, 2])})
    assert double({"x": np.float32([1, 2])}, outputs={"y": (2, 1)})["y"].tolist() == [[2], [4]]


@pytest.mark.parametrize(
    ("changes", "attrs", "words"),
    [
        ({"w": None}, {}, "'w' is required"),
        ({"x": np.ones((1, 3, 4))}, {}, "cannot be float64"),
        ({"y": np.ones(1, "f")}, {}, "is an output"),
        ({}, {"stride": [2]}, "no attribute 'stride'"),
        ({}, {"strides": {2}}, "not a number"),
        ({}, {"group": 2}, "attrs.group"),
    ],
    ids=str,
)
def test_a_wrong_request_is_refused_with_its_cause(changes, attrs, words):
    with pytest.raises(wgslbuild.WgslbuildError, match=words):
        operator("ConvTranspose")(draw(x=(1, 3, 4), w=(3, 2, 3)) | changes, attrs)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda op, x: op(x), "inputs must be a dict by name, not ndarray"),
        (lambda op, x: op({"x": x}, [1]), "attrs must be a dict by name, not list"),
        (lambda op, x: op({"x": [[1], [1, 2]]}), "'x' cannot be made an array"),
        (lambda op, x: op({"x": x}, outputs={"y": 2}), "shape of 'y' must be a list, not 2"),
        (lambda op, x: op.upload(np.broadcast_to(x, (2**40, 2))), "too large for the adapter"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_refused(tmp_path, call, words):
    with pytest.raises(wgslbuild.WgslbuildError, match=words):
        call(load(write_package(tmp_path)), np.float32([1, 2]))


def test_a_tensor_on_the_device_needs_no_upload(tmp_path):
    double = load(write_package(tmp_path))
    kept = double.upload(np.float32([1]))
    assert double.upload(kept) is kept


def test_a_shader_that_does_not_compile_is_placed_in_its_template(tmp_path):
    broken = load(write_package(tmp_path, {"double.wgsl.jinja": SHADER.replace("+ x", "+ z")}))
    with pytest.raises(wgslbuild.WgslbuildError) as caught:
        broken({"x": np.float32([1])})
    assert caught.value.diagnostics[0].line == 6
