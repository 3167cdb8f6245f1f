"""Kills, full disks, read-only folders and builds side by side."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys

import pytest

from support.workspace import COMMAND, kernel

# Runs the real command, and kills it just before its Nth change to the file system.
KILLED_AT = """
import os, signal, sys
from wgslbuild.cli import main
left = int(sys.argv.pop(1))
def count(event, args):
    global left
    writes = event == "open" and args[2] & os.O_WRONLY and isinstance(args[0], str)
    if writes or event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir"):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)
sys.dont_write_bytecode = True
sys.addaudithook(count)
main()
"""


def first_sources(workspace):
    shutil.rmtree(workspace.root / "kernels", ignore_errors=True)
    workspace.write("kernels/a.wgsl", kernel("1.0"))
    workspace.write("kernels/old/b.wgsl", kernel("2.0"))


def second_sources(workspace):
    shutil.rmtree(workspace.root / "kernels")
    workspace.write("kernels/a.wgsl", kernel("3.0"))
    workspace.write("kernels/new/c.wgsl", "// " + "long " * 4000 + "\n" + kernel("4.0"))


@pytest.fixture
def changed(workspace):
    """A built project whose sources have since changed, with its outputs before and after."""
    first_sources(workspace)
    workspace.build()
    before = workspace.outputs()
    second_sources(workspace)
    return workspace, before, workspace.clean_outputs()


def test_a_kill_at_any_point_leaves_whole_files_and_the_next_build_is_clean(changed):
    workspace, before, after = changed
    for point in range(1, 200):
        command = [sys.executable, "-c", KILLED_AT, str(point), "--engine", "dawn"]
        status = subprocess.run(command, cwd=workspace.root, capture_output=True).returncode
        if status == 0:
            break
        assert status == -signal.SIGKILL
        for name, data in workspace.outputs().items():
            if name.endswith(".wgslbuild-outputs"):
                assert json.loads(data)["files"]
            else:
                assert data in (before.get(name), after.get(name)), name
        # Going back is the harder way on: files that the killed build made must go again.
        first_sources(workspace)
        assert workspace.build().status == 0
        assert workspace.outputs() == before, point
        assert not list(workspace.root.rglob("*staging*"))
        second_sources(workspace)
    assert (point > 20, status, workspace.outputs()) == (True, 0, after)


def test_a_disk_that_fills_changes_no_output(changed):
    workspace, before, after = changed

    def allow_small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    # Python would cut its own bytecode files short, and not notice.
    env = {"PYTHONDONTWRITEBYTECODE": "1"}
    result = workspace.build(preexec_fn=allow_small_files_only, env=env)
    assert (result.status, result.codes) == (1, ["output"])
    assert result.diagnostics[0]["file"].startswith("out/")
    assert workspace.outputs() == before
    assert (workspace.build().status, workspace.outputs()) == (0, after)


@pytest.mark.parametrize("folder", ["out", "out/wgsl", "digests"])
def test_a_read_only_folder_changes_no_output(changed, folder):
    workspace, before, after = changed
    command = [*COMMAND, "--json", "--engine", "dawn"]
    if os.geteuid() == 0:  # permissions bind root only once it gives up this capability
        command = ["setpriv", "--bounding-set=-dac_override", *command]
    os.chmod(workspace.root / folder, 0o555)
    done = subprocess.run(command, cwd=workspace.root, capture_output=True)
    os.chmod(workspace.root / folder, 0o755)
    (found,) = json.loads(done.stdout)["diagnostics"]
    assert (done.returncode, found["code"], found["file"].startswith(folder)) == (1, "output", True)
    assert workspace.outputs() == before
    assert (workspace.build().status, workspace.outputs()) == (0, after)


def test_a_folder_in_an_outputs_place_is_reported_and_kept(changed):
    workspace, before, _ = changed
    workspace.write("out/wgsl/new/c.wgsl/notes.txt", "the user's")
    assert workspace.build().codes == ["output"]
    assert workspace.outputs() == before | {"out/wgsl/new/c.wgsl/notes.txt": b"the user's"}


@pytest.mark.parametrize("cold", [False, True])
def test_four_builds_at_once(changed, cold):
    workspace, _, after = changed
    for folder in ("out", "digests", ".wgslbuild") if cold else ():
        shutil.rmtree(workspace.root / folder)
    command = [*COMMAND, "--json", "--engine", "dawn"]
    builds = [
        subprocess.Popen(command, cwd=workspace.root, stdout=subprocess.PIPE) for _ in range(4)
    ]
    reports = [json.loads(each.communicate(timeout=120)[0]) for each in builds]
    assert [report["diagnostics"] for report in reports] == [[]] * 4
    assert sum(report["counts"]["written"] > 0 for report in reports) == 1
    assert workspace.outputs() == after
