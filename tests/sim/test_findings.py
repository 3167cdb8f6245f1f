"""What the simulator reports, and what it must not, on kernels of a few lines."""

from dataclasses import replace

import numpy as np
import pytest

from support.simulation import Unwritten, make_program, run
from wgslbuild.running.sim import kernel, simulator
from wgslbuild.running.sim.findings import Invocation, KernelError, NotSimulated
from wgslbuild.webgpu.program import Module


def shader(body, declarations="", element="f32", size=8):
    """The body starts on line 2."""
    return (
        "enable f16; enable subgroups; @group(0) @binding(0) var<storage, read> x: array<f32>; "
        f"@group(0) @binding(1) var<storage, read_write> y: array<{element}>; "
        f"@compute @workgroup_size({size}) fn main(@builtin(global_invocation_id) id: vec3u, "
        "@builtin(local_invocation_index) lane: u32) { let i = id.x; let v = x[i];\n"
        f"{body}\n}}\n{declarations}"
    )


def simulate(body, declarations="", element="f32", size=8, groups=1, y=None, x=None, **options):
    x = np.arange(size * groups, dtype=np.float32) if x is None else x
    buffers = {"x": x, "y": np.zeros(size * groups, np.float32) if y is None else y}
    return run(shader(body, declarations, element, size), buffers, groups, **options)


def verdict(*arguments, **options):
    findings = simulate(*arguments, **options).findings
    return [(finding.code, finding.severity, finding.site.line) for finding in findings]


def test_a_race_names_both_sides():
    body = "tile[lane].sum = v;\ny[i] = tile[7u - lane].sum;"
    types = "struct Slot { top: f16, sum: f32 } var<workgroup> tile: array<Slot, 8>;"
    (race,) = simulate(body, types, groups=3).findings
    assert race.message == (
        "invocation 7 of workgroup 0 writes `tile[7].sum` and invocation 0 of workgroup 0 "
        "reads it, with nothing to order them"
    )
    assert (race.variable, race.element, race.occurrences) == ("tile", 7, 24)
    assert race.invocation == Invocation((0, 0, 0), (7, 0, 0))
    assert (race.site.line, race.related[0][0].line) == (2, 3)
    assert "workgroupBarrier()" in race.hint


@pytest.mark.parametrize("body", ["y[i] = y[0];", "y[i] = y[arrayLength(&y) - 1u];"])
def test_a_race_between_the_first_batch_and_the_last(body):
    groups = 3 * kernel._BATCH_INVOCATIONS // 64
    guard = f"if i == 0u || i == arrayLength(&y) - 1u {{ {body} }}"
    assert verdict(guard, size=64, groups=groups) == [("race", "error", 2)]


def test_different_members_of_a_struct_do_not_race():
    body = "if lane == 0u { s.a = v; } if lane == 1u { s.b = v; } y[i] = v;"
    assert verdict(body, "struct S { a: f32, b: f32 } var<workgroup> s: S;") == []


def test_a_whole_struct_races_with_its_member():
    body = "if lane == 0u { s = S(v, v); }\nif lane == 1u { y[i] = s.b; }"
    types = "struct S { a: f32, b: f32 } var<workgroup> s: S;"
    assert verdict(body, types) == [("race", "error", 2)]


@pytest.mark.parametrize(
    ("body", "severity"),
    [
        ("y[0].x = 1.0;", "warning"),
        ("y[0] = vec2(1.0, 2.0);", "warning"),
        ("y[0] = vec2(1.0, v);", "error"),
        ("y[0][lane % 2u] = 1.0;", "error"),
        ("if lane == 0u { y[0].x = 0.0; } else if lane == 1u { y[0].y = 0.0; }", "error"),
    ],
)
def test_only_the_same_value_in_the_same_place_is_a_warning(body, severity):
    assert verdict(body, element="vec2f") == [("race", severity, 2)]


@pytest.mark.parametrize("who", ["i == 0u", "i == 7u", "i == 15u"])
@pytest.mark.parametrize("cell", ["y[0]", "total"])
@pytest.mark.parametrize("then", ["{} = 9.0;", "let read = {};"])
def test_writing_the_same_value_does_not_hide_a_worse_race(who, cell, then):
    body = f"{cell} = 1.0;\nif {who} {{ {then.format(cell)} }}"
    findings = verdict(body, "var<workgroup> total: f32;", groups=2)
    assert sorted(severity for _, severity, _ in findings) == ["error", "warning"]


