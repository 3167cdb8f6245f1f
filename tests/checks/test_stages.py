"""Render stages: their interface, their limits, and compatibility mode's rules."""

import itertools
import json
import random
import re
from collections import Counter

import pytest

import needs
import wgslbuild
from wgslbuild.base.child import Child
from wgslbuild.building.checks.fit import fit
from wgslbuild.building.checks.stages import mismatches
from wgslbuild.inputs.project.profiles import BUILT_IN_PROFILES
from wgslbuild.language.wgsl import predeclared
from wgslbuild.language.wgsl.reflection import reflect_module
from wgslbuild.language.wgsl.resources import no_device_allows

INTERPOLATIONS = (
    *("perspective", "perspective, center", "perspective, centroid", "perspective, sample"),
    *("linear", "linear, centroid", "flat", "flat, first", "flat, either"),
)
BUILTINS = {
    "front_facing": "bool",
    "sample_index": "u32",
    "primitive_index": "u32",
    "subgroup_size": "u32",
    "subgroup_invocation_id": "u32",
    "position": "vec4f",
}
# A declaration, and a statement that uses it.
RESOURCES = (
    ("t: texture_depth_2d", "_ = textureLoad(t, vec2u(), 0);"),
    ("t: texture_depth_2d", "load(t);"),
    ("t: texture_depth_2d", "_ = textureDimensions(t);"),
    ("t: texture_depth_2d", "_ = textureSampleLevel(t, s0, vec2f(), 0);"),
    ("t: texture_depth_2d", "gather(t, s0);"),
    ("t: texture_depth_2d", "_ = textureSampleCompareLevel(t, compare, vec2f(), 0.0);"),
    ("t: texture_cube<f32>", "_ = textureDimensions(t);"),
    ("t: texture_storage_2d<rg32float, read>", "_ = textureDimensions(t);"),
    ("t: texture_storage_2d<r32float, read>", "_ = textureDimensions(t);"),
    ("t: texture_storage_2d<r8unorm, read>", "_ = textureDimensions(t);"),
)
HEAD = (
    "enable f16, clip_distances, dual_source_blending, subgroups, primitive_index;\n"
    "fn load(d: texture_depth_2d) { _ = textureLoad(d, vec2u(), 0); }\n"
    "fn gather(d: texture_depth_2d, s: sampler) { _ = textureGather(d, s, vec2f()); }\n"
    "fn fine() -> f32 { return fwidthFine(1.0); }\n"
    "@group(1) @binding(9) var compare: sampler_comparison;\n"
    + "".join(f"@group(1) @binding({n}) var s{n}: sampler;\n" for n in range(6))
    + "".join(f"@group(2) @binding({n}) var t{n}: texture_2d<f32>;\n" for n in range(4))
    + "@group(2) @binding(4) var video: texture_external;\n"
)


