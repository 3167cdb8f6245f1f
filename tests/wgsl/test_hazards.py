"""Too much private or function memory, and a loop's variable that is read before it is assigned."""

import random

import pytest

import needs
from support.workspace import kernel
from wgslbuild.language.wgsl import assignment, hazards, tree
from wgslbuild.language.wgsl.module import Module
from wgslbuild.language.wgsl.program import analyse
from wgslbuild.language.wgsl.reflection import reflect_module
from wgslbuild.language.wgsl.scope import Scope

PRELUDE = """
const N = 2; const FIRST = 0; const TABLE = array(1, 2, 3);
struct Pair { a: u32, b: vec2u }
struct Big { words: array<u32, 1100> }
struct Padded { @size(4400) a: u32 }
alias Row = array<vec3f, 300>;
@group(0) @binding(0) var<storage, read_write> y: array<u32>;
@group(0) @binding(1) var<storage> bigs: array<Big>;
var<workgroup> tile: array<u32, 1100>;
fn make() -> Big { return Big(); }
fn put(p: ptr<function, u32>) { *p = 1; }
fn add(p: ptr<function, u32>) { *p += 1; }
fn maybe(p: ptr<function, u32>) { if y[0] == 0 { return; } put(p); }
fn fill(p: ptr<function, array<u32, 2>>) { for (var k = 0; k < N; k++) { p[k] = 0; } }
"""


def module(body, more=""):
    return f"{PRELUDE}{more}\n@compute @workgroup_size(1) fn main() {{ let c = y[0] > 0; {body} }}"


def messages(text):
    return [hazard["message"] for hazard in reflect_module(text, {}).get("hazards", ())]


READ_EARLY = [
    "var v: u32; v += 1;",
    "var v: u32; v++;",
    "var<function>v:u32; v = v + 1;",
    "var v: u32; y[v] = 1; v = 1;",
    "var v: u32; if c { v = 1; } y[0] = v;",
    "var v: u32; if c { v = 1; } else if !c { v = 2; } y[0] = v;",
    "var v: u32; switch y[0] { case 0 { v = 1; } default { } } y[0] = v;",
    "var v: u32; switch y[0] { default { if c { break; } v = 1; } } y[0] = v;",
    "var v: u32; while y[0] > 9 { v = 1; } y[0] = v;",
    "var v: u32; { var v = 1u; v = 2; } y[0] = v;",
    "for (var v: u32; v < 4; v++) { }",
    "loop { var v: u32; if c { continue; } v = 1; continuing { break if v > 0; } }",
    "var v: vec2u; v.x = 1; y[0] = v.y;",
    "var v: vec2u; v.x = 1; y[0] = dot(v, v);",
    "var v: Pair; v.a = 1; v.b.x = 1; let all = v;",
    "var v: array<u32, N>; v[0] = 1; y[0] = v[1];",
    "var v: array<u32, N>; v[i] = 1; y[0] = v[0];",
    "var v: array<u32, u32(N == 2)>; y[0] = v[0];",
    "var v: array<u32, N>; for (var k = 0; k < N; k++) { v[k] += 1; }",
    "var v: array<u32, N>; for (var k = 0; k < N; k++) { if c { v[k] = 1; } } y[0] = v[0];",
    "var v: u32; add(&v);",
    "var v: u32; maybe(&v); y[0] = v;",
    "var v: u32; let p = &v; let q = (p); y[0] = *q;",
]
ASSIGNED_FIRST = [
    "var v = 0u; v += 1;",
    "var v: u32 = 0; v += 1;",
    "var v: u32;",
    "/* var v: u32; */ var v = 1u; v++; // var v: u32;\n",
    "var v: u32; v = 1; v += 1;",
    "var v: u32; if c { v = 1; } else { v = 2; } y[0] = v;",
    "var v: u32; if c { v = 1; } else { continue; } y[0] = v;",
    "var v: u32; if c { v = 1; y[0] = v; }",
    "var v: u32; switch y[0] { case 0 { v = 1; break; } default { v = 2; } } y[0] = v;",
    "var v: u32; loop { v = 1; if c { break; } } y[0] = v;",
    "var v: u32; { let v = 1u; y[0] = v; }",
    "var v: vec2u; v.x = 1; v.g = v.r; y[0] = dot(v, v.yx);",
    "var v: Pair; v.a = 1; y[0] = v.a; v.b = vec2u(); let all = v;",
    "var v: array<u32, N>; v[FIRST] = 1; v[1u] = v[0]; y[0] = v[i];",
    "var v: array<u32, N>; v[i] = 1; y[0] = v[i];",
    "var v: array<u32, N>; for (var k = 0; k < N; k++) { v[k] = 1; } let all = v;",
    "var v: array<vec2u, N>; for (var k = 0; k < N; k++) { v[k].x = 1; } y[0] = v[1].x;",
    "var v: array<u32, N>; fill(&v); y[0] = v[1];",
    "var v: u32; put(&v); add(&v);",
    "var v: Pair; let p = &v; (*p).a = 1; y[0] = p.a;",
]


