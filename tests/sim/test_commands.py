"""The simulator through `run`, `test`, `accept` and the pytest fixture."""

import json
import os
import subprocess
import sys

import pytest

import needs
from support.device_packages import FOLDER, case, write_package
from support.workspace import COMMAND, NO_ADAPTER

REVERSE = """@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<workgroup> tile: array<f32, 4>;
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
  tile[i] = x[i];
  BARRIER
  y[i] = tile[3u - i];
}
"""
RACY, SOUND = (REVERSE.replace("BARRIER", text) for text in ("", "workgroupBarrier();"))


def buffer(fill, length=4, dtype="f32"):
    return {"dtype": dtype, "length": length, "fill": fill}


CASE = {"dispatch": [1, 1, 1], "buffers": {"x": buffer("iota"), "y": buffer("unwritten")}}


@pytest.fixture
def run(workspace):
    def run(*flags, wgsl=None, file="k.wgsl", engine="sim", env=None, **changes):
        if wgsl is not None:
            workspace.write(file, wgsl)
        workspace.write("case.json", json.dumps(CASE | changes, indent=1))
        arguments = file, "--case", "case.json", "--engine", engine, "--json", *flags
        return workspace.run("run", *arguments, env=env)

    return run


def places(result):
    return [(d["code"], d["severity"], d["file"], d.get("line")) for d in result.diagnostics]


def test_run_gives_the_outputs_and_writes_nothing(run, workspace):
    result = run(wgsl=SOUND, note="other keys are ignored")
    assert (result.status, result.report["outputs"]) == (0, {"y": [3, 2, 1, 0]})
    assert sorted(os.listdir(workspace.root)) == ["case.json", "k.wgsl"]


def test_several_long_outputs(run):
    wgsl = SOUND.replace("storage, read>", "storage, read_write>")
    buffers = {"x": buffer("iota", 70_000), "y": buffer("7", 5)}
    expected = {"x": list(range(70_000)), "y": [3, 2, 1, 0, 7]}
    assert run(wgsl=wgsl, buffers=buffers).report["outputs"] == expected


def test_a_race_has_both_sides_the_invocation_and_a_count(run):
    result = run(wgsl=b"\xef\xbb\xbf" + RACY.replace("\n", "\r\n").encode(), file="é k.wgsl")
    assert (result.status, places(result)) == (1, [("race", "error", "é k.wgsl", 5)])
    (race,) = result.diagnostics
    assert (race["variable"], race["index"], race["occurrences"]) == ("tile", 3, 4)
    assert (race["workgroup"], race["invocation"]) == ([0, 0, 0], [3, 0, 0])
    assert race["related"][0]["line"] == 7


def test_by_default_findings_are_warnings_with_or_without_an_adapter(run):
    needs.adapter()
    result = run(wgsl=RACY, engine="auto")
    assert (result.status, places(result)) == (0, [("race", "warning", "k.wgsl", 5)])
    assert {"naga", "sim"} <= {e["name"] for e in result.report["engines"] if e["status"] == "ran"}
    result = run("--strict", wgsl=SOUND, engine="auto", env=NO_ADAPTER)
    assert (result.status, result.report["outputs"]) == (0, {"y": [3, 2, 1, 0]})
    assert [note["code"] for note in result.report["notes"]] == ["simulated"]
    assert run(engine="naga", env=NO_ADAPTER).status == 3


def test_a_fault_that_a_template_repeats_is_one_finding_in_the_included_file(run, workspace):
    reads = "{% for k in range(n) %}\n  y[i] = tile[(i + {{ k + 1 }}u) % 4u];\n{% endfor %}\n"
    workspace.write("templates/reads.jinja", reads)
    template = RACY.replace("  y[i] = tile[3u - i];", '{% include "reads.jinja" %}')
    workspace.write("templates/k.wgsl.jinja", "{# a comment #}\n" + template)
    config = '[kernel.k]\ntemplate = "k.wgsl.jinja"\noutput = "k{n}.wgsl"\nmatrix = { n = [1, 3] }'
    workspace.write("wgslbuild.toml", config)
    (race,) = run(file="k3.wgsl").diagnostics
    assert (race["file"], race["line"], race["occurrences"]) == ("templates/k.wgsl.jinja", 6, 12)
    assert (race["related"][0]["file"], race["related"][0]["line"]) == ("templates/reads.jinja", 2)
    assert "has 2 variants" in run(file="templates/k.wgsl.jinja").diagnostics[0]["message"]


