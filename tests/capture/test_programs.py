"""`capture -- COMMAND`, for wgpu-py and for npm's webgpu."""
# ruff: noqa: E501 (the hosts are JavaScript)

import shutil
import signal
import subprocess
import sys

import psutil
import pytest

import needs
from support.captures import HOSTS, findings
from support.workspace import COMMAND, tree
from wgslbuild.running.capture.recording.hooks.writer import Log

APP = sys.executable, HOSTS / "app.py"
RESULT = str([192 * x + 0.5 for x in (0, 0, 103, 104, *range(4, 16))])
WEBGPU = "webgpu@0.6.2"
POSIX = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")


def test_a_python_program_behaves_as_before_and_is_replayed(workspace):
    needs.adapter()
    workspace.write(
        "own/sitecustomize.py", "import sys\nif 'copy' in sys.orig_argv[2:3]: print('own')"
    )
    environment = {"PYTHONPATH": str(workspace.root / "own")}
    result = workspace.run("capture", "--json", "--", *APP, "copy", "--strict", env=environment)
    assert result.err.startswith("own\n") and f"refused 64\n{RESULT} True\n" in result.err
    assert (result.status, result.codes) == (0, ["device"])
    assert result.report["capture"]["replays"][0]["compared"] == 1
    assert (result.counts["dispatches"], result.counts["simulated"]) == (1, 1)


def test_what_a_python_program_draws_is_kept(workspace):
    needs.adapter()
    result = workspace.run("capture", "--json", "--strict", "--", sys.executable, HOSTS / "draw.py")
    assert "[0.5, 2.5, 4.5, 6.5, 4.5, 6.5, 8.5, 10.5]" in result.err
    assert (result.status, result.report["notes"], result.counts["simulated"]) == (0, [], 1)
    assert result.report["capture"]["replays"][0]["compared"] == 1


def test_a_failing_program_is_still_checked_and_as_hides_features(workspace):
    needs.adapter()
    result = workspace.run("capture", "--as", "webgpu-default", "--", *APP, "fail")
    assert f"{RESULT} False\n" in result.out
    assert "exited with status 7" in result.err
    assert (result.status, "sim: ran 1 of 1 dispatch" in result.out) == (1, True)

    before = tree(workspace.root)
    assert workspace.run("capture", "--", sys.executable, "-c", "pass").status == 3
    assert tree(workspace.root) == before


@POSIX
def test_ctrl_c_ends_the_program_and_keeps_the_recording(workspace):
    needs.adapter()
    command = [*COMMAND, "capture", "--", *map(str, APP), "wait"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=workspace.root, **pipes) as process:
        assert process.stdout.readline().startswith(RESULT)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert "'wgslbuild test wgslbuild-capture' checks" in process.communicate(timeout=60)[1]
    assert (process.returncode, psutil.wait_procs(children, timeout=10)[1]) == (130, [])
    assert workspace.run("test", "wgslbuild-capture", "--json").counts["simulated"] == 1


def node_program(workspace, script):
    needs.program("node", "nodejs")
    shutil.copytree(HOSTS, workspace.root, dirs_exist_ok=True)
    library = (needs.npm_packages(WEBGPU) / "node_modules/webgpu/index.js").as_uri()
    workspace.write("package.json", '{"type": "module"}')
    head = f"""import {{ create }} from "{library}"; import {{ MAIN, X, floats, open }} from "./gpu.js";
    const gpu = await open((globalThis.gpu = create(["backend=null"])));\n"""
    workspace.write(
        "app.js", f"{head}{script}\nawait gpu.device.queue.onSubmittedWorkDone(); process.exit();"
    )
    return "node", "app.js"


def test_a_node_program_on_a_device_that_runs_nothing(workspace):
    script = """(await import("./faults.js")).faults(gpu);
    await (await import("./stream.js")).stream(gpu);
    console.log([...gpu.adapter.features].join(), gpu.device.limits.maxComputeWorkgroupSizeX);"""
    arguments = "--json", "--as", "webgpu-compat", "--", *node_program(workspace, script)
    result = workspace.run("capture", *arguments)
    assert result.err.endswith(" 128\n") and "shader-f16" not in result.err
    assert findings(result)["scatter"] == {("error", "race")}
    assert (result.counts["dispatches"], result.report["capture"]["readBacks"]) == (51, 0)


@POSIX
def test_a_full_disk_stops_the_recording_but_not_the_program(workspace):
    script = """gpu.run("early", `${X}${MAIN} { x[id.x] = 1; }`, [gpu.buffer(floats(8))]);
    gpu.buffer(floats(2 ** 20)); console.log("done");"""
    limited = "sh", "-c", 'ulimit -f 256; trap "" XFSZ; exec "$@"', "sh"
    result = workspace.run("capture", "--json", "--", *limited, *node_program(workspace, script))
    assert "done" in result.err
    assert "the disk was full" in result.diagnostics[0]["message"]
    assert result.counts["simulated"] == 1


@POSIX
def test_a_disk_that_is_full_before_the_first_shader_is_named_as_the_cause(workspace):
    script = """class Private { #size = 8; usage = 128; get size() { return this.#size; } }
    console.log(gpu.device.createBuffer(Object.freeze(new Private())).size);
    gpu.buffer(floats(2 ** 20)); gpu.run("late", `${MAIN} {}`, []);"""
    limited = "sh", "-c", 'ulimit -f 256; trap "" XFSZ; exec "$@"', "sh"
    result = workspace.run("capture", "--", *limited, *node_program(workspace, script))
    assert (result.status, result.out, "the disk was full" in result.err) == (3, "8\n", True)


@POSIX
@pytest.mark.parametrize("blocks", [0, 8])
def test_with_no_room_to_start_nothing_is_left_in_the_way(workspace, blocks):
    limited = "sh", "-c", f'ulimit -f {blocks}; exec "$@"', "sh"
    command = *limited, *COMMAND, "capture", "--to", "c", "--", sys.executable, "-c", "pass"
    result = subprocess.run(command, cwd=workspace.root, capture_output=True, text=True)
    assert (result.returncode, "cannot write it" in result.stderr) == (1, True)
    assert not (workspace.root / "c").exists()


def test_data_is_stored_once_up_to_a_limit(tmp_path):
    for name in ("calls", "data"):
        (tmp_path / name).mkdir()
    log = Log(str(tmp_path), 2500, 1000)
    for data in (b"a" * 1000, b"a" * 1000, b"b" * 1000, b"c" * 1000, b"d"):
        log.write({"call": "writeBuffer"}, data)
    (written,) = (tmp_path / "calls").iterdir()
    assert (written.name.split(".")[1], len(written.read_text().splitlines())) == ("too-large", 3)
    assert sorted(tree(tmp_path / "data").values()) == [b"a" * 1000, b"b" * 1000]
