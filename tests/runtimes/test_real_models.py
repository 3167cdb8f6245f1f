"""Nodes of published models, with their weights, in Chromium at many lengths from one build."""

import base64
import random

import numpy as np
import onnx
import onnxruntime
import tomli_w
from onnx import helper, numpy_helper

import needs
from support.browser import serve

LENGTHS = 20
START = """async () => {
  const w = await import("/js/runtime.js");
  const operators = await import("/js/operators.js");
  const adapter = await navigator.gpu.requestAdapter();
  const device = await w.requestDevice(adapter, Object.values(operators));
  const decode = ({ bytes, shape }) =>
    ({ shape, data: new Float32Array(Uint8Array.fromBase64(bytes).buffer) });
  const encode = ({ data, shape }) => ({ shape, bytes: new Uint8Array(data.buffer).toBase64() });
  const each = (all, f) => Object.fromEntries(Object.entries(all).map(([k, v]) => [k, f(v)]));
  window.upload = (given) => {
    window.weights = each(given, (tensor) => w.uploadTensor(device, decode(tensor)));
  };
  window.call = async ([name, given, attrs]) => each(
    await w.runOperator(device, operators[name], { ...weights, ...each(given, decode) }, { attrs }),
    encode,
  );
}"""


def encoded(arrays):
    return {
        name: {"bytes": base64.b64encode(array.tobytes()).decode(), "shape": list(array.shape)}
        for name, array in arrays.items()
    }


class Node:
    """`shapes` are those of the inputs that are not weights, by ONNX's names."""

    def __init__(self, model, node, **shapes):
        formals = [each.name for each in onnx.defs.get_schema(node.op_type).inputs]
        names = {formal: name for formal, name in zip(formals, node.input, strict=False) if name}
        stored = {tensor.name: tensor for tensor in model.graph.initializer}
        self.operator, self.shapes, self.names = f"ai.onnx.{node.op_type}", shapes, names
        self.attrs = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        self.weights = {
            f: numpy_helper.to_array(stored[n]) for f, n in names.items() if n in stored
        }
        graph = helper.make_graph(
            [node],
            "node",
            [
                helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None)
                for n in names.values()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output],
        )
        alone = helper.make_model(graph, opset_imports=model.opset_import, ir_version=9)
        self.session = onnxruntime.InferenceSession(alone.SerializeToString())

    def request(self):
        inputs = self.shapes | {name: list(array.shape) for name, array in self.weights.items()}
        axes = {"frames": [1, 4096]}
        return {"operator": self.operator, "inputs": inputs, "attrs": self.attrs, "axes": axes}

    def expected(self, inputs):
        return self.session.run(
            None, {self.names[f]: a for f, a in (inputs | self.weights).items()}
        )


def real_nodes():
    piper, silero = onnx.load(needs.piper()), onnx.load(needs.silero())
    upsamplers = [node for node in piper.graph.node if node.op_type == "ConvTranspose"]
    (lstm,) = (node for node in silero.graph.node if node.op_type == "LSTM")
    state = [1, 1, 128]
    return [
        *(
            Node(piper, node, X=[1, channels, "frames"])
            for node, channels in zip(upsamplers, (256, 128, 64), strict=True)
        ),
        Node(silero, lstm, X=["frames", 1, 128], initial_h=state, initial_c=state),
    ]


def test_piper_and_silero_match_onnxruntime_at_any_length(workspace, page):
    nodes = real_nodes()
    workspace.write("wgslbuild.toml", tomli_w.dumps({"request": [n.request() for n in nodes]}))
    added = workspace.run("init", "--operator", "ConvTranspose", "--operator", "ai.onnx.LSTM")
    assert added.status == 0, added.err
    built = workspace.build("--strict")
    assert built.status == 0, built.out
    rng = np.random.default_rng(28)
    with serve(workspace.root / "out") as url:
        page.goto(url)
        page.evaluate(START)
        for seed, node in enumerate(nodes):
            page.evaluate("(given) => upload(given)", encoded(node.weights))
            for frames in random.Random(seed).sample(range(1, 64), LENGTHS):
                inputs = {
                    name: rng.standard_normal([frames if n == "frames" else n for n in shape], "f")
                    for name, shape in node.shapes.items()
                }
                arguments = [node.operator.replace(".", "_"), encoded(inputs), node.attrs]
                results = page.evaluate("(given) => call(given)", arguments)
                for result, wanted in zip(results.values(), node.expected(inputs), strict=True):
                    actual = np.frombuffer(base64.b64decode(result["bytes"]), "f")
                    assert result["shape"] == list(wanted.shape)
                    np.testing.assert_allclose(actual, wanted.ravel(), rtol=1e-4, atol=1e-4)
