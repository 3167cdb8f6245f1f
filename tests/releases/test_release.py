"""Making a release: its contents, that it is reproducible, and what it refuses."""

import hashlib
import json
import os
import subprocess
import tarfile

import pytest

import needs
from support.device_packages import OP, write_package
from support.release_projects import (
    COMMIT_SECONDS,
    STEM,
    built_project,
    commit,
    git,
    members,
    release,
)
from support.workspace import NO_ADAPTER, Workspace, kernel, tree
from wgslbuild.releases.npm import npm_name, npm_version

ARCHIVE, NPM, STATEMENT = f"{STEM}.tar.gz", f"{STEM}.tgz", f"{STEM}.intoto.json"


def predicate(workspace, name=STATEMENT):
    return workspace.json(f"dist/{name}")["predicate"]


def times(archive):
    with tarfile.open(archive) as tar:
        return {each.mtime for each in tar}


def test_the_archive_holds_the_build_and_a_list_of_it(original):
    assert sorted(tree(original.root / "dist")) == ["SHA256SUMS", STATEMENT, ARCHIVE, NPM]
    files = members(original.root / "dist" / ARCHIVE)
    listed = dict(
        line.split("  ")[::-1] for line in files.pop("FILES.sha256").decode().splitlines()
    )
    assert listed == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    described = json.loads(files.pop("release.json"))
    assert described == {"format": 1, "name": "demo", "version": "1.2.0", "license": "MIT"}
    assert files.pop("LICENSE") == b"Anyone may\nuse this.\n"
    built = {name.removeprefix("out/"): data for name, data in original.outputs().items()}
    del built[".wgslbuild-outputs"]
    assert files == built and {"js/index.js", "digests/wgslbuild.lock"} < files.keys()
    assert times(original.root / "dist" / ARCHIVE) == {COMMIT_SECONDS}


def test_standard_tools_unpack_and_check_it(dist):
    sha256sum = needs.program("sha256sum", "coreutils")
    subprocess.run([sha256sum, "--check", "--strict", "SHA256SUMS"], cwd=dist, check=True)
    subprocess.run([needs.program("tar", "tar"), "-xzf", ARCHIVE], cwd=dist, check=True)
    subprocess.run([sha256sum, "--check", "--strict", "FILES.sha256"], cwd=dist / STEM, check=True)


def test_the_statement_names_the_commit_the_files_and_the_checks(original):
    statement = original.json(f"dist/{STATEMENT}")
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    made = tree(original.root / "dist")
    assert statement["subject"] == [
        {"name": name, "digest": {"sha256": hashlib.sha256(made[name]).hexdigest()}}
        for name in (ARCHIVE, NPM)
    ]
    said = statement["predicate"]
    assert said["source"] == {"gitCommit": git(original.root, "rev-parse", "HEAD"), "dirty": False}
    (dawn,) = said["checks"]["compile"]["engines"]
    assert (dawn["name"], dawn["ran"], dawn["checked"]) == ("dawn", True, 4)
    assert dawn["version"] and dawn["adapter"]
    assert said["checks"]["tests"] == {"ran": False, "reason": "there are no test cases"}


def test_two_clones_in_different_conditions_give_the_same_bytes(original, tmp_path):
    clone = Workspace(tmp_path / "ëlse where" / "another name")
    git(tmp_path, "clone", "--config", "core.autocrlf=true", original.root, clone.root)
    assert b"\r\n" in (clone.root / "kernels/scale.wgsl").read_bytes()
    env = {"TZ": "Pacific/Kiritimati", "LC_ALL": "C", "PYTHONHASHSEED": "7", "USER": "other"}
    umask = {} if os.name == "nt" else {"umask": 0o077}
    result = release(clone, "--to", tmp_path / "made", env=env, **umask)
    assert (result.status, result.counts["validated"]) == (0, 4)
    assert tree(tmp_path / "made") == tree(original.root / "dist")


