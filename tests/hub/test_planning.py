"""The parts of planning that no published manifest exercises."""

import math
import struct

import pytest

from support.hub_packages import PASS, PLAIN_DEVICE, planner, request, variant
from wgslbuild.base.diagnostics import InputError
from wgslbuild.packages.hub.dialect.faults import LimitError
from wgslbuild.packages.hub.dialect.template import Template
from wgslbuild.packages.hub.planning.device import device_from_json
from wgslbuild.packages.hub.planning.request import RefusedRequest, Request, Tensor
from wgslbuild.packages.hub.planning.shader_text import with_directives


def plan(folder, asked=None, files=None, step=None, **changes):
    changes.setdefault("variants", [variant(step=step)])
    return planner(folder, files, **changes).plan(asked or request(), PLAIN_DEVICE)


def uniforms(*fields):
    return {"bindings": ["x", "y", {"name": "params", "struct": list(fields)}]}


FUNCTIONS = {
    "[ceil(2.1), floor(-2.1), pow(2, 10), min(3, 1, 2), max(1)]": [3, -3, 1024, 1, 1],
    "[ceilDiv(7, 2), ceilDiv(0.5, 0.25), 8 / 2]": [4, 2, 4],
    "[log2ceil(0), log2ceil(5), pow2ceil(1), pow2ceil(5), pow2ceil(8)]": [0, 3, 1, 8, 8],
    "[numel([]), numel([2, 3]), dim([2, 3], -1), dim([2, 3], 2), dim([], 0)]": [1, 6, 3, 2, None],
    "[outer([2, 3, 5], 1), inner([2, 3, 5], -2), rows([2, 3, 5], 4), rows([], 0)]": [2, 5, 10, 1],
    "[prefix([2, 3], 1), prefix([2], -1), suffix([2, 3, 5], 1)]": [[2], [], [3, 5]],
    "[fill(7, 2), reversedAxes(3), moveAxis([2, 3, 5], 0, -1)]": [[7, 7], [2, 1, 0], [3, 5, 2]],
    "permuteShape([2, 3, 5], [-1, 0, 1])": [5, 2, 3],
    "broadcastShape([4, 1, 0], [3, 1])": [4, 3, 0],
    "[matmulShape([3], [3]), matmulShape([2, 3], [3]), matmulShape([3], [7, 3, 4])]": [
        [],
        [2],
        [7, 4],
    ],
    "matmulShape([5, 1, 2, 3], [6, 3, 4])": [5, 6, 2, 4],
    "[broadcastable([1, 3], [2, 3]), broadcastable([2, 3], [1, 3])]": [True, False],
    "[sameShape([2], [2.0]), sameShape([2], [2, 1]), [2] == [2]]": [True, False, False],
    "[hasAxis([-1], 2, 3), hasAxis([0], 2, 3)]": [True, False],
    "[axisValue([8, 9], [0, -1], 2, 3, 0), axisValue([8], [0, -1], 2, 3, 0)]": [9, 0],
    "[isUniqueIntList([-1, 2], -3, 3), isUniqueIntList([-1, 2], -3, 3, 3)]": [True, False],
    "[isUniqueIntList([3], 0, 3), isUniqueIntList(none, 0, 3)]": [False, False],
    "[has(shapes, 'x'), has(attrs, 'a'), has(attrs.a, 'b'), nope is defined]": [True] + [False] * 3,
    "[dtypeBytes('int8'), dtypeBytes('f16'), dtypeBytes('vec2<u32>')]": [4, 2, 8],
    "[onnxDtypeCode('bool'), f16Ok('f16'), f16Ok('f32')]": [9, False, True],
    "[pick([[0, 1], [[], 2]], 3), pick([[false, 1]], 3)]": [2, 3],
    "[DISPATCH_FOLD_WIDTH, derive.size, dtypes.T, logicalDtypes.T]": [65535, 4, "f32", "float32"],
    "[device.limits.maxStorageBuffersPerShaderStage, device.features.has('a')]": [10, False],
}


