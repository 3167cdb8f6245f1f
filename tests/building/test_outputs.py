"""What a build writes, and that it depends on the inputs alone."""

import codecs
import hashlib
import os
import tomllib

import pytest

from support.workspace import NO_ADAPTER, Workspace, kernel, tree


def digest(text, entry="main"):
    return hashlib.sha256(f"{text}\n@@entry:{entry}".encode()).hexdigest()


def test_plain_wgsl_needs_no_config(workspace):
    text = kernel() + kernel(entry="other").split("\n", 1)[1]
    workspace.write("kernels/math/Fill It.wgsl", text)
    result = workspace.build()

    assert (result.status, result.diagnostics, result.err) == (0, [], "")
    assert result.counts["entries"] == result.counts["validated"] == 2
    table = {f"math/Fill It.wgsl#{name}": digest(text, name) for name in ("main", "other")}
    assert workspace.json("digests/kernel-ref-digests.json") == table
    assert workspace.read("digests/kernel-ref-digests.js").split("\n")[2:] == [
        "export const KERNEL_REF_CONTENT_DIGESTS = Object.freeze({",
        *(f'  "{key}": "{value}",' for key, value in table.items()),
        "});",
        "",
    ]
    assert workspace.read("out/wgsl/math/Fill It.wgsl") == text
    assert workspace.json("out/kernel-refs.json")["math/Fill It.wgsl#main"] == {
        "id": "math.fill.it.main",
        "version": "1.0.0",
        "digest": f"sha256:{digest(text)}",
    }
    manifest = workspace.json("out/manifest.json")
    assert manifest["format"] == 1
    assert {key: entry["digest"] for key, entry in manifest["entries"].items()} == table
    lock = tomllib.loads(workspace.read("digests/wgslbuild.lock"))
    assert lock["format"] == 1
    assert lock["entries"]["math/Fill It.wgsl#other"] == {
        "digest": digest(text, "other"),
        "inputs": {"kernels/math/Fill It.wgsl": hashlib.sha256(text.encode()).hexdigest()},
    }


def test_entry_points_of_every_stage_but_not_in_comments(workspace):
    workspace.write(
        "kernels/draw.wgsl",
        "/* /* nested */ @compute @workgroup_size(1) fn hidden() {} */\n"
        "// @compute @workgroup_size(1) fn also_hidden() {}\n"
        "@vertex fn corners() -> @builtin(position) vec4f { return vec4f(); }\n"
        "@fragment fn paint() -> @location(0) vec4f { return vec4f(); }\n"
        "@workgroup_size(1) @ compute fn größe() {}\n",
    )
    assert workspace.build().status == 0
    assert list(workspace.json("digests/kernel-ref-digests.json")) == [
        "draw.wgsl#corners",
        "draw.wgsl#größe",
        "draw.wgsl#paint",
    ]


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_how_files_were_saved_changes_no_output(tmp_path, form):
    sources = {
        "kernels/a.wgsl": "// größe 🧮\n" + kernel(),
        "templates/t.wgsl.jinja": '{% include "part.jinja" %}\n',
        "templates/part.jinja": "{% if true %}\n" + kernel("{{ n }}.0") + "{% endif %}\n",
        "wgslbuild.toml": '[kernel.t]\ntemplate = "t.wgsl.jinja"\nmatrix = { n = [2, 3] }\n',
    }
    clean, saved = Workspace(tmp_path / "clean"), Workspace(tmp_path / "saved")
    for name, text in sources.items():
        clean.write(name, text)
        saved.write(name, SAVED_AS[form](text))
    assert clean.build().status == saved.build().status == 0
    assert saved.outputs() == clean.outputs()


def test_upper_case_suffix_and_decomposed_accents(workspace):
    workspace.write("kernels/cafe\u0301.WGSL", kernel())
    workspace.write("kernels/.#lock.wgsl", "an editor's lock file")
    assert workspace.build().status == 0
    assert workspace.json("digests/kernel-ref-digests.json") == {"café.WGSL#main": digest(kernel())}
    assert workspace.json("out/kernel-refs.json")["café.WGSL#main"]["id"] == "caf.main"


def test_outputs_do_not_depend_on_engines_locale_or_folder(workspace):
    assert workspace.run("init").status == 0
    env = {"LC_ALL": "C", "TZ": "Asia/Tokyo", "PYTHONHASHSEED": "7"}
    assert workspace.build(engine="auto", env=env).status == 0
    assert workspace.outputs() == workspace.clean_outputs()


def test_paths_and_ignore_fit_an_existing_repository(workspace):
    workspace.write("src/gpu/a.wgsl", kernel())
    workspace.write("src/gpu/fragments/deep/broken.wgsl", "not wgsl")
    workspace.write("src/gpu/draft_1.wgsl", "not wgsl")
    workspace.write(
        "wgslbuild.toml",
        'ignore = ["fragments/**", "draft_[0-9].wgsl"]\n'
        "[paths]\nkernels = 'src\\gpu'\nout = 'src/gpu/built'\ndigests = 'pins'\ncache = 'tmp'\n",
    )
    for _ in range(2):  # the second build must not take its own outputs for kernels
        assert workspace.build().counts["entries"] == 1
    assert workspace.read("src/gpu/built/wgsl/a.wgsl") == kernel()
    assert workspace.build("--digests", "elsewhere").status == 0
    assert tree(workspace.root / "elsewhere") == tree(workspace.root / "pins")
    assert not (workspace.root / ".wgslbuild").exists()


