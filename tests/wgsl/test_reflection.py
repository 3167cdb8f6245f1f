import json

import pytest

import needs
from wgslbuild.language.wgsl.reflection import reflect_module
from wgslbuild.language.wgsl.structs import structs_reached

MAIN = "@compute @workgroup_size(1) fn main"


def main_of(text, *constant_sets):
    return reflect_module(text, {"main": constant_sets})["entries"]["main"]


@pytest.mark.parametrize("path", needs.shared_files("layouts", "*.wgsl"))
def test_reference_layouts(path):
    module = reflect_module(path.read_text(encoding="utf-8"), {})
    for struct in module["structs"].values():
        for member in struct["members"]:
            del member["type"], member["shape"]
    found = {
        "structs": module["structs"],
        "workgroupBytes": module["entries"]["main"]["workgroupBytes"],
    }
    assert found == json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))


def test_reference_used_bindings():
    path = needs.shared("cases/used-bindings.json")
    expected = json.loads(path.read_text(encoding="utf-8"))
    found = {}
    for name in expected:
        text = (path.parent / name).with_suffix(".wgsl").read_text(encoding="utf-8")
        found[name] = [[each["group"], each["binding"]] for each in main_of(text)["bindings"]]
    assert found == expected
    assert expected


def test_a_binding_and_the_structs_that_it_reaches():
    text = f"""@group(1) @binding(SLOT + 1)
        var<storage> data: array<Outer>;
        const SLOT = 2;
        alias Row = array<vec3h, 2>;
        struct Outer {{ inner: Inner }}
        struct Unused {{ a: u32 }}
        struct Inner {{ row: Row, m: mat2x3f }}
        {MAIN}() {{ _ = data[0]; }}"""
    module = reflect_module(text, {})
    bindings = module["entries"]["main"]["bindings"]
    outer = {"kind": "struct", "name": "Outer"}
    assert bindings == [
        {
            "group": 1,
            "binding": 3,
            "name": "data",
            "type": "read-only-storage",
            "wgslType": "array<Outer>",
            "shape": {"kind": "array", "element": outer, "length": "runtime", "stride": 48},
            "minSize": 48,
            "line": 2,
        }
    ]
    reached = structs_reached(bindings, module["structs"])
    assert list(reached) == ["Outer", "Inner"]
    row, matrix = reached["Inner"]["members"]
    assert row["type"] == "array<vec3<f16>, 2>"
    assert matrix["shape"] == {
        "kind": "matrix",
        "scalar": "f32",
        "columns": 2,
        "rows": 3,
        "stride": 16,
    }


def test_names_in_attributes_members_and_parameters_are_not_uses():
    text = f"""@group(0) @binding(0) var<storage> local_invocation_index: u32;
        @group(0) @binding(1) var<storage> size: u32;
        @group(0) @binding(2) var<storage> index: u32;
        struct S {{ @size(8) size: u32 }}
        {MAIN}(@builtin(local_invocation_index) index: u32) {{ _ = S().size + index; }}"""
    assert main_of(text)["bindings"] == []


OVERRIDES = """
    override WIDTH: u32;
    @id(3) override DOUBLE = WIDTH * 2;
    override EPSILON = 1e-5;
    override UNUSED = true;
    var<private> small = EPSILON;
    var<workgroup> tile: array<f32, DOUBLE>;
    var<workgroup> flag: u32;
    @compute @workgroup_size(WIDTH, 2) fn main() { tile[flag] = small; }"""


def test_what_depends_on_an_override_with_no_value_is_unknown():
    entry = main_of(OVERRIDES)
    assert entry["overrides"] == [
        {"name": "WIDTH", "type": "u32", "required": True, "default": None, "line": 2},
        {"name": "DOUBLE", "id": 3, "type": "u32", "required": False, "default": None, "line": 3},
        {"name": "EPSILON", "type": "f32", "required": False, "default": 1e-5, "line": 4},
    ]
    assert (entry["workgroupSize"], entry["workgroupBytes"]) == ([None, 2, 1], None)
    assert [each["bytes"] for each in entry["workgroupVariables"]] == [None, 16]
    assert entry["requiredLimits"] == {}


def test_each_set_of_constants_has_its_figures_and_the_entry_the_most_of_them():
    entry = main_of(
        OVERRIDES, {"WIDTH": 200}, {"WIDTH": 1, "3": 5000}, {"WIDTH": 1, "DOUBLE": 5}, {"WIDTH": -1}
    )
    assert [each["workgroupBytes"] for each in entry["pipelines"]] == [1616, 20016, 48, None]
    invocations = {"maxComputeInvocationsPerWorkgroup": 400}
    storage = {"maxComputeWorkgroupStorageSize": 20016}
    assert [each["requiredLimits"] for each in entry["pipelines"]] == [invocations, storage, {}, {}]
    assert entry["requiredLimits"] == invocations | storage