@pytest.mark.parametrize(
    ("body", "told", "hint"),
    [
        ("W workgroupBarrier(); R", "reads `tile[0]`, and then", "at the end of the loop's body"),
        ("W workgroupBarrier(); for (var j = 0; j < 3; j++) { R }", "the next iteration", "end"),
        ("W workgroupBarrier(); R storageBarrier();", "next iteration", "does not order workgroup"),
        ("W storageBarrier(); R workgroupBarrier();", "reads it, with", "does not order workgroup"),
        ("W R workgroupBarrier();", "reads it, with", "workgroupBarrier() between the two"),
        ("if k == 0u { W } if k == 2u { R }", "reads it in a later iteration", "end of the loop"),
    ],
)
def test_a_race_in_a_loop_says_what_would_order_it(body, told, hint):
    body = body.replace("W", "tile[lane] = v + f32(k);").replace("R", "y[i] += tile[0];")
    loop = f"for (var k = 0u; k < 3u; k++) {{ {body} }}"
    (race,) = simulate(loop, "var<workgroup> tile: array<f32, 8>;", groups=2).findings
    assert told in race.message
    assert hint in race.hint
    barriers = [site.text for site, _ in race.related[1:]]
    assert barriers == ["storageBarrier()"] * ("storageBarrier" in body)


def test_a_subgroup_operation_orders_no_memory():
    body = "tile[lane] = v; let sum = subgroupAdd(0.0);\ny[i] = tile[lane ^ 1u] + sum;"
    assert verdict(body, "var<workgroup> tile: array<f32, 8>;") == [("race", "error", 2)]


@pytest.mark.parametrize(
    ("body", "declarations"),
    [
        ("y[i] = grid[0][lane];", "var<workgroup> grid: array<array<f32, 4>, 4>;"),
        ("y[i] = own[i32(lane) - 1];", "var<private> own: array<f32, 8>;"),
        ("y[i] = TABLE[lane];", "const TABLE = array(1.0, 2.0);"),
        ("var big: array<f32, 100>; big[lane * 20u] = v; y[i] = big[0];", ""),
        ("var q = vec4(v); q[lane] = 1.0; y[i] = q.x;", ""),
        ("y[i] = mat2x2(v, v, v, v)[lane].x;", ""),
        ("y[i] = x[8];", ""),
        ("let unused = x[i + 1u]; y[i] = v;", ""),
        ("y[i] = select(0.0, x[i + 2u], i < 7u);", ""),
        ("atomicAdd(&n[lane], 1u); y[i] = v;", "var<workgroup> n: array<atomic<u32>, 4>;"),
    ],
)
def test_each_index_is_checked(body, declarations):
    assert verdict(body, declarations) == [("out-of-bounds", "error", 2)]


def test_out_of_bounds_gives_the_index_and_the_length():
    (finding,) = simulate("y[i + 3u] = v;", groups=2).findings
    assert finding.message == (
        "invocation 5 of workgroup 1 writes `y[i + 3u]` at index 16, and the length is 16"
    )
    assert (finding.variable, finding.element, finding.occurrences) == ("y", 16, 3)


def test_select_discards_two_bad_reads_after_arithmetic():
    body = "let a = x[i + 1u];\nlet b = x[i + 2u];\ny[i] = select(0.0, a * b, i < 6u);"
    assert verdict(body) == [("out-of-bounds", "warning", 2), ("out-of-bounds", "warning", 3)]


def test_a_bad_read_that_also_decides_a_write_is_not_discarded():
    body = "let a = x[i + 1u]; if a > 0.0 { y[i] = select(0.0, a, i < 7u); }"
    assert verdict(body) == [("out-of-bounds", "error", 2)]


def test_a_nan_that_is_left_out_of_a_count():
    body = "if log(v) > 0.0 { atomicAdd(&y[0], 1u); }"
    (finding,) = simulate(body, element="atomic<u32>").findings
    assert finding.message.endswith("and the value decides whether `y` is written")


def test_a_pointer_that_is_never_followed_is_no_access():
    assert verdict("let p = &x[i + 1u]; if i < 7u { y[i] = *p; }") == []


