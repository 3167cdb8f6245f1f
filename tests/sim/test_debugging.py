"""`--print`, `--counters`, `--dump` and the writer of a wrong number, through the commands."""

import json
import shlex

import numpy as np
import pytest

import needs

TEMPLATE = """@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
{% include "weigh.wgsl" %}
@compute @workgroup_size({{ size }}) fn main(@builtin(global_invocation_id) id: vec3u) {
  var sum = 0.0;
{% for k in range(2) %}
  sum += weigh(x[id.x * 8u + {{ k }}u]);
{% endfor %}
  y[id.x] = sum;
}
"""
WEIGH = "fn weigh(v: f32) -> f32 {\n  return select(v, 0.0, v == 41.0);\n}\n"
CASES = """import numpy as np
def test_pairs(params):
    x = np.arange(512, dtype=np.float32)
    y = x[::8] + x[1::8]
    return {"workgroups": 64 // params["size"], "inputs": {"x": x}, "expected": {"y": y}}
def test_other(params):
    return test_pairs(params)
def bench_pairs(params):
    x = np.ones(512, dtype=np.float32)
    return {"workgroups": 64 // params["size"], "inputs": {"x": x}, "expected": {"y": x[:64] * 2}}
"""
CONFIG = """[kernel.pairs]
template = "pairs.wgsl.jinja"
matrix = { size = [32, 64] }
cases = "my cases.py"
"""
RUN = "run", "pairs_32.wgsl", "--case", "test_pairs"
TEST = "test", "pairs", "--case", "test_pairs"
ON_SIM = "--engine", "sim", "--json"


@pytest.fixture
def project(workspace):
    workspace.write("templates/pairs.wgsl.jinja", TEMPLATE)
    workspace.write("templates/weigh.wgsl", WEIGH)
    workspace.write("my cases.py", CASES)
    workspace.write("wgslbuild.toml", CONFIG)
    return workspace


def follow_hint(workspace, error):
    words = shlex.split(error["hint"].partition("wgslbuild ")[2])
    return workspace.run(*words, "--json").report["prints"]


@pytest.mark.parametrize("command", [RUN, TEST])
def test_a_wrong_number_names_its_writer_and_a_command_that_shows_its_values(project, command):
    (error,) = project.run(*command, *ON_SIM).diagnostics
    (written,) = error["related"]
    assert (written["file"], written["line"]) == ("templates/pairs.wgsl.jinja", 9)
    assert "invocation 5 last wrote `y[5]`" in written["message"]
    (shown,) = follow_hint(project, error)
    assert shown["values"] == {"id": [5, 0, 0], "sum": 40, "y[5]": 40}


def test_an_adapters_wrong_number_has_the_simulators_writer(project):
    needs.adapter()
    (error,) = project.run(*TEST, "--json").diagnostics
    assert "last wrote `y[5]`" in error["related"][0]["message"]


def test_a_packages_wrong_number(workspace):
    workspace.run("init", "--package")
    name = "kernels/scale/scale.wgsl.jinja"
    workspace.write(name, workspace.read(name).replace("x[i] *", "abs(x[i]) *"))
    (error,) = workspace.run("test", "--case", "three_floats", *ON_SIM).diagnostics
    assert follow_hint(workspace, error)[0]["values"]["y[1]"] == 2


def test_a_templates_line_is_printed_each_time_and_so_is_an_included_one(project):
    flags = "--print", "7", "--print", "weigh.wgsl:2", "--invocation", "1"
    prints = project.run(*RUN, *flags, *ON_SIM).report["prints"]
    assert [(p["line"], p["values"].get("sum", p["values"].get("v"))) for p in prints] == [
        *((2, 8), (7, 8), (2, 9), (7, 17))
    ]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ((*RUN, "--print", "99"), "no shader here has code from there"),
        ((*RUN, "--print", "7", "--invocation", "64"), "no invocation has this global id"),
        ((*RUN, "--print", "seven"), "is not LINE or FILE:LINE"),
        ((*RUN, "--counters", "--engine", "naga"), "need the simulator"),
        ((*RUN, "--dump", "my cases.py"), "does not end in .npz"),
        (("test", "--counters"), "take one case, and there are 2"),
    ],
)
def test_wrong_usage(project, arguments, told):
    result = project.run(arguments[0], "--engine", "sim", *arguments[1:])
    assert result.status == 2
    assert told in result.out + result.err


def test_counters_add_up_a_templates_line_and_say_which_variant_they_are_of(project):
    report = project.run(*TEST, "--counters", *ON_SIM).report
    found = [(c["line"], c["variable"], c["access"], c["efficiency"]) for c in report["counters"]]
    assert found == [(7, "x", "read", 1 / 8), (9, "y", "write", 1)]
    assert report["counters"][0]["bytesMoved"] == 2 * 64 * 32
    assert [n["line"] for n in report["notes"] if n["code"] == "counters"] == [7]
    assert any("one of 2 variants" in note["message"] for note in report["notes"])


@pytest.mark.parametrize("command", [RUN, TEST])
def test_a_dump_has_inputs_outputs_and_expected_values(project, command):
    project.run(*command, "--dump", "seen.npz", *ON_SIM)
    with np.load(project.root / "seen.npz") as dump:
        assert dump["inputs/x"].tolist() == list(range(512))
        assert np.flatnonzero(dump["outputs/y"] != dump["expected/y"]).tolist() == [5]


def test_a_dump_does_not_overwrite_an_input(project):
    case = {
        "dispatch": [1],
        "buffers": {n: {"dtype": "f32", "length": 512, "fill": 0} for n in "xy"},
    }
    project.write("case.npz", json.dumps(case))
    result = project.run(
        "run", "pairs_32.wgsl", "--case", "case.npz", "--dump", "case.npz", *ON_SIM
    )
    assert (result.status, project.json("case.npz")) == (2, case)


def test_bench_counts_the_bytes_that_a_case_does_not_state(project):
    needs.adapter()
    result = project.run("bench", "--engine", "naga", "--seconds", "0.01", "--json")
    for timed in result.report["benchmarks"]:
        assert timed["measuredBytes"] == 4 * (128 + 64)
        assert [metric["unit"] for metric in timed["metrics"]] == ["GB/s"]
    assert result.counts["measured"] == 2


@pytest.mark.parametrize("folder", needs.shared_files("field", "*-*"))
def test_a_pair_from_the_field(workspace, folder):
    case = json.loads((folder / "case.json").read_text())
    if "dispatch" not in case:
        pytest.skip("it is for the build")

    def run(name):
        flags = ["--counters"] * (case["kind"] == "counters")
        result = workspace.run(
            "run", folder / name, "--case", folder / "case.json", *flags, *ON_SIM
        )
        found = result.diagnostics + result.report["notes"]
        return result.diagnostics, {(d["code"], d.get("line")) for d in found}

    wanted = {(case["kind"], line) for line in case["line"]}
    findings, places = run("good.wgsl")
    assert (findings, wanted & places) == ([], set())
    assert case["kind"] == "none" or wanted & run("bad.wgsl")[1]
