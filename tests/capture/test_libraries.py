"""Real libraries from npm, unedited, each under one command."""
# ruff: noqa: E501 (the hosts are JavaScript)

import json
import shutil

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import needs
from support.captures import findings


def capture(workspace, package, folder, script, *arguments):
    needs.program("chromium", "chromium")
    installed = needs.npm_packages(package) / "node_modules" / package.rpartition("@")[0] / folder
    unneeded = shutil.ignore_patterns("*.map", "*.d.ts", "*.dbg*", "*.prf*", "playcanvas")
    shutil.copytree(installed, workspace.root / "node_modules/library", ignore=unneeded)
    workspace.write("index.html", f'<canvas></canvas><script type="module">{script}</script>')
    return workspace.run("capture", "index.html", "--json", *arguments)


def compared(result):
    return sum(replay["compared"] for replay in result.report["capture"]["replays"])


JAX = """import { init, defaultDevice, numpy as np, nn, lax } from "./node_modules/library/index.js";
await init("webgpu");
defaultDevice("webgpu");
const square = () => np.eye(8).mul(8).add(np.ones([8, 8]));
const x = () => np.sin(np.arange(256).astype(np.float32)).reshape([16, 16]);
for (const result of [
  np.linalg.cholesky(square()), np.linalg.solve(square(), np.ones([8, 2])),
  np.matmul(x(), x()), nn.softmax(x()), np.sort(x()),
  lax.conv(x().reshape([1, 1, 16, 16]), np.ones([2, 1, 3, 3]), [1, 1], "SAME"),
]) await result.data();"""


def test_jax_js_has_three_races_across_loop_rounds(workspace):
    result = capture(workspace, "@jax-js/jax@0.1.25", "dist", JAX)
    races = sorted((each["code"], each["variable"]) for each in result.diagnostics)
    assert races == [("race", "L_jj"), ("race", "pivot_row"), ("race", "pivot_val")]
    assert all("storageBarrier()" in each["hint"] for each in result.diagnostics)
    assert {each["related"][-1]["file"] for each in result.diagnostics} == {"index.html"}


PLAYCANVAS = """import * as pc from "./node_modules/library/playcanvas.mjs";
const device = await pc.createGraphicsDevice(document.querySelector("canvas"), { deviceTypes: ["webgpu"] });
const format = new pc.BindStorageBufferFormat("x", pc.SHADERSTAGE_COMPUTE);
const compute = new pc.Compute(device, new pc.Shader(device, {
  shaderLanguage: pc.SHADERLANGUAGE_WGSL,
  cshader: `@group(0) @binding(0) var<storage, read_write> x: array<f32>;
    @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] = 2; }`,
  computeBindGroupFormat: new pc.BindGroupFormat(device, [format]),
}));
const buffer = new pc.StorageBuffer(device, 32, pc.BUFFERUSAGE_COPY_SRC);
compute.setParameter("x", buffer);
compute.setupDispatch(1, 1, 1);
device.computeDispatch([compute]);
await buffer.read(0, 32, new Float32Array(8), true);"""


def test_playcanvas_requires_subgroup_id_only_after_testing_for_it(workspace):
    needs.adapter()
    result = capture(workspace, "playcanvas@2.24.3", "build", PLAYCANVAS, "--strict")
    assert (result.status, list(findings(result).values())) == (0, [{("note", "portability")}])
    assert "tested for subgroup_id" in result.report["notes"][0]["hint"]
    assert compared(result) == 1


def weights(*shape):
    return np.random.default_rng(0).random(shape, "f4") + 0.5


UNARY = "Relu Sigmoid Tanh Exp Log Sqrt Erf Neg Abs Softmax Transpose ReduceMean ReduceMax"
OPERATORS = [
    *((name, [], {}) for name in f"{UNARY} ReduceSum GlobalAveragePool HardSigmoid Gelu".split()),
    *((name, [weights(7)], {}) for name in ("Add", "Sub", "Mul", "Div", "Pow")),
    ("LayerNormalization", [weights(7)], {}),
    ("InstanceNormalization", [weights(3), weights(3)], {}),
    ("MatMul", [weights(7, 9)], {}),
    ("Conv", [weights(4, 3, 3, 3)], {}),
    ("ConvTranspose", [weights(3, 2, 3, 3)], {}),
    ("MaxPool", [], {"kernel_shape": [2, 2]}),
    ("AveragePool", [], {"kernel_shape": [2, 2]}),
    ("Concat", [weights(1, 3, 5, 2)], {"axis": 3}),
    ("Gather", [np.int32([2, 0])], {"axis": 1}),
    ("Pad", [np.int64([0, 0, 1, 1, 0, 0, 1, 1])], {}),
    ("Slice", [np.int64([1]), np.int64([4]), np.int64([3])], {}),
    ("Tile", [np.int64([1, 2, 1, 2])], {}),
]
ONNX_RUNTIME = """import * as ort from "./node_modules/library/ort.webgpu.min.mjs";
for (const name of NAMES) {
  const session = await ort.InferenceSession.create(`${name}.onnx`, { executionProviders: ["webgpu"] });
  const x = Float32Array.from({ length: 105 }, (_, i) => 1 + i / 100);
  await session.run({ x: new ort.Tensor("float32", x, [1, 3, 5, 7]) });
}"""


def test_onnxruntime_web_has_no_error_in_34_operators(workspace):
    for name, constants, attributes in OPERATORS:
        given = [numpy_helper.from_array(array, f"c{n}") for n, array in enumerate(constants)]
        node = helper.make_node(name, ["x", *(each.name for each in given)], ["y"], **attributes)
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, 5, 7])
        y = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
        graph = helper.make_graph([node], name, [x], [y], given)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
        workspace.write(f"{name}.onnx", model.SerializeToString())
    script = ONNX_RUNTIME.replace("NAMES", json.dumps([name for name, *_ in OPERATORS]))
    result = capture(workspace, "onnxruntime-web@1.31.1", "dist", script)
    # It tests u32s for being negative, and takes the logarithm of a vector's padding.
    assert (result.status, set(result.codes)) == (0, {"always-false", "non-finite"})
    assert result.counts["simulated"] == result.counts["dispatches"] >= len(OPERATORS) == 34
    assert compared(result) >= 33