@pytest.mark.parametrize("statements", READ_EARLY + ASSIGNED_FIRST)
def test_a_loops_variable(dawn, monkeypatch, statements):
    text = module(f"for (var i = 0u; i < 2; i++) {{ {statements} }}")
    assert dawn.module_error(text) is None
    expected = ["'v' may be read"] * (statements in READ_EARLY)
    assert [message[:15] for message in messages(text)] == expected
    monkeypatch.setattr(assignment, "_MOST_SHORTCUTS", 0)
    assert [message[:15] for message in messages(text)] == expected


def test_a_variable_outside_any_loop_is_zeroed_once_and_that_is_enough():
    assert (
        messages(module("var v: u32; for (var i: u32; i < 2; i++) { v += i; } var w: u32; w++;"))
        == []
    )


TWO_HALVES = [
    "var a: Big; var b: Big;",
    "var a: Row; { var b: Row; }",
    "var a = Big(); var b = a;",
    "var a = Padded(); var b = a;",
    "var a = make(); var b = make();",
    "var a = bigs[0]; var b = bigs[1].words;",
    "let t = tile; var a = t; var b = t;",
    "var a = array<u32, 1100>(); var b = array(a);",
    "var a = array<u32, 1100>(); var b = array<vec2<u32>, 550u>();",
    "var a = array<Big, 1>(); var b = a[0];",
    "const N = 1100; var a = array<u32, N>(); var b = array<u32, N>();",
    "const N = 1100; var a: array<u32, N>; var b: array<u32, N>;",
]


@pytest.mark.parametrize("body", TWO_HALVES)
def test_function_memory_adds_up_however_it_is_declared(dawn, body):
    assert dawn.module_error(module(body)) is None
    (message,) = messages(module(body))
    assert f"'main' declares {9600 if 'Row' in body else 8800} bytes" in message


def test_the_limits_hold_to_the_byte_and_for_what_is_used():
    assert messages(module("var a: array<u32, 2048>; let b = a;")) == []
    assert len(messages(module("var a: array<u32, 2048>; var b = c;"))) == 1
    helper = "fn f(p: ptr<function, Big>) { var a = *p; var b = *p; }"
    assert messages(module("", helper)) == []
    assert "'f' declares 8800 bytes" in messages(module("var a: Big; f(&a);", helper))[0]

    private = "var<private> a: array<u32, 2048>; var<private> b = true; fn f() { b = false; }"
    assert messages(module("a[0] = 1;", private)) == []
    (message,) = messages(module("a[0] = 1; f();", private))
    assert "'main' uses 8196 bytes of private memory (a 8192 + b 4)" in message


def check_scans(text):
    """The scans must suspect all that the tree shows."""
    program, scope = analyse(text), Scope(Module(text), {})
    for name, body in scope.module.bodies.items():
        nodes = list(tree.walk(program.names.module_scope[name]))
        variables = [n for n in nodes if isinstance(n, tree.Variable) and n.keyword == "var"]
        scanned = hazards._VARIABLE.findall(body)
        assert [match[0] for match in scanned] == [v.name.text for v in variables], text
        total = sum(program.declared(variable).type.size for variable in variables)
        assert hazards.most_function_memory(scope, name, scanned) >= total, text

        loops = [n.body for n in nodes if isinstance(n, tree.Loop | tree.For | tree.While)]
        in_loops = {node for loop in loops for node in tree.walk(loop)}
        unset = {v.name.text for v in variables if v in in_loops and not v.initialiser}
        assert unset <= {suspect for suspect, _ in hazards.unset_in_loops(body)}, text


def test_the_scans_miss_nothing_in_random_functions():
    rng = random.Random(0)
    pieces = READ_EARLY + ASSIGNED_FIRST + TWO_HALVES
    pieces += [
        "var t = TABLE;",
        "var m = mat4x4f();",
        "var m = 2 * mat4x4f();",
        "let wait_for = 1;",
    ]
    openings = ("", "if c", "while c", "loop", "for (var j: u32; j < 2; j++)")

    def block(depth):
        parts = (
            f"{{ {rng.choice(pieces)} }}"
            if depth == 0
            else f"{rng.choice(openings)} {block(depth - 1)}"
            for _ in range(rng.randint(1, 2))
        )
        return f"{{ {rng.choice(('', 'let meanwhile = 1;'))} {' '.join(parts)} }}"

    for _ in range(150):
        check_scans(module(f"let i = 0u; {block(rng.randint(0, 2))}"))


