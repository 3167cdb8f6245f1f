"""Expected values from a project's Python file or from onnxruntime, and recording them."""

import json
import shutil

import numpy as np
import pytest

import needs
from support.device_packages import (
    FOLDER,
    NAMES_REFERENCE,
    REFERENCE,
    case,
    statuses,
    tensor,
    write_package,
)
from support.workspace import NO_ADAPTER
from wgslbuild.running.cases.references import NoReference
from wgslbuild.running.cases.references.onnx_bridges import evaluate

WAVES = {"kind": "fillFloat32", "sinStep": 0.3, "cosStep": 0.7}


def name_reference(workspace, source=REFERENCE):
    workspace.write("wgslbuild.toml", NAMES_REFERENCE)
    workspace.write("reference.py", source)


def test_a_reference_file_decides_and_a_change_to_what_it_imports_is_seen(workspace, on_device):
    write_package(workspace, [case(expected=False)])
    name_reference(
        workspace,
        "from helper import OFFSET\n"
        "def reference(inputs, attrs, shapes):\n"
        "    print('this must not reach the report')\n"
        "    return {'y': (inputs['x'] * attrs['times'] + OFFSET).reshape(shapes['y'])}\n",
    )
    workspace.write("helper.py", "OFFSET = 0")
    assert on_device("test").counts["passed"] == 2
    workspace.write("helper.py", "OFFSET = 1")
    assert on_device("test").counts["failed"] == 2


@pytest.mark.parametrize(
    ("body", "status", "line", "message"),
    [
        ("return 1 / 0", 1, 2, "ZeroDivisionError"),
        ("return (", 1, 2, "SyntaxError"),
        ("return inputs['x']", 1, None, "must return a dict"),
        ("return {'z': 1}", 1, None, "returned no 'y'"),
        ("return {'y': [1.0]}", 1, 3, "has the shape [3], but the reference's has [1]"),
        ("import os; os._exit(7)", 1, None, "crashed (exit status 7)"),
        ("raise NotImplementedError('odd sizes')", 0, 3, "does not cover it (odd sizes)"),
    ],
)
def test_a_faulty_reference_is_named_and_nothing_is_recorded(
    workspace, body, status, line, message
):
    write_package(workspace, [case(expected=False)])
    name_reference(workspace, f"def reference(inputs, attrs):\n    {body}\n")
    before = workspace.read(f"{FOLDER}/test.json")
    result = workspace.run("test", "--record", "--json")
    (found,) = result.diagnostics
    assert (result.status, found.get("line")) == (status, line)
    assert message in found["message"]
    assert workspace.read(f"{FOLDER}/test.json") == before


def test_recording_leaves_a_file_that_was_edited_meanwhile(workspace):
    write_package(workspace, [case(expected=False)])
    path = workspace.root / FOLDER / "test.json"
    edited = path.read_text().replace("three", "renamed")
    name_reference(workspace, f"open({str(path)!r}, 'w').write({edited!r})\n{REFERENCE}")
    result = workspace.run("test", "--record", "--json")
    assert (result.status, result.codes, path.read_text()) == (1, ["output"], edited)
    # Line ends are no edit, and the second try records.
    path.write_bytes(b"\xef\xbb\xbf" + edited.replace("\n", "\r\n").encode())
    workspace.write("reference.py", REFERENCE)
    assert workspace.run("test", "--record", "--json").counts["written"] == 1


def test_a_reference_that_is_not_there_is_a_config_error(workspace):
    write_package(workspace, [case(expected=False)])
    workspace.write("wgslbuild.toml", NAMES_REFERENCE)
    result = workspace.run("test", "--record", "--json")
    assert (result.status, result.diagnostics[0]["file"]) == (2, "wgslbuild.toml")


def test_code_that_came_with_a_package_is_never_run(workspace, on_device):
    write_package(workspace, [case(expected=False)], folder="build/webgpu")
    marker = workspace.root / "ran"
    source = f"open({str(marker)!r}, 'w').close()\n{REFERENCE}"
    name_reference(workspace, source)
    workspace.write("build/webgpu/reference.py", source)
    assert set(statuses(on_device("test", ".")).values()) == {"skipped"}
    assert workspace.run("test", ".", "--record", "--json").counts["recorded"] == 0
    assert not marker.exists()


def test_recording_needs_no_adapter_and_the_cases_then_stand_alone(workspace, on_device):
    waves = case("waves", expected=False, note="kept") | {
        "inputs": {"x": tensor(shape=[3], data=WAVES)}
    }
    stale = case("stale") | {"outputs": {"y": tensor([0.0, 0.0, 0.0])}}
    write_package(workspace, [waves, stale])
    name_reference(workspace)

    def record(*flags):
        counts = workspace.run("test", "--record", "--json", *flags, env=NO_ADAPTER).counts
        return counts["recorded"], workspace.json(f"{FOLDER}/test.json")["cases"]

    recorded, (waves, stale) = record()
    x, y = waves["inputs"]["x"]["data"]["values"], waves["outputs"]["y"]["data"]["values"]
    assert (recorded, waves["note"], x[0]) == (1, "kept", 0.5)
    assert (np.float32(y) == np.float32(x) * 3).all()
    assert stale["outputs"]["y"]["data"]["values"] == [0, 0, 0]
    assert record("--overwrite", "--case", "stale")[1][1]["outputs"]["y"] == tensor([3.0, 6.0, 9.0])

    workspace.write("wgslbuild.toml", "")
    assert on_device("test").counts["passed"] == 4


