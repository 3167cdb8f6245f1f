"""`test` on ordinary kernels, whose cases are in a Python file."""

import contextlib
import json
import sys
import textwrap

import numpy as np
import pytest

import needs
from support.device_operators import ENGINE
from support.device_packages import statuses, write_package
from support.kernel_cases import CASES, CONFIG, TEMPLATE, write_kernel
from support.sharing_server import nginx
from support.workspace import NO_ADAPTER
from wgslbuild.running.testing.command import run_tests
from wgslbuild.running.testing.fixture import KernelRunner, KernelWarning


def simulate(workspace, *arguments):
    return workspace.run("test", "--json", "--engine", "sim", *arguments)


def test_each_variant_runs_each_case_and_only_what_changed_runs_again(workspace, on_device):
    write_kernel(workspace)
    first = on_device("test")
    assert (first.status, first.counts["passed"], first.diagnostics) == (0, 8, [])
    assert statuses(first)["test_ragged", "times_3_8.wgsl#main,STEP=2"] == "passed"

    workspace.write("wgslbuild.toml", CONFIG.replace("[4, 8]", "[4, 8, 16]"))
    origins = {r["variant"]: r["origin"] for r in on_device("test").report["results"]}
    assert {name for name in origins if origins[name] == "ran"} == {
        f"times_{factor}_16.wgsl#main,STEP={step}" for factor in (2, 3) for step in (1, 2)
    }

    workspace.write("cases/times.py", CASES.replace('* params["factor"]', "* 2"))
    wrong = on_device("test", "times", "--variant", "times_*_4.wgsl")
    assert (wrong.status, wrong.counts["passed"], wrong.counts["failed"]) == (1, 2, 2)
    fault = wrong.diagnostics[0]
    assert (fault["file"], fault["line"]) == ("cases/times.py", 15)
    assert "worst index [20] is 60.0, expected 40.0" in fault["message"]


def test_shards_divide_the_cases_of_kernels_and_packages(workspace):
    write_kernel(workspace, CASES + "def test_one(params):\n    return times(params, 1)\n")
    write_package(workspace)
    parts = [set(statuses(simulate(workspace, "--shard", f"{i}/2"))) for i in (1, 2)]
    assert [{case for case, _ in part} for part in parts] == [
        {"three", "test_one"},
        {"test_ragged"},
    ]


def test_a_race_is_found_once_at_the_templates_line_and_can_be_accepted(workspace):
    racy = TEMPLATE.replace("  for (", "  last = id.x;\n  for (") + "var<workgroup> last: u32;\n"
    write_kernel(workspace, template=racy)
    result = simulate(workspace)
    (race,) = result.diagnostics
    assert (race["code"], race["file"], race["line"]) == ("race", "templates/times.wgsl.jinja", 7)
    assert (result.status, result.counts["failed"]) == (1, 8)
    assert workspace.run("accept", "--engine", "sim").status == 0
    assert simulate(workspace, "--strict").counts["passed"] == 8


BAD = {
    "raises": ("return 1 / 0", 1, "ZeroDivisionError"),
    "hangs": ("while True: pass", 1, "no answer in 2 s"),
    "crashes": ("import os; os._exit(7)", 0, "exit status 7"),
    "exits": ("raise SystemExit", 1, "SystemExit"),
    "interrupts": ("raise KeyboardInterrupt", 1, "KeyboardInterrupt"),
    "asks": ("input()", 1, "EOFError"),
    "no_input": ("return case | {'inputs': {}}", 0, "uses 'x', which is not in inputs"),
    "misspelt_input": ("return case | {'inputs': {'xx': [1]}}", 0, "uses no binding 'xx'"),
    "text": ("return case | {'inputs': {'x': 'abc'}}", 0, "x must hold only numbers"),
    "tolerances": ("return case | {'atol': np.ones(2)}", 0, "'atol' is array"),
    "not_a_dict": ("return [1]", 0, "it returns list"),
    "misspelt_key": ("return case | {'rtoll': 1}", 0, "did you mean 'rtol'"),
    "misspelt_output": ("return case | {'expected': {'yy': [1]}}", 0, "uses no binding 'yy'"),
    "no_output": ("return case | {'expected': {}}", 0, "would check nothing"),
    "empty_output": ("return case | {'expected': {'y': []}}", 0, "would check nothing"),
    "too_long": ("return case | {'expected': {'y': [0, 2, 4]}}", 0, "[2] was never written"),
    "read_only": ("return case | {'expected': {'x': [0, 1]}}", 0, "cannot write it"),
    "uneven": (
        "return case | {'expected': {'y': [[0], [2, 3]]}}",
        0,
        "y has lists of unequal lengths",
    ),
    "in_place": ("case['inputs']['y'] = [0] * 3; return case", 0, "[3] in inputs"),
    "large_input": ("case['inputs']['x'] = [1e39, 1]; return case", 0, "x holds 1e+39"),
    "large_output": ("return case | {'expected': {'y': [1e39, 1]}}", 0, "expected y holds"),
    "object": ("return case | {'inputs': {'x': {1, 2}}}", 0, "not set"),
    "no_numbers": ("return case | {'inputs': {'x': None}}", 0, "of type f32, not None"),
    "tolerance": ("return case | {'atol': -1}", 0, "'atol' is -1"),
    "workgroups": ("return case | {'workgroups': 1.5}", 0, "whole numbers"),
}


