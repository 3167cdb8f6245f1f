"""Hover, definitions, references, symbols, completion and the rendered text."""

from pathlib import Path
from urllib.parse import unquote, urlparse

from support.lsp_client import Editor
from support.lsp_projects import COMMON, INCLUDE, SCALE, TEMPLATE, write_project
from support.workspace import kernel

SHOW = "wgslbuild.showVariant"


def test_hover_gives_each_variants_type(editor):
    assert editor.hover(TEMPLATE, "value;") == (
        "```wgsl\n"
        "// in scale_f16_128.wgsl, scale_f16_64.wgsl\nlet value: f16\n\n"
        "// in scale_f32_128.wgsl, scale_f32_64.wgsl\nlet value: f32\n"
        "```"
    )
    assert editor.hover(TEMPLATE, "id.x") == "```wgsl\nid: vec3<u32>\n```"
    assert editor.hover(TEMPLATE, "id.x", 3) == "```wgsl\nu32\n```"
    assert "fn twice(x: f16) -> f16" in editor.hover(TEMPLATE, "twice")
    assert "// expands to 128" in editor.hover(TEMPLATE, "size }}")
    assert editor.hover(TEMPLATE, "if (id") is None


def test_hover_gives_a_layout_with_its_padding(editor):
    layout = (
        "struct Params {  // size 48, align 16\n"
        "  count: u32,        // offset 0, size 4\n"
        "  // 12 bytes of padding\n"
        "  shift: vec3<f32>,  // offset 16, size 12\n"
        "  gain: f32,         // offset 28, size 4\n"
        "  // 16 bytes of padding\n"
        "}\n"
    )
    assert editor.hover(INCLUDE, "Params") == f"```wgsl\n{layout}```"
    binding = "@group(0) @binding(1) var<uniform> params: Params"
    assert editor.hover(TEMPLATE, "params.") == f"```wgsl\n{binding}\n{layout}```"
    assert "count: u32  // offset 0, size 4" in editor.hover(TEMPLATE, "count")


def test_hover_gives_an_entrys_needs_and_the_digest_that_a_build_does(editor, workspace):
    workspace.write("kernels/big.wgsl", "const N = 2 * 256;\n" + kernel("sqrt(4f)", size="N"))
    assert workspace.build().status == 0
    entries = workspace.json("out/manifest.json")["entries"]
    text = editor.hover("kernels/big.wgsl", "main")
    assert f"// digest {entries['big.wgsl#main']['digest']}" in text
    assert "// workgroup size 512 x 1 x 1, 0 bytes of workgroup memory" in text
    assert "// @group(0) @binding(0) data: storage" in text
    assert "maxComputeInvocationsPerWorkgroup 512" in text
    assert "const N: abstract-int = 512" in editor.hover("kernels/big.wgsl", "N)")
    assert "fn sqrt(f32) -> f32" in editor.hover("kernels/big.wgsl", "sqrt")
    text = editor.hover(TEMPLATE, "main")
    assert "// needs shader-f16" in text
    assert entries["scale_f32_64.wgsl#main"]["digest"] in text


def test_definitions_cross_includes(editor):
    assert editor.definitions(TEMPLATE, "twice", 5) == [("common.jinja", 6, "twice")]
    assert editor.definitions(TEMPLATE, "count") == [("common.jinja", 2, "count")]
    assert editor.definitions(TEMPLATE, "value;") == [("scale.wgsl.jinja", 11, "value")]
    assert editor.definitions(TEMPLATE, "common") == [("common.jinja", 1, "")]
    assert editor.definitions(TEMPLATE, "vec3") == []


def test_a_name_that_variants_declare_apart_has_each_definition(editor):
    branches = "{% if size == 64 %}\nconst K = 1;\n{% else %}\nconst K = 2;\n{% endif %}\n"
    editor.type(TEMPLATE, f"{SCALE}{branches}{{% set n = 3 %}}\nconst L = K + {{{{ n }}}};\n")
    name = "scale.wgsl.jinja"
    assert editor.definitions(TEMPLATE, "K +") == [(name, 16, "K"), (name, 18, "K")]
    assert editor.definitions(TEMPLATE, "n }}") == [(name, 20, "n")]


def test_references_reach_other_users_of_an_include_and_no_namesake(editor, workspace):
    other = '{% include "common.jinja" %}\nfn f(p: Params) { let count = p.count; _ = twice(1); }\n'
    workspace.write("templates/other.wgsl.jinja", other + kernel())
    table = '[kernel.other]\ntemplate = "other.wgsl.jinja"\nparams = { dtype = "i32" }\n'
    workspace.write("wgslbuild.toml", workspace.read("wgslbuild.toml") + table)
    uses = [("other.wgsl.jinja", 2, "twice"), ("scale.wgsl.jinja", 11, "twice")]
    assert editor.references(TEMPLATE, "twice") == uses
    declared = [("common.jinja", 6, "twice")]
    assert editor.references(INCLUDE, "twice", declaration=True) == declared + uses
    members = [("other.wgsl.jinja", 2, "count"), ("scale.wgsl.jinja", 10, "count")]
    assert editor.references(INCLUDE, "count") == members


