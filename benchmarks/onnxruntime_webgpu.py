"""ONNX Runtime's WebGPU provider on the inputs of a request, for operators.py to time."""

import functools
import sys
from collections.abc import Callable, Mapping
from importlib import metadata
from typing import Any

import onnxruntime
import onnxruntime_ep_webgpu
from onnx import helper, numpy_helper

from wgslbuild.packages.hub.manifest.model import Manifest
from wgslbuild.running.cases.references.onnx_node import find_schema, places
from wgslbuild.running.cases.tensors import Array

VERSION = (
    f"ONNX Runtime {onnxruntime.__version__}"
    f" with its WebGPU provider {metadata.version('onnxruntime-ep-webgpu')}"
)
_FATAL_ONLY = 4
_OPSET = 21  # The provider has no kernels for opset 22, which only adds bfloat16.


def prepare(
    manifest: Manifest, attrs: Mapping[str, Any], inputs: Mapping[str, Array]
) -> Callable[[], dict[str, Array]] | None:
    """A call that runs the request, or None if the provider does not run it on the GPU."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.add_provider_for_devices(_devices(), {})
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    model, outputs = _model(manifest, attrs, inputs), list(manifest.outputs)
    feeds = {"x": inputs["x"]}
    try:
        session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
        session.run(outputs, feeds)
    except Exception as error:  # onnxruntime's exceptions have no common base
        print(f"not on ONNX Runtime's GPU: {str(error)[:200]}", file=sys.stderr)
        return None
    return lambda: dict(zip(outputs, session.run(outputs, feeds), strict=True))


@functools.cache
def _devices() -> list[Any]:
    plugin = onnxruntime_ep_webgpu
    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    return [next(d for d in onnxruntime.get_ep_devices() if d.ep_name == plugin.get_ep_name())]


def _model(manifest: Manifest, attrs: Mapping[str, Any], inputs: Mapping[str, Array]) -> bytes:
    """One node. Every input but X is an initializer, which the provider keeps on the GPU."""
    schema, opset = find_schema(manifest.name, _OPSET)
    onnx_names = {name: port.onnx or name for name, port in manifest.inputs.items()}
    port_at = {place: name for name, place in places(onnx_names, schema.inputs, inputs).items()}
    ordered = [port_at.get(place, "") for place in range(max(port_at) + 1)]
    x = inputs["x"]
    graph = helper.make_graph(
        [helper.make_node(manifest.name, ordered, list(manifest.outputs), **attrs)],
        "case",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_empty_tensor_value_info(name) for name in manifest.outputs],
        [numpy_helper.from_array(array, name) for name, array in inputs.items() if name != "x"],
    )
    imports = [helper.make_opsetid("", opset)]
    return bytes(helper.make_model_gen_version(graph, opset_imports=imports).SerializeToString())