def test_defaults_that_no_listed_set_uses_require_nothing():
    text = "override N = 512; @compute @workgroup_size(N) fn main() {}"
    assert main_of(text)["requiredLimits"]["maxComputeWorkgroupSizeX"] == 512
    assert main_of(text, {"N": 64})["requiredLimits"] == {}


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        ("Pair(3, 4).b", 4),
        ("Pair().a + 1", 1),
        ("select(2, 3, vec2 < 9 || 1 > 0)", 3),
        ("select(2, 3, false && sin(1.0) > 0)", 2),
        ("(32 >> 2) + u32(vec2 >= 7)", 9),
        ("u32(sin(1.0) * 9)", 7),
        ("u32((mat2x2(1, 2, 3, 4) * vec2f(1, 2)).y)", 10),
        ("1 / 0", None),
        ("missing", None),
    ],
)
def test_array_lengths(length, expected):
    text = (
        f"const vec2 = 7; struct Pair {{ a: u32, b: u32 }} struct S {{ a: array<u32, {length}> }}"
    )
    struct = reflect_module(text, {})["structs"]["S"]
    assert struct["members"][0]["shape"]["length"] == expected
    assert struct["size"] == (expected and expected * 4)


def test_equal_declarations_mean_what_their_own_module_says():
    shared = "@group(0) @binding(N) var<storage> data: vec2f; override O = N;"
    main = f"{MAIN}() {{ _ = data; _ = O; }}"
    for before, number, size in (
        ("", None, 8),
        ("const N = 1;\n", 1, 8),
        ("const N = 2; alias vec2f = u32;\n\n", 2, 4),
        ("\n", None, 8),
    ):
        entry = main_of(before + shared + main)
        (binding,), (override,) = entry["bindings"], entry["overrides"]
        assert (binding["binding"], binding["minSize"], override["default"]) == (
            number,
            size,
            number,
        )
        assert binding["line"] == override["line"] == before.count("\n") + 1


def many(count, declaration, stage=MAIN):
    space, type_ = declaration
    lines = [f"@group(0) @binding({n}) var{space} v{n}: {type_};" for n in range(count)]
    return "".join(lines) + f"{stage}() {{ {''.join(f'_ = v{n};' for n in range(count))} }}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (many(8, ("<storage>", "u32")), {}),
        (many(9, ("<storage>", "u32")), {"maxStorageBuffersPerShaderStage": 9}),
        (many(13, ("<uniform>", "u32")), {"maxUniformBuffersPerShaderStage": 13}),
        (many(17, ("", "sampler")), {"maxSamplersPerShaderStage": 17}),
        (many(17, ("", "texture_2d<f32>")), {"maxSampledTexturesPerShaderStage": 17}),
        (many(5, ("", "texture_external")), {"maxSampledTexturesPerShaderStage": 20}),
        (
            many(5, ("", "texture_storage_2d<r32uint, write>")),
            {"maxStorageTexturesPerShaderStage": 5},
        ),
        (
            many(9, ("<storage>", "u32"), "@fragment fn main"),
            {"maxStorageBuffersPerShaderStage": 9, "maxStorageBuffersInFragmentStage": 9},
        ),
        (many(1, ("<uniform>", "array<vec4f, 4097>")), {"maxUniformBufferBindingSize": 65552}),
        (many(1, ("<uniform>", "buffer<65540>")), {"maxUniformBufferBindingSize": 65540}),
        (
            many(1, ("<storage>", "array<u32, (1 << 27)>")),
            {"maxStorageBufferBindingSize": 2**29, "maxBufferSize": 2**29},
        ),
        (
            f"@group(4) @binding(1000) var s: sampler; {MAIN}() {{ _ = s; }}",
            {"maxBindGroups": 5, "maxBindingsPerBindGroup": 1001},
        ),
        (
            f"struct S {{ a: mat4x4f, b: u32 }} var<immediate> s: S; {MAIN}() {{ _ = s; }}",
            {"maxImmediateSize": 80},
        ),
        (
            "@compute @workgroup_size(1, 257, 65) fn main() {}",
            {
                "maxComputeWorkgroupSizeY": 257,
                "maxComputeWorkgroupSizeZ": 65,
                "maxComputeInvocationsPerWorkgroup": 257 * 65,
            },
        ),
    ],
    ids=range(14),
)
def test_required_limits(text, expected):
    assert main_of(text)["requiredLimits"] == expected


def test_an_enable_requires_its_feature_even_if_the_entry_makes_no_use_of_it():
    text = f"enable subgroups, f16,; enable clip_distances; requires subgroup_id; {MAIN}() {{}}"
    assert main_of(text)["requiredFeatures"] == ["clip-distances", "shader-f16", "subgroups"]
