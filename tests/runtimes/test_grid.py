"""A grid in the config: what the build makes of it, and what both runtimes do with it."""

import json
import random

import pytest

import needs
from support.browser import serve
from support.kernel_cases import CASES as TIMES_CASES
from support.kernel_cases import CONFIG, write_kernel
from support.runtimes_out import import_runtime, node
from support.workspace import Workspace
from wgslbuild.building.runtimes.grid import grid_counts

# It counts its workgroups along each axis.
TEMPLATE = """
struct Dims { n: u32, size: vec2i, scale: f32 }
struct Cloud { count: u32, points: array<vec3f> }
@id(7) override WIDTH = 4u;
override DOUBLE = 2 * WIDTH;
@group(0) @binding(0) var<uniform> dims: Dims;
@group(0) @binding(1) var<storage> x: array<u32>;
@group(0) @binding(2) var<storage> cloud: Cloud;
@group(0) @binding(3) var<storage, read_write> seen: array<u32, 3>;
@compute @workgroup_size(WIDTH, 2)
fn main(@builtin(num_workgroups) n: vec3u, @builtin(global_invocation_id) id: vec3u) {
  _ = &dims; _ = &x; _ = &cloud; _ = DOUBLE;
  if all(id == vec3u()) { seen = array(n.x, n.y, n.z); }
}
"""
PARAMS = '{ rows = 3, wide = true, tile = { m = 2 }, text = "8u", word = "f32", __proto__ = 1 }'
VALUES = {
    "dims": {"n": 10, "size": [6, -2], "scale": 1.5},
    "x": [5, 6, 7, 8, 9, 10, 11],
    "cloud": {"count": 0, "points": [[0, 0, 0]] * 5},
    "seen": [0, 0, 0],
}
# Each grid, and its workgroups by default and with WIDTH = 2, or its error.
GRIDS = {
    "fixed": ("{ workgroups = [2, 3] }", [2, 3, 1], [2, 3, 1]),
    "threads": ('{ threads = ["len(x)", "dims.n"] }', [2, 5, 1], [4, 5, 1]),
    "rounded": ('{ workgroups = ["ceilDiv(dims.n, rows)", "dims.n // rows"] }', *[[4, 3, 1]] * 2),
    "members": ('{ workgroups = ["dims.size.x", "x[2]", "len(cloud.points)"] }', *[[6, 7, 5]] * 2),
    "override": ('{ workgroups = "ceil(dims.n * dims.scale / WIDTH)" }', [4, 1, 1], [8, 1, 1]),
    "params": ('{ workgroups = ["tile.m * text", "dims.n if wide else 1"] }', *[[16, 10, 1]] * 2),
    "extremes": (
        '{ workgroups = ["min(dims.n, 4)", "max(dims.n % 4, len(seen))"] }',
        *[[4, 3, 1]] * 2,
    ),
    "entry": ('[{ workgroups = 9 }, { entry = "main", workgroups = 2 }]', [2, 1, 1], [2, 1, 1]),
    "negative": ('{ workgroups = "dims.size[1]" }', *["its grid comes to -2, and must be"] * 2),
    "by_zero": ('{ workgroups = "min(1, dims.n // cloud.count)" }', *["its grid comes to"] * 2),
    "past_the_end": ('{ workgroups = "x[7]" }', *["reads x[7], and"] * 2),
}
WRONG = {
    '"len(y)"': "'y' is no parameter, and main uses no such binding",
    '"dims.m"': "there is no dims.m",
    '"dims.size.z"': "there is no dims.size.z",
    '"x[dims.n]"': "there is no x[dims.n]",
    '"x"': "x is no number",
    '"word"': "word is no number",
    '"len(dims)"': "dims is no array",
    '"len(x) / 4"': "'/' may give a fraction",
    '"rows / 2"': "which is no count",
    '"rows // 0"': "is no number",
    '"arrayLength(&x)"': "write len(NAME)",
    '"sqrt(dims.n)"': "there is no function 'sqrt'",
    '"ceilDiv(dims.n)"': "takes 2",
    '"dims.n > 2"': "'>' works only on parameters",
    '"1 if dims.n else 2"': "a condition may use only parameters",
    '"DOUBLE"': "DOUBLE depends on WIDTH",
    '"dims.n +"': "expected a value",
    '"1 }} {{ 2"': "expected the end",
    '""': "expected a value",
    f'"{"(" * 240}1{")" * 240}"': "",
}