STORE = "fn put(slot: u32) {\n  tile[slot] = 1.0;\n}\n"
TILE = "var<workgroup> tile: array<f32, 4>;\n"
MAIN = "@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) { put(i); }"


@pytest.mark.parametrize(
    ("config", "files"),
    [
        ('dialect = "ggml"', {"k.wgsl": f'#include "put.tmpl"\n{MAIN}', "put.tmpl": TILE + STORE}),
        ("", {"k.wesl": f"import package::lib::put;\n{MAIN}", "lib.wesl": TILE + STORE}),
    ],
    ids=["ggml", "wesl"],
)
def test_a_finding_is_placed_through_a_dialect(run, workspace, config, files):
    workspace.write("wgslbuild.toml", config)
    for name, text in files.items():
        workspace.write(f"kernels/{name}", text)
    root, included = (f"kernels/{name}" for name in files)
    result = run(file=root, buffers={})
    assert places(result) == [("out-of-bounds", "error", included, 3)]
    assert result.diagnostics[0]["excerpt"] == "tile[slot] = 1.0;"


def test_a_project_for_naga_is_not_held_to_dawn(run, workspace):
    wgsl = SOUND.replace("tile[3u - i]", "subgroupAdd(x[i])")
    assert run(wgsl=wgsl).codes == ["wgsl"]
    workspace.write("wgslbuild.toml", 'engine = "naga"')
    assert run(env=NO_ADAPTER).report["outputs"] == {"y": [6] * 4}


def test_a_finding_is_accepted_by_a_comment_or_by_the_file(run, workspace):
    commented = RACY.replace("- i];", "- i]; // wgslbuild: accept out-of-bounds, race")
    result = run("--strict", wgsl=commented)
    assert (result.status, result.counts["accepted"]) == (0, 1)
    assert run(wgsl=commented.replace(", race", "")).status == 1

    assert run("--accept", wgsl=RACY).status == 0
    workspace.write("kernels/other.wgsl", SOUND)
    assert workspace.run("accept", "--engine", "dawn").status == 0
    assert run("--strict", wgsl="\n\n" + RACY).counts["accepted"] == 1
    elsewhere = [*COMMAND, "run", "../k.wgsl", "--case", "../case.json", "-C", "..", "--engine=sim"]
    assert subprocess.run(elsewhere, cwd=workspace.root / "kernels").returncode == 0
    assert run(wgsl=RACY.replace("= x[i]", "= -x[i]")).codes == ["race"]


def test_constants_structs_and_numbers_that_json_lacks(run):
    wgsl = """struct P { scale: f32, count: u32 }
    @id(3) override GAIN: f32;
    @group(0) @binding(0) var<uniform> p: P;
    @group(0) @binding(1) var<storage> x: array<f32>;
    @group(0) @binding(2) var<storage, read_write> y: array<f32>;
    @compute @workgroup_size(1) fn other() {}
    @compute @workgroup_size(4) fn scale(@builtin(local_invocation_index) i: u32) {
      if i < p.count { y[i] = x[i] * p.scale * GAIN; }
    }"""
    buffers = CASE["buffers"] | {"p": {"values": {"scale": 0.5, "count": 3}}}
    buffers["x"] = {"dtype": "f32", "values": [1, "-inf", "nan"]}
    result = run(wgsl=wgsl, entry="scale", constants={"GAIN": 3}, buffers=buffers)
    assert result.report["outputs"] == {"y": [1.5, "-Infinity", "NaN", None]}
    assert result.codes == ["unwritten"]
    assert run(entry="scale", buffers=buffers).codes == ["override"]
    assert "GAIN" in run(entry="scale", constants={"GAIM": 3}, buffers=buffers).out
    assert "must name an entry" in run(buffers=buffers).out
    buffers["p"] = {"values": {"scale": 1e39}}
    too_large = run(entry="scale", constants={"GAIN": 3}, buffers=buffers)
    assert (too_large.codes, "p.scale holds 1e+39" in too_large.out) == (["input"], True)


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"dispatch": [1, 1, 1, 1]}, "one to three numbers"),
        ({"dispatch": [-1]}, "whole number"),
        ({"buffers": {"x": buffer("iota"), "yy": buffer("zeros")}}, "lacks 'y'"),
        ({"buffers": {"x": buffer("many")}}, "iota, unwritten, zeros, ones or a number"),
        ({"buffers": {"x": buffer(1e5, dtype="f16")}}, "a number that f16 can hold"),
        ({"buffers": {"x": buffer(1, dtype="f64")}}, "one of f32"),
        ({"buffers": {"x": {"values": {"a": 1}}, "y": buffer(0)}}, "do not fit"),
    ],
)
def test_a_fault_in_the_case_has_its_line(run, changes, problem):
    result = run(wgsl=SOUND, **changes)
    (fault,) = result.diagnostics
    assert (result.status, fault["file"], fault["line"] > 1) == (1, "case.json", True)
    assert problem in fault["message"]


