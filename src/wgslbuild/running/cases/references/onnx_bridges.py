"""Running a request as an ONNX node, in an equivalent form where onnxruntime lacks support."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wgslbuild.running.cases.references import Arrays, NoReference, Question
from wgslbuild.running.cases.references.onnx_node import OnnxNode, find_schema, places, run

_Outputs = dict[int, NDArray[Any]]

_UNSOUND_WHEN_EMPTY = {"ConvInteger", "ConvTranspose", "GRU", "LSTM", "RNN"}
_DEFAULTS_TO_ZERO = {"affine", "scaledtanh", "thresholdedrelu"}
_ACTIVATION_PARAMETERS = {
    "activation_alpha": {"elu", "hardsigmoid", "leakyrelu", *_DEFAULTS_TO_ZERO},
    "activation_beta": {"affine", "hardsigmoid", "scaledtanh"},
}


def evaluate(question: Question, inputs: Arrays) -> Arrays:
    """f16 is computed in f32, for the caller to round once."""
    schema, opset = find_schema(question["operator"], question["opset"])
    input_places = places(question["input_ports"], schema.inputs, inputs)
    output_places = places(question["output_ports"], schema.outputs)
    node = OnnxNode(
        schema,
        opset,
        {
            input_places[name]: array.astype(np.float32) if array.dtype == np.float16 else array
            for name, array in inputs.items()
        },
        # Without the manifest's defaults: one that differs from ONNX's is a fault to find.
        question["attrs"] | question["args"],
        [output_places[name] for name in question["outputs"]],
    )
    if schema.name in _UNSOUND_WHEN_EMPTY and not node.inputs[0].size:
        raise NoReference(f"onnxruntime's {schema.name} aborts or returns garbage for empty input")
    outputs = _BRIDGES.get(schema.name, run)(node)
    return {name: outputs[output_places[name]] for name in question["outputs"]}


def _recurrent(node: OnnxNode) -> _Outputs:
    """onnxruntime has no `layout=1`, and insists on `hidden_size`, which R's shape gives."""
    x, recurrence, initial_h, initial_c, y = 0, 2, 5, 6, 0
    _refuse_unsure_defaults(node.attrs)
    attrs = {"hidden_size": node.inputs[recurrence].shape[-1], **node.attrs}
    if not attrs.pop("layout", 0):
        return run(replace(node, attrs=attrs))
    inputs = {
        place: array.swapaxes(0, 1).copy() if place in (x, initial_h, initial_c) else array
        for place, array in node.inputs.items()
    }
    return {
        place: array.transpose(2, 0, 1, 3) if place == y else array.swapaxes(0, 1)
        for place, array in run(replace(node, inputs=inputs, attrs=attrs)).items()
    }


def _refuse_unsure_defaults(attrs: dict[str, Any]) -> None:
    for attribute, takers in _ACTIVATION_PARAMETERS.items():
        taking = [name for name in attrs.get("activations", ()) if name.lower() in takers]
        for name in taking[len(attrs.get(attribute, ())) :]:
            if name.lower() in _DEFAULTS_TO_ZERO:
                raise NoReference(f"onnxruntime's default {attribute} for {name} is not ONNX's")


def _conv_integer(node: OnnxNode) -> _Outputs:
    """onnxruntime takes one zero point for all filters, and not every mix of signs."""
    x, x_zero = _unsigned(node.inputs[0], node.inputs.get(2))
    w, w_zero = _unsigned(node.inputs[1], node.inputs.get(3))

    def convolve(filters: NDArray[Any]) -> NDArray[Any]:
        return run(replace(node, inputs={0: x, 1: filters, 2: x_zero}))[0]

    # x * (w - zero) = x * w - zero * (x * 1), which also holds modulo 2**32.
    by_channel = w_zero.astype(np.int32).reshape(-1, *[1] * (x.ndim - 2))
    return {0: convolve(w) - by_channel * convolve(np.ones_like(w))}


def _unsigned(values: NDArray[Any], zero: NDArray[Any] | None) -> tuple[Any, Any]:
    """Adding 128 to both leaves their differences as they were."""
    shift = 128 if values.dtype == np.int8 else 0
    pair = values, np.zeros((), np.uint8) if zero is None else zero
    shifted = [np.asarray(array.astype(np.int16) + shift).astype(np.uint8) for array in pair]
    return shifted[0], shifted[1]


_BRIDGES: dict[str, Callable[[OnnxNode], _Outputs]] = {
    "ConvInteger": _conv_integer,
    "GRU": _recurrent,
    "LSTM": _recurrent,
    "RNN": _recurrent,
}