def project(folder, grids):
    workspace = Workspace(folder)
    workspace.write("templates/k.wgsl.jinja", TEMPLATE)
    table = '[kernel.{}]\ntemplate = "k.wgsl.jinja"\nparams = {}\noverrides = {}\ngrid = {}\n'
    overrides = "[{}, { WIDTH = 2 }]"
    tables = (table.format(name, PARAMS, overrides, grid) for name, grid in grids.items())
    workspace.write("wgslbuild.toml", "".join(tables))
    return workspace


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    workspace = project(tmp_path_factory.mktemp("grids"), {k: v[0] for k, v in GRIDS.items()})
    result = workspace.build()
    assert result.status == 0, result.out
    return workspace.root / "out"


def assert_as_declared(results):
    for name, (_, *expected) in GRIDS.items():
        for result, wanted in zip(results[name], expected, strict=True):
            assert wanted in result if isinstance(wanted, str) else result == wanted, name


IN_PAGE = """async ([names, values]) => {
  const kernels = await import("/js/kernels.js");
  const w = await import("/js/runtime.js");
  const device = await w.requestDevice(await navigator.gpu.requestAdapter(), []);
  const run = (name, more, options) =>
    w.runKernel(device, kernels[name], { ...values, ...more }, options)
      .then((r) => [...r.seen], String);
  const results = {};
  for (const name of names) {
    results[name] = [await run(name), await run(name, {}, { constants: { WIDTH: 2 } })];
  }
  const { x, dims } = kernels.threads.bindings;
  const buffer = w.allocate(device, x, 128);
  results.others = [
    await run("threads", {}, { workgroups: 7 }),
    await run("threads", { x: buffer }),
    await run("threads", { x: { buffer, offset: 256 } }),
    await run("threads", { dims: w.allocate(device, dims) }),
  ];
  results.params = [results.params, JSON.stringify(structuredClone(kernels.params).params)];
  return results;
}"""


def assert_others(given, whole, part, on_device):
    assert [given, whole, part] == [[7, 1, 1], [32, 5, 1], [16, 5, 1]]
    assert "threads.wgsl#main: its grid reads dims.n, so give" in on_device


def test_in_chromium(out, page):
    with serve(out) as url:
        page.goto(url)
        results = page.evaluate(IN_PAGE, [list(GRIDS), VALUES])
    results["params"], params = results["params"]
    assert_as_declared(results)
    assert_others(*results["others"])
    assert json.loads(params) == import_runtime(out).KERNELS["params.wgsl#main"].params
    assert json.loads(params).items() >= {"rows": 3, "tile": {"m": 2}, "__proto__": 1}.items()


def test_on_wgpu(out):
    needs.adapter()
    import wgpu

    w = import_runtime(out)
    device = w.request_device(wgpu.gpu.request_adapter_sync(), [])

    def run(name, more=None, **options):
        try:
            kernel, values = w.KERNELS[f"{name}.wgsl#main"], VALUES | (more or {})
            return w.run_kernel(device, kernel, values, **options)["seen"].tolist()
        except ValueError as error:
            return str(error)

    assert_as_declared({name: [run(name), run(name, constants={"WIDTH": 2})] for name in GRIDS})
    bindings = w.KERNELS["threads.wgsl#main"].bindings
    buffer = w.allocate(device, bindings["x"], 128)
    assert_others(
        run("threads", workgroups=7),
        run("threads", {"x": buffer}),
        run("threads", {"x": {"buffer": buffer, "offset": 256}}),
        run("threads", {"dims": w.allocate(device, bindings["dims"])}),
    )