@pytest.mark.parametrize("has_adapter", [True, False])
def test_engines_change_the_statement_and_not_the_archive(original, project, has_adapter):
    if has_adapter:
        needs.adapter()
    assert release(project, engine="auto", env={} if has_adapter else NO_ADAPTER).status == 0
    made, first = tree(project.root / "dist"), tree(original.root / "dist")
    assert (made[ARCHIVE], made[NPM]) == (first[ARCHIVE], first[NPM])
    naga = predicate(project)["checks"]["compile"]["engines"][1]
    assert (naga["ran"], naga["checked"]) == (has_adapter, 4 * has_adapter)
    assert ("adapter" in naga, "reason" in naga) == (has_adapter, not has_adapter)


def test_source_date_epoch(project):
    assert release(project, env={"SOURCE_DATE_EPOCH": "86400"}).status == 0
    assert times(project.root / "dist" / ARCHIVE) == times(project.root / "dist" / NPM) == {86400}
    for bad in ("yesterday", "-1", "1700000000000"):
        assert release(project, env={"SOURCE_DATE_EPOCH": bad}).status == 2


def test_the_npm_tarball_installs_and_loads_a_kernel(dist, tmp_path):
    app = Workspace(tmp_path / "app")
    app.write("package.json", "{}")
    install = [needs.program("npm", "npm"), "install", "--offline", "--no-audit", dist / NPM]
    subprocess.run([*install, "--cache", tmp_path / "npm"], cwd=app.root, check=True)
    script = """
        import { getKernel, loadSource, getRegistry } from "demo";
        import { KERNEL_REF_CONTENT_DIGESTS as digests } from "demo/js/digests.js";
        await getRegistry();
        const sources = Object.keys(digests).map((key) => loadSource(getKernel(key)));
        console.log(JSON.stringify(await Promise.all(sources)));
    """
    node = [needs.program("node", "nodejs"), "--input-type=module", "-e", script]
    sources = json.loads(subprocess.run(node, cwd=app.root, stdout=subprocess.PIPE).stdout)
    assert sorted(sources) == [kernel(value) for value in ("1.0", "1.5", "2.5", "3.0")]


def test_the_npm_package_exports_only_files_that_it_has(dist):
    files = members(dist / NPM)
    targets = json.loads(files["package.json"])["exports"].values()
    named = {target.removeprefix("./") for target in targets if "*" not in target}
    assert "js/kernels.js" in named and named <= files.keys()


def test_both_archives_carry_the_tuning_results(project):
    def shipped(content):
        project.write("tuning.json", content)
        assert release(project, "--allow-dirty").status == 0
        return [members(project.root / "dist" / name).get("tuning.json") for name in (ARCHIVE, NPM)]

    assert shipped('{"another": "tool"}') == [None, None]
    tuning = b'{"format": 1,\n"adapters": []}'
    assert shipped(b"\xef\xbb\xbf" + tuning.replace(b"\n", b"\r\n")) == [tuning, tuning]
    assert project.run("verify", f"dist/{ARCHIVE}").status == 0
    project.write("tuning.json", "<<<<<<< HEAD")
    refused = release(project, "--allow-dirty")
    assert (refused.status, refused.diagnostics[0]["file"]) == (1, "tuning.json")


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("kernels/scale.wgsl", kernel("2.0"), "stale"),
        ("kernels/scale.wgsl", kernel("nothing"), "wgsl"),
        ("LICENSE", "Nobody may.\n", "dirty"),
        ("notes.txt", "untracked", "dirty"),
    ],
    ids=["stale", "invalid", "modified", "untracked"],
)
def test_refusals_write_nothing(project, name, content, code):
    project.write(name, content)
    result = release(project)
    assert (result.status, set(result.codes)) == (1, {code})
    assert not (project.root / "dist").exists()


