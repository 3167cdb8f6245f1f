"""As a new user gets it: the README's command in a fresh clone, a wheel, and a git URL."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import needs
import wgslbuild
from support.workspace import Workspace, kernel


def run(*command, cwd=None):
    env = needs.pip_environment()
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted work is tested too."""
    git, root = needs.program("git", "git"), tmp_path_factory.mktemp("install") / "a clone"
    if not (needs.REPOSITORY / ".git").exists():
        pytest.skip("needs a git checkout")
    listed = run(git, "ls-files", "-coz", "--exclude-standard", cwd=needs.REPOSITORY)
    for name in filter(None, listed.split("\0")):
        if (needs.REPOSITORY / name).is_file():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(needs.REPOSITORY / name, root / name)
    run(git, "init", "-q", cwd=root)
    run(git, "add", ".", cwd=root)
    run(git, "-c", "user.name=test", "-c", "user.email=test", "commit", "-qm", "all", cwd=root)
    return root


def test_build_py_sets_up_a_fresh_clone_and_leaves_git_clean(clone):
    report = json.loads(run(sys.executable, "build.py", "--json", cwd=clone))
    assert (report["ok"], report["diagnostics"], report["counts"]["packages"]) == (True, [], 4)
    assert (clone / ".venv").is_dir()
    assert run("git", "status", "--porcelain", cwd=clone) == ""
    assert "up to date" in run(sys.executable, "build.py", cwd=clone)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_installed_outside_the_checkout(clone, tmp_path, way):
    source = f"git+{clone.as_uri()}"
    if way == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, clone)
        (source,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", tmp_path / "env")
    programs = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    run(programs / "pip", "install", "-q", "-c", clone / "requirements-dev.txt", source)

    project = Workspace(tmp_path / "project")
    run(programs / "wgslbuild", "init", cwd=project.root)
    assert "ok: 5 entries" in run(programs / "wgslbuild", "build", "--strict", cwd=project.root)
    run(programs / "wgslbuild", "report", cwd=project.root)
    assert project.outputs() == project.clean_outputs()
    run(programs / "wgslbuild", "init", "--operator", "GRU", cwd=project.root)
    plan = ["package", "metadata", "kernels/ai.onnx.GRU"]
    copied = json.loads(run(programs / "wgslbuild", *plan, cwd=project.root))
    assert copied["id"] in (clone / "digests/wgslbuild.lock").read_text()


def test_the_public_api(workspace):
    assert all(getattr(wgslbuild, name) for name in wgslbuild.__all__)
    good, bad = workspace.write("kernels/a.wgsl", kernel()), workspace.write("b.wgsl", kernel("no"))
    report = wgslbuild.build(workspace.root, engine="dawn", paths={"out": "built"})
    assert (report.ok, report.counts["entries"]) == (True, 1)
    assert workspace.read("built/wgsl/a.wgsl") == kernel()

    report = wgslbuild.check([good, bad], engine="dawn")
    assert (report.exit_status, [(d.file, d.line) for d in report.diagnostics]) == (
        1,
        [(str(bad), 4)],
    )
    assert wgslbuild.check(good, engine="dawn", profiles=["phone"]).exit_status == 2
    assert wgslbuild.reflect(good)["entries"]["main"]["workgroupSize"] == [64, 1, 1]
    with pytest.raises(wgslbuild.WgslbuildError, match="unresolved value"):
        wgslbuild.reflect(bad)
    with pytest.raises(wgslbuild.WgslbuildError, match="no engine 'tint'"):
        wgslbuild.build(workspace.root, engine="tint")
