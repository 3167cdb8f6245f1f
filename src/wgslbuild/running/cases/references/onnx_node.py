"""One ONNX operator, run by onnxruntime on the CPU.

onnx's own reference evaluator is no substitute: its GRU and LSTM ignore `clip`, `activations` and
`sequence_lens`.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
import onnxruntime
from numpy.typing import NDArray

from wgslbuild.running.cases.references import Arrays, NoReference

_FATAL_ONLY = 4


@dataclass(frozen=True)
class OnnxNode:
    """Inputs and outputs go by their place in the operator's signature."""

    schema: Any
    opset: int
    inputs: dict[int, NDArray[Any]]
    attrs: dict[str, Any]
    outputs: list[int]


def find_schema(operator: str, opset: int | None) -> tuple[Any, int]:
    try:
        schema = onnx.defs.get_schema(operator, opset or onnx.defs.onnx_opset_version())
    except (onnx.defs.SchemaError, TypeError):
        raise NoReference(f"onnx {onnx.__version__} has no operator {operator}") from None
    # onnxruntime makes no promises for models below opset 7.
    return schema, max(7, schema.since_version)


def places(
    ports: Mapping[str, str], formals: Sequence[Any], given: Collection[str] | None = None
) -> dict[str, int]:
    """Each port's place in a signature: by its ONNX name, or else by its own place.

    Two ports may be names for one place, as long as only one of them is `given`.
    """
    named = {
        formal.name.casefold(): place
        for place, formal in enumerate(formals)
        if formal.option != onnx.defs.OpSchema.FormalParameterOption.Variadic
    }
    positions = {
        port: named.get(name.casefold(), place)
        for place, (port, name) in enumerate(ports.items())
        if given is None or port in given
    }
    if len(set(positions.values())) < len(positions):
        raise NoReference("its ports do not match ONNX's: give each an 'onnx' name")
    return positions


def run(node: OnnxNode) -> dict[int, NDArray[Any]]:
    feeds: Arrays = {f"in{place}": array for place, array in node.inputs.items()}
    wanted = [f"out{place}" for place in node.outputs]
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    try:
        model = _model(node, feeds, wanted).SerializeToString()
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return dict(zip(node.outputs, session.run(wanted, feeds), strict=True))
    except Exception as error:  # onnxruntime's exceptions have no common base
        cause = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", " ".join(str(error).split()))
        raise NoReference(f"onnxruntime cannot run it: {cause}") from None


def _model(node: OnnxNode, feeds: Arrays, wanted: list[str]) -> Any:
    helper = onnx.helper
    made = helper.make_node(
        node.schema.name,
        [f"in{i}" if i in node.inputs else "" for i in range(max(node.inputs, default=-1) + 1)],
        [f"out{i}" if i in node.outputs else "" for i in range(max(node.outputs) + 1)],
    )
    made.attribute.extend(_attribute(node.schema, *item) for item in node.attrs.items())
    graph = helper.make_graph(
        [made],
        "case",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in wanted],
    )
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", node.opset)])


def _attribute(schema: Any, name: str, value: Any) -> Any:
    if name not in schema.attributes:
        raise ValueError(f"{schema.name} has no attribute '{name}'")
    kind, kinds = int(schema.attributes[name].type), onnx.AttributeProto
    if kind in (kinds.FLOAT, kinds.INT):
        value = float(value) if kind == kinds.FLOAT else int(value)
    elif kind in (kinds.FLOATS, kinds.INTS):
        value = list(map(float if kind == kinds.FLOATS else int, value))
    return onnx.helper.make_attribute(name, value, attr_type=kind)