def test_what_is_allowed_is_recorded(project):
    project.write("kernels/scale.wgsl", kernel("2.0"))
    assert set(release(project, "--allow-dirty").codes) == {"stale"}
    assert release(project, "--allow-stale").diagnostics[0]["notes"] == ["kernels/scale.wgsl"]
    assert release(project, "--allow-stale", "--allow-dirty").status == 0
    said = predicate(project)
    assert (said["source"]["dirty"], said["checks"]["committedDigests"]) == (True, "not checked")
    assert project.run("verify", f"dist/{ARCHIVE}").status == 0
    project.write("kernels/scale.wgsl", kernel("nothing"))
    assert release(project, "--allow-stale", "--allow-dirty").codes == ["wgsl"]


def test_a_check_that_cannot_run_stops_it(project):
    assert release(project, engine="all", env=NO_ADAPTER).status == 3


def test_earlier_releases_do_not_make_the_tree_dirty(project):
    for folder in ("dist", "other", ".", "dist"):
        assert release(project, "--to", folder).status == 0
    project.write("notes.txt", "")
    assert release(project, "--to", ".").codes == ["dirty"]


def dirty_names(project):
    return [
        note for fault in release(project, "--allow-stale").diagnostics for note in fault["notes"]
    ]


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_input_is_dirty_though_git_was_told_to_overlook_it(project, flag):
    project.write("notes.txt", "")
    commit(project)
    git(project.root, "update-index", flag, "kernels/scale.wgsl", "notes.txt")
    project.write("notes.txt", "no input")
    assert dirty_names(project) == []
    project.write("kernels/scale.wgsl", kernel("7.0"))
    assert dirty_names(project) == ["kernels/scale.wgsl"]


@pytest.mark.parametrize(("link", "target"), [("b.wgsl", "../lib/b.wgsl"), ("b", "../lib")])
def test_an_ignored_link_to_a_committed_input_is_dirty(project, link, target):
    project.write("lib/b.wgsl", kernel("7.0"))
    project.write(".gitignore", f"kernels/{link}\n")
    (project.root / "kernels" / link).symlink_to(target)
    commit(project)
    assert dirty_names(project) == [f"kernels/{link}"]


def test_an_edit_in_a_submodule_is_dirty_whatever_its_setting(project):
    library = Workspace(project.root / "kernels/lib")
    library.write("b.wgsl", kernel("7.0"))
    commit(library)
    commit(project)
    git(project.root, "config", "diff.ignoreSubmodules", "dirty")
    assert dirty_names(project) == []
    library.write("b.wgsl", kernel("8.0"))
    assert dirty_names(project) == ["kernels/lib"]


def test_a_file_that_only_an_earlier_build_read_is_no_input(project):
    project.write(".gitignore", "draft.jinja\n")
    commit(project)
    project.write("templates/draft.jinja", kernel("{{ value }}.0"))
    project.write("templates/fill.wgsl.jinja", '{% include "draft.jinja" %}')
    assert project.build().status == 0
    git(project.root, "checkout", ".")
    assert dirty_names(project) == []


def test_in_a_larger_repository_only_its_own_untracked_files_count(tmp_path):
    repository = Workspace(tmp_path)
    repository.write("app/wgslbuild.toml", 'paths.kernels = "../shaders"')
    repository.write("shaders/a.wgsl", kernel())
    repository.write("README", "")
    app = Workspace(tmp_path / "app")
    app.build()
    commit(repository)
    repository.write("server/unrelated.txt", "")
    assert release(app).status == 0
    repository.write("README", "changed")
    repository.write("shaders/notes.txt", "")
    assert release(app).diagnostics[0]["notes"] == ["README", "shaders/notes.txt"]


