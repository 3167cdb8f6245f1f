import json

import pytest

import needs
from support.workspace import kernel

TILED = """override TILE: u32 = 8;
struct Params { count: u32, scale: vec3<f32> }
@group(0) @binding(0) var<uniform> params: Params;
var<workgroup> tile: array<f32, TILE * TILE>;
@compute @workgroup_size(TILE) fn main() { tile[0] = params.scale.x; }
@compute @workgroup_size(1) fn other() {}
"""


def bytes_by_set(result):
    pipelines = result.report["entries"]["main"]["pipelines"]
    return [(each["constants"], each["workgroupBytes"]) for each in pipelines]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_prints_the_reflection_and_writes_nothing(workspace, encoding):
    path = workspace.write("tiled é.WGSL", TILED.replace("\n", "\r\n").encode(encoding))
    result = workspace.run("reflect", path.name)
    assert (result.status, result.err) == (0, "")
    assert result.report["structs"]["Params"]["size"] == 32
    main = result.report["entries"]["main"]
    assert (main["workgroupSize"], main["workgroupBytes"], main["line"]) == ([8, 1, 1], 256, 5)
    assert [(each["name"], each["type"]) for each in main["bindings"]] == [("params", "uniform")]
    assert list(workspace.root.iterdir()) == [path]


def test_one_entry(workspace):
    workspace.write("a.wgsl", TILED)
    result = workspace.run("reflect", "a.wgsl", "--entry", "other", "--json")
    assert (result.report["ok"], list(result.report["entries"])) == (True, ["other"])
    result = workspace.run("reflect", "a.wgsl", "--entry", "mian")
    assert (result.status, result.out) == (1, "")
    assert "did you mean 'main'?" in result.err


def test_constants_from_flags_and_from_the_project(workspace):
    workspace.write("kernels/a.wgsl", TILED)
    workspace.write("wgslbuild.toml", '[kernel.a]\nsource = "a.wgsl"\noverrides = { TILE = 2 }')
    assert bytes_by_set(workspace.run("reflect", "kernels/a.wgsl")) == [({"TILE": 2}, 16)]
    flags = ("--constants", "TILE=4", "--constants", "TILE = 100")
    result = workspace.run("reflect", "kernels/a.wgsl", *flags)
    assert (result.status, bytes_by_set(result)) == (0, [({"TILE": 4}, 64), ({"TILE": 100}, 40000)])
    result = workspace.run("reflect", "kernels/a.wgsl", *flags, "--profile", "webgpu-default")
    assert (result.status, len(bytes_by_set(result))) == (1, 2)


@pytest.mark.parametrize(
    ("constants", "status", "message"),
    [
        ("TILE", 2, "NAME=VALUE"),
        ("TILE=NaN", 2, "NAME=VALUE"),
        ("TILES=4", 1, "did you mean 'TILE'"),
    ],
)
def test_bad_constants(workspace, constants, status, message):
    workspace.write("a.wgsl", TILED)
    result = workspace.run("reflect", "a.wgsl", "--constants", constants)
    assert (result.status, result.out) == (status, "")
    assert message in result.err


@pytest.mark.parametrize(
    "value",
    [
        "nothing",
        "1.0; } const = 1; fn f() { _ = 1",
        "(" * 5000 + "1.0" + ")" * 5000,
        " + ".join(["data[0]"] * 5000),
    ],
    ids=["undefined", "unparsable", "deep", "long"],
)
def test_invalid_wgsl_gets_the_compilers_error_and_no_reflection(workspace, value):
    workspace.write("a.wgsl", kernel(value))
    result = workspace.run("reflect", "a.wgsl", "--json")
    assert (result.status, "entries" in result.report) == (1, False)
    assert {(each["code"], each["engine"], each["line"]) for each in result.diagnostics} == {
        ("wgsl", "dawn", 4)
    }


def test_a_valid_module_past_our_limit_gets_the_limit(workspace):
    aliases = "".join(f"alias A{n + 1} = array<A{n}, 1>;\n" for n in range(130))
    workspace.write("a.wgsl", f"alias A0 = u32;\n{aliases}struct S {{ a: A130 }}")
    result = workspace.run("reflect", "a.wgsl")
    assert (result.status, result.out) == (1, "")
    assert "a.wgsl:130:7" in result.err
    assert "deeper than 128 levels" in result.err


def test_a_missing_file(workspace):
    result = workspace.run("reflect", "absent.wgsl", "--json")
    assert (result.status, result.codes, result.diagnostics[0]["file"]) == (
        1,
        ["input"],
        "absent.wgsl",
    )


def test_an_override_with_no_value_is_null_and_explained(workspace):
    workspace.write("a.wgsl", TILED.replace(" = 8", ""))
    result = workspace.run("reflect", "a.wgsl", "--entry", "main")
    assert (result.status, result.report["entries"]["main"]["workgroupBytes"]) == (0, None)
    assert "no value for TILE" in result.err


def test_the_manifest_has_the_same_facts(workspace):
    text = needs.shared("layouts/workgroup-variables.wgsl").read_bytes()
    workspace.write("kernels/a.wgsl", text)
    assert workspace.build().status == 0
    reflected = json.loads(workspace.run("reflect", "out/wgsl/a.wgsl").out)
    listed = workspace.json("out/manifest.json")["entries"]["a.wgsl#main"]
    assert reflected["entries"]["main"].items() <= listed.items()
    assert reflected["structs"] == listed["structs"]