@pytest.mark.parametrize(
    "expression",
    [
        *("1.0 / v", "v % (v - v)", "log(v)", "log2(v - 1.5)", "inverseSqrt(v)", "acos(v)"),
        *(
            "asin(v)",
            "acosh(v)",
            "atanh(v)",
            "exp2(v * 20.0)",
            "sinh(v * 20.0)",
            "pow(v - 1.0, 2.0)",
        ),
        *("cosh(v * 20.0)", "ldexp(v, 200 + i32(i))", "f32(f16(v * 1e4))", "v * 1e38"),
        *("quantizeToF16(v * 1e4)", "f32(pack2x16float(vec2(v * 1e4)))", "normalize(vec2(v)).x"),
        *("length(vec2(v * 1e19))", "normalize(vec2(1.0, v * 1e19)).x", "smoothstep(v, v, 0.5)"),
        *("f32(tanh(f16(v * 2.0)))", "fma(v, 1e38, 1.0)", "f32(u32(sqrt(v - 1.0)))"),
        *("select(1.0, 2.0, sqrt(v - 1.0) > 0.0)", "x[min(u32(1.0 / v), 7u)]", "f32(f16(i << 16))"),
        *("atan2(v, v)", "f32(f16(v * 1e3) % 0.01h)"),
        "subgroupAdd(1e38 + v * 0.0) * 0.0",
    ],
)
def test_a_result_that_is_not_finite_reaches_the_output(expression):
    assert verdict(f"let r = {expression};\ny[i] = r;") == [("non-finite", "warning", 2)]


@pytest.mark.parametrize(
    "body",
    [
        "var a: array<f32, 8>; a[lane] = r; y[i] = a[0];",
        "var a: array<f32, 100>; a[lane] = r; y[i] = a[0];",
        "tile[lane] = r; workgroupBarrier(); if lane == 5u { y[i] = min(tile[0], 1.0); }",
        "var out = 0.0; if r < 0.0 { out = 1.0; } y[i] = out;",
        "if r > 0.0 { y[i] = 1.0; }",
        "if r < 0.0 { y[i] = 1.0; }",
        "if r < 0.0 { count(); }",
        "for (var k = 0u; k < 1u; k++) { if r > 2.0 { continue; } y[i] = 1.0; }",
        "y[i] = relu(-r);",
        "y[i] = f32(r < 0.0 && v >= 0.0);",
        "y[i] = f32(r > 0.0 || v < 0.0);",
        "y[i] = f32((r < 0.0) & (r < 1.0));",
        "y[i] = f32(r < 0.0 && x[i - 1u] > 0.0);",
        "y[i] = r * f32(v > 0.0);",
        "if lane == 1u { y[i] = 0.0; } let moved = quadSwapX(r); if lane == 1u { y[i] = moved; }",
    ],
)
def test_it_is_traced_through_memory_calls_and_branches(body):
    helpers = "var<workgroup> tile: array<f32, 8>;"
    helpers += "fn count() { y[0] += 1.0; }"
    helpers += "fn relu(a: f32) -> f32 { if a > 0.0 { return a; } return 0.0; }"
    assert verdict(f"let r = 1.0 / v;\n{body}", helpers) == [("non-finite", "warning", 2)]


@pytest.mark.parametrize(
    "body",
    [
        "y[i] = select(r, 0.0, v == 0.0);",
        "var out = r; if v == 0.0 { out = 0.0; } y[i] = out;",
        "y[i] = r; y[i] = 1.0;",
        "y[i] = vec2(r, v).y;",
        "if v > 0.0 && r < 1.0 { y[i] = r; }",
        "if r > 1.0 && v > 0.0 { y[i] = r; }",
        "if r < 1.0 && abs(v) > 0.0 { y[i] = r; }",
        "y[i] = select(r, 0.0, r > 9.0 || v == 0.0);",
        "y[i] = select(r, 0.0, (v == 0.0) | (r > 9.0));",
        "y[i] = select(0.0, r, all(vec2(r, v) > vec2(0.0)));",
        "y[i] = bitcast<f32>(bitcast<u32>(r) & select(0u, ~0u, v > 0.0));",
        "y[i] = f32(subgroupShuffleUp(1u, 1u) * u32(lane % 4u > 0u));",
        "var out = 0.0; if r > 1.0 { out = 1.0; } y[i] = v;",
        "tile[lane] = r; workgroupBarrier(); y[i] = tile[1];",
        "y[i] = exp(-v * 100.0) + pow(v, 2.0) + pow(v, v) + f32(i * 4000000000u);",
    ],
)
def test_a_value_that_is_dropped_is_no_fault(body):
    assert verdict(f"let r = 1.0 / v;\n{body}", "var<workgroup> tile: array<f32, 8>;") == []


