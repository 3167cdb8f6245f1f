"""What follows from an entry point's code: its features, and the layouts of opaque resources."""

import random

import pytest

from support.wgsl_oracle import groups_of
from wgslbuild.language.wgsl import features
from wgslbuild.language.wgsl.reflection import reflect_module

PACKED = "packed_4x8_integer_dot_product"
READ_WRITE = "readonly_and_readwrite_storage_textures"


def main(head="", body="", parameters=""):
    text = f"{head}\n@compute @workgroup_size(1) fn main({parameters}) {{ {body} }}"
    return text, reflect_module(text, {})["entries"]["main"]


@pytest.mark.parametrize(
    ("code", "device", "language"),
    [
        (("", "_ = subgroupAdd(1);"), ["subgroups"], []),
        (("fn unused() { _ = quadSwapX(1); }",), ["subgroups"], []),
        (("", "", "@builtin(subgroup_size) n: u32"), ["subgroups"], []),
        (("struct S { @builtin(subgroup_id) n: u32 }", "", "s: S"), ["subgroups"], ["subgroup_id"]),
        (
            ("enable subgroups;", "", "@builtin(num_subgroups) n: u32"),
            ["subgroups"],
            ["subgroup_id"],
        ),
        (("fn subgroupAdd(x: i32) { }", "subgroupAdd(1);"), [], []),
        (
            ("", "let quadSwapX = 1; _ = quadSwapX; // subgroupAdd(1)\n", "subgroup_size: u32"),
            [],
            [],
        ),
        (
            (f"requires pointer_composite_access, {PACKED};",),
            [],
            [PACKED, "pointer_composite_access"],
        ),
        ((f"// requires {PACKED};",), [], []),
        (("", "_ = dot4I8Packed(1, 2);"), [], [PACKED]),
        (("const C = pack4xU8Clamp(vec4u());",), [], [PACKED]),
        (("", "_ = unpack4x8unorm(1);"), [], []),
        (("", "textureBarrier();"), [], [READ_WRITE]),
        (("alias T = texture_storage_2d<r32uint, read>;",), [], [READ_WRITE]),
        (("alias T = texture_storage_2d<r32uint, write>;",), [], []),
        (("", "", "@builtin(workgroup_index) i: u32"), [], ["linear_indexing"]),
        (("var<immediate> scale: f32;",), [], ["immediate_address_space"]),
        (("@group(0) @binding(0) var<storage> buffer: u32;", "_ = buffer;"), [], []),
        (("fn f(p: ptr<workgroup, u32>) { }",), [], ["unrestricted_pointer_parameters"]),
        (("fn f(p: ptr<function, u32>) { }",), [], []),
    ],
)
def test_features_follow_from_directives_and_from_use(code, device, language):
    _, entry = main(*code)
    assert (entry["requiredFeatures"], entry["requiredLanguageFeatures"]) == (device, language)


def test_the_quick_word_test_covers_every_built_in():
    parts = features._IN_SUBGROUP_CALLS + features._IN_OTHER_CALLS
    names = features._OF_NAME.keys() - {"buffer", "immediate"}
    assert [name for name in names if not any(part in name for part in parts)] == []
    assert list(features._OF_NAME.values()).count(PACKED) == 8


TEXTURES = {
    "texture_2d<f32>": "textureSampleLevel({t}, {s}, vec2f(), 0)",
    "texture_cube<f32>": "textureGather(1, {t}, {s}, vec3f())",
    "texture_2d<u32>": "textureGather(0, {t}, {s}, vec2f())",
    "texture_depth_2d": "textureSampleLevel({t}, {s}, vec2f(), 0)",
    "texture_depth_cube": "textureGather({t}, {s}, vec3f())",
}


def test_layouts_follow_the_pairs_in_use_and_dawn_takes_them(dawn):
    rng = random.Random(0)
    for _ in range(60):
        types = rng.choices(list(TEXTURES), k=3)
        head = "".join(
            f"@group(0) @binding({n}) var t{n}: {type_}; @group(1) @binding({n}) var s{n}: sampler;"
            f"fn inner{n}(s0: sampler, t: {type_})"
            f"{{ _ = {TEXTURES[type_].format(t='t', s='s0')}; }}"
            f"fn outer{n}(s: sampler) {{ let same = (t{n}); inner{n}(s, same); }}"
            f"fn unused{n}() {{ outer{n}(s{n}); }}"
            for n, type_ in enumerate(types)
        )
        pairs = [(rng.randrange(3), rng.randrange(3)) for _ in range(rng.randint(0, 3))]
        body = "".join(f"_ = textureDimensions(t{n}); _ = s{n};" for n in range(3))
        for t, s in pairs:
            direct = f"_ = {TEXTURES[types[t]].format(t=f't{t}', s=f's{s}')};"
            body += rng.choice((direct, f"inner{t}(s{s}, t{t});", f"outer{t}(s{s});"))
        text, entry = main(head, body)
        layouts = {binding["name"]: binding["layout"] for binding in entry["bindings"]}
        for n, type_ in enumerate(types):
            if "f32" in type_:
                expected = "float" if any(t == n for t, _ in pairs) else "unfilterable-float"
                assert layouts[f"t{n}"]["texture"]["sampleType"] == expected, text
            filters = all("f32" in types[t] for t, s in pairs if s == n)
            assert (layouts[f"s{n}"]["sampler"]["type"] == "filtering") == filters, text
        assert dawn.pipeline_error(text, "main", {}, groups_of(entry["bindings"])) is None, text


@pytest.mark.parametrize(
    ("body", "size"),
    [
        ("_ = *bufferView<u32>(&raw, 16);", 4),
        ("let p = &raw; _ = *bufferView<u32>(p, 0); _ = *bufferView<mat3x3f>(p, 0);", 48),
        ("_ = bufferArrayView<array<vec3f>>(&raw, 0, 64)[0];", 16),
        ("tail(&raw);", 20),
    ],
)
def test_an_unsized_buffer_must_hold_its_largest_view(dawn, body, size):
    head = """struct Tail { head: vec4f, rest: array<u32> }
        @group(0) @binding(0) var<storage> raw: buffer;
        fn tail(p: ptr<storage, buffer>) { _ = bufferView<Tail>(p, 0).head; }"""
    text, entry = main(head, body)
    (binding,) = entry["bindings"]
    assert (binding["minSize"], entry["requiredLanguageFeatures"][0]) == (size, "buffer_view")
    assert dawn.pipeline_error(text, "main", {}, groups_of([binding])) is None
    assert dawn.pipeline_error(text, "main", {}, groups_of([binding | {"minSize": size - 1}]))


def test_an_atomic_vector_has_a_layout():
    text = "enable atomic_vec2u_min_max; struct Best { count: u32, key: atomic<vec2u> }"
    best = reflect_module(text, {})["structs"]["Best"]
    assert (best["size"], best["members"][1]["offset"]) == (16, 8)
