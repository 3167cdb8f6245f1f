"""WESL across modules and packages: visibility, re-exports, wildcards, wesl.toml and npm."""

import json
import os

import pytest

from support.dialects import check_expansion_or_placed_error
from wgslbuild.base.diagnostics import InputError
from wgslbuild.language.dialects.wesl import Wesl

BINDING = "@group(0) @binding(0) "
LIBRARY = {
    "a.wesl": "public const one = 1; const two = 2; private const three = 3;\n"
    "struct S { x: u32 } public const clash = 4;",
    "b.wesl": "public import super::a::one as uno; public import super::a::one; const clash = 5;"
    "import super::a::two;",
    "ring.wesl": "public import super::ring2::x;",
    "ring2.wesl": "public import super::ring::x;",
    "lib/new.wesl": "@!wildcardable; public const open = shut; const shut = 6;",
    "lib/plain.wesl": "public const p = 7;",
    "lib/old.wesl": f"const o = 8; {BINDING}var<uniform> u: f32;",
    "lib/star.wesl": "import far::w::*; public const s = w;",
    "far/w.wesl": "@!wildcardable; public const w = 9;",
    "lib/pass.wesl": f"{BINDING}public var<uniform> data: f32;\n"
    "@fragment public fn run() { _ = data; }\n"
    "@id(3) public override gain = 1.0; public override need: f32;",
}
LINKER = Wesl([("lib", "lib"), ("far", "far")])


def link(root):
    files = {"k.wesl": root} | LIBRARY
    text, warnings = LINKER.expand("k.wesl", {}, files.get)
    assert check_expansion_or_placed_error(LINKER, files, {}) == text
    return " ".join(text.split()), [warning.message for warning in warnings]


@pytest.mark.parametrize(
    ("root", "expected"),
    [
        ("private const c = package::a::two;", "const c = two; const two = 2;"),
        ("fn f() { let private = 1; }", "fn f() { let private = 1; }"),
        ("const c = lib::new::open;", "const c = open; const open = shut; const shut = 6;"),
        ("const c = lib::old::o;", "const c = o; const o = 8;"),
        ("const c = package::b::uno + package::a::one;", "const c = one + one; const one = 1;"),
        ("import package::{a::one, b::one}; const c = one;", "const c = one; const one = 1;"),
        ("import package::a::*; const c = two + three;", "const c = two + three; const two = 2;"),
        ("import package::{a::*, b::*}; const c = one;", "const c = one; const one = 1;"),
        ("import package::a::{one, *}; const c = one;", "const c = one; const one = 1;"),
        ("import lib::new::*; const c = shut;", "const c = shut;"),
        ("@if(false) import absent::*; const c = 1;", "const c = 1;"),
        ("import package::a; const a = a::one;", "const a = one; const one = 1;"),
        (
            "@diagnostic(off, unsupported_wildcard) import lib::plain::*; const c = p;",
            "const c = p; const p = 7;",
        ),
        (
            "import package::a::*; @diagnostic(off, wildcard_shadow) const one = 0;",
            "const one = 0;",
        ),
        (
            "import package::a::*; diagnostic(off, wildcard_shadow); const one = 0;",
            "const one = 0;",
        ),
        (
            "public import lib::pass::{run as main, data as input};",
            f"@fragment fn main() {{ _ = input; }} {BINDING}var<uniform> input: f32;",
        ),
        ("public import lib::pass::gain as g;", "@id(3) override g = 1.0;"),
        ("fn f() { _ = lib::pass::gain; }", "fn f() { _ = gain0; } override gain0 = 1.0;"),
        ("fn f() { _ = lib::old::u; }", f"fn f() {{ _ = u; }} {BINDING}var<uniform> u: f32;"),
        (
            "public alias A = array<package::a::S, 2>;",
            "alias A = array<S, 2>; struct S { x: u32 }",
        ),
    ],
)
def test_links(root, expected):
    assert link(root) == (expected, [])


@pytest.mark.parametrize(
    ("root", "message"),
    [
        ("import package::a::gone;", "does not declare 'gone'"),
        ("import package::gone::x;", "no file 'gone.wesl'"),
        ("import gone::x;", "no package 'gone'"),
        ("import package::gone::*;", "no file 'gone.wesl'"),
        ("import package::{a::clash, b::clash};", "imported twice"),
        ("import package::a::*; const two = 0;", "hides the one that a wildcard imports"),
        ("import package::a::*; import package::b::clash;", "hides the one"),
        ("@!wildcardable; fn clamp() {}", "hides WGSL's own 'clamp'"),
    ],
)
def test_one_warning(root, message):
    (warning,) = link(root)[1]
    assert message in warning