def test_a_vector_is_shown_as_one_operand():
    (finding,) = simulate("y[i] = (vec4(1.0, 2.0, 3.0, 4.0) / v).x;").findings
    assert " for (1, 2, 3, 4), 0 in invocation 0 " in finding.message


def test_the_lowest_abstract_integer_is_its_own_negation():
    body = "y[i] = u32(((abs(LOWEST) >> 32) + (-LOWEST >> 33)) & 0xffffffff);"
    options = {"element": "u32", "y": np.zeros(8, np.uint32)}
    result = simulate(body, "const LOWEST = -9223372036854775807 - 1;", **options)
    assert result.outputs["y"][0] == 2**30


def test_an_infinity_that_was_given_is_no_fault():
    result = simulate("y[i] = exp(v - 1.0) + tanh(v);", x=np.full(8, -np.inf, np.float32))
    assert result.findings == []
    assert result.outputs["y"].tolist() == [-1] * 8


def test_padding_is_not_an_unwritten_output():
    assert verdict("y[i] = vec3(v);", element="vec3f", y=Unwritten(32)) == []
    assert verdict("if i < 7u { y[i] = f16(v); }", element="f16", y=Unwritten(7, np.float16)) == []


def test_one_component_leaves_the_others_unwritten():
    (finding,) = simulate("y[i].x = v;", element="vec2f", y=Unwritten(16)).findings
    assert (finding.code, finding.occurrences) == ("unwritten", 8)


def test_an_atomic_reads_what_nothing_wrote():
    findings = verdict("atomicAdd(&y[i], 1u);", element="atomic<u32>", y=Unwritten(8))
    assert findings == [("uninitialized", "error", 2)]


def test_workgroup_memory_starts_as_zero():
    result = simulate("y[i] = tile[lane] + 1.0;", "var<workgroup> tile: array<f32, 8>;", groups=2)
    assert result.findings == []
    assert result.outputs["y"].tolist() == [1] * 16


def test_faults_are_traced_from_one_pass_to_the_next():
    first, inputs = make_program(
        shader("y[i] = 1.0 / v;"), {"x": np.arange(8, dtype=np.float32), "y": Unwritten(8)}
    )
    (pipeline,), (dispatch,), (_, y) = first.pipelines, first.commands, first.commands[0].bindings
    both = replace(
        first,
        modules=(*first.modules, Module(shader("\ny[i] = min(v, 1.0);"))),
        pipelines=(pipeline, replace(pipeline, module=1)),
        resources={**first.resources, "z": first.resources["y"]},
        commands=(dispatch, replace(dispatch, pipeline=1, bindings=(y, replace(y, resource="z")))),
        outputs=("z",),
    )
    (finding,) = simulator.simulate(both, inputs).findings
    assert (finding.site.text, finding.related[0][0].line) == ("1.0 / v", 3)


SUM = """
let part = subgroupAdd(v);
if subgroupElect() { parts[atomicAdd(&used, 1u)] = part; }
workgroupBarrier();
var sum = 0.0;
for (var k = 0u; k < min(atomicLoad(&used), LIMIT); k++) { sum += parts[k]; }
y[i] = sum;"""
PARTS = "var<workgroup> parts: array<f32, 64>; var<workgroup> used: atomic<u32>;"


def test_rounding_is_no_difference_between_subgroup_sizes():
    x = np.random.default_rng(0).normal(size=256) * 1000
    x = (x - x.mean()).astype(np.float32)
    options = {"declarations": f"{PARTS} const LIMIT = 64u;", "size": 256, "x": x}
    sums = {simulate(SUM, subgroup_sizes=[size], **options).outputs["y"][0] for size in (4, 8, 32)}
    assert len(sums) > 1
    assert verdict(SUM, **options) == []