def test_shared_ref_id_is_a_warning_and_strict_fails_on_it(workspace):
    workspace.write("kernels/a_b.wgsl", kernel("1.0"))
    workspace.write("kernels/a/b.wgsl", kernel("2.0"))
    assert workspace.build("--strict").status == 1
    assert workspace.outputs() == {}
    result = workspace.build()
    assert (result.status, result.codes) == (0, ["ref-id"])
    assert "a.b.main" in result.diagnostics[0]["message"]


def test_a_failed_build_changes_no_output(workspace):
    workspace.write("kernels/a.wgsl", kernel("1.0"))
    workspace.write("kernels/b.wgsl", kernel("2.0"))
    workspace.build()
    before = workspace.outputs()
    workspace.write("kernels/a.wgsl", kernel("3.0"))
    workspace.write("kernels/b.wgsl", kernel("oops"))
    result = workspace.build()
    assert (result.status, result.counts["written"]) == (1, 0)
    assert workspace.outputs() == before


def test_check_writes_nothing_and_finds_stale_digests(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    assert set(workspace.build("--check").codes) == {"stale"}
    assert workspace.outputs() == {}
    workspace.build()
    table = workspace.root / "digests/kernel-ref-digests.js"
    table.write_bytes(table.read_bytes().replace(b"\n", b"\r\n"))  # as git's autocrlf does
    assert workspace.build("--check").status == 0

    before = workspace.outputs()
    workspace.write("kernels/a.wgsl", kernel("2.0"))
    result = workspace.build("--check")
    assert (result.status, result.codes) == (1, ["stale"] * 3)
    assert any(each.get("notes") == ["changed: a.wgsl#main"] for each in result.diagnostics)
    assert workspace.outputs() == before


def test_only_our_own_outputs_are_pruned_even_without_a_cache(workspace):
    workspace.write("kernels/keep.wgsl", kernel("1.0"))
    gone = workspace.write("kernels/deep/er/gone.wgsl", kernel("2.0"))
    workspace.build()
    mine = workspace.write("out/wgsl/mine.wgsl", "the user's")
    os.remove(gone)
    assert workspace.build("--cache", "another cache", env=NO_ADAPTER).status == 0
    assert not (workspace.root / "out/wgsl/deep").exists()
    assert mine.read_text() == "the user's"


def test_an_edited_list_of_outputs_cannot_prune_outside_out(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    precious = workspace.write("precious.txt", "keep")
    workspace.write("out/.wgslbuild-outputs", '{"format": 1, "files": ["../precious.txt"]}')
    assert workspace.build().status == 0
    assert precious.read_text() == "keep"


def test_a_list_of_outputs_from_a_newer_version_is_refused(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    workspace.write("out/.wgslbuild-outputs", '{"format": 2, "files": []}')
    (found,) = workspace.build().diagnostics
    assert (found["file"], "format 2" in found["message"]) == ("out/.wgslbuild-outputs", True)


def test_an_output_never_replaces_an_input(workspace):
    source = workspace.write("wgsl/a.wgsl", kernel().replace("\n", "\r\n"))
    result = workspace.build("--kernels", "wgsl", "--out", ".")
    assert (result.status, result.codes) == (2, ["config"])
    assert b"\r\n" in source.read_bytes()


def test_a_first_build_does_not_overwrite_the_files_of_another_folder(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    mine = workspace.write("public/manifest.json", "the application's")
    (found,) = workspace.build("--out", "public").diagnostics
    assert (found["code"], found["file"]) == ("config", "public/manifest.json")
    assert tree(workspace.root / "public") == {"manifest.json": b"the application's"}

    mine.unlink()
    assert workspace.build("--out", "public").status == 0
    built = tree(workspace.root / "public")
    mine.write_text("edited")
    (workspace.root / "public/.wgslbuild-outputs").unlink()
    assert workspace.build("--out", "public").status == 0
    assert tree(workspace.root / "public") == built


@pytest.mark.parametrize("out", ["", "kernels"])
def test_a_folder_that_cannot_be_meant_for_outputs_is_refused(workspace, out):
    workspace.write("kernels/a.wgsl", kernel())
    assert workspace.build("--out", out).status == 2
    assert list(tree(workspace.root)) == ["kernels/a.wgsl"]


def test_two_spellings_of_one_accent_are_one_key(workspace):
    workspace.write("templates/t.jinja", kernel())
    workspace.write("wgslbuild.toml", '[kernel."cafe\u0301"]\ntemplate = "t.jinja"\n')
    assert workspace.build().status == 0
    assert list(workspace.json("digests/kernel-ref-digests.json")) == ["caf\u00e9.wgsl#main"]

    workspace.write("kernels/e\u0301.wgsl", kernel("nope"))
    workspace.write("kernels/\u00e9.wgsl", kernel())
    (found,) = workspace.build().diagnostics
    assert (found["code"], "accent" in found["message"]) == ("input", True)