def test_doppler_has_no_hazard_and_is_not_typed_to_find_that_out(monkeypatch):
    texts = [p.read_text("utf-8") for p in (needs.doppler() / "src/gpu/kernels").rglob("*.wgsl")]
    for text in texts:
        check_scans(text)
    monkeypatch.delattr(Scope, "program_of")
    assert [message for text in texts for message in messages(text)] == []


@pytest.mark.parametrize(
    ("statements", "more"),
    [
        ("var v: u32; y[0] = v" + " + v" * 3000 + ";", ""),
        ("var v: u32; " + "if c { " * 120 + "v++;" + " }" * 120, ""),
        ("var v: u32; v" + "[0]" * 3000 + " += 1;", ""),
        ("var v: Row; y[0] = " + "put(&v[" * 60 + "0" + "])" * 60 + " + v[1];", ""),
        ("var v: u32; var w: u32; f(&w); v++;", "fn f(p: ptr<function, u32>) { f(p); f(p); }"),
    ],
    ids=["sum", "blocks", "indices", "calls", "recursion"],
)
def test_extreme_code_meets_no_limit_of_pythons(statements, more):
    assert len(messages(module(f"loop {{ {statements} }}", more))) == 1


def test_a_build_warns_at_the_declaration_for_the_entries_that_it_builds(workspace):
    helper = "fn sum() -> f32 {\n  loop { // again\n    var s: f32;\n    return s;\n  }\n}\n"
    other = "@compute @workgroup_size(1) fn other() { }\n"
    workspace.write("kernels/a.wgsl", helper + other + kernel("sum()"))
    for _ in ("cold", "warm"):
        (warning,) = workspace.build().diagnostics
        place = [warning[key] for key in ("severity", "code", "line", "column")]
        assert place == ["warning", "portability", 3, 9]
    assert workspace.run("reflect", "kernels/a.wgsl", "--entry", "other", "--json").codes == []


@pytest.mark.parametrize(
    ("condition", "told"),
    [
        ("u < 0u", "always false"),
        ("u - 1 < 0", "always false"),
        ("y[u]>=0", "always true"),
        ("0 > u", "always false"),
        ("0u <= u", "always true"),
        ("u > 0xFFFFFFFFu", "always false"),
        ("f != f", "NaN"),
        ("!(f==f)", "NaN"),
        ("!(f <= f)", "NaN"),
        ("!(f < 0.0 || f >= 0.0)", "NaN"),
        ("!((f < 0.0) || (f > 0.0) || (f == 0.0) || c)", "NaN"),
        ("f < 0.0 || f > 0.0", None),
        ("f <= 0.0 || f >= 1.0", None),
        ("any(v.xy != v.xy)", "NaN"),
        ("v[y[u]] != v[y[u]]", "NaN"),
        *((fine, None) for fine in ("s < 0", "s - 1 >= 0", "u <= 0u", "u > 0", "f < 0", "u != u")),
        *((fine, None) for fine in ("u < FIRST", "(u << 0) > 1", "v.x != v.y", "f != f + 1")),
    ],
)
def test_comparisons_that_test_nothing(condition, told):
    body = f"let u = y[1]; let s = i32(u); let f = f32(u); let v = vec3(f); if {condition} {{}}"
    assert [told in message for message in messages(module(body))] == [True] * bool(told)


def test_a_function_typed_alone_has_the_hazards_that_it_has_in_its_module(monkeypatch):
    rng = random.Random(0)
    faults = [*TWO_HALVES, "let p = Pair(); _ = p.b.x < 0;", "_ = make().words[FIRST] >= 0u;"]
    texts = []
    for count in (1, 2, 3, 40):
        helpers = [f"fn h{i}() {{\n  {rng.choice(faults)}\n}}" for i in range(count)]
        texts.append(module("".join(f"h{i}();" for i in range(count)), "\n".join(helpers)))
    alone = [reflect_module(text, {})["hazards"] for text in texts]
    assert list(map(len, alone)) == [1, 2, 3, 40]
    monkeypatch.setattr(Scope, "program_of", lambda scope, _: (scope.program, 0))
    assert alone == [reflect_module(text, {})["hazards"] for text in texts]


def test_a_loop_over_nothing_is_no_mistake_but_one_that_cannot_end_is():
    assert messages(module("for (var k = 0u; k < 0u; k++) {}")) == []
    assert messages(module("for (var k = 9u; k >= 0u; k--) {}")) != []