def test_a_bad_case_fails_at_its_own_line_and_the_run_goes_on(workspace):
    text, lines = CASES, {}
    for name, (body, below, _) in BAD.items():
        lines[f"test_{name}"] = text.count("\n") + 1 + 2 * below
        text += f"def test_{name}(params):\n    case = times(params, 2)\n    {body}\n"
    text += "def test_last(params, n=2):\n    print('noise')\n    return times(params, n)\n"
    write_kernel(workspace, text.replace("\n", "\r\n"))
    result = simulate(workspace, "--variant", "times_2_4.wgsl#main,STEP=1", "--timeout", "2")
    assert (result.status, result.counts["passed"], result.counts["failed"]) == (1, 2, len(BAD))
    failed = {
        d["message"].split("'")[1]: (d["line"], d["message"])
        for d in result.diagnostics
        if d["code"] == "test"
    }
    assert {name: line for name, (line, _) in failed.items()} == lines
    assert [name for name, (*_, said) in BAD.items() if said not in failed[f"test_{name}"][1]] == []


@pytest.mark.parametrize(
    ("name", "text", "place", "said"),
    [
        ("cases/times.py", "\ndef test_(:\n", ("cases/times.py", 2), "SyntaxError"),
        ("cases/times.py", "def test_a(size): pass\n", ("cases/times.py", 1), "it takes 'size'"),
        ("cases/times.py", "def test_a(): pass\n", ("cases/times.py", 1), "None for every variant"),
        ("cases/times.py", "def check(params): pass\n", ("cases/times.py", None), "no test cases"),
        ("wgslbuild.toml", CONFIG.replace("s.py", ".py"), ("wgslbuild.toml", 5), "does not exist"),
    ],
)
def test_a_bad_file(workspace, name, text, place, said):
    write_kernel(workspace)
    workspace.write(name, text)
    result = simulate(workspace, "--strict")
    fault = result.diagnostics[0]
    assert (result.status, (fault["file"], fault.get("line"))) == (1, place)
    assert said in fault["message"]


def test_a_vector_or_matrix_of_the_wrong_size_fails(workspace):
    source = """
        struct Body { place: vec3f }
        @group(0) @binding(0) var<uniform> turn: mat3x3f;
        @group(0) @binding(1) var<storage, read_write> bodies: array<Body>;
        @compute @workgroup_size(1) fn main() { bodies[0].place = turn * bodies[0].place; }"""
    cases = """
        import numpy as np
        def case(turn=np.eye(3), bodies=[{"place": [1, 2, 3]}], place=[1, 2, 3]):
            inputs, expected = {"turn": turn, "bodies": bodies}, {"bodies": [{"place": place}]}
            return {"workgroups": 1, "inputs": inputs, "expected": expected}
        def test_right(): return case()
        def test_padded_columns(): return case(turn=np.eye(3, 4))
        def test_extra_column(): return case(turn=np.eye(4))
        def test_short_columns(): return case(turn=np.eye(3, 2))
        def test_one_component(): return case(place=1)
        def test_no_list(): return case(bodies=3)"""
    workspace.write("kernels/turn.wgsl", source)
    workspace.write("turn.py", textwrap.dedent(cases))
    workspace.write("wgslbuild.toml", '[kernel.turn]\nsource = "turn.wgsl"\ncases = "turn.py"')
    result = simulate(workspace)
    assert result.counts["passed"] == 2
    assert [d["message"].split(": ", 1)[1] for d in result.diagnostics] == [
        "turn must have the shape (3, 3), not (4, 4)",
        "turn must have the shape (3, 3), not (3, 2)",
        "the expected bodies[0].place must have 3 numbers, not 1",
        "bodies must be a list of elements, not 3",
    ]


def test_a_dialect_with_several_entries_structs_and_updates_in_place(workspace):
    source = """
        struct Totals { count: u32, values: array<f32> }
        @group(0) @binding(0) var<storage, read_write> totals: Totals;
        @compute @workgroup_size(1) fn main() { totals.count += AMOUNT; }
        @compute @workgroup_size(1) fn halve() { totals.values[1] /= 2; }
    """
    cases = """
        def case(count, second):
            given = {"count": 1, "values": [4, 6]}
            expected = {"count": count, "values": [4, second]}
            return {"workgroups": 1, "inputs": {"totals": given}, "expected": {"totals": expected}}
        def test_main(params):
            return case(1 + params["AMOUNT"], 6)
        def test_halve(entry, kernel):
            return case(1, 3 if kernel == "add_2.wgsl" else 9) if entry == "halve" else None
    """
    workspace.write("kernels/add.wgsl", textwrap.dedent(source))
    workspace.write("é dir/add.py", textwrap.dedent(cases))
    settings = 'source = "add.wgsl"\ndialect = "ggml"\nmatrix.AMOUNT = [2, 5]\n'
    workspace.write("wgslbuild.toml", f'[kernel.add]\n{settings}cases = "é dir/add.py"\n')
    result = simulate(workspace)
    assert statuses(result) == {
        ("test_main", "add_2.wgsl#main"): "passed",
        ("test_main", "add_5.wgsl#main"): "passed",
        ("test_halve", "add_2.wgsl#halve"): "passed",
        ("test_halve", "add_5.wgsl#halve"): "failed",
    }
    assert "'totals.values': worst index [1] is 3.0, expected 9" in result.diagnostics[0]["message"]


