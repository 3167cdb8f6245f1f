"""Each form of case under each command, and each kind of value that a case may hold."""

import contextlib
import json
import random
import sys

import numpy as np
import pytest

import needs
from support.kernel_cases import CASES, write_kernel
from support.workspace import kernel
from wgslbuild.base.diagnostics import InputError
from wgslbuild.building.units.shader import shader_of
from wgslbuild.running.cases.comparison import wrong_outputs
from wgslbuild.running.cases.json_file import JsonCase
from wgslbuild.running.cases.json_format import read_case
from wgslbuild.running.cases.lookup import listed_kernel
from wgslbuild.running.cases.python_file import trial_of
from wgslbuild.running.cases.script_worker import plain
from wgslbuild.running.cases.variants import variants_of
from wgslbuild.running.testing.fixture import KernelRunner
from wgslbuild.running.testing.outputs import Output

KEEP_POSITIVE = """@group(0) @binding(0) var<storage> x: array<i32>;
@group(0) @binding(1) var<storage, read_write> y: array<i32>;
@compute @workgroup_size(1) fn main() {
  var kept = 0;
  for (var i = 0; i < 4; i++) { if x[i] > 0 { y[kept] = x[i]; kept++; } }
}
"""


def simulate(workspace, command, *arguments):
    return workspace.run(command, "--json", "--engine", "sim", *arguments)


@pytest.fixture
def shader(workspace):
    with contextlib.ExitStack() as stack:

        def make(wgsl):
            workspace.write("kernels/k.wgsl", wgsl)
            opened = stack.enter_context(workspace.open())
            return shader_of(opened.db, listed_kernel(opened, "k.wgsl"))

        yield make


def test_run_takes_a_python_case_by_file_or_by_name(workspace):
    wrong = (
        "def test_wrong(params):\n    print('hi')\n    return times(params | {'factor': 9}, 2)\n"
    )
    write_kernel(workspace, CASES + wrong)
    first = simulate(workspace, "run", "times_3_4.wgsl", "--case", "cases/times.py")
    assert (first.status, first.report["outputs"]["y"][:3]) == (0, [0, 3, 6])
    assert "test_ragged, one of 2 cases" in first.report["notes"][0]["message"]
    named = simulate(workspace, "run", "times_2_4.wgsl#main,STEP=2", "--case", "test_wrong")
    assert (named.status, named.report["outputs"]) == (1, {"y": [0, 2]})
    assert named.diagnostics[0]["notes"][0] == "printed: hi"
    misspelt = simulate(workspace, "run", "times_2_4.wgsl", "--case", "cases/times.py::test_wrnog")
    assert misspelt.diagnostics[0]["hint"] == "did you mean 'test_wrong'?"


def test_test_takes_a_json_case_from_a_table_or_the_command_line(workspace):
    def write(**y):
        x = {"dtype": "i32", "values": [4, -1, 5, -2]}
        y = {"dtype": "i32", "length": 4, "fill": "garbage", **y}
        workspace.write("some.json", json.dumps({"dispatch": [1], "buffers": {"x": x, "y": y}}))

    workspace.write("kernels/k.wgsl", KEEP_POSITIVE)
    write()
    bare = simulate(workspace, "test", "kernels/k.wgsl", "--case", "some.json", "--strict")
    assert (bare.status, bare.counts["passed"]) == (0, 1)
    assert "its numbers were not checked" in bare.out
    workspace.write("wgslbuild.toml", '[kernel.k]\nsource = "k.wgsl"\ncases = "some.json"\n')
    write(expected=[None, 5])
    assert simulate(workspace, "test", "--strict").status == 0
    write(expected=[4, 5, 0])
    assert "[2] was never written" in simulate(workspace, "test").diagnostics[0]["message"]


@pytest.mark.parametrize("other", [{}, {"expected": [1]}])
def test_run_says_when_an_adapter_and_the_simulator_differ(workspace, other):
    """A compiler may assume that there are no NaNs, and the simulator does not."""
    needs.adapter()
    declared = "@group(0) @binding(1) var<storage, read_write> other: f32;"
    workspace.write("k.wgsl", kernel("other * f32(data[0] != data[0])", size=1) + declared)
    case = {"dispatch": [1], "buffers": {"data": {"dtype": "f32", "values": ["nan"]}}}
    case["buffers"]["other"] = {"dtype": "f32", "values": [1], **other}
    workspace.write("c.json", json.dumps(case))
    result = workspace.run("run", "k.wgsl", "--case", "c.json", "--json")
    if result.report["outputs"]["data"] == [1]:
        pytest.skip("this adapter tests for NaN as the simulator does")
    assert (result.status, "mismatch" in result.codes) == (0, True)
    assert "and 1.0 on sim; 1 of 1 differ" in result.out