@pytest.mark.parametrize(
    ("root", "file", "message"),
    [
        ("const c = package::a::three;", "k.wesl", "private to its module"),
        ("const c = lib::new::shut;", "k.wesl", "private to its package"),
        ("const c = package::b::two;", "k.wesl", "does not declare 'two'"),
        ("public import package::a::two;", "k.wesl", "cannot be re-exported"),
        ("public import package::a;", "k.wesl", "it is a module"),
        ("public import package::a::*;", "k.wesl", "no wildcard"),
        ("private import package::a::one;", "k.wesl", "expected a named declaration"),
        ("public const_assert true;", "k.wesl", "expected a named declaration"),
        ("import *;", "k.wesl", "expected a name"),
        ("@!wildcard;", "k.wesl", "no module attribute"),
        ("const c = package::ring::x;", "ring.wesl", "form a cycle"),
        ("import package::{a::*, b::*}; const c = clash;", "k.wesl", "ambiguous"),
        ("import lib::plain::*;", "k.wesl", "not @!wildcardable"),
        ("const c = lib::star::s;", "lib/star.wesl", "from another package"),
        ("public import lib::pass::run;", "lib/pass.wesl", "the binding 'data'"),
        ("fn f() { _ = lib::pass::need; }", "k.wesl", "the override 'need'"),
        ("public import lib::pass::{gain, gain as g};", "k.wesl", "already knows this as 'gain'"),
        ("@fragment private fn f() {}", "k.wesl", "a private entry point"),
        (f"{BINDING}private var<uniform> u: f32;", "k.wesl", "a private binding"),
        ("alias B = package::a::S; public alias A = B;", "k.wesl", "more visible than"),
    ],
)
def test_one_error(root, file, message):
    with pytest.raises(InputError) as raised:
        link(root)
    (error,) = raised.value.diagnostics
    assert (error.file, message in error.message) == (file, True), error


def kernel(expression):
    return f"@compute @workgroup_size(1) fn main() {{ _ = {expression}; }}"


def build(workspace, files):
    for name, text in files.items():
        workspace.write(name, text if isinstance(text, str) else json.dumps(text))
    found = workspace.build().diagnostics
    return [(d["severity"], d["file"], d["line"], d["message"]) for d in found]


def output(workspace, name="k.wgsl"):
    return (workspace.root / "out/wgsl" / name).read_text()


def test_a_roots_binding_keeps_its_name_or_the_build_says_why_not(workspace):
    root = f"{BINDING}var<uniform> step: f32;\n" + kernel("step + package::a::f()")
    files = {"kernels/k.wesl": root, "kernels/a.wesl": "fn f() -> f32 { return step; }"}
    files["kernels/a.wesl"] += "const step = 1.0;"
    assert build(workspace, files) == []
    assert "var<uniform> step:" in output(workspace)
    (warning,) = build(workspace, {"kernels/a.wesl": "fn f() -> f32 { return step(0.0, 1.0); }"})
    assert warning[:3] == ("warning", "kernels/k.wesl", 1)
    assert "the binding 'step' cannot keep its name" in warning[3]


def test_a_root_may_only_gather_entry_points(workspace):
    files = {
        "kernels/k.wesl": "public import super::a::main as first;",
        "kernels/a.wesl": kernel("package::prelude::one").replace("fn", "public fn"),
        "kernels/prelude.wesl": "public import super::numbers::one;",
        "kernels/numbers.wesl": "public const one = 1;",
    }
    assert build(workspace, files) == []
    digests = json.loads((workspace.root / "digests/kernel-ref-digests.json").read_text())
    assert set(digests) == {"a.wgsl#main", "k.wgsl#first"}


