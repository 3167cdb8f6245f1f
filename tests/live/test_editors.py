"""Ways of saving and rearranging files. Each ends with the outputs of a clean build."""

import os
import random
import shutil
import time

import pytest

from support.workspace import kernel

TEMPLATE_CONFIG = '[kernel.t]\ntemplate = "t.wgsl.jinja"\nmatrix = { n = [1, 2] }\n'

in_both_modes = pytest.mark.parametrize("mode", [(), ("--poll",)], ids=["events", "poll"])


def replace(path, text):
    scratch = path.with_name(path.name + ".1234")
    scratch.write_bytes(text.encode())
    scratch.replace(path)


@in_both_modes
def test_a_save_rebuilds_only_its_kernel_and_outputs_precede_the_report(project, watch, mode):
    watcher = watch(*mode)
    assert (watcher.first["cause"], watcher.first["counts"]["validated"]) == ("start", 2)
    replace(project.root / "kernels/a.wgsl", kernel("3.0"))
    report = watcher.next()
    assert project.read("out/wgsl/a.wgsl") == kernel("3.0")
    assert (report["cause"], report["changed"]) == ("change", ["kernels/a.wgsl"])
    assert report["counts"]["validated"] == 1
    assert watcher.agrees_with_a_clean_build()


def test_saves_by_rename_twice_in_a_row(project, watch):
    watcher = watch()
    path = project.root / "kernels/a.wgsl"
    for value in ("3.0", "4.0"):
        replace(path, kernel(value))
        assert watcher.next()["ok"]
        assert project.read("out/wgsl/a.wgsl") == kernel(value)
    replace(path, kernel("5.0"))
    replace(path, kernel("6.0"))
    assert watcher.agrees_with_a_clean_build()


@pytest.mark.parametrize("backup", ["kernels/a.wgsl~", "../a.backup"])
def test_the_original_is_moved_aside_first(project, watch, backup):
    watcher = watch()
    (project.root / "kernels/a.wgsl").rename(project.root / backup)
    project.write("kernels/a.wgsl", kernel("3.0"))
    assert watcher.agrees_with_a_clean_build()


@in_both_modes
def test_truncate_then_write(project, watch, mode):
    watcher = watch(*mode)
    text = kernel("3.0").encode()
    with open(project.root / "kernels/a.wgsl", "wb", buffering=0) as stream:
        for piece in (text[:70], text[70:]):
            time.sleep(0.03)
            stream.write(piece)
    assert watcher.agrees_with_a_clean_build()


def test_a_file_that_stays_empty_is_an_error(project, watch):
    watcher = watch()
    project.write("kernels/a.wgsl", "")
    assert watcher.failure()["diagnostics"][0]["file"] == "kernels/a.wgsl"