def random_pipeline(rng):
    """Most have at most one fault, so that no rule hides behind another."""

    def rarely():
        return rng.random() < 0.12

    def locations(limit):
        count = rng.randint(limit - 3, limit) if rarely() else rng.randint(1, 3)
        return list(range(count)) + [rng.randint(limit, limit + 1) - 1] * (count < 4 and rarely())

    def varying():
        type_ = rng.choice(("f32", "vec2f", "vec4f", "f16", "u32", "vec2i"))
        if type_ in ("u32", "vec2i"):
            return "@interpolate(flat)" if rarely() else "@interpolate(flat, either)", type_
        return f"@interpolate({rng.choice(INTERPOLATIONS)})" if rarely() else "", type_

    def fields(values):
        return [f"@location({n}) {how} v{n}: {type_}" for n, (how, type_) in values.items()]

    def body():
        if rarely():
            pairs = [(t, s) for t in range(4) for s in range(6)]
            uses = rng.sample(pairs, rng.randint(11, 18))
            return "_ = textureSampleBaseClampToEdge(video, s0, vec2f());" * rng.randint(
                0, 1
            ) + "".join(f"_ = textureSampleLevel(t{t}, s{s}, vec2f(), 0.0);" for t, s in uses)
        return use if rarely() else ""

    declaration, use = rng.choice(RESOURCES)
    attributes = locations(16)
    inputs = fields(dict.fromkeys(attributes, ("", "f32")))
    inputs += (
        f"@builtin({n}_index) {n}: u32"
        for n in rng.sample(("vertex", "instance"), rng.randint(0, 2))
    )
    written = {n: varying() for n in locations(16)}
    if len(written) > 4:
        written = dict.fromkeys(written, ("", "f32"))
    outputs = ["@builtin(position) at: vec4f", *fields(written)]
    outputs += [f"@builtin(clip_distances) clip: array<f32, {rng.randint(1, 8)}>"] * (
        rng.random() < 0.3
    )
    read = {n: value for n, value in written.items() if value[0] or not rarely()}
    if rarely():
        read[rng.randint(0, 3)] = varying()
    if rarely() and read.get(0, ("", ""))[1] == "f32":
        read[0] = f"@interpolate({rng.choice(INTERPOLATIONS)})", "f32"
    names = rng.sample(sorted(BUILTINS), rng.randint(0, 4 if len(read) > 4 else 1))
    parameters = fields(read) + [f"@builtin({name}) {name}: {BUILTINS[name]}" for name in names]
    colours = fields({rng.randint(2, 8) if rarely() else 0: ("", "vec4f")})
    colours += ["@builtin(sample_mask) mask: u32"] * (rarely() and rarely())
    clash, second = rarely(), rng.choice(("<uniform> second: f32", " second: texture_2d<u32>"))
    derivative = (
        rng.choice(("dpdxFine(1.0)", "dpdyFine(1.0)", "fine()")) if rarely() else "dpdx(1.0)"
    )
    text = f"""{HEAD}
        @group(0) @binding(0) var {declaration};
        @group(0) @binding(1) var<uniform> first: f32;
        @group(0) @binding(1) var{second};
        struct Out {{ {", ".join(outputs)} }}
        struct Colours {{ {", ".join(colours)} }}
        @vertex fn vs({", ".join(inputs)}) -> Out {{ _ = first; {body()} return Out(); }}
        @fragment fn fs({", ".join(parameters)}) -> Colours {{
            _ = {derivative}; {"_ = second;" * clash} {body()} return Colours();
        }}"""
    return text, attributes


def test_we_refuse_exactly_the_render_pipelines_that_dawn_refuses():
    rng, seen = random.Random(27), Counter()
    dawn = Child("support.render_oracle")
    try:
        for _ in range(200):
            text, attributes = random_pipeline(rng)
            entries = reflect_module(text, {})["entries"]
            for level, profile in (("Core", "webgpu-default"), ("Compatibility", "webgpu-compat")):
                ours = ["stage-interface" for _ in mismatches(entries["vs"], entries["fs"])]
                for entry in entries.values():
                    result = fit(entry, BUILT_IN_PROFILES[profile])
                    ours += result["limits"]
                    ours += (
                        name for name in result["features"] if name.startswith(("core", "tex"))
                    )
                dawn.send((level, text, attributes))
                (refusal,) = dawn.receive(120)
                assert bool(ours) == bool(refusal), (level, ours, refusal, text[len(HEAD) :])
                seen[ours[0] if len(ours) == 1 else len(ours) and "several"] += 1
    finally:
        dawn.close()
    assert seen.keys() >= {
        *(0, "stage-interface", "core-features-and-limits"),
        *("maxVertexAttributes", "maxInterStageShaderVariables", "maxColorAttachments"),
        "maxSamplersPerShaderStage",
    }


PAIR = """struct Out { @builtin(position) at: vec4f,
  @location(0) shade: vec2f }
@vertex fn vs() -> Out { return Out(); }
@fragment fn fs(
  @location(0) shade: vec4f) -> @location(0) vec4f { return shade; }
"""
FITTING = """struct Wide { @builtin(position) at: vec4f, @location(0) shade: vec4f }
@vertex fn wide() -> Wide { return Wide(); }
"""
DEPTH_ONLY = "@vertex fn shadow() -> @builtin(position) vec4f { return vec4f(); }"


def findings(workspace, text, settings="", config=""):
    workspace.write("kernels/k.wgsl", text)
    workspace.write("wgslbuild.toml", f'{config}\n[kernel.k]\nsource = "k.wgsl"\n{settings}')
    return wgslbuild.build(workspace.root, engine="dawn").diagnostics


