"""A build never overwrites, prunes or skips a file that it did not write."""

import json
import os
import shutil

import pytest

from support.hub_packages import write_package
from support.workspace import kernel, tree


def refusal(result):
    (diagnostic,) = result.diagnostics
    assert (result.status, diagnostic["code"]) == (2, "config")
    return diagnostic.get("file")


@pytest.mark.parametrize(
    ("out", "content"),
    [("out", "// written by hand"), ("public", "// written by hand"), ("public", kernel("2.0"))],
)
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


def test_equal_files_behind_a_new_link_are_not_pruned(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    source = workspace.write("kernels/b.wgsl", kernel("2.0"))
    shutil.copytree(workspace.root / "kernels", workspace.root / "vendor")
    workspace.build()
    shutil.rmtree(workspace.root / "out/wgsl")
    (workspace.root / "out/wgsl").symlink_to("../vendor")
    assert workspace.build("-j", "1").status == 0
    source.unlink()
    assert workspace.build().status == 0
    assert list(tree(workspace.root / "vendor")) == ["a.wgsl", "b.wgsl"]


def test_a_file_that_only_has_the_refs_name_shows_no_earlier_build(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    workspace.write("public/kernel-refs.json", '["mine"]')
    assert refusal(workspace.build("--out", "public")) == "public/kernel-refs.json"


def test_a_later_build_keeps_the_users_file_in_a_new_digests_folder(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    workspace.build()
    workspace.write("src/kernel-ref-digests.js", "// mine")
    assert refusal(workspace.build("--digests", "src")) == "src/kernel-ref-digests.js"


@pytest.mark.parametrize("how", ["from release 0.1.0", "moved", "cloned"])
def test_an_earlier_builds_outputs_are_still_updated(workspace, tmp_path, how):
    workspace.write("kernels/a.wgsl", kernel())
    (tmp_path / "www").mkdir()
    (workspace.root / "out").mkdir()
    if how != "cloned":
        (workspace.root / "out/wgsl").symlink_to(tmp_path / "www")
    workspace.build()
    if how == "moved":
        (tmp_path / "deeper").mkdir()
        workspace.root = workspace.root.rename(tmp_path / "deeper/project")
    elif how == "cloned":  # from a repository that holds only out/wgsl
        for name in (".wgslbuild-outputs", "kernel-refs.json"):
            os.remove(workspace.root / "out" / name)
        assert workspace.build().status == 0
    else:
        listed = {"format": 1, "files": workspace.json("out/.wgslbuild-outputs")["files"]}
        workspace.write("out/.wgslbuild-outputs", json.dumps(listed))
    workspace.write("kernels/a.wgsl", kernel("2.0"))
    assert (workspace.build().status, workspace.read("out/wgsl/a.wgsl")) == (0, kernel("2.0"))


def test_a_glob_does_not_find_outputs_through_a_link(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    workspace.write("web/pins.json", "{}")
    workspace.write("wgslbuild.toml", 'pins = ["web/**/*.json"]')
    for folder in ("out", "web/made"):
        (workspace.root / folder).mkdir()
    (workspace.root / "out/js").symlink_to("../web/made")
    assert [workspace.build("-j", jobs).status for jobs in "12"] == [0, 0]


def test_packages_are_not_written_into_the_kernels_folder(workspace):
    write_package(workspace.root / "packages/p")
    assert refusal(workspace.build("--kernels", "packages", "--out", ".")) == "packages"


def test_a_project_behind_a_link_does_not_read_its_outputs_back(workspace, tmp_path):
    workspace.write("a.wgsl", kernel())
    (tmp_path / "link").symlink_to(workspace.root)
    for jobs in "12":
        result = workspace.build("-C", tmp_path / "link", "--kernels", workspace.root, "-j", jobs)
        assert (result.status, result.counts["entries"]) == (0, 1)


def test_a_link_in_a_digest_tables_place_is_kept(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    workspace.build()
    table = workspace.root / "digests/kernel-ref-digests.json"
    table.rename(workspace.root / "table.json")
    table.symlink_to("../table.json")
    workspace.write("kernels/a.wgsl", kernel("2.0"))
    assert refusal(workspace.build()) == "digests/kernel-ref-digests.json"
    assert table.is_symlink()


@pytest.mark.parametrize("path", ["kernels/a.wgsl", "link"])
def test_a_coverage_file_does_not_replace_an_input(workspace, path):
    workspace.write("kernels/a.wgsl", kernel())
    (workspace.root / "link").symlink_to("kernels/a.wgsl")
    assert refusal(workspace.build("--lcov", path)) == path
    assert workspace.read("kernels/a.wgsl") == kernel()


def test_the_users_file_in_a_folder_that_must_go_stops_the_build_before_it_prunes(workspace):
    source = workspace.write("kernels/a.wgsl/b.wgsl", kernel())
    workspace.build()
    workspace.write("out/wgsl/a.wgsl/notes.txt", "mine")
    before = tree(workspace.root / "out")
    shutil.rmtree(source.parent)
    workspace.write("kernels/a.wgsl", kernel())
    (fault,) = workspace.build().diagnostics
    assert (fault["file"], tree(workspace.root / "out")) == ("out/wgsl/a.wgsl", before)
    assert fault["hint"].startswith("move what is in the way")