def test_functions_and_names(tmp_path):
    evaluate = planner(tmp_path).evaluate
    for expression, expected in FUNCTIONS.items():
        assert repr(evaluate(expression, request(), PLAIN_DEVICE)) == repr(expected), expression


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("1 if true else sise", "unknown name 'sise'"),
        ("nope | default(1)", "unknown name"),
        ("range(2)", "unknown name"),
        ("dim(shapes.z, 0)", "'shapes.z' is not defined"),
        ("ceilDiv(1)", "ceilDiv(a, b) cannot take 1"),
        ("broadcastShape([2], [3])", "cannot broadcast"),
        ("matmulShape([2, 3], [2, 3])", "cannot multiply"),
        ("permuteShape([2, 3], [0, 0])", "permutation"),
        ("moveAxis([2, 3], 2, 0)", "out of range"),
        ("onnxDtypeCode('f32')", "float32"),
        ("fill(fill(0, 99999), 99999)", "limit"),
    ],
)
def test_expression_faults(tmp_path, expression, words):
    with pytest.raises(InputError) as caught:
        planner(tmp_path).evaluate(expression, request(), PLAIN_DEVICE)
    assert words in str(caught.value)


def test_selection_says_why_each_variant_lost(tmp_path):
    many = {"bindings": [{"arg": "x", "name": f"x{n}"} for n in range(11)]}
    variants = [
        variant("slow", priority=9, demoteWhen=["1", "size < 8"]),
        variant("half", priority=9, requires={"features": ["shader-f16"]}),
        variant("roomy", priority=9, requires={"limits": {"maxBufferSize": 2**30}}),
        variant("wide", priority=9, requires={"subgroupMinSize": 32}),
        variant("crowded", many, priority=9),
        variant("one", priority=9, when=["1"]),
        variant("own", priority=9, when=["mine"], derive={"mine": True}),
        variant("deep", priority=9, when=["size > 0 and fits"]),
        variant("broken", priority=9, demoteWhen=["shapes.z[0]"]),
        variant("best", priority=5, supersededBy=["slow", "half"]),
        variant("tie", priority=5),
        variant("old", supersededBy=["best"]),
        variant("general"),
    ]
    derive = {"size": "numel(shapes.x)", "fits": "ranks.x == 1 and size % 8 == 0"}
    chooser = planner(tmp_path, variants=variants, derive=derive)
    selection = chooser.select(request(), PLAIN_DEVICE)
    assert selection.eligible == ["best", "tie", "general", "slow"]
    assert (selection.demoted, selection.superseded) == (["slow"], ["old"])
    expected = {
        "slow": "demoted: `size < 8` is true",
        "half": "needs the feature shader-f16",
        "roomy": "needs maxBufferSize of 1073741824",
        "wide": "reports no size",
        "crowded": "binds 11 storage buffers",
        "one": "`1` is 1, not true",
        "own": "unknown name 'mine'",
        "deep": "because `size % 8 == 0` is false",
        "broken": "demoteWhen cannot be evaluated",
        "tie": "same priority",
        "old": "superseded by 'best'",
        "general": "priority 0 is below 5",
    }
    assert list(selection.rejected) == list(expected)
    assert all(words in selection.rejected[name] for name, words in expected.items())
    assert chooser.plan(request(), PLAIN_DEVICE, "old").variant == "old"
    with pytest.raises(RefusedRequest, match="shader-f16"):
        chooser.plan(request(), PLAIN_DEVICE, "half")


def test_a_demoted_variant_is_the_last_resort(tmp_path):
    assert plan(tmp_path, variants=[variant(demoteWhen=["true"])]).selection.rejected == {}


@pytest.mark.parametrize(
    ("reported", "eligible"), [(None, True), ([], False), ([{"M": 8, "N": 8}], True)]
)
def test_matrix_patterns_pass_when_the_adapter_reports_no_list(tmp_path, reported, eligible):
    device = device_from_json({"adapterInfo": {"subgroupMatrixConfigs": reported}})
    chooser = planner(tmp_path, requires={"subgroupMatrixConfigs": [{"M": 16}, {"M": 8}]})
    assert bool(chooser.select(request(), device).winner) is eligible