@in_both_modes
def test_an_edit_that_keeps_size_and_mtime(project, watch, mode):
    watcher = watch(*mode)
    before = os.stat(project.root / "kernels/a.wgsl")
    path = project.write("kernels/a.wgsl", kernel("9.0"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert watcher.agrees_with_a_clean_build()


@in_both_modes
def test_swaps_backups_touches_and_outputs_cause_no_report(project, watch, mode):
    # With these pins the project's own folder is listed, and the outputs appear in it.
    project.write("wgslbuild.toml", 'pins = ["**/*.json"]\n')
    watcher = watch(*mode)
    for name in (".a.wgsl.swp", "a.wgsl~", "#a.wgsl#", "4913", "a.wgsl___jb_tmp___", "notes.txt"):
        project.write(f"kernels/{name}", "not WGSL")
    os.symlink("someone@host.123", project.root / "kernels/.#a.wgsl")
    (project.root / "kernels/a.wgsl").touch()
    project.write("out/mine.json", "{}")
    for value in ("3.0", "4.0"):
        time.sleep(0.3)  # time for a stray report, which would come before the one awaited
        replace(project.root / "kernels/b.wgsl", kernel(value))
        assert watcher.next()["changed"] == ["kernels/b.wgsl"]
    (project.root / "out/mine.json").unlink()
    assert watcher.agrees_with_a_clean_build()


@in_both_modes
def test_a_file_deleted_and_put_back(project, watch, mode):
    watcher = watch(*mode)
    (project.root / "kernels/a.wgsl").unlink()
    assert watcher.next()["changed"] == ["kernels/a.wgsl"]
    assert "out/wgsl/a.wgsl" not in project.outputs()
    project.write("kernels/a.wgsl", kernel("1.0"))
    assert watcher.next()["counts"]["validated"] == 0
    assert watcher.agrees_with_a_clean_build()


@in_both_modes
def test_a_new_folder_and_then_a_save_in_it(project, watch, mode):
    watcher = watch(*mode)
    project.write("kernels/new/deep/c.wgsl", kernel("3.0"))
    watcher.until(lambda report: "kernels/new/deep/c.wgsl" in report["changed"])
    project.write("kernels/new/deep/c.wgsl", kernel("4.0"))
    assert watcher.agrees_with_a_clean_build()


@pytest.mark.parametrize("folder", ["kernels", "."])
@pytest.mark.parametrize("how", ["removed", "renamed"])
def test_a_watched_folder_is_replaced_by_its_like(project, watch, tmp_path, folder, how):
    watcher = watch()
    path = (project.root / folder).resolve()
    shutil.copytree(path, tmp_path / "copy")
    shutil.rmtree(path) if how == "removed" else path.rename(tmp_path / "old")
    shutil.copytree(tmp_path / "copy", path, dirs_exist_ok=True)
    for value in ("3.0", "4.0"):
        project.write("kernels/a.wgsl", kernel(value))
        assert watcher.agrees_with_a_clean_build()


def test_the_project_is_gone_for_a_while(project, watch):
    watcher = watch()
    shutil.rmtree(project.root)
    watcher.until(lambda report: "does not exist" in str(report["diagnostics"]))
    project.write("kernels/c.wgsl", kernel("3.0"))
    assert watcher.agrees_with_a_clean_build()


@in_both_modes
def test_a_missing_include_appears_in_a_folder_that_did_not_exist(project, watch, mode):
    project.write("wgslbuild.toml", TEMPLATE_CONFIG)
    project.write("templates/t.wgsl.jinja", '{% include "parts/deep/k.jinja" %}' + kernel("K"))
    watcher = watch(*mode)
    assert [each["code"] for each in watcher.first["diagnostics"]] == ["template"]
    project.write("templates/parts/deep/k.jinja", "const K = {{ n }}.0;\n")
    assert watcher.success()["changed"] == ["templates/parts/deep/k.jinja"]
    project.write("templates/parts/deep/k.jinja", "const K = {{ n }}.5;\n")
    assert watcher.success()["counts"]["rendered"] == 2
    assert watcher.agrees_with_a_clean_build()


@in_both_modes
def test_a_chain_of_links_to_a_file_outside(project, watch, tmp_path, mode):
    for name in ("one", "two", "links"):
        (tmp_path / name).mkdir()
    (tmp_path / "one/c.wgsl").write_text(kernel("3.0"))
    os.symlink("../one/c.wgsl", tmp_path / "links/c.wgsl")
    os.symlink(tmp_path / "links/c.wgsl", project.root / "kernels/c.wgsl")
    watcher = watch(*mode)
    replace(tmp_path / "one/c.wgsl", kernel("4.0"))
    assert watcher.next()["changed"] == ["kernels/c.wgsl"]

    os.symlink("../two/c.wgsl", tmp_path / "links/new")
    os.replace(tmp_path / "links/new", tmp_path / "links/c.wgsl")
    watcher.failure()
    (tmp_path / "two/c.wgsl").write_text(kernel("5.0"))
    assert watcher.agrees_with_a_clean_build()


def test_a_linked_folder_is_pointed_elsewhere(project, watch, tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "c.wgsl").write_text(kernel("3.0"))
    os.symlink(tmp_path / "one", project.root / "kernels/lib")
    watcher = watch()
    os.symlink(tmp_path / "two", project.root / "new")
    os.replace(project.root / "new", project.root / "kernels/lib")
    for name in ("c.wgsl", "d.wgsl"):
        (tmp_path / "two" / name).write_text(kernel("4.0"))
        assert watcher.agrees_with_a_clean_build()


def test_a_loop_of_links_is_reported_and_can_be_mended(project, watch):
    os.symlink("c.wgsl", project.root / "kernels/c.wgsl")
    watcher = watch()
    assert watcher.first["diagnostics"][0]["file"] == "kernels/c.wgsl"
    replace(project.root / "kernels/c.wgsl", kernel("3.0"))
    assert watcher.agrees_with_a_clean_build()


@pytest.mark.parametrize("seed", range(2))
def test_any_run_of_edits_ends_as_a_clean_build(project, watch, seed):
    watcher = watch()
    chance = random.Random(seed)
    folders = ["kernels", "kernels/x", "kernels/x/y", "kernels/z"]
    for step in range(120):
        name = f"{chance.choice(folders)}/{chance.choice('cde')}.wgsl"
        path, folder = project.root / name, project.root / chance.choice(folders[1:])
        action = chance.randrange(6)
        if action == 0:
            path.unlink(missing_ok=True)
        elif action == 1 and path.exists():
            replace(path, kernel(f"{step}.5"))
        elif action == 2:
            shutil.rmtree(folder, ignore_errors=True)
        elif action == 3 and folder.exists():
            folder.rename(project.root / f"kernels/moved{step}")
        else:
            project.write(name, kernel(f"{step}.0"))
        time.sleep(chance.choice([0, 0, 0.002, 0.02]))
    assert watcher.agrees_with_a_clean_build()


@in_both_modes
@pytest.mark.parametrize("folder", ["out", "out/js"])
def test_deleted_outputs_are_written_again(project, watch, mode, folder):
    watcher, before = watch(*mode), project.outputs()
    for _ in range(2):
        shutil.rmtree(project.root / folder)
        assert watcher.next()["counts"]["written"] > 0
        assert project.outputs() == before