def test_wgsl_that_dawn_refuses_does_not_run(run):
    result = run(wgsl=REVERSE.replace("BARRIER", "let fixed = 1; fixed = 2;"))
    assert (result.status, places(result)) == (1, [("wgsl", "error", "k.wgsl", 6)])


def test_a_loop_that_never_ends_gets_its_line(run):
    result = run("--timeout", "0.5", wgsl=REVERSE.replace("BARRIER", "while x[i] >= 0.0 { }"))
    assert (result.status, places(result)) == (1, [("step-limit", "error", "k.wgsl", 6)])


def test_beside_an_adapter_a_long_loop_is_only_a_skip(run):
    needs.adapter()
    wgsl = SOUND.replace("y[i] =", "for (var k = 0u; k < 60000u; k++) { y[i] = 0.0; } y[i] =")
    result = run("--strict", "--timeout", "15", wgsl=wgsl, engine="auto")
    assert (result.status, [note["code"] for note in result.report["notes"]]) == (0, ["skipped"])


def test_by_default_the_simulator_runs_what_the_adapter_cannot(run):
    needs.adapter()
    wgsl = RACY.replace("array<f32, 4>", "array<f32, 16384>")
    if run(wgsl=wgsl, engine="naga").status != 3:
        pytest.skip("this adapter has as much workgroup memory as the simulator")
    result = run(engine="auto")
    assert (result.status, set(result.codes)) == (0, {"race", "skipped"})
    assert result.report["outputs"] == {"y": [3, 2, 1, 0]}


def test_what_cannot_be_simulated_is_a_skip_with_the_status_3(run):
    huge = {"x": buffer("iota", 2**40), "y": buffer("zeros")}
    texture = "@group(0) @binding(2) var t: texture_cube<f32>;"
    texture += REVERSE.replace("BARRIER", "_ = textureDimensions(t);")
    for result, reason in (
        (run(wgsl=SOUND, buffers=huge), "the limit is 768 MiB"),
        (run(dispatch=[65535, 65535]), "the limit is 67,108,864"),
        (run(wgsl=texture), "texture_cube"),
    ):
        assert (result.status, result.counts["skipped"]) == (3, 1)
        assert reason in result.diagnostics[0]["message"]


def test_a_profile_narrows_the_subgroup_sizes(run, workspace):
    wgsl = "enable subgroups;" + SOUND.replace("tile[3u - i]", "subgroupAdd(x[i % 4u])")
    wgsl = wgsl.replace("size(4)", "size(16)").replace("tile[i] = x[i];", "")
    buffers = CASE["buffers"] | {"y": buffer("unwritten", 16)}
    assert run(wgsl=wgsl, buffers=buffers).codes == ["subgroup-size"]
    profile = '[profile.wide]\nfeatures = ["subgroups"]\nsubgroupMinSize = 16\n'
    workspace.write("wgslbuild.toml", profile)
    assert run("--profile", "wide", buffers=buffers).report["outputs"] == {"y": [24] * 16}
    info = {"subgroupMinSize": 32, "subgroupMaxSize": 64}
    saved = {"features": ["subgroups"], "limits": {"maxBindGroups": 4}, "info": info}
    workspace.write("gpu.json", json.dumps(saved))
    assert run("--profile", "gpu.json", buffers=buffers).status == 0
    workspace.write("wgslbuild.toml", profile + "subgroupMaxSize = 8")
    assert run("--profile", "wide", buffers=buffers).status == 2


# The numbers are right on any device, and the last invocation reads past `x`.
PAST_THE_END = "y[i] = x[i] * 3.0 + 0.0 * x[i + 1u];"
TEMPLATE = f"{FOLDER}/direct.wgsl.jinja"


def tally(result):
    return tuple(result.counts[name] for name in ("passed", "failed", "skipped"))