@pytest.mark.parametrize(
    "text",
    [
        "@fragment fn f(@builtin(sample_mask) m: u32) {}",
        "struct O { @builtin(position) p: vec4f, @location(0) @interpolate(linear) v: f32 }"
        "@vertex fn f() -> O { return O(); }",
        "@group(0) @binding(0) var t: texture_cube_array<f32>; @fragment fn f() { _ = t; }",
    ],
)
def test_rules_of_compatibility_mode_that_dawn_does_not_apply_to_a_pipeline(text):
    entry = reflect_module(text, {})["entries"]["f"]
    assert [fit(entry, profile)["fits"] for profile in BUILT_IN_PROFILES.values()] == [True, False]


def test_a_mismatch_names_both_sides(workspace):
    (found,) = findings(workspace, PAIR)
    assert (found.severity, found.code, found.line) == ("warning", "stage-interface", 5)
    assert "read as vec4<f32>, and written as vec2<f32>" in found.message
    assert found.related[0].line == 2


@pytest.mark.parametrize(
    ("more", "settings", "codes"),
    [
        (FITTING, "", []),
        (DEPTH_ONLY, "", ["stage-interface"]),
        (FITTING, 'stages = { vertex = "vs", fragment = "fs" }', ["stage-interface"]),
        (FITTING, 'stages = [{ vertex = "wide", fragment = "fs" }]', []),
        ("", "stages = []", []),
        ("", 'entries = ["fs"]', []),
        ("", 'stages = { vertex = "fs", fragment = "fs" }', ["pipeline"]),
    ],
)
def test_which_entries_are_paired(workspace, more, settings, codes):
    assert [found.code for found in findings(workspace, PAIR + more, settings)] == codes


def test_a_storage_format_needs_its_feature_declared(workspace):
    text = (
        "@group(0) @binding(0) var t: texture_storage_2d<r8unorm, write>;\n"
        "@compute @workgroup_size(1) fn main() { _ = textureDimensions(t); }"
    )
    (found,) = findings(workspace, text)
    assert (found.severity, found.code, found.line) == ("warning", "feature", 1)
    assert not findings(workspace, text, found.hint.partition(": ")[2])
    assert not findings(workspace, text, 'requires.features = ["texture-formats-tier2"]')


def test_we_know_the_storage_formats_that_dawn_never_allows():
    formats = [name for name in predeclared.PLAIN if re.match(r"(r|rg|rgba?|bgra)\d", name)]
    dawn = Child("support.render_oracle")
    try:
        for format_, access in itertools.product(formats, ("read", "write", "read_write")):
            text = f"""@group(0) @binding(0) var t: texture_storage_2d<{format_}, {access}>;
                @vertex fn vs() -> @builtin(position) vec4f {{ return vec4f(); }}
                @fragment fn fs() {{ _ = textureDimensions(t); }}"""
            (binding,) = reflect_module(text, {})["entries"]["fs"]["bindings"]
            dawn.send(("Every feature", text, [0]))
            assert no_device_allows(binding) == bool(*dawn.receive(120)), (format_, access)
    finally:
        dawn.close()
    assert len(formats) == 40


def test_a_fragment_entry_with_a_format_that_no_device_allows(workspace):
    text = "@group(0) @binding(0) var t: texture_storage_2d<rg32float, read_write>;"
    (found,) = findings(workspace, text + "@fragment fn fs() { _ = textureDimensions(t); }")
    assert (found.code, found.message[:23]) == ("feature", "no WebGPU device allows")


def test_a_profile_of_ones_own_in_compatibility_mode(workspace):
    text = "@fragment fn fs() -> @location(5) f32 {\n  return dpdxFine(1.0); }"
    config = 'targets = "old"\n[profile.old]\nfeatureLevel = "compatibility"\n'
    found = findings(workspace, text, config=config)
    assert [(d.severity, d.code, d.line) for d in found] == [
        ("error", "limit", 1),
        ("error", "feature", 2),
    ]
    found = findings(workspace, text, config=config + "limits.maxColorAttachments = 8")
    assert [d.code for d in found] == ["feature"]


@pytest.mark.parametrize("name", ["colour-output-location-8", "compat-flat-first"])
def test_pairs_from_the_field(workspace, name):
    folder = needs.shared(f"field/{name}")
    case = json.loads((folder / "case.json").read_text())
    config = f'targets = "{case["profile"]}"'
    (found,) = findings(workspace, (folder / "bad.wgsl").read_text(), config=config)
    assert found.code == case["kind"] and found.line in case["line"]
    assert not findings(workspace, (folder / "good.wgsl").read_text(), config=config)
