"""Diagnostics, as an editor gets them from the real command."""

import random
import shutil

import psutil
import pytest

from support import hub_packages
from support.lsp_client import Editor, covered, position
from support.lsp_projects import COMMON, CONFIG, INCLUDE, SCALE, TEMPLATE, write_project
from support.workspace import kernel, tree

ERROR, WARNING, NOTE, HINT = 1, 2, 3, 4
PLAIN = "kernels/plain.wgsl"


def test_an_error_comes_and_goes_and_nothing_is_written(editor, workspace):
    workspace.write(PLAIN, kernel())
    before = tree(workspace.root)
    assert editor.edit(PLAIN) == []
    (error,) = editor.edit(PLAIN, text := kernel("missing"))
    assert (error["severity"], error["code"], error["source"]) == (ERROR, "wgsl", "wgslbuild")
    assert error["message"].startswith("unresolved value 'missing'")
    assert covered(text, error["range"]) == "missing"
    assert editor.edit(PLAIN, kernel("2.0")) == []
    assert tree(workspace.root) == before
    assert not (workspace.root / ".wgslbuild").exists()


def test_it_says_which_variants_a_line_breaks(editor):
    (error,) = editor.edit(TEMPLATE, text := SCALE.replace("= value;", "= value * 2f;"))
    assert covered(text, error["range"]) == "value * 2f"
    names = ["scale_f16_64.wgsl", "scale_f16_128.wgsl"]
    assert error["data"]["variants"] == names
    assert error["message"].splitlines()[1] == (
        f'in 2 of 4 variants, those with dtype = "f16": {", ".join(names)}'
    )


def test_an_unsaved_include_breaks_its_user_until_it_is_closed(editor):
    assert editor.edit(INCLUDE, COMMON.replace("twice", "double")) == []
    (error,) = editor.until(TEMPLATE, bool)
    assert covered(SCALE, error["range"]) == "twice"
    assert "in all 4 variants" in error["message"]
    editor.close(INCLUDE)
    editor.until(TEMPLATE, lambda shown: shown == [])


def test_a_related_place_is_in_its_own_file(editor):
    (error,) = editor.edit(TEMPLATE, SCALE + "fn twice() {}\n")
    (related,) = error["relatedInformation"]
    assert editor.place(related["location"]) == ("common.jinja", 6, COMMON.splitlines()[5])


def test_lines_that_no_variant_renders_are_inactive(editor):
    dead = "  if (true) {\n    // a comment\n    data[0] = 1;\n  }"
    text = SCALE.replace("  if (id", f"{{% if size > 500 %}}\n{dead}\n{{% endif %}}\n  if (id")
    (hint,) = editor.edit(TEMPLATE, text)
    assert (hint["severity"], hint["tags"], covered(text, hint["range"])) == (HINT, [1], dead)
    editor.type("wgslbuild.toml", CONFIG.replace("128", "512"))
    editor.until(TEMPLATE, lambda shown: "inactive" not in [item["code"] for item in shown])


def test_a_macro_that_gives_a_value_is_not_inactive(editor):
    macro = "{% macro limit() -%}\n  params.count\n{%- endmacro %}\n"
    assert editor.edit(TEMPLATE, macro + SCALE.replace("params.count", "{{ limit() }}")) == []


def test_a_template_that_does_not_render(editor):
    (error,) = editor.edit(TEMPLATE, SCALE.replace("{{ size }}", "{{ sise }}"))
    assert (error["code"], error["range"]["start"]["line"]) == ("template", 7)


def test_a_template_with_no_variant_says_that_it_is_not_checked(editor):
    (note,) = editor.edit("templates/new.wgsl.jinja", "fn {{ name }}() {}")
    assert (note["severity"], note["code"]) == (NOTE, "unchecked")


def test_a_broken_config(editor, workspace):
    assert editor.edit(TEMPLATE) == []
    (error,) = editor.edit("wgslbuild.toml", CONFIG + "exlude = []\n")
    assert (error["code"], error["range"]["start"]["line"]) == ("config", 3)
    assert "did you mean 'exclude'?" in error["message"]
    (warning,) = editor.until(TEMPLATE, bool)
    assert (warning["severity"], warning["code"]) == (WARNING, "unchecked")
    assert [item["code"] for item in editor.edit(PLAIN, kernel("missing"))] == ["wgsl"]
    assert [item["code"] for item in editor.edit("wgslbuild.toml", "[kernel")] == ["config"]
    assert editor.edit("wgslbuild.toml", CONFIG) == []
    editor.until(TEMPLATE, lambda shown: shown == [])


def test_changes_on_disk_are_noticed_unannounced(editor, workspace):
    assert editor.edit(TEMPLATE) == []
    (workspace.root / INCLUDE).unlink()
    (error,) = editor.until(TEMPLATE, bool)
    assert "common.jinja" in error["message"]
    workspace.write(INCLUDE, COMMON)
    editor.notify("workspace/didChangeWatchedFiles", changes=[])
    editor.until(TEMPLATE, lambda shown: shown == [])


def test_a_buffer_outlives_its_whole_project(editor, workspace):
    workspace.write(PLAIN, kernel())
    assert editor.edit(PLAIN) == []
    shutil.rmtree(workspace.root)
    assert [item["code"] for item in editor.edit(PLAIN, kernel("missing"))] == ["wgsl"]


@pytest.mark.parametrize("name", ["../Lone File.WGSL", "untitled:Untitled-1", "notes/a.wgsl"])
def test_a_file_that_no_build_reads_is_checked_alone(editor, workspace, name):
    if name.startswith(".."):
        editor.root, name = workspace.root.parent, name[3:]
    (error,) = editor.edit(name, text := kernel("missing"))
    assert covered(text, error["range"]) == "missing"
    assert "variant" not in error["message"]
    assert editor.edit(name, "fn helper() {}") == []