def test_tunables_layer_and_manifest_derives_are_not_recomputed(tmp_path):
    files = {"double.wgsl.jinja": "{{ early }} {{ late }} {{ tunables.X }} {{ derive.T2 }}"}
    own = variant(
        step={"derive": {"T2": "T"}},
        tunables={"WG": {"default": 32}},
        derive={"late": "tunables.WG"},
    )
    chooser = planner(tmp_path, files, derive={"size": 4, "early": "tunables.WG"}, variants=[own])
    for tunables, text in (({"X": 1.0}, "64 32 1 f32"), ({"WG": 8, "X": 0.5}, "8 8 0.5 f32")):
        assert chooser.plan(request(tunables=tunables), PLAIN_DEVICE).passes[0].wgsl == text


CONTRACT = {
    "inputs": {"x": {"dtype": "T"}, "b": {"dtype": "T", "optional": True}},
    "attributes": {"eps": {"default": 0.1}, "axis": {}},
    "attributeConstraints": {"eps": {"values": [0.1]}},
    "args": {"n": {"kind": "u32", "required": False}},
}
X = Tensor("float32", (4,))


@pytest.mark.parametrize(
    ("asked", "reason", "words"),
    [
        (Request({}), "request", "'x' is required"),
        (Request({"x": X, "z": X}), "request", "no tensor 'z'"),
        (request("uint8"), "dtype", "cannot be uint8"),
        (Request({"x": X, "b": Tensor("int32", (1,))}), "dtype", "both have the type T"),
        (request(attrs={"axes": 1}), "request", "no attribute 'axes'"),
        (request(attrs={"eps": 0.2}), "request", "cannot be 0.2"),
        (request(args={"n": -1}), "request", "must be u32"),
        (request("float16"), "no variant", "no variant of com.example.Double"),
    ],
)
def test_refused_requests(tmp_path, asked, reason, words):
    with pytest.raises(RefusedRequest, match=words) as caught:
        plan(tmp_path, asked, **CONTRACT)
    assert caught.value.reason == reason


def test_attribute_values_are_compared_as_float32(tmp_path):
    assert plan(tmp_path, request(attrs={"eps": 0.10000000149011612}), **CONTRACT).passes


def test_output_inference(tmp_path):
    outputs = {
        "y": {"dtype": "T", "shape": ["half", 2]},
        "plain": {"shape": []},
        "cast": {"dtype": "C", "shape": [1]},
        "only": {"dtype": "uint32", "shape": [1], "optional": True},
        "never": {"optional": True},
    }
    changes = {
        "domain": "ai.onnx",
        "outputs": outputs,
        "derive": {"size": "numel(shapes.y)", "half": "numel(shapes.x) / 2"},
        "attributes": {"to": {}},
        "attributeConstraints": {"to": {"required": True}},
    }
    result = plan(tmp_path, request("int32", attrs={"to": 9}, outputs=("only",)), **changes)
    assert {name: (tensor.dtype, tensor.shape) for name, tensor in result.tensors.items()} == {
        "x": ("int32", (4,)),
        "y": ("int32", (2, 2)),
        "plain": ("float32", ()),
        "cast": ("bool", (1,)),
        "only": ("uint32", (1,)),
    }
    with pytest.raises(RefusedRequest, match="shape of 'y'"):
        plan(tmp_path, request(shape=(3,), attrs={"to": 9}), **changes)


@pytest.mark.parametrize(("allowed", "dtype"), [(["bool"], "bool"), (["bool", "int32"], "int32")])
def test_an_unbound_output_type_is_the_only_one_or_an_inputs(tmp_path, allowed, dtype):
    changes = {"outputs": {"y": {"dtype": "O", "shape": [4]}}, "typeConstraints": {"O": allowed}}
    assert plan(tmp_path, request("int32"), **changes).tensors["y"].dtype == dtype


def test_narrowed_packed_and_in_place_ports(tmp_path):
    inputs = {
        "x": {"dtype": "uint8", "layout": "packed"},
        "ids": {"dtype": "int64", "storage": "int32", "narrowing": "checked"},
        "y": {"dtype": "T"},
    }
    tensors = {"x": Tensor("uint8", (5,)), "ids": Tensor("int32", (3,)), "y": X}
    result = plan(tmp_path, Request(tensors), step={"bindings": ["x", "ids", "y"]}, inputs=inputs)
    assert [tensor.byte_size for tensor in result.tensors.values()] == [8, 12, 16]
    assert result.tensors["ids"].dtype == "int64"
    assert result.passes[0].declarations == (
        "@group(0) @binding(0) var<storage, read> x: array<u32>;\n"
        "@group(0) @binding(1) var<storage, read> ids: array<i32>;\n"
        "@group(0) @binding(2) var<storage, read_write> y: array<f32>;"
    )


