"""PyTorch's GRU and LSTM on the inputs of an ONNX request, for operators.py to time."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

# ONNX's gates in PyTorch's order: zrh to rzn, and iofc to ifgo.
GATE_ORDER = {"GRU": [1, 0, 2], "LSTM": [0, 2, 3, 1]}


def prepare(
    op_type: str, attrs: Mapping[str, Any], inputs: Mapping[str, torch.Tensor]
) -> Callable[[], object] | None:
    """A call that runs the request, or None if PyTorch's module does not compute the same."""
    if not _has_equivalent(op_type, attrs, inputs):
        return None
    x = inputs["x"]
    directions, _, hidden_size = inputs["r"].shape
    module = getattr(torch.nn, op_type)(
        x.shape[2],
        hidden_size,
        bias="b" in inputs,
        bidirectional=directions == 2,
        device=x.device,
        dtype=x.dtype,
    ).eval()
    module.requires_grad_(False)
    for direction, suffix in enumerate(["_l0", "_l0_reverse"][:directions]):
        weights = {"weight_ih": inputs["w"][direction], "weight_hh": inputs["r"][direction]}
        if "b" in inputs:
            weights["bias_ih"], weights["bias_hh"] = inputs["b"][direction].chunk(2)
        for name, tensor in weights.items():
            gates = tensor.unflatten(0, (-1, hidden_size))[GATE_ORDER[op_type]]
            getattr(module, name + suffix).copy_(gates.flatten(0, 1))
    module.flatten_parameters()

    zeros = x.new_zeros(directions, x.shape[1], hidden_size)
    hidden = inputs.get("initial_h", zeros)
    state = (hidden, inputs.get("initial_c", zeros)) if op_type == "LSTM" else hidden
    return lambda: module(x, state)


def _has_equivalent(
    op_type: str, attrs: Mapping[str, Any], inputs: Mapping[str, torch.Tensor]
) -> bool:
    if op_type == "GRU" and not attrs.get("linear_before_reset"):
        return False
    return (
        attrs.get("direction") != "reverse"
        and not any(attrs.get(name) for name in ("activations", "clip", "input_forget", "layout"))
        and not inputs.keys() & {"p", "sequence_lens"}
    )
