"""`init`, `doctor`, `check`, and what a terminal gets."""

import argparse
import json
import os
import pty
import subprocess

import pytest

import needs
from support.device_packages import write_package
from support.workspace import COMMAND, NO_ADAPTER, kernel
from wgslbuild.cli.flags import seconds


def test_init_keeps_what_is_there(workspace):
    workspace.write(".gitignore", "node_modules\r\nout/")
    assert workspace.run("init").status == 0
    assert workspace.read(".gitignore").startswith("node_modules\r\nout/\r\n/.wgslbuild/\r\n")
    assert workspace.build("--strict", "--profile", "laptop").counts["entries"] == 5

    workspace.write("kernels/add.wgsl", "mine")
    assert workspace.run("init").status == 2
    assert workspace.read("kernels/add.wgsl") == "mine"


def test_doctor_without_an_adapter_says_what_to_install(workspace):
    result = workspace.run("doctor", env=NO_ADAPTER)
    assert (result.status, result.err) == (0, "")
    assert "ready, on Null backend" in result.out
    assert "unavailable: no adapter" in result.out and "mesa-vulkan-drivers" in result.out
    assert workspace.run("doctor", "--engine", "all", env=NO_ADAPTER).status == 3


def test_doctor_says_whether_dawn_can_run_kernels(workspace):
    needs.adapter()
    write_package(workspace)
    can_run = workspace.run("test", "--engine", "dawn").status == 0
    said = workspace.run("doctor").out
    assert ("Dawn refuses these adapters" in said) != can_run
    assert ("Dawn refuses lavapipe 22" in said) == ("Vulkan, Mesa 22." in said and not can_run)


def test_doctor_captures_a_profile_that_a_build_can_use(workspace):
    needs.adapter()
    (workspace.root / "app").mkdir()
    saved = workspace.run("doctor", "-C", "app", "--save-profile", "../devices/here.json")
    assert saved.status == 0
    workspace.write("kernels/a.wgsl", "enable f16;\n" + kernel(size=512))
    assert workspace.build("--profile", "webgpu-default").status == 1
    assert workspace.build("--profile", "devices/here.json", "--strict").status == 0


def on_a_terminal(workspace, **env):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", **env}
    with subprocess.Popen(COMMAND, cwd=workspace.root, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        try:
            while data := os.read(ours, 4096):
                shown += data
        except OSError:  # how Linux says that the other end has closed
            os.close(ours)
    return shown.decode()


def test_colour_and_progress_on_a_terminal_only(workspace):
    body = "".join(f"  data[{i}] += sin(data[{i + 1}]);\n" for i in range(1500))
    for index in range(12):
        workspace.write(f"kernels/k{index}.wgsl", kernel(f"{index}.0;\n{body} _ = 1"))
    workspace.write("kernels/bad.wgsl", kernel("nope /* \x1b[2J */"))
    shown = on_a_terminal(workspace)
    assert "compiling [" in shown and "\x1b[1;31merror[wgsl]" in shown
    assert "\x1b[2J" not in shown
    assert "\x1b[1" not in on_a_terminal(workspace, NO_COLOR="1")
    piped = workspace.run()
    assert "\x1b" not in piped.out + piped.err


def test_a_console_that_lacks_a_character_gets_an_escape(workspace):
    workspace.write("kernels/行列.wgsl", kernel("nope"))
    for _ in range(2):  # built, then replayed
        result = workspace.run("--engine", "dawn", env={"PYTHONIOENCODING": "ascii"})
        assert "kernels/\\u884c\\u5217.wgsl:4" in result.err


def test_check_uses_what_the_project_says_of_a_file(workspace):
    text = "override WIDTH: u32;\n" + kernel(size="WIDTH")
    workspace.write("kernels/a.wgsl", text)
    workspace.write("loose.wgsl", text)
    config = (
        '[kernel.a]\nsource = "a.wgsl"\noverrides = {{ WIDTH = {} }}\nrequires.limits = '
        "{{ maxComputeWorkgroupSizeX = 512, maxComputeInvocationsPerWorkgroup = 512 }}\n"
    )
    command = "check", "kernels/a.wgsl", "loose.wgsl", "--engine", "dawn", "--json"
    loose = ("override", "loose.wgsl")
    for width, expected in ((512, [loose]), (0, [("pipeline", "kernels/a.wgsl"), loose])):
        workspace.write("wgslbuild.toml", config.format(width))
        found = workspace.run(*command).diagnostics
        assert [(each["code"], each["file"]) for each in found] == expected


def test_check_says_when_there_was_no_entry_point_or_no_file(workspace):
    workspace.write("a.wgsl", "fn helper() {}")
    os.mkfifo(workspace.root / "pipe.wgsl")
    result = workspace.run("check", "a.wgsl", "--engine", "dawn")
    assert result.out == "ok: valid, with no entry point\n"
    assert "a pipe or a device" in workspace.run("check", "pipe.wgsl").err


@pytest.mark.parametrize(
    ("script", "status", "words"),
    [
        ('"$@" >&-', 0, ""),
        ('"$@" 2>&-', 0, ""),
        ('"$@" >/dev/full', 1, "error: [Errno 28] No space left on device\n"),
        (
            'mkdir gone; cd gone; rmdir ../gone; "$@"',
            1,
            "error: [Errno 2] No such file or directory\n",
        ),
    ],
)
def test_a_broken_stream_or_working_folder_gives_no_traceback(workspace, script, status, words):
    workspace.write("kernels/a.wgsl", kernel())
    command = ["sh", "-c", script, "sh", *COMMAND, "--engine", "dawn"]
    done = subprocess.run(command, cwd=workspace.root, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, words)


def test_the_starters_pass_their_own_cases(workspace):
    assert workspace.run("init", "--package", "alone").status == 0
    assert workspace.build("-C", "alone", "--strict").counts["packages"] == 1
    workspace = type(workspace)(workspace.root / "both")
    assert workspace.run("init").status == 0
    config = workspace.read("wgslbuild.toml")
    assert workspace.run("init", "--package").status == 0
    assert workspace.read("wgslbuild.toml") == config
    assert workspace.run("init", "--package").status == 2
    result = workspace.run("test", "--json", "--engine", "sim", "--coverage", "--strict")
    assert (result.status, result.counts["passed"], result.report["notes"]) == (0, 8, [])


def test_accept_keeps_findings_that_only_another_command_or_flag_reports(workspace):
    workspace.write("templates/t", "{% if false %}\nconst z = 1;\n{% endif %}\n" + kernel())
    workspace.write("wgslbuild.toml", '[kernel.t]\ntemplate = "t"')
    findings = [{"code": code} for code in ("coverage", "skipped", "regression", "file-name")]
    workspace.write("wgslbuild.accepted.json", json.dumps({"format": 1, "accepted": findings}))
    assert workspace.run("accept", "--engine", "dawn").status == 0
    assert workspace.json("wgslbuild.accepted.json")["accepted"] == findings
    assert workspace.build("--coverage", "--strict").counts["accepted"] == 1


def test_seconds_are_any_number_in_the_stated_range():
    assert [seconds(text) for text in (".5", "5.", "1e1", "2.5")] == [0.5, 5, 10, 2.5]
    for text in ("0", "-1", "nan", "inf", "1e6", "1e999", "."):
        with pytest.raises(argparse.ArgumentTypeError, match="between 0 and 1000000"):
            seconds(text)