def test_both_runtimes_agree_on_random_terms(out):
    chance = random.Random(1)

    def term(depth):
        if depth == 0:
            length = ["len", "", "x", chance.choice([0, 16]), chance.choice([2, 4, 16])]
            return chance.choice([length, chance.randrange(9), 2**31, 0.5])
        operation = chance.choice(["+", "-", "*", "/", "%", "min", "max", "ceil", "floor"])
        operands = 1 if operation in ("ceil", "floor") else 2
        return [operation, *(term(chance.randrange(depth)) for _ in range(operands))]

    def in_python(term, size):
        try:
            return grid_counts([term], {"x": size}, {}, {})[0]
        except ValueError:
            return None

    asked = [(term(4), chance.randrange(99)) for _ in range(2000)]
    body = """const { gridOf } = await import("./js/internal/grid.js");
    return Promise.all(given.map(async ([term, size]) => {
      const grid = () => gridOf({ grid: { threads: [term] } }, new Map([["x", { size }]]));
      return (await attempt(grid)).threads?.[0] ?? null;
    }));"""
    in_js, expected = node(out, body, asked), [in_python(*each) for each in asked]
    assert [n and float(n) for n in in_js] == expected
    assert 500 < expected.count(None) < 1500


def test_a_wrong_expression_fails_the_build_at_its_line(tmp_path):
    grids = {f"k{n}": f"{{ threads = {text} }}" for n, text in enumerate(WRONG)}
    grids["lost"] = '{ entry = "mian", threads = 1 }'
    result = project(tmp_path, grids).build()
    errors = {
        d["line"]: f"{d['message']} {d.get('hint')}"
        for d in result.diagnostics
        if d["severity"] == "error"
    }
    assert result.status == 1
    for number, message in enumerate([*WRONG.values(), "did you mean 'main'"], 1):
        assert message in errors[5 * number]


def test_a_wrong_table_is_a_config_error(tmp_path):
    wrong = {
        '"len(x)"': "must be a table",
        "{}": "exactly one of",
        "{ threads = 1, workgroups = 1 }": "exactly one of",
        "{ threads = [] }": "one to three",
        "{ threads = [1, 1, 1, 1] }": "one to three",
        "{ threads = -1 }": "an expression or a count",
        "[{ threads = 1 }, { threads = 2 }]": "second grid",
    }
    result = project(tmp_path, {f"k{n}": grid for n, grid in enumerate(wrong)}).build()
    errors = {d["line"]: d["message"] for d in result.diagnostics}
    assert result.status == 2
    for number, message in enumerate(wrong.values(), 1):
        assert message in errors[5 * number]


CASES = """
def test_it(params, kernel):
    wanted = {expected}[kernel][params["WIDTH"] == 2]
    seen = [0] * 3 if type(wanted) is str else wanted
    return {{"inputs": {values}, "expected": {{"seen": seen}}}}
"""


def test_cases_use_it_on_every_variant(tmp_path):
    grids = {name: f'{grid}\ncases = "cases.py"' for name, (grid, *_) in GRIDS.items()}
    workspace = project(tmp_path, grids)
    expected = {f"{name}.wgsl": wanted for name, (_, *wanted) in GRIDS.items()}
    workspace.write("cases.py", CASES.format(expected=expected, values=VALUES))
    result = workspace.run("test", "--json", "--engine", "sim", "-j", "1")
    refused = [wanted for _, wanted, _ in GRIDS.values() if isinstance(wanted, str)]
    assert (result.counts["passed"], result.counts["failed"]) == (16, 2 * len(refused)), result.out
    assert all(message in result.out for message in refused)


def test_json_cases_and_bench_use_it(workspace):
    needs.adapter()
    grid = 'grid = { threads = "ceilDiv(len(y), STEP)" }\n'
    cases = "\n".join(line for line in TIMES_CASES.split("\n") if "workgroups" not in line)
    write_kernel(workspace, cases, config=CONFIG + grid)
    bench = workspace.run("bench", "--json", "--seconds", "0.01", "--variant", "times_2_4.wgsl")
    assert (bench.status, bench.counts["measured"]) == (0, 2), bench.out

    x, y = ({"dtype": "f32", "length": 21, "fill": fill} for fill in ("iota", "unwritten"))
    workspace.write("case.json", json.dumps({"buffers": {"x": x, "y": y}}))
    run = "run", "times_2_4.wgsl#main,STEP=2", "--case", "case.json", "--engine", "sim", "--json"
    assert workspace.run(*run).report["outputs"]["y"] == list(range(0, 42, 2))
    write_kernel(workspace, cases)
    assert "has no 'dispatch', and the kernel has no 'grid'" in workspace.run(*run).out
