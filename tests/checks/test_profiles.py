"""Defining profiles, checking kernels against them, and the table."""

import json

import pytest

import needs
from support.workspace import kernel
from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import ConfigError
from wgslbuild.base.tomltext import TomlDocument
from wgslbuild.inputs.project.adapter_file import adapter_json
from wgslbuild.inputs.project.profiles import load_profiles
from wgslbuild.language.wgsl import builtins
from wgslbuild.webgpu.device import DEFAULT_LIMITS

STORAGE = "maxComputeWorkgroupStorageSize"
GREEDY = (
    "enable f16;\n"
    "override N = 4096;\n"
    "var<workgroup> tile: array<f32, N>;\n"
    "var<workgroup> flag: u32;\n"
    + "".join(f"@group(0) @binding({n}) var<storage> b{n}: u32;\n" for n in range(9))
    + "@compute @workgroup_size(32, 16) fn main() {\n"
    + "  tile[flag] = f32(b0 + b1 + b2 + b3 + b4 + b5 + b6 + b7 + b8);\n}\n"
)
BIG = f"""[profile.big]
features = ["shader-f16"]
[profile.big.limits]
{STORAGE} = 16400
maxStorageBuffersPerShaderStage = 9
maxComputeInvocationsPerWorkgroup = 512
"""


def profiles(config, adapter=None):
    return load_profiles(Cursor.root(TomlDocument(config, "wgslbuild.toml")), lambda _: adapter)


def test_a_profile_has_the_defaults_but_for_what_it_names():
    found = profiles(f"[profile.a]\nfeatures = ['subgroups-f16']\nlimits = {{ {STORAGE} = 1 }}")
    assert list(found) == ["webgpu-default", "webgpu-compat", "a"]
    assert found["a"].limits == {**DEFAULT_LIMITS, STORAGE: 1}
    assert found["a"].features >= {"subgroups", "shader-f16"}


@pytest.mark.parametrize(
    "adapter",
    [
        json.dumps({"maxStorageBuffersPerShaderStage": 10, "maxFuture": 1, "maxBindGroups": None}),
        json.dumps({"info": {}, "limits": {"maxStorageBuffersPerShaderStage": 10.0}}),
        adapter_json([], {"max-storage-buffers-per-shader-stage": 10, "max-native-thing": 1}),
    ],
    ids=["browser", "wrapped", "doctor"],
)
def test_an_adapters_file_is_the_base_of_a_profile(adapter):
    found = profiles(f"[profile.a]\nfile = 'a.json'\nlimits.{STORAGE} = 1", adapter)["a"]
    assert {name: n for name, n in found.limits.items() if n != DEFAULT_LIMITS[name]} == {
        "maxStorageBuffersPerShaderStage": 10,
        "maxStorageBuffersInVertexStage": 10,
        "maxStorageBuffersInFragmentStage": 10,
        STORAGE: 1,
    }


def test_a_captured_adapter_has_webgpus_feature_names():
    adapter = adapter_json({"subgroup", "shader-f16"}, {"max-bind-groups": 8})
    assert profiles("profile.a.file = 'a.json'", adapter)["a"].features == {
        "subgroups",
        "shader-f16",
    }


@pytest.mark.parametrize(
    ("setting", "adapter", "file", "said"),
    [
        ("limit = {}", None, "wgslbuild.toml", "did you mean 'limits'"),
        ("limits = { maxBindGroup = 8 }", None, "wgslbuild.toml", "did you mean 'maxBindGroups'"),
        ("limits = { maxBindGroups = -1 }", None, "wgslbuild.toml", "whole number"),
        ("limits = { maxBindGroups = true }", None, "wgslbuild.toml", "whole number"),
        ("limits = { maxBindGroups = inf }", None, "wgslbuild.toml", "whole number"),
        ("features = ['f16']", None, "wgslbuild.toml", "did you mean 'shader-f16'"),
        ("[profile.webgpu-compat]", None, "wgslbuild.toml", "is built in"),
        ("file = 'a.json'", "\n{}", "a.json", "for (const k in a.limits)"),
        ("file = 'a.json'", "\n[]", "a.json", "must be an object"),
        ("file = 'a.json'", '{\n"maxBindGroups": "4"}', "a.json", "whole number"),
        ("file = 'a.json'", '{\n"format": 2}', "a.json", "upgrade"),
        ("file = 'a.json'", '{\n"features": {}}', "a.json", "list of names"),
        ("file = 'a.json'", "{\nmaxBindGroups: 4}", "a.json", "not valid JSON"),
    ],
)
def test_a_faulty_profile(setting, adapter, file, said):
    with pytest.raises(ConfigError) as caught:
        profiles(f"[profile.a]\n{setting}", adapter)
    (fault,) = caught.value.diagnostics
    assert (fault.code, fault.file, fault.line) == ("config", file, 2)
    assert said in f"{fault.message} {fault.hint}"


