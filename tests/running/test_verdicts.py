"""A pass must be true: kernels that are wrong in ways that one engine alone does not show."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import yaml

import needs
from support.device_operators import ENGINE, shared_gpu
from support.device_packages import FOLDER, bench_case, write_package
from support.kernel_cases import CASES, write_kernel
from support.simulation import make_program
from wgslbuild.inputs.project.config import parse_config
from wgslbuild.inputs.project.scaffold import create_project
from wgslbuild.running.benchmarks import kernels
from wgslbuild.running.benchmarks.measurement import Measurement
from wgslbuild.running.cases.case import Case, Trial
from wgslbuild.running.cases.fields import Field
from wgslbuild.running.executors.executor import Executor
from wgslbuild.running.executors.protocol import DeviceFault, Skip, Timing
from wgslbuild.running.testing import session
from wgslbuild.running.testing.command import run_tests
from wgslbuild.running.testing.outputs import difference
from wgslbuild.webgpu.program import Module, Program

TABLE = '[kernel.k]\nsource = "k.wgsl"\ncases = "k.py"\n'
STRICT_FINDINGS = '[test]\nfindings = "error"\n'
THROUGH_A_TILE = """@group(0) @binding(0) var<storage, read_write> y: array<u32>;
var<workgroup> tile: array<u32, SIZE>;
@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {
  tile[i] = i + 5;
  y[i] = tile[INDEX];
}
"""


def write(workspace, expected, size=2, index="i", config=TABLE):
    wgsl = THROUGH_A_TILE.replace("SIZE", str(size)).replace("INDEX", index)
    workspace.write("kernels/k.wgsl", wgsl)
    workspace.write("k.py", f"def test_y(): return dict(workgroups=1, expected=dict(y={expected}))")
    workspace.write("wgslbuild.toml", config)


def report_of(workspace, **arguments):
    with workspace.open(engine="auto", jobs=1) as opened:
        return run_tests(opened, **arguments).report(opened)


def test_a_case_that_the_adapter_cannot_run_is_judged_by_the_simulator(workspace):
    if shared_gpu(None).open()["device"]["limits"]["maxComputeWorkgroupStorageSize"] >= 2**16:
        pytest.skip("this adapter has as much workgroup memory as the simulator")
    write(workspace, [5, 6], size=2**14)
    right = report_of(workspace)
    assert (right.ok, right.counts["passed"], right.counts["skipped"]) == (True, 1, 0)
    write(workspace, [5, 7], size=2**14)
    wrong = report_of(workspace)
    assert (wrong.exit_status, wrong.counts["failed"]) == (1, 1)
    assert workspace.run("release", "--allow-stale").status == 1
    assert not (workspace.root / "dist").exists()


def test_a_race_fails_under_a_new_config_and_is_named_under_an_old_one(workspace):
    needs.adapter()
    write(workspace, [6, 5], index="1 - i")
    old = workspace.run("test")
    assert old.status == 0 and old.out.endswith("1 warning; the simulator found: race\n")
    release = "release", "--allow-stale", "--require-tests"
    assert "the simulator found: race (1)" in workspace.run(*release).out
    checks = workspace.json("dist/kernels-0.0.0.intoto.json")["predicate"]["checks"]
    assert checks["tests"]["findings"] == {"race": 1}

    workspace.write("wgslbuild.toml", TABLE + STRICT_FINDINGS)
    new = report_of(workspace)
    assert (new.exit_status, new.counts["failed"], new.diagnostics[0].code) == (1, 1, "race")
    assert workspace.run(*release, "--to", "other").status == 1


def test_choosing_a_compiler_does_not_keep_a_race_from_a_release(workspace):
    write(workspace, [6, 5], index="1 - i", config=TABLE + STRICT_FINDINGS)
    result = workspace.run("release", "--allow-stale", "--engine", "dawn", "--json")
    assert (result.status, "race" in result.codes) == (1, True)


@pytest.mark.parametrize(
    ("first", "status", "codes"),
    [("", 0, []), ("tile[0] = i;", 1, ["race"]), ("tile[i + 1] = 0;", 1, ["out-of-bounds"])],
)
def test_a_fault_counts_though_the_simulator_then_gives_up(workspace, first, status, codes):
    needs.adapter()
    write(workspace, [5, 6], config=TABLE + STRICT_FINDINGS)
    loop = "workgroupBarrier(); for (var n = 0u; n < 60000; n++) { y[i] = n; }"
    wgsl = workspace.read("kernels/k.wgsl").replace("  tile[i] =", f"{first} {loop} tile[i] =")
    workspace.write("kernels/k.wgsl", wgsl)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(session, "_BUDGET_BESIDE_ADAPTER", 1e-4)
        report = report_of(workspace)
    assert (report.exit_status, [fault.code for fault in report.diagnostics]) == (status, codes)
    assert report.counts.get("unsimulated") == (None if status else 1)


def test_a_case_that_expects_nothing_tests_no_entry_of_a_release(workspace):
    write(workspace, [], config=TABLE.replace("k.py", "k.json"))
    y = {"dtype": "u32", "length": 2, "fill": "unwritten"}
    workspace.write("k.json", json.dumps({"dispatch": [1], "buffers": {"y": y}}))
    summary = workspace.run("test", "--engine", "sim").out.splitlines()[-1]
    assert summary == "ok: 1 passed (1 with no expected values), 0 failed, 0 skipped"
    release = "release", "--allow-stale", "--require-tests", "--json"
    assert "untested" in workspace.run(*release).codes
    y["expected"] = [5, 6]
    workspace.write("k.json", json.dumps({"dispatch": [1], "buffers": {"y": y}}))
    assert workspace.run(*release).status == 0


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("k.py", "def bench_y(): pass", "k has no test cases"),
        ("kernels/k.wgsl", "@fragment fn main() {}", "it has no compute entry point"),
    ],
)
def test_a_named_case_file_that_runs_nothing_does_not_pass(workspace, file, text, said):
    write(workspace, [5, 6])
    workspace.write(file, text)
    result = workspace.run("test", "k", "--case", "k.py", "--engine", "sim", "--json")
    assert (result.status, result.diagnostics[0]["message"]) == (1, said)


def test_the_sample_workflow_runs_the_tests_on_pull_requests():
    text = (needs.REPOSITORY / "contrib/github-workflow.yml").read_text()
    workflow = yaml.load(text, yaml.BaseLoader)
    assert "pull_request" in workflow["on"]
    commands = [
        step.get("run", "")
        for job in workflow["jobs"].values()
        for step in job["steps"]
        if "event_name" not in job.get("if", "") and "if" not in step
        if "continue-on-error" not in job | step
    ]
    assert any(re.match(r"wgslbuild test (?!.*--(shard|engine))", line) for line in commands)


@pytest.mark.parametrize("kind", ["empty", "package", "with shaders"])
def test_init_makes_findings_fail(workspace, kind):
    if kind == "with shaders":
        workspace.write("src/k.wgsl", THROUGH_A_TILE.replace("SIZE", "2").replace("INDEX", "i"))
    create_project(workspace.root, package=kind == "package")
    assert parse_config(workspace.read("wgslbuild.toml"), "").findings_fail


def test_a_crash_of_the_simulator_is_an_error_beside_an_adapter_too(workspace, monkeypatch):
    needs.adapter()
    write(workspace, [5, 6])
    monkeypatch.setattr(session, "_BUDGET_BESIDE_ADAPTER", float("nan"))
    report = report_of(workspace)
    assert (report.exit_status, report.counts["failed"]) == (1, 1)
    assert "the simulator itself failed: ValueError" in report.diagnostics[0].message

    executor = Executor("sim")
    wgsl = THROUGH_A_TILE.replace("SIZE", "2").replace("INDEX", "i")
    program = make_program(wgsl, {"y": np.zeros(2, "u4")})
    assert executor.run(*program).outputs == {"y": b"\5\0\0\0\6\0\0\0"}
    executor.start().kill()
    with pytest.raises(DeviceFault, match="the simulator crashed") as raised:
        executor.run(*program)
    assert raised.value.kind == "crash"


def test_a_wrong_number_fails_though_the_search_for_its_writer_is_skipped(workspace, monkeypatch):
    write(workspace, [5, 7])
    run = Executor.run

    def unless_observed(executor, program, blobs, options):
        if options["observe"]:
            raise Skip("too large for the host's memory")
        return run(executor, program, blobs, options)

    monkeypatch.setattr(Executor, "run", unless_observed)
    assert report_of(workspace, engine="sim").counts["failed"] == 1


def test_trials_are_made_only_so_many_bytes_ahead(workspace, monkeypatch):
    write_kernel(workspace, CASES.replace("21)", "1000)"))
    monkeypatch.setattr(session, "_BYTES_AHEAD", 20_000)
    start, finish, held = session.Session._start, session.Session._finish, [0]

    def counted(method, change):
        return lambda *arguments: (held.append(held[-1] + change), method(*arguments))[1]

    monkeypatch.setattr(session.Session, "_start", counted(start, 1))
    monkeypatch.setattr(session.Session, "_finish", counted(finish, -1))
    assert report_of(workspace, engine="sim").counts["passed"] == 8
    assert max(held) <= 3  # of 8,000 bytes each


NAN = float("nan")
APPEND = "y[atomicAdd(&count, 1u)] = x;"


@pytest.mark.parametrize(
    ("code", "dtype", "first", "second", "differs"),
    [
        ("", "f4", [1, NAN], [1, 0], True),
        ("", "f4", [1, 2], [1, 2.1], True),
        ("", "f4", [np.inf], [-np.inf], True),
        ("", "u4", [1, 2], [2, 1], True),
        ("atomicAdd(&y, 1u);", "u4", [7], [8], True),
        ("y = atomicLoad(&sum);", "u4", [7], [8], True),
        ("y = v0.x;", "u4", [7], [8], True),
        ("y = u32(1f / 3 * 24);", "u4", [7], [8], False),
        ("var x: f32;", "u4", [7], [9], True),
        (APPEND, "f4", [1, 2], [NAN, 1], True),
        ("", "f4", [1000, NAN, 0, np.inf], [1000.01, -NAN, 1e-7, np.inf], False),
        ("", "f2", [100], [100.5], False),
        ("y = u32(x * 2.5);", "u4", [7], [8], False),
        ("y = pack2x16float(vec2f(x));", "u4", [7], [7 + 2**16], False),
        (APPEND, "f4", [1, 2, NAN], [NAN, 2, 1], False),
    ],
)
def test_engines_differ_only_beyond_rounding_and_order(code, dtype, first, second, differs):
    program = Program((Module(f"fn main() {{ {code} }}"),), (), {}, (), ())
    trial = Trial(program, {}, {}, fields={"y": [Field("y", np.dtype(dtype), (len(first),))]})
    runs = {"naga": first, "sim": second}
    found = difference(trial, {e: {"y": np.array(y, dtype).tobytes()} for e, y in runs.items()})
    assert bool(found) == differs


def test_bench_gives_an_in_place_kernel_its_real_input_every_time():
    wgsl = """@group(0) @binding(0) var<storage, read_write> y: array<u32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
      var sum = id.x;
      for (var i = 0u; i < y[id.x]; i++) { sum = (sum * sum + i) % 1000003u; }
      y[id.x] = sum / 2000000u + sum * u32(sum == 1000002u && id.x == 0u);
    }"""

    def fastest(rounds):
        program = make_program(wgsl, {"y": np.full(256, rounds, "u4")}, 4)
        return min(shared_gpu(None).time(*program, 0.01).seconds)

    # Run on its own output, which is zeros, it would do no rounds at all.
    assert fastest(50_000) > 10 * fastest(0)


def test_tuning_a_package_rejects_a_setting_with_a_bad_index(workspace, on_device):
    direct = "y[i] = x[i] * 3.0 {% if tunables.WG == 32 %} + 0.0 * x[i + 1u] {% endif %};"
    benches = {"tunableSpace": {"WG": [32]}, "cases": [bench_case()]}
    write_package(workspace, benches=benches, direct=direct)
    result = on_device("bench", "--tune", "--variant", "direct", "--seconds", "0.01")
    tuning = result.report["benchmarks"][0]["tuning"]
    assert tuning["best"] is None and "out-of-bounds" in tuning["rejected"][0]["reason"]


@pytest.mark.parametrize(
    ("times", "rival", "severities"),
    [([1, 1.01, 1.02], 1.1, []), ([1, 2, 5], 2.1, ["warning"]), ([1, 2, 5], 50, ["note"])],
)
def test_a_noisy_winner_is_pointed_out(times, rival, severities):
    best, other = (
        Measurement("k", "c", "v", {}, False, {}, Timing(seconds, "wall"), [])
        for seconds in (times, [rival] * 3)
    )
    found = kernels._noise(Case("k", "c", "k.py", 1), best, [best, other])
    assert [diagnostic.severity for diagnostic in found] == severities


LOADS_AN_OPERATOR = """
import os, sys, cffi.cparser, wgslbuild
before = dict(vars(cffi.cparser.Parser))
wgslbuild.load_operator(sys.argv[1], engine=sys.argv[2])
print(before == dict(vars(cffi.cparser.Parser)), os.environ["WGPU_BACKEND_TYPE"], flush=True)
os._exit(0)
"""


def test_loading_an_operator_leaves_the_callers_process_as_it_was(workspace):
    needs.adapter()
    write_package(workspace)
    command = [sys.executable, "-c", LOADS_AN_OPERATOR, workspace.root / FOLDER, ENGINE]
    environment = os.environ | {"WGPU_BACKEND_TYPE": "Null"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["True", "Null"], done.stderr


def test_package_plan_takes_the_file_that_doctor_saves(workspace):
    needs.adapter()
    write_package(workspace)
    assert workspace.run("doctor", "--save-profile", "gpu.json").status == 0
    request = {"tensors": {"x": {"dtype": "float32", "shape": [3]}}, "attrs": {"times": 3}}
    workspace.write("r.json", json.dumps(request))
    plan = "package", "plan", FOLDER, "--request", "r.json", "--device", "gpu.json"
    assert workspace.run(*plan).report["variant"] == "direct"
    workspace.write("gpu.json", '{"feature": []}')
    assert "did you mean 'features'" in workspace.run(*plan).err
