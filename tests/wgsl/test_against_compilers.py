"""Seeded random programs, with Dawn as the oracle, and naga for the offsets that it writes to."""

import random
import re

import pytest

from support.wgsl_generators import RandomProgram, random_expression, random_structs
from support.wgsl_oracle import groups_of, number_in
from wgslbuild.language.wgsl.reflection import reflect_module
from wgslbuild.language.wgsl.structs import structs_reached

BUFFER_BYTES = "more bytes of the buffer"
WORKGROUP_BYTES = "total use of workgroup storage"


@pytest.mark.parametrize("seed", range(4))
def test_struct_sizes_and_workgroup_bytes_match_dawn(dawn, seed):
    rng = random.Random(seed)
    for _ in range(15):
        declarations, structs = random_structs(rng, 4)
        for name in structs:
            stored = rng.choice((name, f"array<{name}>", "Tail"))
            text = f"""{declarations}
                struct Tail {{ head: atomic<u32>, rest: array<{name}> }}
                @group(0) @binding(0) var<storage, read_write> data: {stored};
                var<workgroup> one: {name};
                var<workgroup> ballast: array<u32, 4097>;
                @compute @workgroup_size(1) fn stored() {{ _ = &data; }}
                @compute @workgroup_size(1) fn local() {{ _ = one.m0; _ = ballast[0]; }}"""
            entries = reflect_module(text, {})["entries"]
            (binding,) = entries["stored"]["bindings"]
            error = dawn.pipeline_error(text, "stored", {}, groups_of([binding | {"minSize": 1}]))
            assert binding["minSize"] == number_in(error, BUFFER_BYTES), text
            error = dawn.pipeline_error(text, "local", {})
            assert entries["local"]["workgroupBytes"] == number_in(error, WORKGROUP_BYTES), text


@pytest.mark.parametrize("seed", range(4))
def test_used_bindings_and_workgroup_variables_match_dawn(dawn, seed):
    rng = random.Random(seed)
    counts = set()
    for _ in range(40):
        text = RandomProgram(rng).text
        constants = {"COUNT": rng.randint(1, 9)}
        entries = reflect_module(text, {"heavy": [constants]})["entries"]
        bindings = entries["main"]["bindings"]
        counts.add(len(bindings))
        assert dawn.pipeline_error(text, "main", {}, groups_of(bindings)) is None, text
        for left_out in bindings:
            fewer = groups_of([each for each in bindings if each is not left_out])
            assert dawn.pipeline_error(text, "main", {}, fewer), (left_out["name"], text)
        (pipeline,) = entries["heavy"]["pipelines"]
        needed = number_in(dawn.pipeline_error(text, "heavy", constants), WORKGROUP_BYTES)
        assert pipeline["requiredLimits"] == {"maxComputeWorkgroupStorageSize": needed}, text
    assert len(counts) > 3


@pytest.mark.parametrize("kind", ["int", "float", "i32", "u32", "f32", "f16", "bool"])
def test_const_expressions_have_dawns_values(dawn, kind):
    rng = random.Random(kind)
    declared = {"int": "i32", "float": "f32"}.get(kind, kind)
    valid = known = 0
    for _ in range(400):
        expression = random_expression(rng, kind, 2)
        text = f"enable f16; const c: {declared} = {expression}; override value = c;"
        value = reflect_module(text, {})["overrides"][0]["default"]
        if dawn.module_error(text):
            continue
        valid += 1
        if value is not None:
            known += 1
            error = dawn.module_error(f"{text} const_assert c == {str(value).lower()};")
            assert error is None, f"{expression} is not {value}"
    assert valid > 100
    assert known > 0.95 * valid