def test_every_breach_warns_with_the_declarations_that_add_up_to_it(workspace):
    workspace.write("kernels/a.wgsl", GREEDY)
    result = workspace.build()
    assert (result.status, result.codes) == (0, ["limit"] * 3)
    storage, invocations, buffers = result.diagnostics
    assert storage["message"] == (
        "'main' needs 16400 bytes of workgroup storage (tile 16384 + flag 16); "
        f"WebGPU's default is 16384 ({STORAGE})"
    )
    assert (storage["line"], storage["notes"]) == (14, ["declared at kernels/a.wgsl:3, 4"])
    assert "512 invocations in a workgroup (32 x 16 x 1)" in invocations["message"]
    assert "9 storage buffers (b0, b1, b2, b3, b4, b5, b6, b7, b8)" in buffers["message"]


def test_a_chosen_profile_makes_errors_and_a_large_one_passes(workspace):
    workspace.write("kernels/a.wgsl", GREEDY)
    workspace.write("wgslbuild.toml", BIG)
    result = workspace.build("--profile", "webgpu-default")
    assert (result.status, result.codes) == (1, ["feature", "limit", "limit", "limit"])
    assert result.diagnostics[0]["line"] == 1
    result = workspace.build("--profile", "big", "--strict")
    assert (result.status, result.codes) == (0, [])


def test_each_listed_set_of_constants_is_checked(workspace):
    workspace.write("kernels/a.wgsl", GREEDY)
    sets = "overrides = [{ N = 8 }, { N = 5000 }, { N = 6000 }]"
    workspace.write("wgslbuild.toml", f"{BIG}[kernel.a]\nsource = 'a.wgsl'\n{sets}")
    (found,) = workspace.build("--profile", "big").diagnostics
    assert (
        "24016 bytes of workgroup storage (tile 24000 + flag 16) with N = 6000" in found["message"]
    )
    assert "with N = 5000" in found["notes"][1]


def test_a_declared_need_silences_the_default_warning_and_no_more(workspace):
    workspace.write("kernels/a.wgsl", GREEDY)
    limits = f"{STORAGE} = 16400, maxStorageBuffersPerShaderStage = 9"
    table = f"[kernel.a]\nsource = 'a.wgsl'\nrequires.limits = {{ {limits}, "
    workspace.write("wgslbuild.toml", table + "maxComputeInvocationsPerWorkgroup = 512 }")
    assert workspace.build("--strict").status == 0
    assert len(workspace.json("out/manifest.json")["entries"]["a.wgsl#main"]["requiredLimits"]) == 3
    assert workspace.build("--profile", "webgpu-default").codes.count("limit") == 3
    workspace.write("wgslbuild.toml", table + "maxComputeInvocationsPerWorkgroup = 300 }")
    (found,) = workspace.build().diagnostics
    assert "the kernel declares 300" in found["message"]


def test_what_is_unknown_does_not_pass_a_profile_in_silence(workspace, monkeypatch):
    # As if Dawn had gained a function that the front end lacks.
    monkeypatch.delitem(builtins._BY_COMPONENT, "sin")
    workspace.write("kernels/a.wgsl", kernel(size="u32(sin(1.0) * 200)"))
    with workspace.open(profiles=("webgpu-compat",)) as warm:
        (warning,) = warm.build().report.diagnostics
    assert (warning.severity, warning.code) == ("warning", "limit")
    assert "not checked against maxComputeInvocationsPerWorkgroup" in warning.message


def test_a_templates_breach_is_shown_at_the_templates_line(workspace):
    text = "{# one #}\n{# two #}\n" + kernel(size="{{ wg }}")
    workspace.write("templates/t.wgsl.jinja", text)
    workspace.write(
        "wgslbuild.toml", "[kernel.t]\ntemplate = 't.wgsl.jinja'\nmatrix.wg = [64, 256]"
    )
    result = workspace.build("--profile", "webgpu-compat")
    assert {(each["file"], each["line"], each["kernel"]) for each in result.diagnostics} == {
        ("templates/t.wgsl.jinja", 5, "t_256.wgsl")
    }