def test_a_publishers_values_for_inputs_that_we_can_only_guess_are_not_used(workspace, on_device):
    theirs = case() | {"inputs": {"x": tensor(shape=[3], data=WAVES)}}
    write_package(workspace, [theirs], folder="theirs/build/webgpu")
    (message,) = {each["message"] for each in on_device("test", "theirs").report["results"]}
    assert "need the publisher's generator" in message
    name_reference(workspace)
    assert on_device("test", "theirs").counts["passed"] == 2


def test_onnxruntime_records_every_type_of_identity_as_its_input(workspace):
    package = needs.shared("hub/packages/ai.onnx.Identity")
    shutil.copytree(package, workspace.root / "id", copy_function=shutil.copyfile)
    (workspace.root / "id/build/webgpu").chmod(0o755)
    result = workspace.run("test", "id", "--record", "--overwrite", "--json")
    assert (result.counts["recorded"], sorted(result.codes)) == (21, ["digest", "skipped"])
    for each in json.loads(workspace.read("id/build/webgpu/test.json"))["cases"]:
        given, made = each["inputs"]["x"]["data"], each["outputs"]["y"].get("data")
        if made and each["inputs"]["x"]["dtype"] == "float16":
            assert str(np.float16(made["values"])) == str(np.float16(given["values"]))
        elif made:
            assert made["values"][: len(given["values"])] == given["values"][: len(made["values"])]


def ask(operator, inputs, outputs, **attrs):
    """`inputs` and `outputs` go by ONNX's names."""
    question = {
        "operator": operator,
        "opset": None,
        "input_ports": {name: name for name in inputs},
        "output_ports": {name: name for name in outputs},
        "attrs": attrs,
        "args": {},
        "outputs": dict.fromkeys(outputs),
    }
    return evaluate(question, inputs)


@pytest.mark.parametrize("x_type", ["int8", "uint8"])
@pytest.mark.parametrize("w_type", ["int8", "uint8"])
def test_conv_integer_takes_any_signs_and_a_zero_point_for_each_filter(x_type, w_type):
    random = np.random.default_rng(1)
    x, x_zero = (random.integers(0, 256, shape).astype(x_type) for shape in ((2, 4, 6), ()))
    w, w_zero = (random.integers(0, 256, shape).astype(w_type) for shape in ((6, 2, 3), (6,)))
    inputs = {"x": x, "w": w, "x_zero_point": x_zero, "w_zero_point": w_zero}
    found = ask("ConvInteger", inputs, ["y"], group=2, pads=[1, 1])["y"]

    padded = np.pad(x.astype(int) - int(x_zero), ((0, 0), (0, 0), (1, 1)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, 3, axis=2).reshape(2, 2, 2, 6, 3)
    filters = (w.astype(int) - w_zero.astype(int)[:, None, None]).reshape(2, 3, 2, 3)
    assert (found == np.einsum("ngcpk,gmck->ngmp", windows, filters).reshape(2, 6, 6)).all()


def test_batch_first_layout_is_bridged_and_f16_is_computed_in_f32():
    random = np.random.default_rng(2)
    shapes = {"X": (2, 5, 3), "W": (1, 4, 3), "R": (1, 4, 4), "initial_h": (2, 1, 4)}
    inputs = {name: random.normal(size=shape).astype("f2") for name, shape in shapes.items()}
    found = ask("RNN", inputs, ["Y", "Y_h"], layout=1)

    x, w, r, state = (each.astype(float) for each in inputs.values())
    for step in range(5):
        state = np.tanh(x[:, step, None] @ w[0].T + state @ r[0].T)
        np.testing.assert_allclose(found["Y"][:, step], state, atol=1e-4)
    np.testing.assert_allclose(found["Y_h"], state, atol=1e-4)


@pytest.mark.parametrize(
    ("steps", "attrs", "why"),
    [
        (0, {}, "empty input"),
        (1, {"activations": ["Sigmoid", "ThresholdedRelu"]}, "default activation_alpha"),
        (1, {"colour": 1}, "no attribute 'colour'"),
    ],
)
def test_what_onnxruntime_gets_wrong_or_refuses_has_no_reference(steps, attrs, why):
    shapes = {"X": (steps, 1, 2), "W": (1, 3, 2), "R": (1, 3, 1)}
    with pytest.raises(NoReference, match=why):
        ask("GRU", {name: np.ones(shape, "f4") for name, shape in shapes.items()}, ["Y"], **attrs)


def test_recording_adds_the_outputs_that_a_case_leaves_out_and_keeps_the_rest(workspace):
    bare = case(x=(1.0, "MINUS_ZERO"), expected=False) | {"$comment": "kept"}
    del bare["outputs"]
    write_package(workspace, [bare])
    name_reference(workspace)
    file = f"{FOLDER}/test.json"
    workspace.write(file, workspace.read(file).replace('"MINUS_ZERO"', "-0"))
    assert workspace.run("test", "--record", "--json").counts["recorded"] == 1
    (recorded,) = json.loads(workspace.read(file))["cases"]
    assert (recorded["$comment"], recorded["outputs"]) == ("kept", {"y": tensor([3.0, 0.0])})
    assert "[1.0, -0.0]" in workspace.read(file)


def test_a_file_that_cannot_be_written_back_is_left_as_it_is(workspace):
    write_package(workspace, [case(x=(1.0, "HUGE"), expected=False)])
    name_reference(workspace)
    file = f"{FOLDER}/test.json"
    workspace.write(file, text := workspace.read(file).replace('"HUGE"', "1e999"))
    result = workspace.run("test", "--record", "--json")
    assert (result.status, result.diagnostics[0]["message"]) == (1, "a number is too large")
    assert workspace.read(file) == text
