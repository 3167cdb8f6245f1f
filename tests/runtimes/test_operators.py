"""Operators planned by the build and called from Chromium."""

import json
import shutil
import subprocess
import tomllib

import numpy as np
import pytest
import tomli_w

import needs
from support.browser import serve
from support.bundlers import node_modules, typescript_errors
from support.hub_packages import PASS, SHADER, write_package
from support.runtimes_out import node
from support.workspace import Workspace

RNG = np.random.default_rng(17)
ONNX_NAMES = {
    "LSTM": ["x", "w", "r", "b", "sequence_lens", "initial_h"],
    "ConvTranspose": ["x", "w", "bias"],
    "ConvInteger": ["x", "w", "x_zero_point"],
}


def floats(*shape):
    return RNG.uniform(-1, 1, shape).astype(np.float32)


def lstm(steps, batch, hidden, directions):
    return {
        "x": floats(steps, batch, 6),
        "w": floats(directions, 4 * hidden, 6),
        "r": floats(directions, 4 * hidden, hidden),
        "b": floats(directions, 8 * hidden),
        "sequence_lens": np.array([steps, *[steps - 1] * (batch - 1)], np.int32),
        "initial_h": floats(directions, batch, hidden),
    }


CALLS = {
    "resident LSTM": ("LSTM", lstm(9, 2, 8, 2), {"hidden_size": 8, "direction": "bidirectional"}),
    "stepped LSTM": ("LSTM", lstm(3, 2, 5, 1), {"hidden_size": 5, "clip": 0.75}),
    "ConvTranspose": (
        "ConvTranspose",
        {"x": floats(2, 4, 5, 6), "w": floats(4, 3, 3, 3), "bias": floats(3)},
        {"strides": [2, 2], "pads": [1, 0, 1, 0], "output_padding": [1, 0]},
    ),
    "ConvInteger": (
        "ConvInteger",
        {
            "x": RNG.integers(0, 256, (1, 3, 5, 5), np.uint8),
            "w": RNG.integers(0, 256, (2, 3, 2, 2), np.uint8),
            "x_zero_point": np.array(7, np.uint8),
        },
        {},
    ),
}

CALL = """async ([name, given, options, isPlainDevice]) => {
  const w = await import("/js/runtime.js");
  const operator = (await import("/js/operators.js"))[name];
  const device = await w.requestDevice(
    await navigator.gpu.requestAdapter(), isPlainDevice ? [] : [operator]);
  const inputs = Object.fromEntries(Object.entries(given).map(([port, { kind, data, shape }]) =>
    [port, { data: new globalThis[kind](data), shape }]));
  try {
    const results = await w.runOperator(device, operator, inputs, options);
    return Object.fromEntries(Object.entries(results).map(([port, { data, ...rest }]) =>
      [port, { kind: data.constructor.name, data: Array.from(data, Number), ...rest }]));
  } catch ({ message }) {
    return message;
  }
}"""


def call(page, operator, inputs, *, plain_device=False, **options):
    given = {
        name: {
            "kind": f"{array.dtype.name.capitalize()}Array",
            "data": array.ravel().tolist(),
            "shape": list(array.shape),
        }
        for name, array in inputs.items()
    }
    return page.evaluate(CALL, [operator.replace(".", "_"), given, options, plain_device])


def request_table(operator, inputs, attrs):
    tensors = {name: {"dtype": a.dtype.name, "shape": list(a.shape)} for name, a in inputs.items()}
    return {"operator": f"ai.onnx.{operator}", "inputs": tensors, "attrs": attrs}


