"""`check`, `reflect` and `render` on templates, variants' names and standard input."""

import pytest

from support.lsp_projects import CONFIG, INCLUDE, SCALE, TEMPLATE, write_project
from support.workspace import kernel, tree

DAWN = ("--engine", "dawn", "--json")
GENERATOR = '[generator.g]\ncommand = ["touch", "ran"]\ninputs = "wgslbuild.toml"'


@pytest.fixture(autouse=True)
def project(workspace):
    write_project(workspace)


def test_check_takes_a_template_and_an_include_once(workspace):
    workspace.write("wgslbuild.toml", CONFIG + GENERATOR)
    before = tree(workspace.root)
    result = workspace.run("check", TEMPLATE, INCLUDE, TEMPLATE, *DAWN)
    assert (result.status, result.counts["kernels"]) == (0, 4)
    assert tree(workspace.root) == before


def test_check_takes_standard_input(workspace):
    result = workspace.run("check", "-", *DAWN, input=kernel("missing").encode("utf-16"))
    (error,) = result.diagnostics
    assert (result.status, error["file"], error["line"]) == (1, "<stdin>", 4)


def test_standard_input_may_stand_for_a_template(workspace):
    text = SCALE.replace("= value;", "= 2f;").encode()
    result = workspace.run("check", "-", "--stdin-name", TEMPLATE, *DAWN, input=text)
    (error,) = result.diagnostics
    assert (error["file"], error["line"], error["count"]) == (TEMPLATE, 12, 2)


def test_check_refuses_a_template_that_has_no_variant(workspace):
    workspace.write("templates/new.wgsl.jinja", SCALE)
    result = workspace.run("check", "templates/new.wgsl.jinja", "scale_f16_65.wgsl", *DAWN)
    assert result.status == 1
    assert [(error["message"], error["hint"][:13]) for error in result.diagnostics] == [
        ("no such file or variant", "did you mean "),
        ("no variant uses this template", "give it a [ke"),
    ]


def test_reflect_takes_a_variants_name(workspace):
    entry = workspace.run("reflect", "scale_f16_128").report["entries"]["main"]
    assert (entry["workgroupSize"], entry["requiredFeatures"]) == ([128, 1, 1], ["shader-f16"])
    result = workspace.run("reflect", TEMPLATE)
    assert result.status == 1
    assert "has 4 variants" in result.err
    assert "name one of them: scale_f32_64.wgsl, " in result.err


def test_render_takes_a_variants_name(workspace):
    assert workspace.build().status == 0
    result = workspace.run("render", "scale_f16_64.wgsl")
    assert (result.status, result.out) == (0, workspace.read("out/wgsl/scale_f16_64.wgsl"))
    result = workspace.run("render", TEMPLATE)
    assert result.status == 1
    assert "name a variant: scale_f32_64.wgsl, " in result.err


def test_one_variant_is_not_blamed_for_a_device_that_another_serves(workspace):
    settings = 'targets = ["webgpu-default"]\nfit = "any"\n'
    workspace.write("wgslbuild.toml", settings + CONFIG)
    assert workspace.run("check", "scale_f16_64", *DAWN).status == 0
    workspace.write("wgslbuild.toml", settings + CONFIG.replace('"f32", ', ""))
    assert workspace.run("check", TEMPLATE, *DAWN).codes == ["feature"]
