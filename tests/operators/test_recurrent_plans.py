"""What the GRU and LSTM packages plan for requests too large to run, and what they refuse."""

import functools

import pytest

import needs
from wgslbuild.inputs.project.profiles import BUILT_IN_PROFILES
from wgslbuild.packages.hub.planning.device import device_from_profile
from wgslbuild.packages.hub.planning.request import Request, Tensor
from wgslbuild.packages.package import load_package

DEVICE = device_from_profile(BUILT_IN_PROFILES["webgpu-default"])
GATES = {"GRU": 3, "LSTM": 4}
BUFFER_BYTES = 2**27
FLOATS = BUFFER_BYTES // 4

each_operator = pytest.mark.parametrize("op", GATES)


@functools.cache
def planner(op):
    folder = needs.REPOSITORY / "kernels" / f"ai.onnx.{op}"
    return load_package(folder, needs.REPOSITORY / "templates").planner


def request(op, steps=2, batch=3, width=4, hidden=5, *, attrs=None, **replaced):
    units = GATES[op] * hidden
    shapes = {
        "x": (steps, batch, width),
        "w": (1, units, width),
        "r": (1, units, hidden),
        "b": (1, 2 * units),
        "sequence_lens": (batch,),
        "initial_h": (1, batch, hidden),
    }
    if op == "LSTM":
        shapes |= {"initial_c": (1, batch, hidden), "p": (1, 3 * hidden)}
    tensors = {
        port: Tensor("int32" if port == "sequence_lens" else "float32", shape)
        for port, shape in (shapes | replaced).items()
    }
    return Request(tensors, attrs=attrs or {})


@each_operator
@pytest.mark.parametrize(
    ("size", "output", "chosen"),
    [
        pytest.param((FLOATS, 1, 1, 1), "y", "resident", id="longest sequence"),
        pytest.param((1, FLOATS, 1, 1), "y", "general", id="largest batch"),
        pytest.param((1, 1, FLOATS // 4, 1), "y", "general", id="widest input"),
        pytest.param((2, 1, 2896, 2896), "y", "step_tiled", id="largest weights"),
        pytest.param((4, 16384, 1, 2048), "y_h", "general", id="largest state"),
        pytest.param((512, 64, 1024, 1024), "y", "step_matmul", id="projection in chunks"),
    ],
)
def test_tensors_that_fill_a_default_buffer_are_served(op, size, output, chosen):
    declined = {} if output == "y" else {"y": (0,)}
    plan = planner(op).plan(request(op, *size, **declined), DEVICE)
    assert plan.variant == chosen
    buffers = [*plan.tensors.values(), *plan.intermediates.values()]
    assert max(buffer.byte_size for buffer in buffers) <= BUFFER_BYTES
    for step in plan.passes:
        assert sum(binding.buffer != "uniform" for binding in step.bindings) <= 8
        assert max(step.dispatch) <= 65535


@each_operator
def test_every_output_comes_back_unasked_as_from_the_published_packages(op):
    tensors = planner(op).complete(request(op)).tensors
    shapes = {name: tensor.shape for name, tensor in tensors.items() if name.startswith("y")}
    cell = {"y_c": (1, 3, 5)} if op == "LSTM" else {}
    assert shapes == {"y": (2, 1, 3, 5), "y_h": (1, 3, 5), **cell}


@each_operator
def test_another_sequence_length_needs_no_new_shader(op):
    short, long = (planner(op).plan(request(op, steps), DEVICE) for steps in (10, 31))
    assert {step.wgsl for step in short.passes} == {step.wgsl for step in long.passes}


@each_operator
@pytest.mark.parametrize(
    ("fault", "clause"),
    [
        ({"x": (2, 3, 4, 1)}, "ranks.x"),
        ({"w": (1, 7, 4)}, "shapes.w"),
        ({"r": (1, 7, 5)}, "shapes.r"),
        ({"b": (1, 7)}, "shapes.b"),
        ({"sequence_lens": (2,)}, "shapes.sequence_lens"),
        ({"initial_h": (3, 1, 5)}, "shapes.initial_h"),
        ({"attrs": {"direction": "bidirectional"}}, "directions = 2"),
        ({"attrs": {"hidden_size": 6}}, "hidden_size"),
        ({"attrs": {"clip": -1.0}}, "clip"),
        ({"attrs": {"activations": ["Tanh"]}}, "activationNames.length"),
    ],
)
def test_invalid_request_is_refused_by_the_clause_it_breaks(op, fault, clause):
    selection = planner(op).select(request(op, **fault), DEVICE)
    assert selection.winner is None
    assert clause in selection.rejected["general"]


def test_unknown_activation_is_refused():
    selection = planner("GRU").select(
        request("GRU", attrs={"activations": ["Tanh", "Gelu"]}), DEVICE
    )
    assert selection.winner is None
    assert "knownActivations" in selection.rejected["general"]