@pytest.mark.parametrize("start", ["", "\ufeff", "// \f\u2028\n\n"])
@pytest.mark.parametrize("name", [PLAIN, TEMPLATE])
def test_positions_count_utf16_units_with_crlf(editor, name, start):
    line = "/* é😀 */ const größe = /* 𝛼 */ missing;\n"
    text = (start + line + kernel()).replace("\n", "\r\n")
    (error,) = editor.edit(name, text)
    assert error["range"]["start"] == position(text, "missing")
    assert covered(text, error["range"]) == "missing"
    result = editor.ask("hover", name, "größe", 5)
    assert covered(text, result["range"]) == "größe"


def test_a_client_may_choose_utf8(workspace):
    capabilities = {"general": {"positionEncodings": ["utf-8", "utf-16"]}}
    with Editor(workspace.root, "--stdio", capabilities=capabilities) as editor:
        assert editor.capabilities["positionEncoding"] == "utf-8"
        (error,) = editor.edit("a.wgsl", text := kernel("/* é😀 */ missing"))
        assert error["range"]["start"] == position(text, "missing", encoding="utf-8", unit=1)


def test_a_killed_engine_is_replaced(editor):
    assert editor.edit(PLAIN, kernel("3.0")) == []
    engines = psutil.Process(editor.process.pid).children()
    assert engines
    for engine in engines:
        engine.kill()
    assert [item["code"] for item in editor.edit(PLAIN, kernel("missing"))] == ["wgsl"]


def test_a_frozen_engine_holds_up_neither_requests_nor_the_next_edit(editor):
    assert editor.edit(PLAIN, kernel("3.0")) == []
    for engine in psutil.Process(editor.process.pid).children():
        engine.suspend()
    editor.type(PLAIN, kernel("4.0"))
    for _ in range(5):
        assert "array<f32>" in editor.hover(PLAIN, "data[")
    assert [item["code"] for item in editor.edit(PLAIN, kernel("missing"))] == ["wgsl"]


def test_a_package_template_and_its_manifest(editor, workspace):
    files = {"manifest.json": hub_packages.MANIFEST}
    files["test.json"] = {"cases": [hub_packages.case(), hub_packages.case("i", "int32")]}
    for folder in ("kernels/double", "elsewhere"):
        for file, content in files.items():
            workspace.write(f"{folder}/{file}", hub_packages.json.dumps(content, indent=1))
        workspace.write(name := f"{folder}/double.wgsl.jinja", hub_packages.SHADER)
        assert editor.edit(name) == []
        (error,) = editor.edit(name, text := hub_packages.SHADER.replace("+ x[id.x]", "+ 0.5"))
        assert "0.5" in covered(text, error["range"])
        assert "com.example.Double/general/main@" in error["message"]
        assert "array<i32>" in editor.hover(name, "y[id")
        manifest = f"{folder}/manifest.json"
        broken = workspace.read(manifest).replace("numel(", "numl(")
        assert any("numl" in item["message"] for item in editor.edit(manifest, broken))


def test_the_first_error_does_not_wait_for_the_other_variants(editor, workspace):
    workspace.write("wgslbuild.toml", CONFIG.replace("[64, 128]", str(list(range(1, 31)))))
    (first,) = editor.edit(INCLUDE, COMMON.replace("x + x", "y"))
    assert len(first["data"]["variants"]) == 1
    assert "so far; more variants are being checked" in first["message"]
    editor.until(INCLUDE, lambda shown: "in all 60 variants" in shown[0]["message"])


def test_a_newer_edit_cancels_older_work(editor, workspace):
    workspace.write("wgslbuild.toml", CONFIG.replace("[64, 128]", str(list(range(1, 31)))))
    del editor.received[:]
    for number in range(20):
        editor.type(INCLUDE, f"{COMMON}const a = {number};")
    assert editor.next_diagnostics(INCLUDE) == []
    answers = [m for m in editor.received if m["params"]["uri"] == editor.uri(INCLUDE)]
    assert len(answers) == 1


def test_half_typed_code_never_fails_a_request(editor):
    chance = random.Random(19)
    for _ in range(40):
        start = chance.randrange(len(SCALE))
        text = SCALE[:start] + chance.choice(["", ".", "{{", "{%", "(", "/*", "😀"])
        cursor = len(text)
        text += SCALE[start + chance.choice([0, 3, 40, 1000]) :]
        assert all("code" in item for item in editor.edit(TEMPLATE, text))
        editor.request("textDocument/documentSymbol", textDocument={"uri": editor.uri(TEMPLATE)})
        for what in ("hover", "definition", "references", "completion"):
            editor.ask(
                what, TEMPLATE, "", cursor, context={"includeDeclaration": True, "triggerKind": 1}
            )


def test_memory_stays_flat(workspace):
    write_project(workspace)
    padding = "".join(f"fn add{n}(x: u32) -> u32 {{ return x + {n}; }}\n" for n in range(60))
    with Editor(workspace.root) as editor:

        def megabytes_after(edits):
            for number in edits:
                text = f"{kernel(f'{number}.0')}{padding}/*{'.' * 50_000}*/"
                assert editor.edit(PLAIN, text) == []
                assert editor.hover(PLAIN, "data[")
            return psutil.Process(editor.process.pid).memory_info().rss / 2**20

        # Keeping each edit's text and tree would take about 20 MB.
        early = megabytes_after(range(10))
        assert megabytes_after(range(10, 70)) < early + 8
