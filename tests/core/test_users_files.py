"""A build never overwrites, prunes or skips a file that it did not write."""

import json
import os
import shutil

import pytest

from support.workspace import kernel, tree


def refusal(result):
    (diagnostic,) = result.diagnostics
    assert (result.status, diagnostic["code"]) == (2, "config")
    return diagnostic.get("file")


@pytest.mark.parametrize("out", ["out", "public"])
@pytest.mark.parametrize("content", ["// written by hand", kernel("2.0")], ids=["other", "equal"])
def test_a_later_build_leaves_the_users_file_alone(workspace, out, content):
    workspace.write("kernels/a.wgsl", kernel())
    mine = workspace.write(f"{out}/wgsl/blur.wgsl", content)
    assert workspace.build("--out", out).status == 0
    source = workspace.write("kernels/blur.wgsl", kernel("2.0"))
    result = workspace.build("--out", out)
    assert (
        result.status == 0
        if content == kernel("2.0")
        else refusal(result) == f"{out}/wgsl/blur.wgsl"
    )
    source.unlink()
    assert workspace.build("--out", out).status == 0
    assert mine.read_text() == content


@pytest.mark.parametrize("link_comes", ["first", "after a build"])
def test_outputs_are_not_sent_into_the_kernels_through_a_link(workspace, link_comes):
    for name in "ab":
        workspace.write(f"kernels/{name}.wgsl", f"// {name}\n{kernel()}")
    sources = tree(workspace.root / "kernels")
    if link_comes == "after a build":
        assert workspace.build("--out", "public").status == 0
        shutil.rmtree(workspace.root / "public/wgsl")
    (workspace.root / "public").mkdir(exist_ok=True)
    (workspace.root / "public/wgsl").symlink_to("../kernels")
    for config in ("", 'ignore = ["b.wgsl"]'):
        workspace.write("wgslbuild.toml", config)
        refusal(workspace.build("--out", "public"))
    assert tree(workspace.root / "kernels") == sources


def test_a_deeper_link_into_the_kernels_is_refused(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    workspace.write("templates/t.jinja", kernel("2.0"))
    workspace.write("wgslbuild.toml", '[kernel.t]\ntemplate = "t.jinja"\noutput = "made/t.wgsl"')
    (workspace.root / "out/wgsl").mkdir(parents=True)
    (workspace.root / "out/wgsl/made").symlink_to("../../kernels")
    assert refusal(workspace.build()) == "out/wgsl/made"
    assert list(tree(workspace.root / "kernels")) == ["a.wgsl"]


def test_files_behind_a_new_link_are_not_ours_though_their_names_are_listed(workspace):
    workspace.write("kernels/keep.wgsl", kernel())
    source = workspace.write("kernels/sub/a.wgsl", kernel("2.0"))
    workspace.build()
    mine = workspace.write("mine/a.wgsl", "the user's")
    shutil.rmtree(workspace.root / "out/wgsl/sub")
    (workspace.root / "out/wgsl/sub").symlink_to("../../mine")
    assert refusal(workspace.build()) == "out/wgsl/sub/a.wgsl"
    source.unlink()
    assert workspace.build().status == 0
    assert mine.read_text() == "the user's"


def test_outputs_behind_a_link_are_updated_and_pruned_and_never_read_back(workspace):
    source = workspace.write("kernels/a.wgsl", kernel())
    (workspace.root / "kernels/built").mkdir()
    (workspace.root / "out").mkdir()
    (workspace.root / "out/wgsl").symlink_to("../kernels/built")
    (workspace.root / "kernels/served").symlink_to("../out")
    workspace.build()
    source.rename(source.with_name("b.wgsl"))
    for value in ("2.0", "3.0"):
        workspace.write("kernels/b.wgsl", kernel(value))
        assert workspace.build().counts["entries"] == 1
        assert tree(workspace.root / "kernels/built") == {"b.wgsl": kernel(value).encode()}


def test_a_link_in_an_outputs_place_is_kept(workspace):
    workspace.write("kernels/keep.wgsl", kernel())
    source = workspace.write("kernels/a.wgsl", kernel("2.0"))
    workspace.build()
    output = workspace.root / "out/wgsl/a.wgsl"
    output.unlink()
    output.symlink_to(workspace.write("mine.txt", "the user's"))
    assert refusal(workspace.build()) == "out/wgsl/a.wgsl"
    source.unlink()
    assert (workspace.build().status, output.read_text()) == (0, "the user's")


def test_an_input_that_is_a_link_to_an_output_is_refused(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    workspace.build()
    (workspace.root / "kernels/b.wgsl").symlink_to("../out/wgsl/a.wgsl")
    assert refusal(workspace.build()) == "out/wgsl/a.wgsl"


def test_a_hard_link_between_an_input_and_its_output_does_no_harm(workspace):
    source = workspace.write("kernels/a.wgsl", kernel())
    workspace.build()
    os.remove(workspace.root / "out/wgsl/a.wgsl")
    os.link(source, workspace.root / "out/wgsl/a.wgsl")
    assert workspace.build("-j", "1").status == 0


def test_a_file_of_the_users_with_a_digest_tables_name_is_kept(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    workspace.write("src/kernel-ref-digests.json", '{"mine": true}')
    assert refusal(workspace.build("--digests", "src")) == "src/kernel-ref-digests.json"


@pytest.mark.parametrize("role", ["digests", "out"])
def test_the_users_files_in_an_output_folder_are_still_inputs(workspace, role):
    workspace.write("kernels/a.wgsl", kernel())
    pin = {"kernel": "a.wgsl", "entry": "main", "digest": "sha256:00"}
    workspace.write("src/built/js/paths.json", json.dumps(pin))
    workspace.write("wgslbuild.toml", f'pins = ["src/**/*.json"]\npaths.{role} = "src/built"')
    for flags in ([], [], ["--check"]):
        result = workspace.build(*flags)
        assert [(d["code"], d["file"]) for d in result.diagnostics] == [
            ("pin", "src/built/js/paths.json")
        ]
    assert result.status == 1


def test_kernels_in_the_digests_folder_are_built(workspace):
    workspace.write("kernels/sub/a.wgsl", kernel())
    assert workspace.build("--digests", "kernels/sub").counts["entries"] == 1


def test_digests_that_git_gave_crlf_line_ends_are_left_as_they_are(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    workspace.build()
    for name, data in tree(workspace.root / "digests").items():
        workspace.write(f"digests/{name}", data.replace(b"\n", b"\r\n"))
    assert workspace.build().counts["written"] == 0