def test_uniform_values_padding_and_bytes(tmp_path):
    step = uniforms(
        {"name": "_pad0", "type": "i32", "value": "-size"},
        {"name": "n", "type": "u32", "default": 1},
        {"name": "scale", "type": "f32", "default": 0.5},
        {"name": "top", "type": "f32", "value": "1 / 0"},
        {"name": "spare", "type": "u32", "internal": True},
    )
    (planned,) = plan(tmp_path, request(args={"n": 7}), step=step, **CONTRACT).passes
    assert planned.declarations.startswith(
        "struct Params { _pad0: i32, n: u32, scale: f32, top: f32, spare: u32,"
        " _pad1: u32, _pad2: u32, _pad3: u32 };\n"
    )
    assert planned.bindings[2].data == struct.pack("<iIff4I", -4, 7, 0.5, math.inf, 0, 0, 0, 0)
    assert planned.to_json()["uniforms"]["params"]["top"] == "Infinity"


@pytest.mark.parametrize(
    ("step", "path", "words"),
    [
        (uniforms({"name": "n", "type": "u32"}), "struct[0]", "has no value"),
        (uniforms({"name": "n", "type": "u32", "value": "size / 8"}), "struct[0]", "hold 0.5"),
        (uniforms({"name": "n", "type": "i32", "value": "2 ** 31"}), "struct[0]", "cannot hold"),
        (uniforms({"name": "n", "type": "f32", "value": "0 / 0"}), "struct[0]", "hold NaN"),
        ({"dispatch": {"x": 1, "y": "65536"}}, "dispatch.y", "from 0 to 65535"),
        ({"dispatch": {"x": "size / 8"}}, "dispatch.x", "gives 0.5"),
        ({"bindings": ["b"]}, "bindings[0]", "leaves out"),
        ({"bindings": [{"arg": "x", "elementType": "$vec"}]}, "bindings[0]", "no value here"),
        ({"bindings": [{"arg": "x", "length": 5}]}, "bindings[0]", "20 bytes"),
        ({"bindings": [{"arg": "x", "length": 2, "elementType": "vec3<f32>"}]}, "[0]", "32 bytes"),
        ({"bindings": [{"arg": "x", "length": 1, "elementType": "Row"}]}, "[0]", "cannot have"),
        ({"derive": {"a": "shapes.b[0]"}}, "derive.a", "'shapes.b' is not defined"),
    ],
)
def test_faults_of_a_plan_name_their_json_path(tmp_path, step, path, words):
    with pytest.raises(InputError) as caught:
        plan(tmp_path, step=step, **CONTRACT)
    (found,) = caught.value.diagnostics
    assert found.message.split()[0].endswith(path)
    assert words in found.message
    assert found.line > 1


def test_large_dispatches_fold(tmp_path):
    assert plan(tmp_path, request(shape=(64 * 65535 + 1,))).passes[0].dispatch == (65535, 2, 1)
    assert plan(tmp_path, step={"dispatch": {"workgroups": 0}}).passes[0].dispatch == (0, 0, 1)


def test_empty_outputs_evaluate_no_dispatch_uniform_or_shape(tmp_path):
    step = {**uniforms({"name": "n", "type": "u32", "value": "-1"}), "dispatch": {"x": "-1"}}
    scratch = [{"id": "tmp", "dtype": "int32", "shape": "-1"}]
    result = plan(
        tmp_path, request(shape=(0, 3)), variants=[variant("v", step, intermediates=scratch)]
    )
    (planned,) = result.passes
    assert (planned.dispatch, planned.bindings[2].data) == ((0, 0, 0), bytes(16))
    assert result.intermediates["tmp"].shape == (0,)
    assert "fn main" in planned.wgsl


