"""Every rule of the manifest, each with the JSON path of its fault."""

import copy
import json
import random

import pytest

import needs
from support.hub_packages import (
    PASS,
    PLAIN_DEVICE,
    SHADER,
    manifest,
    request,
    variant,
    write_package,
)
from wgslbuild.base.diagnostics import InputError
from wgslbuild.packages.package import load_package

X = {"dtype": "T"}
SCRATCH = {"id": "tmp", "dtype": "float32", "shape": 4}
STEP = "$.variants[0].passes[0]"


def one(step=None, **keys):
    return {"variants": [variant(step=step, **keys)]}


def bound(*bindings, **keys):
    return one({"bindings": list(bindings)}, **keys)


def uniform(name="u", **field):
    return {"name": name, "struct": [{"name": "n", "type": "u32", **field}]}


def family(template=None, **keys):
    return {"variants": [{"variants": [template or variant("v_{a}")], **keys}]}


def repeated(index, *passes):
    return {"repeat": {"count": 2, "index": index}, "passes": list(passes)}


AXES = {"p": [{"$key": "p1", "a": 1}, {"$key": "p2", "a": 2}], "q": [{"$key": "q1", "b": "x"}]}
MATRIX = {"subgroupMatrixConfigs": [{"M": 8}]}

FAULTS = [
    ({"tunable": {}}, "$.tunable", "did you mean 'tunables'"),
    ({"domain": "Ai.onnx"}, "$.domain", "dotted name"),
    ({"name": ""}, "$.name", "at least one character"),
    ({"conformance": "full"}, "$.conformance", "internal-lowering"),
    ({"$comment": 3}, '$["$comment"]', "a string"),
    ({"onnx": {"a": [{"__proto__": 1}]}}, "$.onnx.a[0].__proto__", "forbidden"),
    ({"inputs": [{"role": "x"}]}, "$.inputs", "older than spec 2.1"),
    ({"variants": []}, "$.variants", "empty"),
    ({"when": "true"}, "$.when", "put it in [ ]"),
    ({"when": [True]}, "$.when[0]", "an expression"),
    ({"when": ["size >"]}, "$.when[0]", "expected a value, found the end"),
    ({"derive": {"size": ["1", {"a": "1 2"}]}}, "$.derive.size[1].a", "expected the end"),
    ({"derive": {"rows": 1}}, "$.derive.rows", "built-in"),
    ({"derive": {"T": 1}}, "$.derive.T", "type variable"),
    ({"derive": {"$use": "x"}}, '$.derive["$use"]', "not found"),
    ({"derive": {"a-b": 1}}, '$.derive["a-b"]', "letters, digits"),
    ({"tunables": {"WG": {}}}, "$.tunables.WG", "no 'default'"),
    ({"tunables": {"WG": {"default": [1]}}}, "$.tunables.WG.default", "finite number"),
    ({"typeConstraints": {"T": ["float64"]}}, "$.typeConstraints.T[0]", "float32"),
    ({"inputs": {"x": {**X, "storage": "int32"}}}, "$.inputs.x.storage", "only one dtype"),
    ({"inputs": {"x": {"dtype": "int8", "storage": "int32"}}}, "$.inputs.x.storage", "int64"),
    ({"inputs": {"x": {"dtype": "int64", "storage": "int32"}}}, "$.inputs.x", "'narrowing'"),
    ({"inputs": {"x": {**X, "narrowing": "checked"}}}, "$.inputs.x.narrowing", "only for"),
    ({"inputs": {"x": {**X, "layout": "packed"}}}, "$.inputs.x.layout", "uint8"),
    ({"inputs": {"x": X, "y": {"dtype": "int32"}}}, "$.outputs.y", "in place"),
    ({"args": {"x": {"kind": "u32"}}}, "$.args.x", "name of a port"),
    ({"args": {"a": {"kind": "u32", "oneOf": ["b"]}}}, "$.args.a.oneOf", "'string'"),
    ({"attributeConstraints": {"a": {"required": True}}}, "$.attributeConstraints.a", "known"),
    (
        {"attributes": {"a": {"default": 1}}, "attributeConstraints": {"a": {"required": True}}},
        "$.attributes.a.default",
        "required",
    ),
    (
        {"attributes": {"a": {"default": 1}}, "attributeConstraints": {"a": {"values": [True]}}},
        "$.attributes.a.default",
        "allowed values",
    ),
    (
        {"attributes": {"a": {}}, "attributeConstraints": {"a": {"values": [0.1, 0.100000001]}}},
        "$.attributeConstraints.a.values[1]",
        "repeats",
    ),
    ({"requires": {"features": ["f16"]}}, "$.requires.features[0]", "shader-f16"),
    ({"requires": {"limits": {"maxBuffer": 1}}}, "$.requires.limits.maxBuffer", "maxBufferSize"),
    ({"requires": {"subgroupMinSize": 0}}, "$.requires.subgroupMinSize", "from 1"),
    (
        {"requires": MATRIX, **one(requires=MATRIX)},
        "$.variants[0].requires.subgroupMatrixConfigs",
        "both",
    ),
    ({"bindings": {"tmp": {"elementType": "f32"}}}, "$.bindings.tmp", "'buffer' or 'scratch'"),
    ({"variants": [variant("a"), variant("a")]}, "$.variants[1].id", "repeats"),
    ({"variants": [variant("_a")]}, "$.variants[0].id", "not starting with '_'"),
    ({"variants": [variant("constructor")]}, "$.variants[0].id", "forbidden key in metadata"),
    (one(use="x"), "$.variants[0].use", "known key"),
    (one(supersededBy=["nobody"]), "$.variants[0].supersededBy", "no variant"),
    (
        {"variants": [variant("a", supersededBy=["b"]), variant("b")]},
        "$.variants[0].supersededBy",
        "rank ahead",
    ),
    (one(intermediates=[{**SCRATCH, "id": "y"}]), "$.variants[0].intermediates[0].id", "port"),
    (
        one(intermediates=[{**SCRATCH, "dtype": "int64"}]),
        "$.variants[0].intermediates[0].dtype",
        "float32",
    ),
    (
        one(intermediates=[{**SCRATCH, "zeroInit": False}]),
        "$.variants[0].intermediates[0].zeroInit",
        "true",
    ),
    (one(passes=[PASS, PASS]), "$.variants[0].passes[1]", "repeats the pass id"),
    (one(passes=[repeated("count", PASS)]), f"{STEP}.repeat.index", "cannot be"),
    (one(passes=[repeated("t", repeated("t", PASS))]), f"{STEP}.passes[0].repeat.index", "enclos"),
    (one({"shader": "../a.wgsl"}), f"{STEP}.shader", "no '..'"),
    (one({"shader": "/a.wgsl"}), f"{STEP}.shader", "no '..'"),
    (one({"shader": "test.json"}), f"{STEP}.shader", ".wgsl"),
    (one({"dispatch": {"y": 1}}), f"{STEP}.dispatch", "no 'x'"),
    (one({"dispatch": {"x": -1}}), f"{STEP}.dispatch.x", "from 0"),
    (one({"dispatch": {"threads": 1}}), f"{STEP}.dispatch", "no 'workgroupSize'"),
    (one({"dispatch": {"workgroups": 1, "x": 1}}), f"{STEP}.dispatch.x", "known key"),
    (
        one({"viewAlias": [{"input": "y", "output": "y"}]}),
        f"{STEP}.viewAlias[0].input",
        "read-only",
    ),
    (one({"subgroupCollectivesWidth": 24}), f"{STEP}.subgroupCollectivesWidth", "power of two"),
    (bound("x", "yy"), f"{STEP}.bindings[1]", "did you mean 'y'"),
    (bound("x", "x"), f"{STEP}.bindings[1]", "repeats the variable name"),
    (bound({"arg": "z"}), f"{STEP}.bindings[0]", "not a port"),
    (bound({"scratch": "z"}), f"{STEP}.bindings[0]", "not an intermediate"),
    (bound({"arg": "y", "name": "valueOf"}), f"{STEP}.bindings[0].name", "forbidden"),
    (
        bound("valueOf", intermediates=[{**SCRATCH, "id": "valueOf"}]),
        f"{STEP}.bindings[0]",
        "forbidden",
    ),
    (
        bound({"scratch": "toString"}, intermediates=[{**SCRATCH, "id": "toString"}]),
        f"{STEP}.bindings[0]",
        "forbidden",
    ),
    (bound(uniform("x")), f"{STEP}.bindings[0]", "the port 'x'"),
    ({"bindings": {"u": uniform("y")}}, "$.bindings.u", "the port 'y'"),
    (bound(uniform(value=True)), f"{STEP}.bindings[0].struct[0].value", "finite number"),
    (bound(uniform(default=False)), f"{STEP}.bindings[0].struct[0].default", "finite number"),
    (bound(uniform(default="1 +")), f"{STEP}.bindings[0].struct[0].default", "expected a value"),
    (bound({"arg": "y", "length": "size"}), f"{STEP}.bindings[0].length", "'$name'"),
    (bound("y", {"arg": "y", "name": "again"}), f"{STEP}.bindings[1]", "writable"),
    (bound({"name": "u", "buffer": "uniform"}), f"{STEP}.bindings[0]", "no 'struct'"),
    (bound(uniform(type="f16")), f"{STEP}.bindings[0].struct[0].type", "u32, i32, f32"),
    (bound(uniform(), uniform("v", type="f32")), f"{STEP}.bindings[1]", "'structName'"),
    (family(cases=[{"b": 1}]), "$.variants[0].variants[0].id", "{a}, which has no value"),
    (family(cases=[{"a": [1]}]), "$.variants[0].variants[0].id", "inside text"),
    (family(variant("{a}"), cases=[{"a": None}]), "$.variants[0].variants[0].id", "left out"),
    (
        family(variant(when=["{a}"]), cases=[{"a": None}]),
        "$.variants[0].variants[0].when[0]",
        "null",
    ),
    (family(cases=[{"a": 1}, {"a": "-"}]), "$.variants[0].variants[0].id", "family's case 1"),
    (family(cases=[{"a": 1}], exclude=[]), "$.variants[0].exclude", "'axes'"),
    (family(axes={"p": AXES["p"]}), "$.variants[0].axes", "exactly two"),
    (family(axes={**AXES, "q": [{"$key": "q1", "a": 3}]}), "$.variants[0].axes", "both axes"),
    (family(axes=AXES, exclude=[{"p": "p3", "q": "q1"}]), "$.variants[0].exclude[0].p", "p1, p2"),
    (
        family(axes=AXES, exclude=[{"p": "p1", "q": "q1"}, {"p": "p2", "q": "q1"}]),
        "$.variants[0].exclude",
        "no cell",
    ),
]


