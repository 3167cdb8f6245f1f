"""The WESL linker, without a build around it."""

import json
import random
import re

import pytest

import needs
from support.dialects import check_expansion_or_placed_error, damaged, error_of, expand, place_of
from wgslbuild.base.diagnostics import TransientError
from wgslbuild.language.dialects import expanding
from wgslbuild.language.dialects.wesl import Wesl
from wgslbuild.language.dialects.wesl.syntax import WeslParser
from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.lexer import plain_code, tokenise
from wgslbuild.language.wgsl.names import Names
from wgslbuild.language.wgsl.parser import parse


def declarations(text):
    """Apart from order, comments, blanks and trailing commas, on which linkers differ."""
    module = parse(text)
    assert module.problems == [], text
    code = plain_code(text)
    tokens = (" ".join(tokenise(code[node.start : node.end])) for node in module.declarations)
    return sorted(re.sub(r", (?=[})])", "", line) for line in tokens)


def suite(name):
    return json.loads(needs.shared(f"dialects/wesl-testsuite/{name}.json").read_text())


@pytest.mark.parametrize(
    ("name", "count"), [("importCases", 40), ("conditionalTranslationCases", 54)]
)
def test_the_specifications_suite(name, count):
    cases = suite(name)
    assert len(cases) == count
    for case in cases:
        files = {path.removeprefix("./"): text for path, text in case["weslSrc"].items()}
        assert declarations(expand("wesl", files)) == declarations(case["expectedWgsl"]), case


def test_the_specifications_import_syntax():
    for case in suite("importSyntaxCases"):
        assert bool(WeslParser(case["src"]).module().problems) == case.get("fails", False), case


def test_plain_wgsl_is_unchanged():
    text = "// note\nenable f16;\n\nfn min() {} /* kept */\nfn f() { min(); let n = 1lu; }"
    assert expand("wesl", {"k.wesl": text}) == text


def test_the_text_of_a_link():
    files = {
        "k.wesl": "// top\nimport super::lib::{twice as double};\n\n"
        "fn f() {\n  @if(A)\n  double(1);\n  @elif(B) double(2);\n  @else\n  double(3);\n}\n",
        "lib.wesl": "enable f16;\nfn unused() {}\n  @if(B)\n  fn twice(@if(A) a: u32, b: f16) {}\n",
    }
    assert expand("wesl", files, B=True, A=False) == (
        "enable f16;\n// top\n\nfn f() {\n  double(2);\n}\n\n  fn double(b: f16) {}\n"
    )


@pytest.mark.parametrize(
    ("root", "library", "expected"),
    [
        pytest.param(
            "fn f() { let g = 1; package::a::g(g); }",
            "fn g(n: i32) {}",
            "fn f() { let g0 = 1; g(g0); } fn g(n: i32) {}",
            id="a local hides no linked name",
        ),
        pytest.param(
            "fn f() { package::a::g(min(1, 2)); }",
            "fn g(n: i32) { min(); } fn min() {}",
            "fn f() { g(min(1, 2)); } fn g(n: i32) { min0(); } fn min0() {}",
            id="a library hides no built-in",
        ),
        pytest.param(
            "const min = package::a::m;",
            "const m = min(1, 2);",
            "const min0 = m; const m = min(1, 2);",
            id="the root hides no built-in",
        ),
        pytest.param(
            "import package::a::N as M; const N = 1; var<private> v = M + N;",
            "override N = 2;",
            "const N0 = 1; var<private> v = N + N0; override N = 2;",
            id="an override keeps its name",
        ),
        pytest.param(
            "@if(true) { const a = 1; @if(false) const b = 1; } @else { const a = 2; }",
            "",
            "const a = 1;",
            id="a group of declarations",
        ),
        pytest.param(
            "fn f() { @if(true) { @if(false) { let x = 1; } @else { let x = 2; } } _ = x; }",
            "",
            "fn f() { let x = 2; _ = x; }",
            id="a block whose local is used after it",
        ),
        pytest.param(
            "fn f(x: i32) { @if(true) { let x = 2; let abs = 1; } _ = abs(x); }",
            "",
            "fn f(x: i32) { { let x = 2; let abs = 1; } _ = abs(x); }",
            id="a block that only shadows",
        ),
        pytest.param(
            "import package::a::{b, c}; @compute@if(!c)fn f() {}",
            "@if(false) const b = 1; const c = 1;",
            "@compute fn f() {}",
            id="unused imports",
        ),
        pytest.param(
            "fn f() { package::a::g(); }",
            "diagnostic(off, a.b); @if(false) diagnostic(off, c); @else diagnostic(info, c);"
            "fn g() { h(N); } @diagnostic(error, c) fn h(n: i32) {} const N = 1;",
            "fn f() { g(); } @diagnostic(off, a.b) @diagnostic(info, c) fn g() { h(N); }"
            "@diagnostic(off, a.b) @diagnostic(error, c) fn h(n: i32) {} const N = 1;",
            id="a diagnostic directive holds for its module's functions",
        ),
    ],
)
def test_linking(root, library, expected):
    assert declarations(expand("wesl", {"k.wesl": root, "a.wesl": library})) == declarations(
        expected
    )