def test_a_generators_kernels(workspace):
    wgsl = (
        TEMPLATE.replace("{{ size }}", "4").replace("{{ factor }}", "2").replace("u32;", "u32 = 1;")
    )
    workspace.write("make.py", f"import sys\nopen(sys.argv[1] + '/a.wgsl', 'w').write({wgsl!r})\n")
    workspace.write(
        "cases.py", CASES.replace("(params, 21", "(params | dict(size=4, factor=2), 21")
    )
    command = json.dumps([sys.executable, "make.py", "{out}"])
    settings = f'command = {command}\ninputs = ["make.py"]\ncases = "cases.py"\n'
    workspace.write("wgslbuild.toml", f"[generator.made]\n{settings}")
    assert statuses(simulate(workspace, "made")) == {("test_ragged", "made/a.wgsl"): "passed"}


def test_a_machine_with_no_adapter_uses_anothers_results(workspace, on_device, tmp_path):
    write_kernel(workspace, config=CONFIG.replace("[4, 8]", "[4]"))
    with nginx(tmp_path / "server") as server:
        assert on_device("test", "--remote-cache", server.url).status == 0
        flags = "--json", "--engine", ENGINE, "--cache", "other", "--remote-cache", server.url
        result = workspace.run("test", *flags, env=NO_ADAPTER)
        assert [(r["status"], r["origin"]) for r in result.report["results"]] == [
            ("passed", "remote")
        ] * 4
        workspace.write("cases/times.py", CASES.replace("21", "22"))
        assert workspace.run("test", *flags, env=NO_ADAPTER).status == 3


def test_an_untrusted_projects_cases_are_not_run(workspace):
    write_kernel(workspace, f"open({str(workspace.root / 'ran')!r}, 'w')\n{CASES}")
    with workspace.open(run_project_code=False) as opened:
        run = run_tests(opened, engine="sim")
    assert [(d.severity, d.code) for d in run.diagnostics] == [("warning", "skipped")]
    assert run.counts["passed"] == 0 and not (workspace.root / "ran").exists()


def test_run_kernel_warns_of_a_number_that_does_not_fit():
    inputs = {"params": {"count": 2}, "a": [1e5, np.inf], "b": [1, np.inf]}
    with (
        contextlib.closing(KernelRunner(needs.REPOSITORY, "auto", None, lambda _: None)) as run,
        pytest.warns(KernelWarning) as warned,
    ):
        out = run("add_f16.wgsl", workgroups=1, inputs=inputs, outputs={"result": 2})
    assert [str(warning.message) for warning in warned] == [
        "add_f16.wgsl: a holds 100000, and the largest f16 is 65504"
    ]
    assert out["result"].shape == (2,)


def test_a_release_says_which_entries_never_ran(workspace):
    write_kernel(workspace)
    workspace.write("kernels/idle.wgsl", "@compute @workgroup_size(1) fn main() {}\n")
    release = ("release", "--allow-stale", "--engine", "auto")
    refused = workspace.run(*release, "--require-tests", "--json")
    assert (refused.status, refused.codes[-1:]) == (1, ["untested"])
    assert "idle.wgsl#main" in refused.out and not (workspace.root / "dist").exists()

    said = workspace.run(*release).out
    assert "entries: 4 of 5 run (" in said and "4 on sim), 1 never run: idle.wgsl#main" in said
    entries = workspace.json("dist/kernels-0.0.0.intoto.json")["predicate"]["checks"]["entries"]
    assert (entries["total"], entries["tested"], entries["untested"]) == (5, 4, ["idle.wgsl#main"])
    assert {"engine": "sim", "adapter": "the simulator", "entries": 4} in entries["testedOn"]
    assert "entries: 0 of 5 run, 5 never run" in workspace.run(*release, "--no-test").out

    workspace.write("cases/times.py", CASES.replace('* params["factor"]', "* 2"))
    assert workspace.run(*release).status == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_case_file_as_windows_saves_it(workspace, encoding):
    write_kernel(workspace)
    text = f"def test_raises():  # é\n    raise ValueError(__file__)\n{CASES}"
    (workspace.root / "cases/times.py").write_text(text, encoding=encoding, newline="\r\n")
    result = simulate(workspace)
    assert (result.counts["passed"], result.counts["failed"]) == (8, 8)
    assert {(fault["file"], fault["line"]) for fault in result.diagnostics} == {
        ("cases/times.py", 2)
    }