def faults_of(folder, **changes):
    with pytest.raises(InputError) as caught:
        load_package(write_package(folder, **changes))
    return caught.value.diagnostics


@pytest.mark.parametrize(("changes", "path", "words"), FAULTS, ids=[row[1] for row in FAULTS])
def test_a_fault_is_reported_once_with_its_path(tmp_path, changes, path, words):
    (found,) = faults_of(tmp_path, **changes)
    assert found.message.startswith(path + " ")
    assert words in f"{found.message} {found.hint}"


def test_all_faults_are_reported_on_their_lines(tmp_path):
    found = faults_of(tmp_path, domain="BAD", **one({"submitAfter": "yes"}, priority="high"))
    lines = (tmp_path / "manifest.json").read_text().split("\n")
    keys = sorted(lines[each.line - 1].split('"')[1] for each in found)
    assert keys == ["domain", "priority", "submitAfter"]


def test_comments_and_open_objects_are_accepted(tmp_path):
    group = {**repeated("t", {**PASS, "$comment": "c"}), "note": 1}
    changes = one(passes=[group], intermediates=[{**SCRATCH, "note": 1}])
    package = load_package(write_package(tmp_path, derive={"$comment": "c", "size": 4}, **changes))
    assert list(package.manifest.derive) == ["size"]