def test_test_reports_a_fault_once_and_places_a_stored_one_afresh(workspace):
    write_package(workspace, [case("a"), case("b", x=(1.0, 2.0))], direct=PAST_THE_END)
    result = workspace.run("test", "--engine", "sim", "--json")
    assert (result.status, tally(result)) == (1, (2, 2, 0))
    assert places(result) == [("out-of-bounds", "error", TEMPLATE, 6)]
    assert result.diagnostics[0]["occurrences"] == 2

    workspace.write(TEMPLATE, "{# a comment #}\n" + workspace.read(TEMPLATE))
    result = workspace.run("test", "--engine", "sim", "--json")
    assert {run["origin"] for run in result.report["results"]} == {"cache"}
    assert places(result) == [("out-of-bounds", "error", TEMPLATE, 7)]


def test_test_adds_warnings_beside_an_adapter_which_accept_sets_aside(workspace):
    needs.adapter()
    write_package(workspace, direct=PAST_THE_END)
    result = workspace.run("test", "--json")
    assert (result.status, tally(result)) == (0, (2, 0, 0))
    assert places(result) == [("out-of-bounds", "warning", TEMPLATE, 6)]

    assert workspace.run("accept", "--json").counts["added"] == 1
    for engine in "auto", "sim":
        result = workspace.run("test", "--engine", engine, "--strict", "--json")
        assert (result.status, tally(result), result.counts["accepted"]) == (0, (2, 0, 0), 1)
    write_package(workspace)
    assert workspace.run("accept", "--engine", "sim", "--json").counts["removed"] == 1


def test_test_with_no_adapter_falls_back_says_so_and_still_compares(workspace):
    write_package(workspace, direct="y[i] = x[i];", copy="y[i] = total[i] + 0.0 * total[i + 1u];")
    result = workspace.run("test", env=NO_ADAPTER)
    assert result.status == 1 and "1 passed, 1 failed" in result.out
    assert "no adapter, so kernels ran on the simulator" in result.out
    assert "warning[out-of-bounds]" in result.err


def test_a_case_with_no_expected_values_is_still_searched_for_faults(workspace):
    write_package(workspace, [case(expected=False)], direct=PAST_THE_END, copy="y[i] = nothing;")
    result = workspace.run("test", "--engine", "sim", "--json")
    assert sorted(result.codes) == ["out-of-bounds", "skipped", "test"]
    assert ("test", "error", f"{FOLDER}/copy.wgsl.jinja", 6) in places(result)


USER_TESTS = """
import pytest

@pytest.mark.parametrize("name", ["racy", "sound"])
def test_reverse(run_kernel, name):
    out = run_kernel(f"{name}.wgsl", workgroups=1, inputs={"x": [0, 1, 2, 3]}, outputs={"y": 4})
    assert out["y"].tolist() == [3, 2, 1, 0]
"""


def test_the_fixture(workspace):
    needs.adapter()
    workspace.write("kernels/racy.wgsl", RACY)
    workspace.write("kernels/sound.wgsl", SOUND)
    workspace.write("test_mine.py", USER_TESTS)

    def run(*flags, env=()):
        command = [sys.executable, "-m", "pytest", "-v", "-W", "error", *flags]
        environment = os.environ | dict(env)
        done = subprocess.run(command, cwd=workspace.root, env=environment, capture_output=True)
        return done.stdout.decode(errors="replace")

    printed = run("--wgsl-engine", "sim")
    assert "1 failed, 1 passed" in printed and "kernels/racy.wgsl:5: race: " in printed
    printed = run(env=NO_ADAPTER)
    assert "2 passed, 2 warnings" in printed and "kernels/racy.wgsl:5: race: " in printed
    assert "kernels ran on the simulator" in printed
    printed = run("--wgsl-engine", "all")
    for verdict in "[naga-sound] PASSED", "[sim-sound] PASSED", "[sim-racy] FAILED":
        assert verdict in printed


def test_an_unknown_constant_is_shown_in_the_case(run):
    wgsl = "@id(7) override STEP = 1;\n" + SOUND
    (fault,) = run(wgsl=wgsl, constants={"STEPS": 2}).diagnostics
    assert (fault["file"], fault["hint"]) == ("case.json", "did you mean 'STEP'?")
    assert run(constants={"7": 2}).status == 0


def test_a_format_is_read_only_if_it_is_a_number(run):
    assert run(wgsl=SOUND, format="NCHW").status == 0
    assert "format 2" in run(format=2).diagnostics[0]["message"]