def test_garbage_masks_prints_and_seeds_in_a_python_case(workspace):
    cases = """
import random, subprocess, sys
import numpy as np
X = [random.randrange(1, 2**30), -1, np.random.randint(1, 2**30), -2]
def case(y, **rest):
    return {"workgroups": 1, "inputs": {"x": X}, "expected": {"y": y}, **rest}
def test_room_to_spare():
    print("unseen")
    return case(X[::2], garbage={"y": 4})
def test_masked(): return case(np.ma.masked_equal([0, X[2], 0], 0), garbage={"y": 3})
def test_wrong():
    print("é"); print("two", file=sys.stderr); subprocess.run([sys.executable, "-c", "print(3)"])
    return case([0, 0])
def test_raises():
    print("before"); 1 / 0
"""
    workspace.write("kernels/k.wgsl", KEEP_POSITIVE)
    workspace.write("k.py", cases)
    workspace.write("wgslbuild.toml", '[kernel.k]\nsource = "k.wgsl"\ncases = "k.py"\n')
    simulate(workspace, "test")
    result = simulate(workspace, "test")
    assert (result.counts["passed"], result.codes) == (2, ["test", "test"])
    assert [r["origin"] for r in result.report["results"]][:3] == ["cache"] * 3
    printed = [[n for n in d["notes"] if n.startswith("printed")] for d in result.diagnostics]
    assert printed == [["printed: é", "printed: two", "printed: 3"], ["printed: before"]]
    assert "unseen" not in result.out


def test_a_passing_run_prints_a_few_lines(workspace):
    write_kernel(workspace)
    assert workspace.run("test", "--engine", "sim").out.splitlines() == [
        "sim: the simulator on the CPU",
        "ok: 8 passed, 0 failed, 0 skipped",
    ]


def test_the_fixture_finds_a_generated_kernel(workspace):
    wgsl = kernel("2.0", size=1)
    workspace.write("make.py", f"import sys\nopen(sys.argv[1] + '/one.wgsl', 'w').write({wgsl!r})")
    command = json.dumps([sys.executable, "make.py", "{out}"])
    workspace.write("wgslbuild.toml", f'[generator.g]\ncommand = {command}\ninputs = ["make.py"]')
    with contextlib.closing(KernelRunner(workspace.root, "sim", None)) as run:
        assert run("g/one.wgsl", workgroups=1, garbage={"data": 2})["data"][0] == 2


def json_trial(shader, **buffers):
    contents = read_case(json.dumps({"dispatch": [1], "buffers": buffers}), "c.json")
    (attempt,) = JsonCase("", "", "", None, contents, [shader]).attempts({"": None}, bool)
    return attempt.trials[""]


def reading(declared, body="_ = &p;"):
    return f"""enable f16;
    struct Mixed {{ scale: f32, count: u32 }}
    struct Item {{ place: vec3f, id: i32, turn: mat2x2f }}
    struct Items {{ count: u32, items: array<Item> }}
    @group(0) @binding(0) var<storage, read_write> p: {declared};
    @compute @workgroup_size(1) fn main() {{ {body} }}"""


def test_a_struct_is_shown_by_its_members_types(shader):
    items = [{"place": [1, 2, 3.5], "id": -1}, {"id": -2, "turn": [[4, 5], [6, 7]]}]
    trial = json_trial(shader(reading("Items")), p={"values": {"count": 2, "items": items}})
    output = Output(trial.blobs[trial.program.resources["p"].start.key], trial.fields["p"], None)
    assert output.numbers(0, len(output)) == [2, 1, 2, 3.5, -1, *[0] * 7, -2, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("declared", "dtype", "values", "said"),
    [
        ("u32", "f32", [7], "`p` is u32, and the host wrote f32: the kernel reads 7.0 as 10884"),
        ("array<f32>", "i32", [0, -3], "`p` is f32, and the host wrote i32"),
        ("array<vec2f>", "f16", [1, 2, 3, 4], "`p` is f32, and the host wrote f16"),
        ("Mixed", "f32", [0.5, 8], "`p.count` is u32"),
        ("Mixed", "u32", [2, 8], "`p.scale` is f32"),
        ("Mixed", "u32", [0x3F000000, 8], None),
        ("Mixed", "f32", [0.5, 0], None),
        ("array<u32>", "f16", [1, 2], None),
        ("array<f16>", "u32", [0x3C003C00], None),
        ("array<u32>", "i32", [-1, 2], None),
        ("array<u32>; fn f() { _ = bitcast<f32>(p[0]); } const c = 0", "f32", [1.5], None),
        ("array<u32>; fn f() { _ = unpack2x16float(p[0]); } const c = 0", "f32", [1.5], None),
        ("array<u32>; fn f() { var q: array<u32, 1>; q[0] = p[0]; } const c = 0", "f32", [1], None),
        ("array<u32>; fn f() { _ = bitcast<f32>(1); } const c = 0", "f32", [1], "`p` is u32"),
    ],
)
def test_a_dtype_that_contradicts_its_binding(shader, declared, dtype, values, said):
    trial = json_trial(shader(reading(declared)), p={"dtype": dtype, "values": values})
    found = [(d.code, d.line, said in d.message) for d in trial.remarks]
    assert found == ([("host-type", 5, True)] if said else [])