def onnxruntime_results(operator, inputs, attrs):
    import onnxruntime
    from onnx import helper

    names = [name for name in ONNX_NAMES[operator] if name in inputs]
    outputs = ["y", "y_h", "y_c"] if operator == "LSTM" else ["y"]
    kind = helper.np_dtype_to_tensor_dtype
    graph = helper.make_graph(
        [helper.make_node(operator, names, outputs, **attrs)],
        operator,
        [helper.make_tensor_value_info(n, kind(inputs[n].dtype), inputs[n].shape) for n in names],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return dict(zip(outputs, session.run(None, inputs), strict=True))


@pytest.fixture(scope="module")
def onnx_project(tmp_path_factory):
    """The repository's operators without their cases, which only take time here."""
    project = Workspace(tmp_path_factory.mktemp("operators") / "my projéct")
    shutil.copytree(needs.REPOSITORY / "templates/ops", project.root / "templates/ops")
    for operator in ONNX_NAMES:
        folder, cases = f"kernels/ai.onnx.{operator}", shutil.ignore_patterns("test.*", "bench.*")
        shutil.copytree(needs.REPOSITORY / folder, project.root / folder, ignore=cases)
    requests = [request_table(*arguments) for arguments in CALLS.values()]
    config = {"request": requests, "profile": {"laptop": {"features": ["subgroups"]}}}
    project.write("wgslbuild.toml", tomli_w.dumps(config))
    result = project.build()
    assert result.status == 0, result.out
    return project


@pytest.mark.parametrize("name", CALLS)
def test_results_match_onnxruntime(onnx_project, page, name):
    operator, inputs, attrs = CALLS[name]
    expected = onnxruntime_results(operator, inputs, attrs)
    with serve(onnx_project.root / "out") as url:
        page.goto(url)
        for plain in (False, True):
            results = call(page, f"ai.onnx.{operator}", inputs, attrs=attrs, plain_device=plain)
            assert list(results) == list(expected), results
            for port, array in expected.items():
                assert results[port]["dtype"] == array.dtype.name
                actual = np.reshape(results[port]["data"], results[port]["shape"])
                np.testing.assert_allclose(actual, array, rtol=1e-4, atol=1e-4, strict=False)
                assert actual.shape == array.shape


def test_each_profile_gets_its_own_plan_and_equal_plans_are_merged(onnx_project):
    resident, stepped = onnx_project.json("out/operators/ai.onnx.LSTM.json")["requests"]
    assert [plan["variant"].split("_")[0] for plan in resident["plans"]] == ["resident"]
    best, *_, last = stepped["plans"]
    assert best["variant"].startswith("step_subgroup") and best["requiredFeatures"] == ["subgroups"]
    assert "webgpu-default" in last["profiles"] and last["requiredFeatures"] == []


def test_a_bundle_holds_only_the_operator_that_it_imports(onnx_project):
    onnx_project.write("app.js", 'export { ai_onnx_ConvInteger } from "./out/js/operators.js";')
    esbuild = [node_modules() / ".bin/esbuild", "--bundle", "app.js"]
    bundle = subprocess.run(esbuild, cwd=onnx_project.root, capture_output=True, text=True).stdout
    assert ("ai.onnx.ConvInteger" in bundle, "ai.onnx.LSTM" in bundle) == (True, False)


TYPESCRIPT = """
import { ai_onnx_ConvInteger as convolve, ai_onnx_LSTM as lstm } from "./out/js/operators.js";
import { readTensor, requestDevice, runOperator, uploadTensor } from "./out/js/runtime.js";
const device = await requestDevice(null, [lstm, convolve]);
const x = uploadTensor(device, { data: [1], shape: [1] });
const state: Float32Array = (await runOperator(device, lstm, { x })).y_c.data;
const { y } = await runOperator(device, convolve, { x, w: undefined }, { output: "gpu" });
const sums: Int32Array = (await readTensor(device, y)).data;
(await runOperator(device, convolve, { x: y })).y_c;
const wrong: Float32Array = (await readTensor(device, y)).data;
"""


def test_outputs_are_typed(onnx_project):
    onnx_project.write("app.mts", TYPESCRIPT)
    assert typescript_errors(onnx_project.root) == ["app.mts(9", "app.mts(10"]


DOUBLE = "com.example.Double"
FOUR = f'[[request]]\noperator = "{DOUBLE}"\ninputs.x = [4]\n'


@pytest.fixture
def double(workspace):
    write_package(workspace.root / "kernels/double", attributes={"mode": {"default": "a"}})
    return workspace


def test_an_unplanned_request_says_what_to_add_and_then_runs(double, page):
    x = {"x": np.int32([[1, 2, 3]])}
    attrs = {"mode": 'b "é"\n'}
    assert double.build().status == 0
    page.route("**/*.js", lambda route: route.continue_())  # no caching between the two builds
    with serve(double.root / "out") as url:
        page.goto(url)
        advice, _, table = call(page, DOUBLE, x, attrs=attrs).partition("\n\n")
        assert advice.startswith(f"{DOUBLE} was not planned for this request. Add this to wgslbu")
        assert tomllib.loads(table)["request"][0]["inputs"]["x"]["shape"] == [1, 3]
        double.write("wgslbuild.toml", table + FOUR)
        assert double.build().status == 0
        page.reload()
        result = {"kind": "Int32Array", "data": [2, 4, 6], "dtype": "int32", "shape": [1, 3]}
        assert call(page, DOUBLE, x, attrs=attrs) == {"y": result}
        assert "was not planned" in call(page, DOUBLE, x)
        # An attribute at its default is the same as none.
        doubled = call(page, DOUBLE, {"x": np.float32([1, 2, 3, 4])}, attrs={"mode": "a"})
        assert doubled["y"]["data"] == [2, 4, 6, 8]


ON_DEVICE = """async () => {
  const w = await import("/js/index.js");
  const { com_example_Double: double, com_example_Bump: bump } = await import("/js/operators.js");
  const device = await w.requestDevice(await navigator.gpu.requestAdapter(), [double, bump]);
  const x = w.uploadTensor(device, { data: [1, 2, 3, 4], shape: [4] });
  const { y } = await w.runOperator(device, double, { x }, { output: "gpu" });
  const calls = [[double, y], [bump, x], [double, x]];
  const results = await Promise.all(calls.map(([op, x]) => w.runOperator(device, op, { x })));
  const plans = await (await fetch("/operators/com.example.Double.json")).json();
  const attempt = async (changes, input) => {
    const other = await (await navigator.gpu.requestAdapter()).requestDevice();
    return w.runOperator(other, new w.Operator({ ...plans, ...changes }), { x: input });
  };
  const shaders = Object.fromEntries(Object.keys(plans.shaders).map((digest) => [digest, "x"]));
  const four = { data: [1, 2, 3, 4], shape: [4] };
  return [
    [...results.map((result) => Object.values(result)[0]), await w.readTensor(device, x)].map(
      ({ data }) => [...data]),
    await attempt({ format: 3 }, four).catch(String),
    await attempt({ shaders }, four).catch(String),
    await attempt({}, { ...four, data: [1] }).catch(String),
    await attempt({}, { ...four, dtype: "float16" }).catch(String),
  ];
}"""


def test_tensors_stay_on_the_device_and_bad_calls_are_refused(double, page):
    in_place = {
        "outputs": {"x": {"dtype": "T"}},
        "variants": [{"id": "general", "passes": [{**PASS, "bindings": PASS["bindings"][::2]}]}],
    }
    files = {
        "double.wgsl.jinja": SHADER.replace("y[id.x] = x[id.x]", "x[id.x] = 1"),
        "test.json": None,
    }
    write_package(double.root / "kernels/bump", files, name="Bump", **in_place)
    half = FOUR.replace("[4]", '{ dtype = "float16", shape = [4] }')
    profile = '[profile.half]\nfeatures = ["shader-f16"]\n'
    double.write("wgslbuild.toml", FOUR + FOUR.replace("Double", "Bump") + half + profile)
    result = double.build()
    assert result.status == 0, result.out
    with serve(double.root / "out") as url:
        page.goto(url)
        numbers, newer, edited, short, no_feature = page.evaluate(ON_DEVICE)
    assert numbers == [[4, 8, 12, 16], [2, 3, 4, 5], [2, 4, 6, 8], [1, 2, 3, 4]]
    assert "have format 3, and this runtime reads 1 and 2" in newer
    assert "one of its shaders does not have the digest" in edited
    assert "x has 1 elements, and its shape is [4]" in short
    assert "cannot run on this device: it needs the feature shader-f16" in no_feature


AT_ANY_LENGTH = """async () => {
  const w = await import("/js/runtime.js");
  const { com_example_Double: double } = await import("/js/operators.js");
  const device = await w.requestDevice(await navigator.gpu.requestAdapter(), [double]);
  const compile = device.createComputePipelineAsync.bind(device);
  const compiled = [];
  device.createComputePipelineAsync = (given) => compiled.push(given) && compile(given);
  const run = (inputs, options) => w.runOperator(device, double, inputs, options).then(
    ({ y }) => [y.shape, [...y.data]], String);
  const ones = (...shape) => ({ data: new Float32Array(shape[0] * shape[1]).fill(1), shape });

  const data = new Float32Array(2);
  const overlapping = [1, 2, 3].map((n) => run({ x: { data: data.fill(n), shape: [1, 2] } }));
  const results = { overlapping: await Promise.all(overlapping), first: compiled.length };
  results.lengths = [await run({ X: ones(2, 2) }), await run({ x: ones(3, 2) })];
  results.later = compiled.length - results.first;
  results.errors = await Promise.all([
    run({ x: ones(65, 2) }),
    run({ x: ones(0, 2) }),
    run({ input: ones(1, 2) }),
    run({ x: ones(1, 2), X: ones(1, 2) }),
    run({ x: ones(1, 2) }, { attrs: { mood: "a" } }),
    run({ X: ones(1, 3) }),
  ]);
  return results;
}"""


def test_one_request_serves_a_range_of_lengths(workspace, page):
    files = {"double.wgsl.jinja": SHADER + "// {{ size % 4 == 0 }}"}
    ports = {"inputs": {"x": {"dtype": "T", "onnx": "X"}}, "attributes": {"mode": {}}}
    write_package(workspace.root / "kernels/double", files, **ports)
    workspace.write("wgslbuild.toml", FOUR.replace("x = [4]", 'X = ["n", 2]\naxes.n = [1, 64]'))
    assert workspace.build().status == 0
    with serve(workspace.root / "out") as url:
        page.goto(url)
        results = page.evaluate(AT_ANY_LENGTH)
    assert results["overlapping"] == [[[1, 2], [n, n]] for n in (2, 4, 6)]
    assert results["lengths"] == [[[2, 2], [2] * 4], [[3, 2], [2] * 6]]
    assert (results["first"], results["later"]) == (2, 0)
    expected = [
        "the axis n is 65, outside its range, 1 to 64",
        "the axis n is 0, outside its range",
        "has no input 'input': it has x",
        "'x' and 'X' are the same input",
        "has no attribute 'mood': it has mode",
        "inputs.x = ",
    ]
    for error, words in zip(results["errors"], expected, strict=True):
        assert words in error


def test_every_dtype_has_the_bytes_that_python_gives_it(double):
    from wgslbuild.packages.hub.dtypes import DTYPES
    from wgslbuild.packages.hub.planning.plan import BoundTensor
    from wgslbuild.running.cases.tensors import as_stored

    ports = [{"dtype": dtype} for dtype in DTYPES] + [{"dtype": "uint8", "packed": True}]
    ports += [
        {"dtype": "int64", "storage": s, "narrowing": "saturating"} for s in ("int32", "uint32")
    ]
    cases, expected = [], []
    for port in ports:
        dtype = port["dtype"]
        values = {"int64": [-5, 1, 2**40], "bool": [1, 0, 1]}.get(dtype, [3, 1, 100])
        values[0] *= -1 if dtype.startswith(("int8", "float")) else 1
        layout = (port.get("storage", dtype), (3,), "packed" in port, port.get("narrowing"))
        data = as_stored("x", np.array(values, dtype), BoundTensor(dtype, *layout)).tobytes()
        cases.append([values, {**port, "shape": [3]}])
        expected.append([list(data + bytes(-len(data) % 4)), values if len(port) == 1 else None])
    body = """const { fromBytes, toBytes } = await import("./out/js/internal/tensors.js");
    return given.map(([values, port]) => {
      const bytes = toBytes("x", values, port);
      const back = !port.packed && !port.storage && fromBytes(bytes.buffer, port);
      return [[...bytes], back ? Array.from(back, Number) : null];
    });"""
    double.build()
    assert node(double.root, body, cases) == expected


@pytest.mark.parametrize(
    ("old", "new", "status", "line", "message"),
    [
        ("Double", "Doubel", 2, 2, "did you mean 'com.example.Double'"),
        ("inputs.x", "input.x", 2, 3, "did you mean 'inputs'"),
        ("[4]", "[-4]", 2, 3, "must be a whole number"),
        ("[4]", "[4]\nattrs.mode = nan", 2, 4, "must be a finite number"),
        ("[4]", '["n"]', 2, 3, "give its range, such as axes.n"),
        ("[4]", "[4]\naxes.n = [1, 2]", 2, 4, "is in no shape"),
        ("[4]", '["n"]\naxes.n = 9', 2, 4, "the least and the greatest size"),
        ("[4]", '["n"]\naxes.n = [9, 1]', 2, 4, "the least size first"),
        ("[4]", '["n"]\naxes.n = [1, 100_000_000]', 1, 1, "with n = 100000000, 'y' takes"),
        ("inputs.x", "inputs.z", 1, 1, "the operator has no tensor 'z'"),
        ("[4]", '{ dtype = "float16", shape = [4] }', 1, 1, "served on no profile"),
        ("[4]", "[100_000_000]", 1, 1, "takes 400,000,000 bytes"),
    ],
)
def test_a_faulty_request_is_an_error_at_its_line(double, old, new, status, line, message):
    double.write("wgslbuild.toml", FOUR.replace(old, new))
    result = double.build()
    (fault,) = result.diagnostics
    assert (result.status, fault["file"], fault["line"]) == (status, "wgslbuild.toml", line)
    assert message in json.dumps(fault)


def test_a_requests_shaders_are_compiled_and_only_a_new_request_is_planned(double):
    broken = SHADER.replace("+ x[id.x]", "+ {{ 'oops' if size == 7 else 'x[id.x]' }}")
    double.write("kernels/double/double.wgsl.jinja", broken)
    double.write("wgslbuild.toml", FOUR)
    assert double.build().status == 0
    double.write("wgslbuild.toml", "# moved down\n" + FOUR.replace("4", "5") + FOUR)
    assert double.build().counts["rendered"] == 1
    assert double.outputs() == double.clean_outputs()
    double.write("wgslbuild.toml", FOUR.replace("4", "7"))
    (fault,) = double.build().diagnostics
    assert (fault["code"], fault["file"]) == ("wgsl", "kernels/double/double.wgsl.jinja")
    assert (fault["line"], fault["params"]["case"]) == (6, "wgslbuild.toml:1")
