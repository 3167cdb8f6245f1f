"""Where expected values come from when a case has none: a Python file, or onnxruntime."""

from typing import Any, TypedDict

from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


class Question(TypedDict):
    """Everything about a request but its inputs' elements."""

    operator: str
    opset: int | None
    input_ports: dict[str, str]
    """Each declared port's name in ONNX, in the manifest's order."""
    output_ports: dict[str, str]
    attrs: dict[str, Any]
    defaults: dict[str, Any]
    """The manifest's defaults for the attributes."""
    args: dict[str, Any]
    outputs: dict[str, tuple[str, tuple[int, ...]]]
    """The logical dtype and the shape of each output that is wanted."""


class NoReference(Exception):
    """There is no reference for this request. The text says why."""