def test_override_expressions_have_dawns_values(dawn):
    rng = random.Random(0)
    names = {"u32": "U", "i32": "I", "f32": "F", "bool": "B"}
    compared = 0
    for _ in range(300):
        expression = random_expression(rng, rng.choice(("u32", "i32", "f32")), 2, names)
        text = f"""enable f16;
            override U = 5u; @id(7) override I: i32;
            override F: f32 = f32(U) / 2; override B = true;
            @compute @workgroup_size(u32({expression}) % 5003u + 300u) fn main() {{ _ = I; }}"""
        constants = {"7": rng.randint(-9, 9), rng.choice("UF"): 12.75, "B": rng.randint(0, 1)}
        (pipeline,) = reflect_module(text, {"*": [constants]})["entries"]["main"]["pipelines"]
        found = re.search(r"workgroup_size\((\d+), 1", dawn.pipeline_error(text, "main", constants))
        if found and pipeline["workgroupSize"][0] is not None:
            compared += 1
            assert pipeline["workgroupSize"][0] == int(found[1]), (expression, constants)
    assert compared > 150


HANDLES = [
    "sampler",
    "sampler_comparison",
    "texture_1d<i32>",
    "texture_2d<f32>",
    "texture_2d_array<u32>",
    "texture_3d<f32>",
    "texture_cube<f32>",
    "texture_cube_array<f32>",
    "texture_multisampled_2d<f32>",
    "texture_depth_2d",
    "texture_depth_2d_array",
    "texture_depth_cube",
    "texture_depth_cube_array",
    "texture_depth_multisampled_2d",
    "texture_storage_1d<r32uint, read_write>",
    "texture_storage_2d<rgba8unorm, write>",
    "texture_storage_2d<rg32float, read>",
    "texture_storage_2d<bgra8unorm, write>",
    "texture_storage_2d<rgba16float, read_write>",
    "texture_storage_2d_array<r16float, read>",
    "texture_storage_3d<rgba32sint, write>",
]


@pytest.mark.parametrize("handle", HANDLES)
def test_dawn_takes_a_handles_layout_with_exactly_its_features(dawn, handle):
    text = f"""alias Handle = {handle}; @group(0) @binding(0) var it: Handle;
        @compute @workgroup_size(1) fn main() {{ _ = it; }}"""
    entry = reflect_module(text, {})["entries"]["main"]
    groups, features = groups_of(entry["bindings"]), entry["requiredFeatures"]
    assert entry["bindings"][0]["wgslType"] == handle
    assert dawn.pipeline_error(text, "main", {}, groups, features) is None
    assert bool(dawn.pipeline_error(text, "main", {}, groups, [])) == bool(features)


def test_naga_writes_at_our_offsets_unless_we_say_that_it_mislays(naga):
    rng = random.Random(0)
    agreed = mislaid = 0
    for _ in range(60):
        declarations, structs = random_structs(rng, 3, aligned=0.25)
        declarations = declarations.replace("f16", "f32").replace("enable f32;", "")
        declarations = re.sub(r"(?<=\d)h\b", "f", declarations)
        writes = "".join(f"data.{name}{path} += 1;" for name, path in structs["S2"])
        text = f"""{declarations} @group(0) @binding(0) var<storage, read_write> data: S2;
            @compute @workgroup_size(1) fn main() {{ {writes} }}"""
        module = reflect_module(text, {})
        struct = module["structs"]["S2"]
        data = naga.run(text, struct["size"])
        written = [at for at in range(0, len(data), 4) if any(data[at : at + 4])]
        offsets = dict(zip((name for name, _ in structs["S2"]), written, strict=True))
        reached = structs_reached(module["entries"]["main"]["bindings"], module["structs"])
        faults = {
            name: fault for name, fault in module.get("mislaid", {}).items() if name in reached
        }
        if not faults:
            agreed += 1
            assert offsets == {each["name"]: each["offset"] for each in struct["members"]}, text
        elif list(faults) == ["S2"] and faults["S2"]["member"]:
            mislaid += 1
            assert offsets[faults["S2"]["member"]] == faults["S2"]["naga"], text
    assert agreed > 20
    assert mislaid > 2