def test_a_jinja_macro_is_not_taken_for_the_first_name_that_it_gives(editor):
    editor.type(INCLUDE, "{% macro value(i) %}data[{{ i }}]{% endmacro %}\n")
    text = SCALE.replace('include "common.jinja"', 'from "common.jinja" import value')
    editor.type(TEMPLATE, text.replace("twice(data[id.x])", "{{ value(4 // 2) }}"))
    uses = [("scale.wgsl.jinja", 4, "value"), ("scale.wgsl.jinja", 11, "value")]
    assert editor.references(TEMPLATE, "value(") == editor.references(INCLUDE, "value") == uses
    assert editor.hover(TEMPLATE, "value(") is None
    assert editor.completions(TEMPLATE, "{{ val") == {}


def test_a_name_on_an_inactive_line_is_described_by_its_declaration(editor):
    editor.type(TEMPLATE, SCALE + "{% if false %}\nconst K = twice(1);\n{% endif %}\n")
    assert "fn twice(x: f16) -> f16" in editor.hover(TEMPLATE, "twice(1")
    assert editor.references(TEMPLATE, "twice(1") == [("scale.wgsl.jinja", 11, "twice")]


def test_symbols_need_no_variant(editor):
    editor.type(name := "templates/new.jinja", COMMON + "{% if x %}\nfn get_{{ n }}() { let a =\n")
    document = {"uri": editor.uri(name)}
    symbols = editor.request("textDocument/documentSymbol", textDocument=document)
    named = [(symbol["name"], symbol["kind"]) for symbol in symbols]
    assert named == [("Params", 23), ("twice", 12), ("get_{{ n }}", 12)]
    assert [member["name"] for member in symbols[0]["children"]] == ["count", "shift", "gain"]


def test_completion_of_members(editor):
    members = {"count": "u32", "shift": "vec3<f32>", "gain": "f32"}
    for typed in ("_ = params.", "_ = params.co"):
        editor.type(TEMPLATE, SCALE.replace("data[id.x] = value;", typed))
        assert editor.completions(TEMPLATE, typed) == members
    editor.type(TEMPLATE, SCALE.replace("= value;", "= params.shift.;"))
    assert list(editor.completions(TEMPLATE, "shift.")) == ["x", "y", "z"]


def test_completion_of_names_follows_scope(editor):
    inside = editor.completions(TEMPLATE, "= val")
    assert {"value", "id", "twice", "Params", "workgroupBarrier", "vec3f", "let"} <= inside.keys()
    after = editor.completions(TEMPLATE, "value;\n  }\n")
    assert ("id" in after, "value" in after, "x" in after) == (True, False, False)
    editor.type(TEMPLATE, SCALE + "// a remark")
    assert editor.completions(TEMPLATE, "a rem") == {}


def test_a_template_that_does_not_render_still_completes_its_own_names(editor):
    editor.type(TEMPLATE, SCALE + "fn get_{{ size }}() {}\n{% if")
    offered = editor.completions(TEMPLATE, "= val")
    assert "value" in offered
    assert not any(name.startswith("get_") for name in offered)
    assert offered["data"].endswith("data: array<?>")
    assert "data: array<?>" in editor.hover(TEMPLATE, "data[")
    assert editor.definitions(TEMPLATE, "value;") == [("scale.wgsl.jinja", 11, "value")]


def test_a_code_action_shows_a_variants_unsaved_text(workspace):
    write_project(workspace)
    with Editor(workspace.root) as editor:
        (error,) = editor.edit(TEMPLATE, SCALE.replace("= value;", "= 2f;"))
        actions = editor.request(
            "textDocument/codeAction",
            textDocument={"uri": editor.uri(TEMPLATE)},
            range=error["range"],
            context={"diagnostics": [error]},
        )
        assert len(actions) == 4
        arguments = actions[0]["command"]["arguments"]
        result = editor.request("workspace/executeCommand", command=SHOW, arguments=arguments)
        assert result["name"] == "scale_f16_64.wgsl"
        assert result["text"].startswith("enable f16;\nstruct Params")
        assert "= 2f;" in result["text"]
        (shown,) = (m for m in editor.received if m.get("method") == "window/showDocument")
        path = Path(unquote(urlparse(shown["params"]["uri"]).path))
        assert path.read_text() == result["text"]
        wrong = [arguments[0], "scale_f16_65.wgsl"]
        response = editor.response("workspace/executeCommand", command=SHOW, arguments=wrong)
        assert "did you mean 'scale_f16_64.wgsl'?" in response["error"]["message"]
    assert not path.parent.exists()
