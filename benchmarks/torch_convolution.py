"""PyTorch's counterparts of ConvTranspose and ConvInteger, for the operator benchmark."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.nn import functional


def prepare(
    op_type: str, attrs: Mapping[str, Any], inputs: Mapping[str, torch.Tensor]
) -> Callable[[], object] | None:
    """A call that does the case's work, or None if PyTorch cannot pad that way."""
    x, w = inputs["x"], inputs["w"]
    axes = x.dim() - 2
    pads = attrs.get("pads", [0] * 2 * axes)
    if pads[:axes] != pads[axes:] or "auto_pad" in attrs or "output_shape" in attrs:
        return None
    options = {
        "stride": attrs.get("strides", 1),
        "padding": pads[:axes],
        "dilation": attrs.get("dilations", 1),
        "groups": attrs.get("group", 1),
    }
    if op_type == "ConvTranspose":
        options["output_padding"] = attrs.get("output_padding", 0)
        convolve = getattr(functional, f"conv_transpose{axes}d")
    else:
        # torch.nn.functional has no integer convolution on a GPU, so f32 stands in for it.
        x, w = x.float(), w.float()
        convolve = getattr(functional, f"conv{axes}d")
    return lambda: convolve(x, w, inputs.get("bias"), **options)
