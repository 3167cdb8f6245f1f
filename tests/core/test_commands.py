"""`init`, `doctor`, and what a terminal gets."""

import os
import pty
import subprocess

import needs
from support.workspace import COMMAND, NO_ADAPTER, kernel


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


def test_doctor_captures_a_profile_that_a_build_can_use(workspace):
    needs.adapter()
    assert workspace.run("doctor", "--save-profile", "devices/here.json").status == 0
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