def group(index, count, *passes, **keys):
    return {"repeat": {"count": count, "index": index}, "passes": list(passes), **keys}


def test_nested_repeats(tmp_path):
    step = {
        **PASS,
        **uniforms({"name": "n", "type": "u32", "value": "at"}),
        "derive": {"at": "10 * repeat.t + repeat.index", "width": "repeat.t + 1"},
    }
    step["bindings"][0] = {"arg": "x", "length": "$width"}
    passes = [group("t", 2, group("u", "repeat.t + 1", step), id="time"), group("t", 0, PASS)]
    files = {"double.wgsl.jinja": "{{ derive.at }} {{ repeat.t_count }} {{ repeat.count }}"}
    result = plan(tmp_path, files=files, variants=[variant(passes=passes)])
    assert [
        (p.id, p.wgsl, p.bindings[0].length, p.bindings[2].values["n"]) for p in result.passes
    ] == [
        ("time[0].repeat_0[0].main", "0 2 1", 1, 0),
        ("time[1].repeat_0[0].main", "10 2 2", 2, 10),
        ("time[1].repeat_0[1].main", "11 2 2", 2, 11),
    ]


def test_a_template_is_rendered_once_for_the_values_it_reads(tmp_path, monkeypatch):
    rendered, render = [], Template.render
    monkeypatch.setattr(Template, "render", lambda *given: rendered.append(1) or render(*given))
    files = {"double.wgsl.jinja": "{{ repeat.count }} {{ T }} {{ device.features.has('a') }}"}
    chooser = planner(tmp_path, files, variants=[variant(passes=[group("t", 500, PASS)])])
    assert {p.wgsl for p in chooser.plan(request(), PLAIN_DEVICE).passes} == {"500 f32 false"}
    assert len(rendered) == 1
    featured = device_from_json({"features": ["a"]})
    assert chooser.plan(request(), featured).passes[-1].wgsl == "500 f32 true"
    assert chooser.plan(request("int32"), featured).passes[-1].wgsl == "500 i32 true"


def test_a_name_that_a_template_sets_first_does_not_render_it_again(tmp_path):
    files = {"double.wgsl.jinja": "{% set size = 1 %}{% set T = T ~ size %}{{ T }}"}
    chooser = planner(tmp_path, files)
    first, longer, whole = (
        chooser.plan(asked, PLAIN_DEVICE).passes[0].rendered
        for asked in (request(), request(shape=(8,)), request("int32"))
    )
    assert first is longer
    assert (first.wgsl, whole.wgsl) == ("f321", "i321")


ROOM = "device.limits.maxComputeWorkgroupSizeX"
SCRATCH = {"intermediates": [{"id": "s", "dtype": "float32", "shape": "room // 256"}]}


@pytest.mark.parametrize(
    ("text", "step", "keys", "differs"),
    [
        ("{{ size }} {{ derive.size }}", {}, {}, False),
        ("{{ room }}", {}, {}, True),
        ("{{ derive.room }}", {}, {}, True),
        ("{{ derive['room'] }}", {}, {}, True),
        ("{{ env.device.limits.maxComputeWorkgroupSizeX }}", {}, {}, True),
        ("{{ f16Ok('f16') }}", {}, {}, True),
        ("{% if false %}{% set room = 1 %}{% endif %}{{ room }}", {}, {}, True),
        ("{{ own }}", {"derive": {"own": ["room"]}}, {}, True),
        ("", {"dispatch": {"x": ROOM}}, {}, True),
        ("", {"profile": {"flops": "room"}}, {}, True),
        ("", uniforms({"name": "n", "type": "u32", "default": "room"}), {}, True),
        ("", {"bindings": [{"arg": "x", "length": "$quads"}]}, {}, True),
        ("", {"bindings": [{"scratch": "s", "length": 2}]}, SCRATCH, True),
        ("", {}, {"passes": [group("t", "quads", PASS)]}, True),
        ("", {"dispatch": {"x": 2000}}, {}, True),
    ],
)
def test_devices_share_passes_only_if_those_cannot_tell_them_apart(
    tmp_path, text, step, keys, differs
):
    derive = {"size": "numel(shapes.x)", "room": ROOM, "quads": "room // 256"}
    files, variants = {"double.wgsl.jinja": text}, [variant(step=step, **keys)]
    chooser = planner(tmp_path, files, derive=derive, variants=variants)
    large = device_from_json(
        {"features": ["shader-f16"], "limits": {"maxComputeWorkgroupSizeX": 512}}
    )
    few = {"maxComputeWorkgroupsPerDimension": 1000} if step == {"dispatch": {"x": 2000}} else {}
    small = device_from_json({"limits": few})

    def passes(device, shared):
        try:
            return chooser.plan(request(), device, shared=shared).passes
        except InputError as error:
            return error.diagnostics

    shared = {}
    first, second = passes(large, shared), passes(small, shared)
    assert (first is not second) == differs
    assert second == passes(small, None)


