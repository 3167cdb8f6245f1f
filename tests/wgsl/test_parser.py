"""The syntax tree: its shape, its spans, recovery from half-typed code, and names."""

import pytest

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.names import Names
from wgslbuild.language.wgsl.parser import Parser, parse


def sources(text, kind, module=None):
    nodes = tree.walk(module or parse(text))
    return [text[node.start : node.end] for node in nodes if isinstance(node, kind)]


def bracketed(node, text):
    if isinstance(node, tree.Binary):
        return f"({bracketed(node.left, text)} {node.operator} {bracketed(node.right, text)})"
    if isinstance(node, tree.Unary):
        return f"({node.operator}{bracketed(node.operand, text)})"
    return text[node.start : node.end]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a - b - c * d", "((a - b) - (c * d))"),
        ("a < b || c >= d >> 1", "((a < b) || (c >= (d >> 1)))"),
        ("-*p.x[1] & ~b", "((-(*p.x[1])) & (~b))"),
        ("a--1", "(a - (-1))"),
        ("array<vec2<f32>,(4>>1)>()[0]>b", "(array<vec2<f32>,(4>>1)>()[0] > b)"),
    ],
)
def test_operators_group_as_specified(expression, expected):
    text = f"const c = {expression};"
    module = parse(text)
    assert not module.problems
    assert bracketed(module.declarations[0].initialiser, text) == expected


@pytest.mark.parametrize(
    ("statement", "kind"),
    [
        ("var<function> é: array<u32, 2>= array(1, 2);", tree.Variable),
        ("(*p).x[1] >>= 2u;", tree.Assignment),
        ("_ = &data;", tree.Assignment),
        ("*p--;", tree.Increment),
        ("g(1,);", tree.ExpressionStatement),
        ("if a {} else if (b) /* { */ {} else {}", tree.If),
        ("switch a { case 1, default, : {} case 2 { break; } }", tree.Switch),
        ("loop { continue; continuing { break if a; } }", tree.Loop),
        ("for (;;) {}", tree.For),
        ("for (var i = 0; i < n; i += 1) { discard; }", tree.For),
        ("@diagnostic(off, a.b) while a @diagnostic(off, c) {}", tree.While),
        ("const_assert 1 < 2;", tree.ConstAssert),
        ("return;", tree.Return),
    ],
)
def test_statements_have_their_kind_and_span(statement, kind):
    text = f"fn f() {{ ; {statement} }}"
    module = parse(text)
    assert not module.problems
    (node,) = module.declarations[0].body.statements
    assert (type(node), text[node.start : node.end]) == (kind, statement)


def test_a_body_that_is_not_wgsl_is_a_problem():
    text = "fn main() { this is ) not wgsl ( }"
    assert parse(text).problems[0] == ("expected an assignment or a call", 17, 19)


@pytest.mark.parametrize(
    "broken",
    [
        "fn",
        "fn f(a: ",
        "fn f(a: u32) ->",
        "fn f() { if a { let b = g(1, ",
        "fn f() { switch a { case ",
        "fn f() { for (var i = 0; i < ",
        "struct S { a: u32, b",
        "struct S { a: array<u32 }",
        "var<storage, ",
        "const a = (1 +",
        "@group(0) @binding(",
        "} ) nonsense {",
    ],
)
@pytest.mark.parametrize("after", ["@compute @workgroup_size(1) fn z() {}", "struct Z { a: u32 }"])
def test_a_half_typed_declaration_spares_its_neighbours(broken, after):
    text = f"const first = 1;\n{broken}\n{after}"
    module = parse(text)
    first, *_, last = module.declarations
    assert module.problems
    assert text[first.start : first.end] == "const first = 1;"
    assert text[last.start : last.end].endswith(after)


@pytest.mark.parametrize("typed", ["p.", "let a = p.", "g(1, p.", "if p.", "a[p.] = 1;"])
def test_a_member_that_is_not_typed_yet_is_in_the_tree(typed):
    text = f"fn f(p: S) {{\n{typed}\nlet next = 1; }}"
    module = parse(text)
    *_, access, member = tree.nodes_at(module, text.index("p.") + 2)
    assert (access.base.name, member.text) == ("p", "")
    assert sources(text, tree.Variable)[-1] == "let next = 1;"


def test_a_subclass_reads_paths_and_conditions():
    class Extended(Parser):
        paths = True

    text = """@if(a) enable f16; struct S { @if(b && !c) m: array<lib::T, lib::n::N> }
        fn f(@if(a) p: u32) { @elif(d) lib::g(); @else (*q) = 1; switch p { @if(e) default {} } }"""
    module = Extended(text).module()
    assert not module.problems
    assert len(sources(text, tree.Attribute, module)) == 6
    free = [use.name for use in Names(module).free]
    assert free == ["array", "lib::T", "lib::n::N", "u32", "lib::g", "q"]
    assert parse(text).problems


SHADOWS = """const a/*0*/ = 1;
fn f(a/*1*/: array<u32, a/*0*/>) {
    { let a/*2*/ = a/*1*/; _ = a/*2*/; }
    for (var a/*3*/ = a/*1*/; a/*3*/ < 1; a/*3*/++) { let a/*4*/ = a/*3*/; }
    loop { let a/*5*/ = a/*1*/.a; continuing { break if a/*5*/; } }
    _ = a/*1*/;
}
fn g() { _ = a/*0*/; }"""


def test_identifiers_resolve_through_scopes():
    module = parse(SHADOWS)
    names = Names(module)
    assert len(names.targets) == 11
    for use, declaration in names.targets.items():
        assert SHADOWS[use.end + 2] == SHADOWS[declaration.name.end + 2]
        assert names.visible_at(module, use.start)["a"] is declaration


def test_dropped_declarations_are_not_seen():
    module = parse("const a = 1; const a = 2; fn f() { let a = b; _ = a; }")
    first, second, function = module.declarations
    names = Names(module, dropped={first, function.body.statements[0]})
    assert (list(names.targets.values()), names.free) == ([second], [])
