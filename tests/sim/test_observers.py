"""An invocation's values at a line, and the model's counts."""

import numpy as np
import pytest

from support.simulation import run


def observe(body, what, size=64, groups=2, element="f32"):
    """The body starts on line 2."""
    wgsl = (
        f"enable f16; @group(0) @binding(0) var<storage, read> x: array<{element}>; "
        "@group(0) @binding(1) var<storage, read_write> y: array<f32>; "
        f"var<workgroup> tile: array<{element}, 2048>; struct Pair {{ a: u32, b: vec2f }} "
        f"@compute @workgroup_size({size}) fn main(@builtin(global_invocation_id) id: vec3u, "
        f"@builtin(local_invocation_index) l: u32) {{ let i = id.x; _ = x; _ = y;\n{body}\n}}\n"
        "fn twice(p: ptr<function, f32>) {\n*p *= 2.0;\n}"
    )
    x = np.arange(2**15, dtype=np.float32)
    (found,) = run(wgsl, {"x": x, "y": x[:256]}, groups, observe=what).observed.values()
    return found


def prints(body, line, invocation=(70, 0, 0), **options):
    what = {"prints": {"lines": [(0, line)], "invocation": invocation}}
    return [shown["values"] for shown in observe(body, what, **options)["prints"]]


LOOP = "var s = 0.5;\nfor (var k = 0u; k < l / 3u; k++) {\ns += x[i + k];\n}\ny[i] = s;"


@pytest.mark.parametrize(
    ("body", "line", "expected"),
    [
        (LOOP, 2, [{"s": 0.5}]),
        (LOOP, 3, [{"k": k, "l": 6} for k in range(3)]),
        (
            LOOP,
            4,
            [{"s": 70.5, "i": 70, "k": 0, "x[70]": 70}, {"s": 141.5, "i": 70, "k": 1, "x[71]": 71}],
        ),
        (LOOP, 5, []),
        (LOOP, 6, [{"i": 70, "s": 141.5, "y[70]": 141.5}]),
        (
            "var s = 0u;\nfor (var k = 1u; k < 3u; k++) { s += k; }",
            3,
            [{"k": 1, "s": 1}, {"k": 2, "s": 3}],
        ),
        ("if l > 9u {\nreturn;\n} else if i > 1u {\n}", 3, []),
        ("if l > 9u {\nreturn;\n} else if i > 1u {\n}", 4, [{"i": 70}]),
        ("if l > 9u { let t = i; y[t] = 1.0; }", 2, [{"l": 6, "i": 70}]),
        (
            "let p = Pair(l, vec2(0.1, 1.0 / f32(l - 6u))); let b = l > 1u;",
            2,
            [{"p": {"a": 6, "b": [0.1, "Infinity"]}, "l": 6, "b": True}],
        ),
        (
            "tile[l] = f32(i); var big: array<f32, 99>; big[2] = tile[l];",
            2,
            [{"l": 6, "i": 70, "tile[6]": 70, "big[2]": 70}],
        ),
        ("var s = 1.5; twice(&s); twice(&s);", 5, [{"p": 3}, {"p": 6}]),
    ],
)
def test_the_values_that_a_line_names(body, line, expected):
    assert prints(body, line) == expected


def test_an_invocation_is_found_by_its_global_id():
    assert prints("let a = id;", 2, (5, 3, 0), size="4, 2", groups=(2, 2)) == [
        {"a": [5, 3, 0], "id": [5, 3, 0]}
    ]
    assert prints("let a = id;", 2, (128, 0, 0)) == []


def counts(body, kind, **options):
    return [row for row in observe(body, {"counters": True}, **options) if row["kind"] == kind]


@pytest.mark.parametrize(
    ("expression", "element", "efficiency"),
    [
        ("x[i]", "f32", 1),
        ("x[127u - i]", "f32", 1),
        ("x[i + 1u]", "f32", 4 / 5),
        ("x[2u * i]", "f32", 1 / 2),
        ("x[64u * i]", "f32", 1 / 8),
        ("x[0]", "f32", 1 / 8),
        ("x[i]", "f16", 1),
        ("x[i]", "vec4f", 1),
        ("x[i].x", "vec4f", 1 / 4),
        ("x[i].zyx", "vec4f", 3 / 4),
        ("tile[l]", "f32", 1),
        ("tile[0]", "f32", 1),
        ("tile[2u * l]", "f32", 1 / 2),
        ("tile[32u * l]", "f32", 1 / 32),
        ("tile[31u * l]", "f32", 1),
        ("tile[l]", "f16", 1),
        ("tile[l]", "vec4f", 1),
        ("tile[4u * l]", "vec4f", 1 / 4),
    ],
)
def test_the_efficiency_of_an_access(expression, element, efficiency):
    kind = "storage" if expression.startswith("x") else "workgroup"
    (row,) = counts(f"let v = {expression};", kind, element=element)
    assert (row["needed"] / row["spent"], row["times"]) == (pytest.approx(efficiency), 4)


def test_idle_lanes_are_counted_only_in_subgroups_that_run():
    rows = counts("if l < 8u {\ny[i] = 1.0;\n}\nif l < 32u {\ny[i] = 2.0;\n}", "lanes")
    lanes = {row["span"][2]: (row["needed"], row["spent"]) for row in rows}
    assert [lanes[line] for line in (2, 3, 6)] == [(128, 128), (16, 64), (64, 64)]
    assert counts("y[i] = 1.0;", "workgroup-size") == []
    (row,) = counts("y[i] = 1.0;", "workgroup-size", size=4)
    assert row["needed"] / row["spent"] == 1 / 8


def test_barriers_and_large_private_arrays():
    body = "var a: array<f32, 64>; var b: array<f32, 64>; var c: array<f32, 4>;\n"
    body += "for (var k = 0u; k < 3u; k++) { a[k] = b[1] + c[k]; workgroupBarrier(); }"
    assert [row["times"] for row in counts(body, "barrier")] == [6]
    assert [(row["variable"], row["span"][2]) for row in counts(body, "private")] == [("a", 2)]