def test_partial_sums_that_are_kept_as_f16_are_no_difference():
    x = np.random.default_rng(0).normal(size=256).astype(np.float32)
    body = SUM.replace("= part;", "= f32(f16(part));")
    assert verdict(body, f"{PARTS} const LIMIT = 64u;", size=256, x=x) == []
    assert verdict(body, f"{PARTS} const LIMIT = 32u;", size=256, x=x) != []


@pytest.mark.parametrize("term", [0.1, 0.3, 1.7])
def test_a_long_sum_of_equal_terms_is_no_difference(term):
    body = """let width = subgroupAdd(1u); var sum = 0.0;
    for (var k = lane % width; k < 4096u; k += width) { sum += v; }
    y[i] = subgroupAdd(sum);"""
    assert verdict(body, size=32, x=np.full(32, term, np.float32), subgroup_sizes=[4, 32]) == []


def test_a_small_real_difference_is_one():
    x = np.ones(256, np.float32)
    x[-4:] = 0.01
    options = {"declarations": f"{PARTS} const LIMIT = 63u;", "size": 256, "x": x}
    assert verdict(SUM, **options) == [("subgroup-size", "error", 8)]
    assert verdict(SUM, subgroup_sizes=[8, 16, 32], **options) == []


@pytest.mark.parametrize("masked", ["i == 0u", "i % 4u != 0u"])
def test_large_numbers_in_an_output_do_not_hide_a_difference_in_the_small_ones(masked):
    body = f"y[i] = select(subgroupAdd(v * 0.001), v - 1e9, {masked});"
    assert verdict(body, size=64) == [("subgroup-size", "error", 2)]


@pytest.mark.parametrize("size", [32, 64])
def test_sums_that_cancel_in_many_workgroups_are_no_difference(size):
    x = np.random.default_rng(0).normal(size=(500, size)) * np.logspace(-2, 3, 500)[:, None]
    x = (x - x.mean(axis=1, keepdims=True)).astype(np.float32)
    assert verdict(SUM, f"{PARTS} const LIMIT = 64u;", size=size, groups=500, x=x, y=0 * x) == []


def test_a_difference_is_found_even_if_rounding_cannot_be_measured():
    body = "for (var k = 0.5; k != 50.5; k += 1.0) {} y[i] = subgroupAdd(v);"
    assert verdict(body, step_limit=20_000) == [("subgroup-size", "error", 2)]


def test_the_order_in_which_a_counter_hands_out_places_is_no_difference():
    body = """let width = subgroupAdd(1u);
    for (var k = 0u; k < width; k++) { if lane % width == k { y[atomicAdd(&next, 1u)] = v; } }"""
    assert verdict(body, "var<workgroup> next: atomic<u32>;") == []


def test_a_fault_at_some_sizes_says_which():
    body = "let width = subgroupAdd(1u); parts[lane / width] = 1.0; y[i] = v;"
    findings = simulate(body, "var<workgroup> parts: array<f32, 2>;", size=32).findings
    assert any(f.message.endswith("is 2 (with subgroups of 4, 8)") for f in findings)


def test_a_shuffle_from_outside_the_subgroup_counts_only_if_it_is_used():
    assert verdict("y[i] = quadBroadcast(subgroupShuffleDown(v, 1u), 0u);") == []
    assert ("non-finite", "warning", 2) in verdict("y[i] = subgroupShuffleDown(v, 1u);")


def test_a_shuffle_that_only_some_sizes_allow_is_a_fault_even_if_the_numbers_agree():
    findings = verdict("y[i] = subgroupShuffleXor(x[0], 4u);")
    assert findings == [("subgroup-size", "error", 2)]


def test_a_workgroup_may_wait_for_an_earlier_one():
    body = """var before = 0u;
    while i > 0u && before == 0u { before = atomicLoad(&y[i - 1u]); }
    atomicStore(&y[i], before + 1u);"""
    result = simulate(body, element="atomic<u32>", size=1, groups=4, y=np.zeros(4, np.uint32))
    assert result.outputs["y"].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("for (var k = 0u; k < 2u; k++) {\nwhile v >= 0.0 { y[i] += 1.0; } }", 3),
        ("while v >= 0.0 {\nfor (var k = 0u; k < 50u; k++) { y[i] += 1.0; } }", 2),
    ],
)
def test_the_step_limit_names_the_loop_that_does_not_end(body, line):
    with pytest.raises(KernelError) as raised:
        simulate(body, step_limit=20_000)
    assert (raised.value.finding.code, raised.value.finding.site.line) == ("step-limit", line)


