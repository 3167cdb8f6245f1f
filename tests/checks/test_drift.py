import json

import pytest

from support.drift import check_drift
from wgslbuild.inputs.project.registry import parse_registry
from wgslbuild.language.wgsl.reflection import reflect_module

SHADER = """enable f16;
override WIDTH = 64;
struct Params { rows: u32, num_cols: u32, scale: f32, _pad0: u32, MORE }
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
@group(0) @binding(2) var<storage> unused: u32;
@compute @workgroup_size(WIDTH) fn main() { output[0] = params.scale; }"""
BINDINGS = [{"index": 0, "type": "uniform"}, {"index": 1, "type": "storage"}]


def uniforms(fields, size=64):
    """From `name:type:offset name:type:offset ...`."""
    listed = (field.split(":") for field in fields.split())
    return {
        "size": size,
        "fields": [{"name": n, "type": t, "offset": int(o)} for n, t, o in listed],
    }


def drift(shader=SHADER, more="", base=BINDINGS, **changes):
    variant = {"wgsl": "a.wgsl", "workgroup": [64], "requires": ["shader-f16"], **changes}
    operation = {
        "baseBindings": base,
        "baseUniforms": uniforms("rows:u32:0 numCols:u32:4 scale:f32:8", 16),
        "variants": {"v": variant},
    }
    registry = parse_registry(json.dumps({"operations": {"op": operation}}, indent=1), "r.json")
    sets = {"main": [variant.get("wgslOverrides", {})]}
    found = check_drift(registry, {"a.wgsl": reflect_module(shader.replace("MORE", more), sets)})
    assert all((each.variant, each.file) == ("op/v", "r.json") and each.line for each in found)
    return [(each.code, each.message.removeprefix("op/v: ")) for each in found]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"base": None},
        {"bindingsOverride": [{"index": 2, "type": "uniform"}, {"index": 9, "type": "storage"}]},
        {"requires": ["subgroups-f16"]},
        {"workgroup": [32, 1, 1], "wgslOverrides": {"WIDTH": 32}},
        {"shader": SHADER.replace("WIDTH = 64", "WIDTH: u32")},
    ],
)
def test_no_fault(changes):
    assert drift(**changes) == []


@pytest.mark.parametrize(
    ("changes", "code", "message"),
    [
        (
            {"bindingsOverride": [{"index": 1, "type": "read-only-storage"}]},
            "binding-type",
            "binding 1 ('output') is read-only-storage in the registry and storage in the shader",
        ),
        (
            {"base": BINDINGS[:1]},
            "binding-missing",
            "the shader uses binding 1 ('output') as storage, and the registry does not list it",
        ),
        (
            {"shader": SHADER.replace("(0) @binding(1)", "(1) @binding(1)")},
            "binding-missing",
            "the shader uses binding 1 of group 1 ('output') as storage, "
            "and the registry does not list it",
        ),
        (
            {"more": "bias: f32"},
            "uniform-size",
            "the uniform block is 16 bytes in the registry, and the shader's 'Params' needs 20",
        ),
        (
            {"wgslOverrides": {"WIDTH": 32}},
            "workgroup-size",
            "the workgroup is [64, 1, 1] in the registry and [32, 1, 1] in the shader",
        ),
        (
            {"requires": ["subgroups"]},
            "feature-undeclared",
            "the shader needs the feature 'shader-f16', and the registry requires 'subgroups'",
        ),
    ],
)
def test_one_fault_with_both_sides_values(changes, code, message):
    assert drift(**changes) == [(code, message)]


@pytest.mark.parametrize(
    ("fields", "more", "problems"),
    [
        ("m:u32:0 n:u32:4 alpha:f32:8", "", []),
        ("count:u32:0 rows:u32:4", "", []),
        ("_pad:f32:0 padding1:f32:4 extra:f32:12 beyond:f32:16", "", []),
        ("x:f32:16 y:f32:20 m:f32:40", "v: vec3f, a: array<vec4f, 2>", []),
        ("v:vec3f:16 m:mat2x2<f32>:32", "v: vec3<f32>, m: mat2x2f", []),
        ("k:u32:8", "", ["'k' (u32) at offset 8, where the shader reads 'scale' (f32)"]),
        ("pad_token:f32:0", "", ["where the shader reads 'rows' (u32)"]),
        ("numCols:u32:0 rows:u32:4", "", ["'num_cols' at offset 4", "'rows' at offset 0"]),
        ("bias:f32:12", "bias: f32", ["but the shader reads 'bias' at offset 16"]),
        ("y:u32:20", "v: vec3f", ["reads 'v' (vec3<f32>) from offset 16"]),
        ("v:vec2<f32>:16", "v: vec3f", ["reads 'v' (vec3<f32>)"]),
        ("n:u32:2", "", ["reads 'rows' (u32) from offset 0"]),
        ("dir:vec3f:20", "a: u32, v: vec3f", ["in a gap that the shader leaves for alignment"]),
    ],
)
def test_uniform_fields(fields, more, problems):
    found = drift(more=more, uniformsOverride=uniforms(fields))
    assert [code for code, _ in found] == ["uniform-field"] * len(problems)
    assert all(text.endswith(end) for (_, text), end in zip(found, problems, strict=True))


def test_of_two_uniform_blocks_the_one_with_the_registrys_names_is_compared():
    shader = SHADER.replace("(0) var<uniform>", "(3) var<uniform>").replace(
        "{ out", "{ _ = lut; out"
    )
    shader += "@group(0) @binding(0) var<uniform> lut: array<vec4f, 8>;"
    assert drift(shader, bindingsOverride=[{"index": 3, "type": "uniform"}]) == []