def test_a_structured_array_may_be_nested_or_padded_and_its_types_are_checked(shader):
    (variant,) = variants_of(shader(reading("array<Mixed>")))

    def check(dtype, actual):
        given = np.ones(2, dtype)
        trial = trial_of(
            variant, {"workgroups": 1, "inputs": {"p": given}, "expected": {"p": given}}
        )
        data = np.array([actual] * 2, "f4,u4").tobytes()
        wrong = wrong_outputs(trial.program, {"p": data}, trial.expected().checks)
        return wrong and wrong.split(":")[0], [remark.code for remark in trial.remarks]

    nested = [("in", [("scale", "f4"), ("count", "u4")])]
    assert check(nested, (1, 1)) == (None, [])
    assert check(nested, (1, 2)) == ("output 'p.in.count'", [])
    assert check([("scale", "f4"), ("padding", "V4")], (1, 2)) == (None, [])
    assert check("f4,f4", (1, 0x3F800000)) == (None, ["host-type"])


LEAVES = [None, True, 0, 1, -1, 2.5, 2**70, 1e39, float("nan"), float("inf"), "", "1", b"", b"abcd"]
DTYPES = [
    "f4",
    "f2",
    "f8",
    "g",
    "u1",
    "i8",
    ">u4",
    "?",
    "c8",
    "U1",
    "V4",
    "f4,u4",
    "3f4,V4",
    "S2,c8",
]
DTYPES += [[("a", [("b", "f2", (2, 2))])], [("a", "f4", (0,))], [("a", "M8[s]")], [("a", "O")]]
TYPES = "u32", "vec3f", "mat3x3f", "array<f16>", "array<vec3f>", "array<u32, 4>", "Mixed", "Items"


def any_value(rng, depth=0):
    kind = rng.randrange(6 if depth < 3 else 3)
    if kind == 0:
        return rng.choice(LEAVES)
    if kind < 3:
        shape = rng.choice([(), (0,), (1,), (3,), (4,), (2, 3), (3, 3), (3, 4), (2, 0)])
        array = np.ones(shape, rng.choice(DTYPES))
        if array.dtype.kind in "iuf" and rng.random() < 0.3:
            return np.ma.array(array, mask=rng.random() < 0.5)
        return rng.choice([array, array.T])
    if kind == 3:
        return [any_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind == 4:
        return [rng.choice(LEAVES) for _ in range(rng.randrange(5))]
    keys = rng.choice([["scale", "count"], ["count", "items"], ["place", "id", "turn"], ["p"]])
    return {key: any_value(rng, depth + 1) for key in keys if rng.random() < 0.7}


@pytest.mark.parametrize("declared", TYPES)
def test_any_value_is_refused_with_a_message_or_compared(shader, declared):
    (variant,) = variants_of(shader(reading(declared)))
    rng, compared = random.Random(declared), 0
    for _ in range(1000):
        value = any_value(rng)
        case = {"workgroups": 1, "expected": {"p": value}}
        case |= rng.choice([{}, {"inputs": {"p": value}}, {"garbage": {"p": 64}}])
        if rng.random() < 0.3:
            other = rng.choice([any_value(rng), {"p": any_value(rng)}])
            case[rng.choice(["workgroups", "inputs", "garbage", "atol", "bytes"])] = other
        try:
            case = plain(case)
        except TypeError:  # the child process reports it at the case's line
            continue
        try:
            trial = trial_of(variant, case)
        except InputError:
            continue
        checks = trial.expected().checks
        program = trial.marked(checks)
        if (size := program.sizes["p"]) < 2**20:
            assert program.digest
            wrong_outputs(program, {"p": rng.randbytes(size)}, checks)
            compared += 1
    assert compared > 10
