"""The front end runs before Dawn has judged the text.

Reflection gives facts or a `ReflectionError`. The parser and typer give a tree and its problems.
"""

import json
import random
import re
import sys

import pytest

import needs
from support.wgsl_expressions import LOCALS, PRELUDE, RandomExpressions
from support.wgsl_generators import RandomProgram, random_expression, random_structs
from support.wgsl_typing import gaps
from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.entry_points import find_entry_points
from wgslbuild.language.wgsl.errors import MAX_NESTING, MAX_TYPE_NESTING, ReflectionError
from wgslbuild.language.wgsl.program import analyse
from wgslbuild.language.wgsl.reflection import reflect_module

PIECE = re.compile(r"\w+|\s+|.")
INTRUDERS = [
    *"{}()[]<>;:,.@=-*&!~\0\ud800é",
    *("/*", "*/", "//", ">>", "<<", "&&", "->", "0", "-1", "1e999", "0x", "1.5", "9" * 30, "true"),
    *("fn", "var", "const", "override", "struct", "alias", "enable", "diagnostic", "for", "let"),
    *("array", "array()", "array<>", "vec4", "vec2(1)", "mat2x2", "atomic", "bitcast", "sampler"),
    *("@align(0)", "@size(1)", "@id(1)", "@compute", "@workgroup_size()", "<storage>", "<>"),
    *(
        "if",
        "else",
        "switch",
        "case",
        "default",
        "loop",
        "continuing",
        "break",
        "return",
        "_",
        "::",
    ),
    *("ptr<function,u32>", "texture_2d<f32>", "subgroup_matrix_left<f32>", "buffer", "+=", "++"),
]


def mutated(rng, text, skew=3):
    pieces = PIECE.findall(text)
    words = [piece for piece in pieces if piece[0].isalnum()]
    # Reflection reads declarations in depth, and they come first, so `skew` favours the start.
    for _ in range(rng.randint(1, 3)):
        at = int(len(pieces) * rng.random() ** skew)
        new = rng.choice(([], [rng.choice(INTRUDERS)], [rng.choice(words)], pieces[at : at + 9]))
        pieces[at : at + rng.choice((0, 1, 1, 1, 5))] = new
    return "".join(pieces)


def fuzz(rng, texts, rounds):
    """How many mutants reflected. The others were refused properly."""
    reflected = 0
    for _ in range(rounds):
        text = mutated(rng, rng.choice(texts))
        names = re.findall(r"override (\w+)", text)
        constants = {name: rng.choice((0, -1, 2.5, True, 1e300, 10**400)) for name in names}
        find_entry_points(text)
        try:
            json.dumps(reflect_module(text, {"*": [{}, constants]}), allow_nan=False)
            reflected += 1
        except ReflectionError as error:
            assert 1 <= error.column <= len(text.split("\n")[error.line - 1]) + 1
    return reflected


def generated_programs(rng):
    texts = [RandomProgram(rng).text for _ in range(10)]
    texts += [random_structs(rng, 3, aligned=0.5)[0] for _ in range(10)]
    for kind in ("int", "float", "i32", "u32", "f32", "f16", "bool") * 10:
        texts.append(f"override value = {random_expression(rng, kind, 2)};")
    return texts


def test_mutants_of_real_kernels():
    paths = sorted((needs.doppler() / "src/gpu/kernels").rglob("*.wgsl"))
    texts = [re.sub("//.*", "", path.read_text(encoding="utf-8")) for path in paths]
    assert 200 < fuzz(random.Random(0), texts, 1500) < 1300


def test_mutants_of_generated_programs():
    rng = random.Random(0)
    assert 200 < fuzz(rng, generated_programs(rng), 4000) < 3800