def test_packages_share_a_module_however_it_is_reached():
    files = {
        "app/src/x/k.wesl": "import util::deep; const a = deep::b::b+super::super::y::c+util::d;",
        "app/src/y.wesl": "const c = 1;",
        "../util/deep/b.wgsl": "const b = app::y::c + package::d;",
        "../util/package.wesl": "const d = 2;",
    }
    linker = Wesl([("app", "app/src"), ("util", "../util")])
    expected = "const a = b + c + d; const b = c + d; const c = 1; const d = 2;"
    assert declarations(expand(linker, files)) == declarations(expected)


def test_a_file_belongs_to_its_innermost_package_however_it_is_reached():
    files = {
        "k.wesl": "const a = package::util::b::b;",
        "util/b.wesl": "const b = package::c::c;",
        "util/c.wesl": "const c = 1;",
    }
    expected = "const a = b; const b = c; const c = 1;"
    assert declarations(expand(Wesl([("util", "util")]), files)) == declarations(expected)


def test_a_kernels_folder_inside_a_package_shares_its_modules(workspace):
    files = {
        "wgslbuild.toml": 'paths.kernels = "app/gpu/k"\n'
        'wesl.packages = { all = "app", app = "app/gpu", util = "util" }',
        "app/gpu/k/k.wesl": "var<private> own: i32;\n@compute @workgroup_size(1)\n"
        "fn main() { super::state::count++; package::add::add(); util::top(); }",
        "app/gpu/k/state.wesl": "var<private> count: i32;",
        "app/gpu/add.wesl": "fn add() { package::k::state::count++; package::k::k::own++; }",
        "util/package.wesl": "fn top() { all::gpu::k::state::count++; all::gpu::add::add(); }",
    }
    for name, text in files.items():
        workspace.write(name, text)
    assert workspace.build().diagnostics == []
    assert declarations((workspace.root / "out/wgsl/k.wgsl").read_text()) == declarations(
        "var<private> own: i32; var<private> count: i32;"
        "@compute @workgroup_size(1) fn main() { count++; add(); top(); }"
        "fn add() { count++; own++; } fn top() { count++; add(); }"
    )


def test_parameters_are_flags_and_constants():
    files = {"k.wesl": "import constants::N; @if(N && !OFF && !UNSET) const a = N * constants::M;"}
    text = expand("wesl", files, N=0, M="4u", OFF=False, UNUSED=1)
    assert declarations(text) == declarations("const a = N * M; const N = 0; const M = 4u;")


def test_places_survive_linking():
    files = {
        "k.wesl": "import package::a::g;\nconst h = 1;\nfn f() { g(constants::N); }",
        "a.wesl": "\n@if(false) fn g() {}\n@else fn g(n: i32) {\n  h(wrong); }\nfn h() {}",
    }
    assert place_of("wrong", "wesl", files, N=77) == ("a.wesl", 4, 5)
    assert place_of("h0", "wesl", files, N=77) == ("a.wesl", 4, 3)
    assert place_of("77", "wesl", files, N=77) == ("k.wesl", 3, 12)


LIBRARY = """const one = 1;
@if(X) const hidden = 1;
const twice = 1;
const twice = 2;
const broken = package::absent::x;
override SIZE = 1;
const stray = step(1, 2);
import package::k::shared_name;
const shared_name = 1;
const ambiguous = shared_name;
"""


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("\nimport package::b::x;\nconst c = x;", "k.wesl:2", "no file 'b.wesl'"),
        ("import package::a::{\n  one,\n  two};\nconst c = two;", "k.wesl:3", "not declare 'two'"),
        ("import package::a;\nconst c = a::two;", "k.wesl:2", "not declare 'two'"),
        ("import package::b;\nconst c = b::two;", "k.wesl:1", "no file 'b.wesl'"),
        ("const c = package::a::hidden;", "k.wesl:1", "with these flags"),
        ("const c = package::a::twice;", "a.wesl:4", "declared twice"),
        ("const c = package::a::broken;", "a.wesl:5", "no file 'absent.wesl'"),
        ("import package::a::one;\nimport x::one;\nconst c = one;", "k.wesl:2", "imported twice"),
        ("import package::a::one;\nconst one = 2;", "k.wesl:2", "both imported and declared"),
        ("import constants::N;\nconst N = 2;", "k.wesl:2", "both imported and declared"),
        ("const shared_name = package::a::ambiguous;", "a.wesl:9", "both imported and declared"),
        ("fn unused() {}\n@if(!A) fn unused() {}", "k.wesl:2", "declared twice"),
        ("override SIZE = package::a::SIZE;", "a.wesl:6", "also named 'SIZE'"),
        ("@compute fn step() { _ = package::a::stray; }", "a.wesl:7", "not imported here"),
        ("import package::a;\nconst c = a.one;", "k.wesl:1", "it is a module"),
        ("import constants;\nconst c = constants::N;", "k.wesl:2", "'N' has no value"),
        ("const c = other::x;", "k.wesl:1", "no package 'other'"),
        ("import other;\nconst c = other;", "k.wesl:1", "not as an item"),
        ("const c = super::super::x;", "k.wesl:1", "leaves the package"),
        ("\nconst c = constants::N;", "k.wesl:2", "'N' has no value"),
        ("\nimport package::{};", "k.wesl:2", "expected a name"),
        ("const a = 1;\n@else const b = 1;", "k.wesl:2", "does not follow"),
        ("@if(N > 1) const a = 1;", "k.wesl:1", "only flags"),
        ("@if() const a = 1;", "k.wesl:1", "one condition"),
        ("@if(A)\n@if(B) const a = 1;", "k.wesl:2", "not allowed here"),
        ("fn f() @if(A) {}", "k.wesl:1", "not allowed here"),
        ("{ const a = 1; }", "k.wesl:1", "need a condition"),
        pytest.param("@if(A) {" * 5000, "k.wesl:1", "nests deeper", id="deep groups"),
        pytest.param("import " + "a::{" * 5000, "k.wesl:1", "nests deeper", id="deep imports"),
    ],
)
def test_one_placed_error(text, place, message):
    error = error_of("wesl", {"k.wesl": text, "a.wesl": LIBRARY})
    assert f"{error.file}:{error.line}" == place
    assert message in error.message