def test_the_table(workspace):
    workspace.write("kernels/greedy.wgsl", GREEDY)
    workspace.write("kernels/small.wgsl", kernel())
    workspace.write("kernels/unset.wgsl", "override N: u32;\n" + kernel(size="N"))
    workspace.write("wgslbuild.toml", BIG)
    result = workspace.run("profiles")
    assert result.status == 0
    assert result.out.splitlines() == [
        "entry             webgpu-default  webgpu-compat  big      needs",
        "greedy.wgsl#main  no              no             yes      "
        f"maxComputeInvocationsPerWorkgroup 512, {STORAGE} 16400, "
        "maxStorageBuffersPerShaderStage 9, shader-f16",
        "small.wgsl#main   yes             yes            yes",
        "unset.wgsl#main   unknown         unknown        unknown",
        "fit               1 of 3          1 of 3         2 of 3",
    ]
    assert not (workspace.root / "out").exists()

    workspace.write("phone.json", '{"maxComputeWorkgroupSizeX": 32}')
    workspace.write("kernels/broken.wgsl", kernel("nothing"))
    result = workspace.run("profiles", "--profile", "phone.json", "--json")
    assert (result.status, result.codes, len(result.report["entries"])) == (1, ["wgsl"], 3)
    assert result.report["entries"]["small.wgsl#main"] == {
        "phone.json": {"fits": False, "limits": {"maxComputeWorkgroupSizeX": 64}, "features": []}
    }


def test_a_warm_workspace_sees_a_profile_shrink(workspace):
    workspace.write("kernels/a.wgsl", GREEDY)
    with workspace.open(profiles=("big",)) as warm:
        workspace.write("wgslbuild.toml", BIG)
        assert warm.build().report.diagnostics == []
        workspace.write("wgslbuild.toml", BIG.replace("= 9", "= 8").replace('"shader-f16"', ""))
        assert [each.code for each in warm.build().report.diagnostics] == ["feature", "limit"]


def test_the_documented_snippet_captures_a_real_browser(workspace):
    chromium = needs.program("chromium", "chromium")
    from playwright.sync_api import sync_playwright

    manual = (needs.REPOSITORY / "docs/devices.md").read_text(encoding="utf-8")
    snippet = manual.split("```js")[1].split("```")[0].replace("copy(", "return (")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--enable-unsafe-webgpu"]
        )
        page = browser.new_page()
        page.goto(workspace.write("page.html", "").as_uri())
        captured = page.evaluate(f"async () => {{ {snippet} }}")
        browser.close()
    profile = profiles("profile.a.file = 'a.json'", json.dumps(captured))["a"]
    assert profile.limits[STORAGE] == captured["limits"][STORAGE]
    assert profile.limits != DEFAULT_LIMITS
    assert "subgroups" in profile.features


def test_language_features_are_checked_by_the_profiles_that_list_them(workspace):
    packed, pointers = "packed_4x8_integer_dot_product", "pointer_composite_access"
    workspace.write("kernels/a.wgsl", f"requires {pointers};\n" + kernel("f32(dot4U8Packed(1, 2))"))
    for name, listed in (("saved", [packed]), ("garbled", {})):
        adapter = {"limits": {STORAGE: 16384}, "wgslLanguageFeatures": listed}
        workspace.write(f"{name}.json", json.dumps(adapter))
    workspace.write(
        "wgslbuild.toml",
        f"""[profile]
        none = {{ wgslLanguageFeatures = [] }}
        saved = {{ file = "saved.json" }}
        both = {{ file = "saved.json", wgslLanguageFeatures = ["{pointers}"] }}
        unlisted = {{ file = "garbled.json" }}""",
    )
    fits = workspace.run("profiles", "--json").report["entries"]["a.wgsl#main"]
    lacking = {name: fit["features"] for name, fit in fits.items() if not fit["fits"]}
    assert lacking == {"none": [packed, pointers], "saved": [pointers]}

    errors = workspace.build("--profile", "none").diagnostics
    assert sorted((error["code"], error["line"]) for error in errors) == [
        ("feature", 1),
        ("feature", 4),
    ]
    assert workspace.build("--profile", "both").diagnostics == []
    entry = workspace.json("out/manifest.json")["entries"]["a.wgsl#main"]
    assert entry["requiredLanguageFeatures"] == [packed, pointers]
    with pytest.raises(ConfigError, match="no WGSL language feature"):
        profiles("[profile.a]\nwgslLanguageFeatures = ['subgroup_ids']")
