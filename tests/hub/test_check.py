"""`package check`, on the real compiler."""

import pytest

from support.hub_packages import PASS, SHADER, case, real_package, variant, write_package
from wgslbuild.packages.package import load_package

OWN_DECLARATIONS = """\
struct Params { count: u32 }
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;
""" + SHADER.partition("\n")[2]


def check(workspace, *flags, files=None, **changes):
    write_package(workspace.root / "pkg", files, **changes)
    return workspace.run("package", "check", "pkg", "--json", "--engine", "dawn", *flags)


def test_identity_checks_with_each_distinct_shader_compiled_once(workspace):
    result = workspace.run(
        "package", "check", real_package("Identity"), "--json", "--engine", "dawn", "--strict"
    )
    summary = result.report["package"]
    assert (result.status, summary["cases"], summary["unreached"]) == (0, 25, [])
    assert result.counts["validated"] == summary["shaders"] == 13
    assert [each["profiles"] for each in summary["unserved"]] == [["webgpu-default"]] * 4
    assert not list(workspace.root.iterdir())


def test_unreached_variants_and_unserved_cases_are_named(workspace):
    cases = [
        case(),
        case("half", "float16"),
        case("odd", shape=(3,)),
        case("bytes", "uint8", skipGpu={"category": "todo", "reason": "no uint8 yet"}),
        case("huge", requires={"limits": {"maxBufferSize": 2**40}}),
    ]
    variants = [variant("even", when=["size % 2 == 0"]), variant("long", when=["size > 99"])]
    result = check(workspace, files={"test.json": {"cases": cases}}, variants=variants)
    assert result.status == 0
    unreached, unserved = result.diagnostics
    assert (unreached["code"], unreached["variant"]) == ("unreached", "long")
    assert unreached["notes"][0] == "`size > 99` is false"
    assert (unserved["code"], unserved["file"]) == ("unserved", "pkg/test.json")
    assert "'odd'" in unserved["message"]
    named = [each["case"] for each in result.report["package"]["unserved"]]
    assert named == ["half", "odd", "bytes", "huge"]


def test_a_compiler_error_is_placed_in_the_include_once_for_all_cases(workspace):
    files = {
        "double.wgsl.jinja": '// {{ size }}\n{% include "body.jinja" %}',
        "body.jinja": SHADER.replace("x[id.x] + x", "x[id.x] + z"),
        "test.json": {"cases": [case(), case("half", "float16"), case("six", shape=(6,))]},
    }
    result = check(workspace, files=files)
    (found,) = result.diagnostics
    assert (result.status, found["code"], found["count"]) == (1, "wgsl", 3)
    assert (found["file"], found["line"], found["column"]) == ("pkg/body.jinja", 6, 25)
    assert found["params"] == {"case": "four", "profile": "webgpu-default"}


def test_a_shader_must_fit_only_the_profile_that_it_was_planned_for(workspace):
    workspace.write(
        "wgslbuild.toml",
        "[profile.big]\nlimits = { maxComputeInvocationsPerWorkgroup = 512,"
        " maxComputeWorkgroupSizeX = 512 }\n",
    )
    both = "--profile", "big", "--profile", "webgpu-default"
    adaptive = {
        "files": {
            "double.wgsl.jinja": SHADER.replace(
                "tunables.WG", "device.limits.maxComputeWorkgroupSizeX"
            )
        },
        "variants": [variant(step={"dispatch": {"x": 1}})],
    }
    result = check(workspace, *both, **adaptive)
    assert (result.diagnostics, result.counts["shaders"]) == ([], 2)
    for flags, status in ((both, 1), ((), 0)):
        result = check(workspace, *flags, tunables={"WG": {"default": 512}})
        assert (result.status, set(result.codes)) == (status, {"limit"})
        assert all("webgpu-default" in each["message"] for each in result.diagnostics)


def test_a_chosen_profile_decides_what_is_compiled(workspace):
    workspace.write("wgslbuild.toml", '[profile.wide]\nfeatures = ["subgroups"]\n')
    fast = variant("fast", {"shader": "broken.wgsl"}, requires={"subgroupMinSize": 32})
    changes = {"files": {"broken.wgsl": "fn"}, "variants": [variant(), fast]}
    assert check(workspace, "--profile", "wide", **changes).codes == ["wgsl"]
    result = check(workspace, "--profile", "webgpu-default", **changes)
    assert (result.diagnostics, result.report["package"]["unreached"]) == ([], ["fast"])


def test_an_unguarded_feature_and_an_oversized_intermediate(workspace):
    scratch = [{"id": "tmp", "dtype": "float32", "shape": "2 ** 26"}]
    files = {"double.wgsl.jinja": SHADER + "const ONE = 1h;\n"}
    changes = {"files": files, "variants": [variant(intermediates=scratch)]}
    result = check(workspace, "--profile", "webgpu-default", **changes)
    assert (result.status, sorted(result.codes)) == (1, ["feature", "limit"])