@pytest.mark.parametrize(
    ("line", "use"),
    [("constants", "constants::N"), ("constants as c", "c::N"), ("constants::N", "N")],
)
def test_constants_are_imported_like_any_module(line, use):
    text = expand("wesl", {"k.wesl": f"import {line};\nconst a = {use};"}, N=4)
    assert declarations(text) == declarations("const N = 4; const a = N;")


def test_a_preprocessor_directive_gets_a_hint():
    assert "'@if'" in error_of("wesl", {"k.wesl": "#ifdef A\n#endif"}).hint


def test_long_chains_need_no_recursion():
    files = {f"m{n}.wesl": f"const c = package::m{n + 1}::c;" for n in range(1200)}
    files["m1200.wesl"] = f"@if({'A || ' * 3000} true) const c = 1;"
    assert expand("wesl", files).count("const") == 1201


NAMES = ["a", "b", "a0", "abs", "c"]


def random_project(rng):
    """Functions that each hold their own number, then call others by any kind of path."""
    modules = {module: rng.sample(NAMES, 3) for module in ("k", "m", "n")}
    numbers = {key: n for n, key in enumerate((m, f) for m in modules for f in modules[m])}
    files, calls = {}, {}
    for module, functions in modules.items():
        imports, bodies = [], []
        for function in functions:
            callees = rng.sample(sorted(numbers), rng.randint(0, 3))
            calls[numbers[module, function]] = [numbers[callee] for callee in callees]
            local = rng.choice([name for name in NAMES if name != "abs"])
            lines = [f"let {local} = {numbers[module, function]};", f"_ = {local};"]
            lines += ["_ = abs(1);"] * ("abs" not in functions)
            for other, name in callees:
                alias = f"i{len(imports)}"
                imports.append(f"import super::{other}::{name} as {alias};")
                options = [alias, f"package::{other}::{name}"]
                options += [name] * (other == module and name != local)
                lines.append(f"@if(!ON) absent::f(); @else {rng.choice(options)}();")
            bodies.append(f"fn {function}() {{ {' '.join(lines)} }}")
        files[f"{module}.wesl"] = "\n".join(imports + bodies)
    return files, calls


FRAGMENTS = [
    *("::", "{", "}", ";", ",", "(", "@if(A)", "@else ", "@elif(ON)", "import ", " as ", "super"),
    *("package", "constants", "/*", "//", "<", "é", "enable f16;", "override a = 1;", "@compute "),
]


def test_fuzz():
    rng = random.Random(14)
    outcomes = set()
    for _ in range(250):
        files, calls = random_project(rng)
        module = parse(check_expansion_or_placed_error("wesl", files, {"ON": True}))
        names = Names(module)
        assert not module.problems and len(names.module_scope) == len(module.declarations)
        number = {f: int(f.body.statements[0].initialiser.text) for f in module.declarations}
        for function in module.declarations:
            local, use, *rest = function.body.statements
            assert names.targets[use.value] is local, files
            assert all(s.value.callee in names.free for s in rest if type(s) is tree.Assignment)
            callees = [s.expression.callee for s in rest if type(s) is tree.ExpressionStatement]
            assert [number[names.targets[c]] for c in callees] == calls[number[function]], files
        file = rng.choice(list(files))
        files[file] = damaged(rng, files[file], FRAGMENTS)
        outcomes.add(check_expansion_or_placed_error("wesl", files, {"ON": True}) is None)
    assert outcomes == {True, False}


def test_the_time_limit_fires_on_imports_that_nothing_uses(monkeypatch):
    monkeypatch.setattr(expanding, "MAX_RENDER_SECONDS", -1)
    text = "".join(f"import package::a::c{n};" for n in range(300))
    with pytest.raises(TransientError, match="over the limit"):
        expand("wesl", {"k.wesl": text, "a.wesl": ""})