def test_a_rank_of_any_kind_and_a_null_priority_are_accepted(tmp_path):
    changes = {"inputs": {"x": {**X, "rank": [1, 2]}}, **one(priority=None)}
    (only,) = load_package(write_package(tmp_path, **changes)).manifest.variants
    assert only.priority == 0


def test_groups_may_share_an_id_while_their_passes_differ(tmp_path):
    def planned(*names):
        groups = [{**repeated("t", {**PASS, "id": name}), "id": "g"} for name in names]
        package = load_package(write_package(tmp_path, **one(passes=groups)))
        return [step.id for step in package.planner.plan(request(), PLAIN_DEVICE).passes]

    assert planned("a", "b") == ["g[0].a", "g[1].a", "g[0].b", "g[1].b"]
    with pytest.raises(InputError, match="equal ids"):
        planned("a", "a")


def uniform_value(folder, **field):
    changes = bound("x", "y", uniform(**field))
    plan = load_package(write_package(folder, **changes)).planner.plan(request(), PLAIN_DEVICE)
    return plan.passes[0].bindings[2].values["n"]


def test_a_uniforms_default_may_be_an_expression(tmp_path):
    assert uniform_value(tmp_path, default="size * 2") == 8


@pytest.mark.parametrize(
    "field",
    [{"value": "size > 0"}, {"default": "size > 0"}, {"value": "attrs.absent", "default": 1}],
    ids=str,
)
def test_a_uniform_that_comes_out_as_no_number_is_refused(tmp_path, field):
    with pytest.raises(InputError, match="cannot hold"):
        uniform_value(tmp_path, **field)


@pytest.mark.parametrize(
    ("declaration", "words"),
    [("var<immediate> z: f32;", "no immediate data"), ("override z: f32;", "sets no overrides")],
)
def test_a_shader_that_needs_what_the_loader_never_passes_fails(workspace, declaration, words):
    shader = SHADER.replace("+ x[id.x]", "+ z") + declaration
    write_package(workspace.root / "pkg", {"double.wgsl.jinja": shader})
    result = workspace.run("package", "check", "pkg", "--json", "--engine", "dawn")
    (error,) = (item for item in result.diagnostics if item["severity"] == "error")
    assert (result.status, error["code"]) == (1, "pipeline")
    assert words in error["message"]