@pytest.mark.parametrize(
    ("old", "new", "code", "line"),
    [
        ("read> x", "read_write> x", "binding-type", 2),
        ("@binding(2)", "@binding(3)", "binding-missing", 4),
        ("count: u32", "count: u32, more: vec4<u32>", "uniform-size", 4),
        ("count: u32", "first: u32, count: u32", "uniform-field", 4),
        ("x: array<f32>", "x: array<f32, 5>", "binding-size", 2),
        ("{{ tunables.WG }}", "32", "workgroup-size", 7),
        ("fn main", "fn other", "pipeline", None),
    ],
)
def test_a_shader_must_agree_with_its_pass(workspace, old, new, code, line):
    result = check(workspace, files={"double.wgsl.jinja": OWN_DECLARATIONS.replace(old, new)})
    (found,) = result.diagnostics
    assert (result.status, found["code"], found.get("line")) == (1, code, line)
    assert found["file"] == "pkg/double.wgsl.jinja"


def test_faults_that_no_case_would_show_are_all_found_in_one_run(workspace):
    variants = [
        variant(),
        variant("typo", {"shader": "syntax.wgsl.jinja"}, when=["sise > 1"]),
        variant("gone", {"shader": "gone.wgsl.jinja"}),
    ]
    result = check(workspace, files={"syntax.wgsl.jinja": "\n{% if %}"}, variants=variants)
    errors = [each for each in result.diagnostics if each["severity"] == "error"]
    assert [each["file"] for each in errors] == ["pkg/manifest.json"] * 2 + [
        "pkg/syntax.wgsl.jinja"
    ]
    assert errors[0]["hint"] == "did you mean 'size'?"
    assert "gone.wgsl.jinja" in errors[1]["message"]


def test_cases_that_contradict_the_manifest_and_undefined_names_warn(workspace):
    wrong = case(bench={"metrics": [{"type": "gflops", "value": "args.n * 2"}]})
    wrong["outputs"]["y"]["shape"] = [2, 2]
    files = {"bench.json": {"cases": [wrong]}, "double.wgsl.jinja": "// {{ sise }}\n" + SHADER}
    result = check(workspace, files=files)
    assert (result.status, result.codes) == (0, ["case", "case", "template"])


def test_a_skipped_pass_is_not_compiled(workspace):
    skipped = {**PASS, "id": "tail", "shader": "tail.wgsl", "dispatch": {"x": "size % 4"}}
    files = {"tail.wgsl": "var<private> a: array<f32, {{ size % 4 }}>;"}
    result = check(workspace, files=files, variants=[variant(passes=[PASS, skipped])])
    assert (result.diagnostics, result.counts["shaders"]) == ([], 1)


def test_a_runaway_template_ends_the_check_with_its_limit(workspace):
    result = check(workspace, files={"double.wgsl.jinja": "\n{{ range(10 ** 12) }}"})
    (found,) = result.diagnostics
    assert (result.status, found["code"], found["line"]) == (1, "template", 2)
    assert "limit of 1,000,000 items" in found["message"]


def test_unknown_keys_and_kinds_are_kept_and_reported(workspace):
    new = case("new", warmup=3)
    new["inputs"]["x"]["data"] = {"kind": "perlin", "octaves": 2}
    old = case()
    old["inputs"]["x"]["data"] = {"kind": "cycle", "values": {"$ref": "#/fixtureArrays/a"}}
    suite = {"fixtureArrays": {"a": [1, 2]}, "cases": [new, old]}
    result = check(workspace, files={"test.json": suite})
    assert (result.status, result.codes) == (0, ["unsupported"] * 2)
    tests = load_package(workspace.root / "pkg").tests
    first, second = (each.inputs["x"] for each in tests.cases)
    assert (first.supported, first.data["octaves"]) == (False, 2)
    assert (second.supported, second.data["values"]) == (True, [1, 2])


def test_a_case_may_have_comments_anywhere_and_require_what_we_do_not_know(workspace):
    new = case(attrs={"$comment": "a"}, requires={"features": ["next"], "limits": {"maxNext": 1}})
    new["outputs"]["$comment"] = "b"
    result = check(workspace, files={"test.json": {"cases": [new]}})
    assert (result.status, result.codes) == (0, ["unsupported"] * 2)
    assert result.report["package"]["shaders"] == 1


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (case(tolerance=-1), "$.cases[0].tolerance must be a number from 0 up"),
        (case(shape=[10**300] * 20), "is past the limit of 64 dimensions, each 2**53 at most"),
        (case(shape=[1] * 65), "is past the limit of 64 dimensions"),
    ],
)
def test_impossible_numbers_in_a_case_are_refused(workspace, faulty, message):
    result = check(workspace, files={"test.json": {"cases": [faulty]}})
    errors = [each["message"] for each in result.diagnostics if each["severity"] == "error"]
    assert result.status == 1 and message in errors[0]


def test_a_source_folder_is_found_from_its_project_and_says_when_it_needs_one(workspace):
    root = workspace.root / "project"
    write_package(root / "kernels/pkg", {"double.wgsl.jinja": '{% include "shared.wgsl" %}'})
    workspace.write("project/templates/shared.wgsl", SHADER)
    command = ("package", "check", "--json", "--engine", "dawn")
    assert workspace.run(*command, "-C", "project", "kernels/pkg").status == 0
    result = workspace.run(*command, "project/kernels/pkg")
    assert result.status == 1 and "-C DIR" in result.diagnostics[0]["hint"]
