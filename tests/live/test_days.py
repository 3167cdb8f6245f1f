"""What else befalls a watcher: configs, branches, other builds, dying engines and Ctrl-C."""

import errno
import gc
import os
import shutil
import signal
import subprocess
import sys
import threading

import psutil
import pytest
from watchdog.observers.api import BaseObserver

import needs
from support.hub_packages import SHADER, write_package
from support.live_watcher import eventually
from support.workspace import NO_ADAPTER, kernel
from wgslbuild.editing.live import loop
from wgslbuild.inputs.project.options import Options

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

ONLY_DAWN_TAKES = (
    "fn set_first(values: ptr<storage, array<f32>, read_write>) { (*values)[0] = 1.0; }\n"
    + kernel("2.0; set_first(&data)")
)


def git(workspace, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    command = [needs.program("git", "git"), *identity, *arguments]
    subprocess.run(command, cwd=workspace.root, check=True, capture_output=True)


def test_a_config_is_added_broken_and_mended(project, watch):
    watcher = watch()
    project.write("wgslbuild.toml", 'ignore = ["b.wgsl"]\n')
    report = watcher.success()
    assert (report["changed"], report["counts"]["entries"]) == (["wgslbuild.toml"], 1)
    before = project.outputs()

    project.write("wgslbuild.toml", "ignore = [")
    assert [each["code"] for each in watcher.failure()["diagnostics"]] == ["config"]
    assert project.outputs() == before
    project.write("elsewhere/c.wgsl", kernel("3.0"))
    project.write("wgslbuild.toml", '[paths]\nkernels = "elsewhere"\n')
    watcher.success()
    project.write("elsewhere/c.wgsl", kernel("4.0"))
    assert watcher.agrees_with_a_clean_build()


@pytest.mark.parametrize(
    ("name", "broken", "mended"),
    [
        ("kernels/a.wgsl", kernel("oops"), kernel("3.0")),
        ("kernels/a.wgsl", b"\xff\xff", kernel("3.0")),
        ("wgslbuild.toml", "ignroe = []", "ignore = []"),
    ],
    ids=["wgsl", "encoding", "config"],
)
def test_a_first_build_that_fails(project, watch, name, broken, mended):
    project.write(name, broken)
    watcher = watch()
    assert not watcher.first["ok"]
    assert project.outputs() == {}
    project.write(name, mended)
    assert watcher.agrees_with_a_clean_build()


def test_an_empty_folder_becomes_a_project(workspace, watch):
    watcher = watch()
    assert "nothing to build" in watcher.first["diagnostics"][0]["message"]
    workspace.write("kernels/a.wgsl", kernel())
    assert watcher.agrees_with_a_clean_build()


def test_a_branch_switch_of_hundreds_of_files(project, watch):
    project.write(".gitignore", "out\ndigests\n.wgslbuild\n")
    git(project, "init", "-b", "one")
    for branch, first in (("one", 0), ("two", 100)):
        git(project, "checkout", "-B", branch)
        shutil.rmtree(project.root / "kernels")
        for number in range(first, first + 250):
            project.write(f"kernels/{number // 50}/{number}.wgsl", kernel(f"{number}.{first}"))
        git(project, "add", "-A")
        git(project, "commit", "-m", branch)
    watcher = watch()
    for branch in ("one", "two"):
        git(project, "checkout", branch)
        assert watcher.agrees_with_a_clean_build()


def test_a_package_follows_its_templates_and_the_commit(project, watch):
    def provenance():
        metadata = project.json("out/packages/com.example.Double/build/webgpu/metadata.json")
        return metadata["provenance"]["kernel"]

    write_package(project.root / "kernels/double")
    git(project, "init")
    git(project, "add", "kernels")
    git(project, "commit", "-m", "first")
    watcher = watch()
    first = provenance()
    project.write("kernels/double/double.wgsl.jinja", SHADER.replace("+", "*"))
    assert watcher.success()["changed"] == ["kernels/double/double.wgsl.jinja"]
    assert provenance() == {**first, "dirty": True}
    git(project, "commit", "-am", "second")
    watcher.until(lambda _: provenance()["sha"] != first["sha"] and not provenance()["dirty"])
    assert project.build().counts["written"] == 0


@posix
def test_a_save_during_a_build(project, watch):
    watcher = watch()
    (engine,) = watcher.children()
    engine.suspend()
    sent = psutil.Process(watcher.process.pid).io_counters().write_chars
    project.write("kernels/a.wgsl", kernel("3.0"))
    # Once the watcher has written to the halted engine, it has read its files and is waiting.
    eventually(lambda: psutil.Process(watcher.process.pid).io_counters().write_chars > sent)
    project.write("kernels/a.wgsl", kernel("4.0"))
    project.write("kernels/new/c.wgsl", kernel("5.0"))
    engine.resume()
    assert watcher.next()["changed"] == ["kernels/a.wgsl"]
    assert watcher.next()["changed"] == ["kernels/a.wgsl", "kernels/new/c.wgsl"]
    assert watcher.agrees_with_a_clean_build()


@posix
@pytest.mark.parametrize("when", ["idle", "busy"])
def test_an_engine_that_dies(project, watch, when):
    watcher = watch()
    (engine,) = watcher.children()
    if when == "busy":
        engine.suspend()
        project.write("kernels/a.wgsl", kernel("3.0"))
    engine.kill()
    project.write("kernels/b.wgsl", kernel("4.0"))
    assert watcher.next()["ok"]
    assert watcher.agrees_with_a_clean_build()


@posix
def test_saving_the_same_text_tries_again_after_an_engine_hung(project, watch):
    watcher = watch("--timeout", "2")
    watcher.children()[0].suspend()
    path = project.write("kernels/a.wgsl", kernel("3.0"))
    assert [each["code"] for each in watcher.failure()["diagnostics"]] == ["engine"]
    # The watcher notes the files just before it reports, so this is after.
    path.touch()
    assert watcher.agrees_with_a_clean_build()


def test_plain_builds_beside_it(project, watch):
    watcher = watch()
    statuses = []
    builder = threading.Thread(
        target=lambda: statuses.extend(project.build().status for _ in range(4))
    )
    builder.start()
    value = 0
    while builder.is_alive():
        value += 1
        scratch = project.write("kernels/.new", kernel(f"{value}.25"))
        scratch.replace(project.root / "kernels/a.wgsl")
        watcher.next()
    assert statuses == [0] * 4
    assert watcher.agrees_with_a_clean_build()


def test_a_slower_build_of_older_sources_is_undone(project, watch, tmp_path):
    shutil.copytree(project.root / "kernels", tmp_path / "as it was read")
    watcher = watch()
    project.write("kernels/a.wgsl", kernel("3.0"))
    watcher.success()
    assert project.build("--kernels", tmp_path / "as it was read").counts["written"]
    assert watcher.agrees_with_a_clean_build()


@posix
@pytest.mark.parametrize("stop", ["ctrl-c", "ctrl-c while building", "terminate", "kill"])
def test_no_child_outlives_it(project, watch, stop):
    watcher = watch()
    children = watcher.children()
    assert children
    if stop == "ctrl-c while building":
        children[0].suspend()
        project.write("kernels/a.wgsl", kernel("3.0"))
    if stop.startswith("ctrl-c"):
        os.killpg(watcher.process.pid, signal.SIGINT)
    else:
        getattr(watcher.process, stop)()
    assert watcher.process.wait(60) == (-signal.SIGKILL if stop == "kill" else 0)

    def is_gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert eventually(lambda: all(map(is_gone, children)))


def test_nagas_verdict_follows_dawns(project, watch):
    needs.adapter()
    project.write("kernels/a.wgsl", ONLY_DAWN_TAKES)
    watcher = watch(engine="auto")
    assert [each["status"] for each in watcher.first["engines"]] == ["ran", "pending"]
    assert watcher.first["diagnostics"] == []
    report = watcher.until(lambda report: report["engines"][1]["status"] != "pending")
    assert (report["cause"], report["ok"]) == ("naga", True)
    assert [each["code"] for each in report["diagnostics"]] == ["portability"]
    assert watcher.agrees_with_a_clean_build()


def test_naga_without_an_adapter_is_not_awaited_for_ever(project, watch):
    watcher = watch(engine="auto", env=NO_ADAPTER)
    if watcher.first["engines"][1]["status"] == "pending":
        assert watcher.next()["engines"][1]["status"] == "unavailable"
    project.write("kernels/a.wgsl", kernel("3.0"))
    assert watcher.success()["engines"][1]["status"] == "unavailable"


def test_it_polls_when_the_system_has_no_watches_left(project, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(BaseObserver, "schedule", refuse)
    notices = []
    rounds = loop.watch(Options(project=str(project.root), engine="dawn"), False, notices.append)
    next(rounds)
    project.write("kernels/a.wgsl", kernel("3.0"))
    assert next(rounds).changed == ["kernels/a.wgsl"]
    rounds.close()
    assert len(notices) == 1
    assert "limit reached" in notices[0]


def test_saves_leave_nothing_behind(project):
    rounds = loop.watch(Options(project=str(project.root), engine="dawn"), False, print)
    objects = []
    gc.disable()  # as good as the command's own threshold, and the same on every run
    try:
        for save in range(60):
            next(rounds)
            objects.append(len(gc.get_objects()) if save in (19, 59) else None)
            project.write("kernels/.new", f"{kernel()}// {save}\n").replace(
                project.root / "kernels/a.wgsl"
            )
    finally:
        gc.enable()
        rounds.close()
    assert objects[59] - objects[19] < 200


def test_a_project_that_does_not_exist_is_wrong_usage(workspace):
    result = workspace.run("watch", "-C", "nowhere")
    assert (result.status, "does not exist" in result.err) == (2, True)