def test_with_no_config_and_no_git(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    workspace.build()
    result = workspace.run("release", "--engine", "dawn")
    assert result.status == 0 and "not in a git repository" in result.out
    assert predicate(workspace, "kernels-0.0.0.intoto.json")["source"] is None
    assert times(workspace.root / "dist/kernels-0.0.0.tar.gz") == {0}


def test_a_repository_that_has_no_commit_or_cannot_be_read_is_dirty(tmp_path):
    workspace = built_project(tmp_path)
    git(workspace.root, "init")
    assert release(workspace).diagnostics[0]["notes"] == ["there is no commit yet"]
    commit(workspace)
    assert "git is not installed" in release(workspace, env={"PATH": ""}).diagnostics[0]["notes"][0]


def test_names_and_versions(project):
    assert release(project, "--name", "@team/Fäst kernels", "--version", "v2.1").status == 0
    described = json.loads(
        members(project.root / "dist/team-Fäst kernels-v2.1.tgz")["package.json"]
    )
    assert (described["name"], described["version"]) == ("@team/fast-kernels", "2.1.0")
    assert project.run("verify", "dist/team-Fäst kernels-v2.1.tar.gz").status == 0
    for flag in ("--name=../up", "--name=", "--name=a\nb", "--version=1/2", "--name=-x"):
        assert release(project, flag).status == 2
    project.write("wgslbuild.toml", project.read("wgslbuild.toml").replace("1.2.0", "1:2"))
    (fault,) = release(project).diagnostics
    assert (fault["file"], fault["line"]) == ("wgslbuild.toml", 2)


def test_npm_gets_a_name_and_a_version_that_it_takes():
    versions = ["1.2.3-rc.1+b.07", "2024.01", "7", "1.0rc1", "1.0.0-01"]
    assert list(map(npm_version, versions)) == [
        *("1.2.3-rc.1+b.07", "2024.1.0", "7.0.0"),
        *("0.0.0-v-1-0rc1", "0.0.0-v-1-0-0-01"),
    ]
    assert list(map(npm_name, ["ai.onnx_Ops", "_x", "核"])) == ["ai.onnx_ops", "x", "kernels"]


def test_the_config_can_name_the_folder_and_the_flag_wins(project):
    project.write("wgslbuild.toml", project.read("wgslbuild.toml") + '[paths]\nreleases = "made"\n')
    commit(project)
    for arguments, folder in [((), "made"), (("--to", "other"), "other")]:
        assert release(project, *arguments).status == 0
        assert (project.root / folder / ARCHIVE).exists()
    assert not (project.root / "dist").exists()


def test_a_folder_that_cannot_be_written_is_an_error(project):
    assert release(project, "--to", "LICENSE").codes == ["output"]


@pytest.fixture
def with_package(workspace):
    write_package(workspace)
    assert workspace.build().status == 0
    commit(workspace)
    return workspace


def test_packages_ship_and_their_tests_run(with_package):
    needs.adapter()
    statement, archive = (
        "kernels-0.0.0.intoto.json",
        with_package.root / "dist/kernels-0.0.0.tar.gz",
    )
    assert release(with_package, engine="auto").status == 0
    tests = predicate(with_package, statement)["checks"]["tests"]
    assert (tests["ran"], tests["passed"], tests["failed"]) == (True, 2, 0)
    assert [each["adapter"] for each in tests["engines"] if each["ran"]]
    first = archive.read_bytes()
    assert f"packages/{OP}/build/webgpu/metadata.json" in members(archive)
    assert with_package.run("verify", archive).status == 0
    assert with_package.run("diff", archive).out == "no changes\n"

    untested = release(with_package, env=NO_ADAPTER)
    assert (untested.status, untested.codes) == (0, ["unavailable"])
    assert not predicate(with_package, statement)["checks"]["tests"]["ran"]
    assert archive.read_bytes() == first
    assert release(with_package, "--strict", env=NO_ADAPTER).status == 3


def test_a_failed_test_stops_it(with_package):
    needs.adapter()
    write_package(with_package, direct="y[i] = x[i];")
    allowed = ("--allow-dirty", "--allow-stale")
    result = release(with_package, *allowed, engine="auto")
    assert (result.status, result.codes) == (1, ["test"])
    assert not (with_package.root / "dist").exists()
    skipped = release(with_package, *allowed, "--no-test").report["release"]["tests"]
    assert skipped == {"ran": False, "reason": "--no-test was given"}