def test_wesl_toml_gives_the_root_and_the_dependencies(workspace):
    files = {
        "wgslbuild.toml": 'paths.kernels = "gpu/compute"',
        "wesl.toml": 'edition = "2026_pre"\nroot = "./gpu"\n'
        '[dependencies]\nmine = { path = "libs/mine" }',
        "gpu/compute/k.wesl": kernel("package::shared::one + mine::two"),
        "gpu/shared.wesl": "const one = 1;",
        "libs/mine/wesl.toml": 'edition = "2026_pre"\ndependencies.deep = { path = "../deep" }',
        "libs/mine/shaders/package.wesl": "public const two = deep::d::d;",
        "libs/deep/wesl.toml": 'edition = "2026_pre"\nroot = "."',
        "libs/deep/d.wesl": "public const d = 2;",
    }
    assert build(workspace, files) == []
    assert build(workspace, {"libs/deep/d.wesl": "const d = 2;"}) == [
        ("warning", "libs/mine/shaders/package.wesl", 1, "'d' is private to its package")
    ]
    assert build(workspace, {"gpu/compute/k.wesl": kernel("deep::d::d")}) == [
        ("error", "gpu/compute/k.wesl", 1, "there is no package 'deep'")
    ]
    changes = {"wesl.toml": 'root = "gpu"\nexclude = ["**/old"]', "gpu/old/a.wesl": "const a = 1;"}
    (warning,) = build(workspace, changes | {"gpu/compute/k.wesl": kernel("package::old::a::a")})
    assert warning[:2] == ("warning", "gpu/old/a.wesl")
    for wrong in ('\nroot = "/gpu"', "\ndependencies = 1", "\nroot ="):
        assert build(workspace, {"wesl.toml": wrong})[0][:3] == ("error", "wesl.toml", 2)


def bundle(modules):
    pairs = "".join(f"    {json.dumps(k)}:\n      {json.dumps(v)},\n" for k, v in modules.items())
    return f'throw "never run";\nexport default {{\n  modules: {{\n{pairs}  }},\n}};'


NPM = {
    "package.json": {"dependencies": {"@me/noise-wgsl": "1"}},
    "node_modules/@me/noise-wgsl/package.json": {
        "name": "@me/noise-wgsl",
        "exports": {"./*": {"types": "./a.d.ts", "import": "./dist/*/weslBundle.js"}},
    },
    "node_modules/@me/noise-wgsl/dist/a/b/weslBundle.js": bundle(
        {"a/b.wesl": '// "é"\nconst b = me__noise_wgsl::c::c + seed::s;'}
    ),
    "node_modules/@me/noise-wgsl/dist/c/weslBundle.js": bundle({"c.wesl": "const c = 3;"}),
    "node_modules/seed/package.json": {"exports": {".": {"import": "./dist/weslBundle.js"}}},
    "node_modules/seed/dist/weslBundle.js": bundle({"./lib.wgsl": "const s = 4;"}),
}


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({}, "me__noise_wgsl"),
        ({"wesl.toml": 'dependencies = "auto"'}, "me__noise_wgsl"),
        (
            {"wesl.toml": 'package-manager = "bun"\ndependencies.me__noise_wgsl = "1"'},
            "me__noise_wgsl",
        ),
        ({"wesl.toml": 'dependencies.n = { package = "@me/noise-wgsl" }'}, "n"),
        ({"wgslbuild.toml": 'wesl.packages.n = "node_modules/@me/noise-wgsl"'}, "n"),
    ],
)
def test_libraries_from_npm(workspace, files, name):
    assert build(workspace, NPM | files | {"kernels/k.wesl": kernel(f"{name}::a::b::b")}) == []
    assert "const c = 3;" in output(workspace) and "const s = 4;" in output(workspace)


def test_a_fault_in_a_bundle_is_shown_on_its_string(workspace):
    file = "node_modules/seed/dist/weslBundle.js"
    build(workspace, NPM | {"kernels/k.wesl": kernel("seed::s")})
    for text in ("const s = wrong;", "const s = package::wrong;", "const s = ;"):
        assert build(workspace, {file: bundle({"lib.wgsl": text})})[0][:3] == ("error", file, 5)


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_a_linked_package_finds_its_dependencies_beside_its_real_folder(workspace):
    store = "node_modules/.pnpm/noise@1/"
    files = {store + name: text for name, text in NPM.items() if name != "package.json"}
    build(workspace, files | {"kernels/k.wesl": kernel("noise::a::b::b")})
    link = workspace.root / "node_modules/noise"
    link.symlink_to(workspace.root / store / "node_modules/@me/noise-wgsl")
    assert build(workspace, {}) == []