def test_a_plain_family_keeps_types_splices_lists_and_deletes_keys(tmp_path):
    template = variant("v{n}_{on}", priority="{n}", when=["true", "{more}"], derive={"k{n}": "{v}"})
    cases = [
        {"n": 1, "on": True, "more": ["1 == 1", "2 == 2"], "v": None},
        {"n": 2.0, "on": False, "more": [], "v": [1]},
    ]
    members = [{"cases": cases, "variants": [template, variant("w{n}")]}, {"passes": [PASS]}]
    variants = load_package(write_package(tmp_path, variants=members)).manifest.variants
    assert [each.id for each in variants] == ["v1_true", "w1", "v2_false", "w2", "variant_4"]
    first, second = variants[0], variants[2]
    assert [clause.source for clause in first.when[1:]] == ["true", "1 == 1", "2 == 2"]
    assert (first.priority, first.derive) == (1, {})
    assert (len(second.when), second.derive["k2"].source) == (2, [1])


def test_a_small_number_in_a_family_is_spelt_so_that_expressions_can_read_it(tmp_path):
    changes = family(variant(when=["size > {eps}"]), cases=[{"eps": 1e-5}])
    (only,) = load_package(write_package(tmp_path, **changes)).manifest.variants
    assert only.when[-1].source == "size > 0.00001"


def test_a_grid_family_is_a_product_with_exclusions_and_overrides(tmp_path):
    changes = family(
        variant("v{a}{b}"),
        axes={**AXES, "q": [*AXES["q"], {"$key": "q2", "b": "y"}]},
        exclude=[{"p": "p2", "q": "q1"}],
        cases=[{"p": "p1", "q": "q2", "b": "z"}],
    )
    variants = load_package(write_package(tmp_path, **changes)).manifest.variants
    assert [each.id for each in variants] == ["v1x", "v1z", "v2y"]


def test_another_manifest_spec_is_refused_by_name(tmp_path):
    metadata = {"metadata.json": {"webgpu": {"manifestSpec": "3.0"}}}
    (found,) = faults_of(tmp_path, files=metadata, inputs="a new layout")
    assert '"3.0"' in found.message
    assert found.file.endswith("metadata.json")


def containers(value):
    if isinstance(value, dict | list) and value:
        yield value
        for member in value.values() if isinstance(value, dict) else value:
            yield from containers(member)


def damaged(document, rng):
    document = copy.deepcopy(document)
    parent = rng.choice(list(containers(document)))
    key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    odd = [None, True, -1, 0.5, 10**400, "", "x", "$x", "{a}", "[]", "1/0", [], [[]], {}, {"a": []}]
    if rng.random() < 0.2:
        del parent[key]
    else:
        parent[key] = rng.choice(odd)
    return document


RICH = manifest(
    args={"a": {"kind": "string", "required": False, "oneOf": ["b"]}},
    attributes={"k": {"default": 1}},
    attributeConstraints={"k": {"values": [1, 2]}},
    requires={"features": [], "limits": {"maxBufferSize": 4}, **MATRIX},
    bindings={"t": {"scratch": "tmp", "elementType": "$T", "length": 2}, "u": uniform(default=1)},
    **family(
        variant(
            "v{a}",
            demoteWhen=["false"],
            intermediates=[SCRATCH],
            passes=[
                repeated("t", {**PASS, "bindings": ["t", "u"], "dispatch": {"workgroups": 2}}),
                {**PASS, "viewAlias": [{"input": "x", "output": "y"}], "profile": {"b": "1"}},
            ],
        ),
        axes=AXES,
        exclude=[{"p": "p2", "q": "q1"}],
        cases=[{"p": "p1", "q": "q1", "b": 2}],
    ),
)


def test_any_damage_to_a_manifest_is_an_input_error_or_harmless(tmp_path):
    rng, planned = random.Random(6), 0
    for _ in range(800):
        try:
            package = load_package(write_package(tmp_path, {"manifest.json": damaged(RICH, rng)}))
            json.dumps(package.planner.plan(request(), PLAIN_DEVICE).to_json(), allow_nan=False)
            planned += 1
        except InputError:
            pass
    assert 40 < planned < 500


@pytest.mark.parametrize("name", ["test.json", "bench.json"])
def test_any_damage_to_a_suite_is_an_input_error_or_harmless(tmp_path, name):
    suite = json.loads(needs.shared(f"hub/packages/ai.onnx.Abs/build/webgpu/{name}").read_bytes())
    suite["cases"], rng, read = suite["cases"][-4:], random.Random(name), 0
    for _ in range(300):
        package = load_package(write_package(tmp_path, {name: damaged(suite, rng)}))
        try:
            read += bool(package.suite(name))
        except InputError as error:
            assert error.diagnostics[0].file.endswith(name)
    assert 0 < read < 300