@pytest.mark.parametrize(
    ("passes", "words"),
    [
        ([group("t", 0, PASS)], "between 1 and 131072"),
        ([group("t", 65535, group("u", 65535, PASS))], "between 1 and 131072"),
        ([group("t", 65536, PASS)], "from 0 to 65535"),
    ],
)
def test_pass_counts_are_bounded(tmp_path, passes, words):
    with pytest.raises(InputError, match=words):
        plan(tmp_path, variants=[variant(passes=passes)])


def test_a_limit_in_a_when_clause_is_an_error_and_not_just_false(tmp_path):
    with pytest.raises(LimitError, match=r"when\[0\]"):
        plan(tmp_path, variants=[variant("a", when=["fill(0, 2 ** 40)"]), variant("b")])


@pytest.mark.parametrize(
    ("body", "allowed"),
    [
        ("y[i] = x[ids[i] + 1]; // x[i] + 1", True),
        ("let v = x[i]; let p = &y[i]; y[i] = select(v, x[0], i == 0);", True),
        ("y[i] = x[i] + x[i];", False),
        ("y[i] += v;", False),
        ("let low = x[ids[i]].x;", False),
        ("let same = v == x[i];", False),
        ("let f = f32(x[i]);", False),
    ],
)
def test_int64_may_only_be_moved(tmp_path, body, allowed):
    files = {"double.wgsl.jinja": f"fn main() {{\n{body}\n}}"}
    chooser = planner(tmp_path, files, typeConstraints={})
    if allowed:
        assert "vec2<u32>" in chooser.plan(request("int64"), PLAIN_DEVICE).passes[0].declarations
    else:
        with pytest.raises(InputError, match="int64") as caught:
            chooser.plan(request("int64"), PLAIN_DEVICE)
        assert caught.value.diagnostics[0].line == 2


@pytest.mark.parametrize(
    ("text", "enabled"),
    [
        ("var a: vec4<f16>;", "f16"),
        *(
            (f"let a = {number};", "f16")
            for number in ("1h", "0.5h", ".5h", "1.h", "1e3h", "0x1p2h")
        ),
        ("var a: vec4h; let f16x = a1h;", ""),
        ("// f16\n/* a /* subgroupAdd(1) */ f16 */ let a = 1;", ""),
        ("enable subgroups, f16;\nvar a: f16 = subgroupAdd(1);", ""),
        ("// enable f16;\nvar a: f16;", "f16"),
        ("let a = quadSwapX (b);", "subgroups"),
        ("let a = subgroupMatrixLoad(b) + subgroupAdd;", ""),
        (
            "@subgroup_size(32) fn f(@builtin(subgroup_id) i: u32) -> f16",
            "f16 subgroups subgroup_size_control",
        ),
    ],
)
def test_enable_directives(text, enabled):
    assert with_directives(text) == "".join(f"enable {name};\n" for name in enabled.split()) + text


def test_a_shape_too_long_to_multiply_out_is_refused(tmp_path):
    endless = "fill(pow(2, 53), 999999)"
    with pytest.raises(RefusedRequest, match="64 at most"):
        plan(tmp_path, outputs={"y": {"dtype": "T", "shape": endless}})
    scratch = {"id": "s", "dtype": "float32", "shape": endless}
    with pytest.raises(InputError, match="must give 1 to 64 integers"):
        plan(tmp_path, variants=[variant(intermediates=[scratch])])