def check_program(text):
    """Whatever the text, the tree is well formed and every question about it has an answer."""
    program = analyse(text, {"ou": -1, "value": 1e300})
    for node in tree.walk(program.tree):
        position = node.start
        for child in node.children():
            assert position <= child.start <= child.end <= node.end, text
            position = child.end
        if isinstance(node, tree.MemberAccess):
            assert not program.member_target(node) or node.member.text in program.member_choices(
                node
            )
    assert all(0 <= start <= end <= len(text) for _, start, end in program.problems)
    assert program.problems or not [gap for gap in gaps(text, program) if "no type" in gap], text
    assert (
        program.names.visible_at(program.tree, len(text) // 2).keys()
        >= program.names.module_scope.keys()
    )
    return program


def fuzz_programs(rng, texts, rounds, dawn):
    """How many mutants had problems. Dawn must refuse each of those."""
    faulty = 0
    for _ in range(rounds):
        text = mutated(rng, rng.choice(texts), skew=0.7)
        if rng.random() < 0.1:
            text = text[: rng.randrange(len(text) + 1)]
        if problems := check_program(text).problems:
            faulty += 1
            assert "\ud800" in text or "\0" in text or dawn.module_error(text), (problems, text)
    return faulty


def generated_bodies(rng):
    generator = RandomExpressions(rng)
    texts = []
    while len(texts) < 60:
        text = f"{PRELUDE} fn f() {{ {LOCALS} let x = {generator.operation()}; }}"
        if not analyse(text).problems:
            texts.append(text)
    return texts + [RandomProgram(rng).text for _ in range(30)]


def test_the_typer_on_mutants_of_generated_programs(dawn):
    rng = random.Random(0)
    assert 500 < fuzz_programs(rng, generated_bodies(rng), 1000, dawn) < 950


def test_the_typer_on_mutants_of_real_kernels(dawn):
    paths = sorted((needs.doppler() / "src/gpu/kernels").rglob("*.wgsl"))
    texts = [re.sub("//.*", "", path.read_text(encoding="utf-8")) for path in paths]
    assert 150 < fuzz_programs(random.Random(0), texts, 300, dawn) < 290


@pytest.mark.parametrize(
    ("text", "message", "line", "column"),
    [
        ("const a = 1;\nfn b() {\n  {}", "this '{' is never closed", 2, 8),
        ("const a = 1;\n }", "expected a declaration", 2, 2),
        ("struct S {\n  a u32 }", "expected ':'", 2, 5),
        ("const é = ;", "expected an expression", 1, 11),
        ("const a = 1", "expected ';'", 1, 12),
        ("const a = 1;\nconst a = 2;", "'a' is declared twice", 2, 7),
        ("alias A = array<S, 2>;\nstruct S { a: A }", "'S' depends on itself", 2, 8),
    ],
)
def test_errors_have_a_place(text, message, line, column):
    with pytest.raises(ReflectionError) as caught:
        reflect_module(text, {})
    assert (str(caught.value), caught.value.line, caught.value.column) == (message, line, column)


def width_of(declarations):
    text = f"{declarations} @compute @workgroup_size(N) fn main() {{}}"
    return reflect_module(text, {})["entries"]["main"]["workgroupSize"][0]


@pytest.mark.parametrize(("start", "end"), [("(", ")"), ("abs(", ")"), ("ONES[", "]")])
def test_expressions_nest_as_deep_as_dawn_allows(dawn, start, end):
    def nested(depth):
        return f"const ONES = array(1, 1); const N = {start * depth}1{end * depth};"

    assert width_of(nested(MAX_NESTING - 1)) == 1
    for depth in (MAX_NESTING, 20_000):
        assert dawn.module_error(nested(depth))
        with pytest.raises(ReflectionError, match="nests deeper than 128"):
            width_of(nested(depth))


@pytest.mark.parametrize("user", ["struct S {{ a: array<{}, 1> }}", "override o: array<{}, 1>;"])
def test_types_nest_to_a_stated_limit(user):
    aliases = "".join(f"alias A{n + 1} = array<A{n}, 1>;" for n in range(MAX_TYPE_NESTING))
    text = f"alias A0 = u32; {aliases}"
    assert reflect_module(text + user.format(f"A{MAX_TYPE_NESTING - 1}"), {})
    with pytest.raises(ReflectionError, match="nests deeper than 128"):
        reflect_module(text + user.format(f"A{MAX_TYPE_NESTING}"), {})


@pytest.mark.parametrize(
    ("start", "middle", "end"),
    [
        ("{", "", "}"),
        ("if true {} else {", "", "}"),
        ("for (;;) {", "break;", "}"),
        ("switch 1 { default {", "", "}}"),
        ("loop { continuing {", "", "}}"),
    ],
)
def test_statements_nest_at_least_as_deep_as_dawn_allows(dawn, start, middle, end):
    def nested(depth):
        return f"fn f() {{ {start * depth}{middle}{end * depth} }} const after = 1;"

    deepest = (MAX_NESTING - 2) // (2 if "loop" in start else 1)
    assert not analyse(nested(deepest)).problems
    for depth in (MAX_NESTING, 3000):
        assert dawn.module_error(nested(depth))
        program = analyse(nested(depth))
        assert program.problems[0].message == "the code nests deeper than 128 levels"
        assert "after" in program.names.module_scope


def test_inferred_types_nest_to_the_stated_limit():
    text = "const a0 = 1;" + "".join(f"const a{n + 1} = array(a{n}, a{n});" for n in range(200))
    (problem,) = analyse(text).problems
    assert (problem.message, text[problem.start :][:10]) == (
        "the type nests deeper than 128 levels",
        "array(a128",
    )


def repeated(piece, count):
    return "".join(piece.replace("#", str(n)).replace("$", str(n + 1)) for n in range(count))


# `[...]` is repeated, with `#` counting up and `$` one ahead of it.
GROWING = [
    "fn f(x: u32) { _ = x[ + x]; }",
    "fn f(x: vec2u) { _ = [- ]x[.yx]; }",
    "fn f() { let a0 = 1; [let a$ = a#;] }",
    "fn f() { if true {} [else if false {}] }",
    "fn f() { switch 1 { [case #: {}] } }",
    "[const c# = c$ + 1;]",
    "[const c# = c$ + c0;]",
    "[const c# = 1;] const all = array([c#,]); fn f(i: u32) { [_ = all;] }",
    "[fn f#() { f$(); }]",
    "struct S { [m#: u32,] } const s = S([#,]); fn f() { [_ = s.m#; _ = S(1);] }",
    "fn f([p#: u32,]) { [f(p#);] }",
    "fn f() { [(] }",
    "fn f() { [a < ] }",
    "fn f() { [@a ] }",
    "[fn f() { if a {]",
    "[struct S { a: ]",
]


def grown(pattern, count):
    return re.sub(r"\[(.*?)\]", lambda match: repeated(match[1], count), pattern)


@pytest.mark.parametrize("pattern", GROWING)
def test_work_is_linear_in_the_text_and_needs_no_recursion(pattern):
    def calls(count):
        text, events = grown(pattern, count), []
        sys.setprofile(lambda *_: events.append(None))
        try:
            analyse(text)
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(1200) < 4.3 * calls(300)


LONG = 5000


def chain(link):
    return "".join(link.format(n, n + 1) for n in range(LONG))


@pytest.mark.parametrize(
    ("declarations", "width"),
    [
        (f"const N = {' + '.join('1' * LONG)};", LONG),
        (f"const N = {'- ' * LONG}1;", 1),
        (f"const N = vec2(1){'.xy' * LONG}.x;", 1),
        (chain("const c{} = c{} + 1;") + f"const c{LONG} = 0; const N = c0;", LONG),
        (chain("override c{} = c{};") + f"override c{LONG} = 2; override N = c0;", 2),
        (chain("alias T{} = T{};") + f"alias T{LONG} = u32; const N = T0(3);", 3),
        (
            chain("struct S{0} {{ a: S{1}, b: S{1}, n: u32 }}")
            + f"struct S{LONG} {{ @align(8) a: u32 }} const N = S0().a.b.n + 1;",
            1,
        ),
    ],
    ids=["sum", "prefixes", "swizzles", "consts", "overrides", "aliases", "structs"],
)
def test_length_needs_no_recursion(declarations, width):
    assert width_of(declarations) == width


def test_long_call_chains_and_deep_blocks_need_no_recursion():
    text = f"""{chain("fn f{}() {{ f{}(); }}")}
        @group(0) @binding(0) var<storage> data: u32;
        fn f{LONG}() {"{" * LONG} let data = data; {"}" * LONG}
        @compute @workgroup_size(1) fn main() {{ f0(); }}"""
    assert reflect_module(text, {})["entries"]["main"]["bindings"][0]["name"] == "data"


@pytest.mark.parametrize("piece", ["@compute ", "/*", "a<", "0x0", "{", "fn ", ". ", "1e"])
def test_a_megabyte_of_garbage_is_refused(piece):
    """Anything quadratic in the text would not finish."""
    text = "const x = " + piece * (2**20 // len(piece)) + " ("
    assert find_entry_points(text) == []
    with pytest.raises(ReflectionError):
        reflect_module(text, {})