def test_a_large_job_is_refused_before_it_runs():
    buffers = {"x": Unwritten(8), "y": Unwritten(8)}
    job, inputs = make_program(shader("y[i] = v;"), buffers, (65535, 65535))
    with pytest.raises(NotSimulated, match="invocations, and the limit is 67,108,864"):
        simulator.simulate(job, inputs)
    job, inputs = make_program(shader("y[i] = v;"), buffers)
    job.resources["x"] = replace(job.resources["x"], size=2**40)
    with pytest.raises(NotSimulated, match="MiB, and the limit is 768 MiB"):
        simulator.simulate(job, inputs)


def test_a_long_job_is_refused_after_its_first_batch():
    with pytest.raises(NotSimulated, match="it would take about"):
        simulate("y[i] = v;", size=256, groups=4096, step_limit=1000)


@pytest.mark.parametrize(
    ("body", "declarations", "named"),
    [
        (
            "y[i] = textureLoad(t, id.xy, 0).x;",
            "@group(1) @binding(0) var t: texture_multisampled_2d<f32>;",
            "texture_multisampled_2d",
        ),
        ("var m: subgroup_matrix_left<f32, 8, 8>;", "", "subgroup matrices"),
        ("let m = subgroup_matrix_left<f32, 8, 8>();", "", "subgroup matrices"),
    ],
)
def test_what_is_not_covered_is_named(body, declarations, named):
    with pytest.raises(NotSimulated, match=named):
        kernel.load(shader(body, declarations), "main")


@pytest.mark.parametrize(
    ("body", "declarations", "problem"),
    [
        ("y[i] = missing;", "", "'missing' is not declared"),
        ("y[i] = SCALE;", "override BASE: f32; override SCALE = BASE * 2;", "'BASE' has no value"),
        ("y[i] = t[0];", "override N: u32; var<workgroup> t: array<f32, N>;", "'N' has no value"),
        ("y[i] = v; if lane < 4u { workgroupBarrier(); }", "", "does not reach this barrier"),
        ("y[i] = v; again();", "fn again() { again(); }", "calls itself"),
    ],
)
def test_an_invalid_kernel_is_an_error(body, declarations, problem):
    with pytest.raises(KernelError, match=problem):
        simulate(body, declarations)


def test_a_sum_of_500_terms():
    assert simulate(f"y[i] = {' + '.join(['v'] * 500)};").outputs["y"][1] == 500


def test_an_argument_may_call_the_same_function():
    helper = "fn less(a: f32, b: f32) -> f32 { return a - b; }"
    assert simulate("y[i] = less(10.0, less(v, 1.0));", helper).outputs["y"][3] == 8


@pytest.mark.parametrize(
    ("body", "declarations"),
    [
        ("y[i] = memo[put(&memo, v)];", "var<private> memo: array<f32, 4>;"),
        ("var memo: array<f32, 4>; y[i] = memo[put(&memo, v)];", ""),
    ],
)
def test_a_variable_is_read_after_its_index_has_changed_it(body, declarations):
    space = "private" if declarations else "function"
    put = f"fn put(p: ptr<{space}, array<f32, 4>>, a: f32) -> u32 {{ p[2] = a; return 2u; }}"
    assert simulate(body, declarations + put).outputs["y"].tolist() == list(range(8))


def test_assignment_to_a_swizzle():
    body = "var q = vec4(v); q.wx = vec2(1.0, 2.0); q.yx += q.zw;"
    body += "y[i] = dot(q, vec4(1, 10, 100, 1000));"
    assert simulate(body).outputs["y"][2] == 3 + 40 + 200 + 1000


def test_the_lines_that_ran():
    body = "if v > 99.0 {\ny[i] = 1.0;\n} else {\ny[i] = twice(v);\nreturn;\n}\ny[i] = 3.0;"
    helpers = "fn twice(a: f32) -> f32 {\nreturn a * 2.0;\n}\nfn unused() {}"
    (lines,) = simulate(body, helpers).lines.values()
    assert lines == {1, 2, 4, 5, 6, 10, 11}
