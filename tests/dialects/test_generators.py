"""Generator commands: when they run, and how they fail."""

import json
import os
import random
import select
import signal
import subprocess
import sys
import time

import pytest

import wgslbuild
from support.live_watcher import Watcher, eventually
from support.workspace import COMMAND, Workspace, kernel

SCRIPT = """import pathlib, sys
with open("runs", "a") as log:
    log.write("x")
for source in pathlib.Path("data").glob("*.txt"):
    pathlib.Path(sys.argv[1], source.stem + ".wgsl").write_bytes(source.read_bytes())
"""


def configure(workspace, script, settings='inputs = ["data/*.txt"]'):
    command = json.dumps([sys.executable, "make.py", "{out}"])
    workspace.write("wgslbuild.toml", f"[generator.gen]\ncommand = {command}\n{settings}")
    workspace.write("make.py", script)
    workspace.write("data/a.txt", kernel())


def build(workspace, **options):
    with workspace.open(**options) as opened:
        return opened.update()


def test_it_runs_again_only_when_an_input_changes(workspace):
    def after(name, text):
        workspace.write(name, text)
        assert build(workspace).diagnostics == []
        return len(workspace.read("runs")), sorted(workspace.json("out/manifest.json")["entries"])

    configure(workspace, SCRIPT)
    assert after("notes.txt", "") == (1, ["gen/a.wgsl#main"])
    assert after("data/notes.md", "")[0] == 1
    assert after("kernels/k.wgsl", kernel()) == (1, ["gen/a.wgsl#main", "k.wgsl#main"])
    assert after("data/a.txt", kernel("2.0"))[0] == 2
    assert workspace.read("out/wgsl/gen/a.wgsl") == kernel("2.0")
    assert after("make.py", SCRIPT + "\n")[0] == 3
    (workspace.root / "data/a.txt").unlink()
    assert after("data/b.txt", kernel()) == (4, ["gen/b.wgsl#main", "k.wgsl#main"])
    assert workspace.outputs() == workspace.clean_outputs()


def test_a_fault_is_shown_in_a_copy_that_matches_the_cached_result(workspace):
    configure(workspace, SCRIPT)
    for text in (kernel("absent"), kernel(), kernel("absent")):
        workspace.write("data/a.txt", text)
        report = build(workspace)
    (fault,) = report.diagnostics
    assert (fault.line, workspace.read(fault.file)) == (4, kernel("absent"))
    assert workspace.read("runs") == "xx"


def test_it_can_list_its_variants(workspace):
    variants = [{"source": "a.wgsl", "overrides": [{"entry": "main", "constants": {"N": 8}}]}]
    script = (
        f"{SCRIPT}pathlib.Path(sys.argv[1], 'variants.json').write_text({json.dumps(variants)!r})"
    )
    configure(workspace, script)
    workspace.write("data/a.txt", "override N: u32;\n" + kernel(size="N"))
    assert build(workspace).diagnostics == []
    (pipeline,) = workspace.json("out/manifest.json")["entries"]["gen/a.wgsl#main"]["pipelines"]
    assert pipeline["workgroupSize"] == [8, 1, 1]


@pytest.mark.parametrize(
    ("script", "problem", "notes"),
    [("raise SystemExit('no model')", "exit status 1", ("no model",)), ("", "no .wgsl file", ())],
)
def test_a_failure_is_one_error_and_is_not_cached(workspace, script, problem, notes):
    configure(workspace, f"open('runs', 'a').write('x')\n{script}")
    for runs in ("x", "xx"):
        report = build(workspace)
        (fault,) = report.diagnostics
        assert (fault.code, fault.file, fault.line) == ("generator", "wgslbuild.toml", 2)
        assert (problem in fault.message, fault.notes, report.exit_status) == (True, notes, 1)
        assert workspace.read("runs") == runs


def test_a_missing_program(workspace):
    workspace.write("wgslbuild.toml", 'generator.g = { command = ["no such tool"], inputs = [] }')
    (fault,) = build(workspace).diagnostics
    assert "cannot start 'no such tool'" in fault.message


def test_one_that_hangs_is_ended_with_its_children(workspace):
    os.mkfifo(workspace.root / "alive")
    alive = os.open(workspace.root / "alive", os.O_RDONLY | os.O_NONBLOCK)
    script = "import os, time\npipe = open('alive', 'w')\nos.fork()\ntime.sleep(60)"
    configure(workspace, script, "inputs = []\ntimeout = 1")
    started = time.monotonic()
    (fault,) = build(workspace).diagnostics
    assert "did not finish in 1 s" in fault.message
    os.set_blocking(alive, True)
    assert os.read(alive, 1) == b""  # only once no process holds the pipe
    os.close(alive)
    assert time.monotonic() - started < 30


def test_a_result_is_not_kept_if_an_input_changed_meanwhile(workspace):
    edit = f"pathlib.Path('data/a.txt').write_text({kernel('2.0')!r})\n"
    configure(
        workspace,
        SCRIPT.replace(
            "for source", f"if not pathlib.Path('once').exists():\n    {edit}for source"
        ),
    )
    build(workspace)
    workspace.write("once", "")
    workspace.write("data/a.txt", kernel())
    build(workspace)
    assert workspace.read("out/wgsl/gen/a.wgsl") == kernel()


def test_nothing_runs_when_it_is_forbidden_or_for_a_named_file(workspace):
    configure(workspace, SCRIPT, "inputs = []\n[kernel.k]\nsource = 'k.wgsl'")
    path = workspace.write("kernels/k.wgsl", kernel())
    with workspace.open(run_project_code=False) as opened:
        units, _, (warning,) = opened.units()
        assert ([unit.name for unit in units], warning.severity) == (["k.wgsl"], "warning")
    for command in ("check", "reflect"):
        assert workspace.run(command, "--engine", "dawn", path).status == 0
        assert "runs no generator" in workspace.run(command, "g/a.wgsl").err
    assert wgslbuild.check(path, project=workspace.root, engine="dawn").ok
    other = Workspace(workspace.root.with_name("other"))
    other.write("kernels/k.wgsl", kernel())
    assert "generators, which are not run" in other.run("diff", workspace.root).err
    assert not (workspace.root / "runs").exists()


@pytest.mark.parametrize("script", ["../make.py", "./tools/../make.py"])
def test_a_script_in_the_command_is_an_input_wherever_it_is(tmp_path, script):
    workspace = Workspace(tmp_path / "project")
    configure(workspace, SCRIPT)
    workspace.write("wgslbuild.toml", workspace.read("wgslbuild.toml").replace("make.py", script))
    workspace.write("tools/notes.txt", "")
    for name in ("a", "b"):
        workspace.write(script, SCRIPT.replace("source.stem", repr(name)))
        assert build(workspace).diagnostics == []
        assert list(workspace.json("out/manifest.json")["entries"]) == [f"gen/{name}.wgsl#main"]


def test_a_wide_glob_leaves_out_what_a_run_writes(workspace):
    configure(workspace, SCRIPT, 'inputs = ["**/*.*"]')
    for compiled in ("old", "new"):
        assert build(workspace).diagnostics == []
        workspace.write("data/__pycache__/a.pyc", compiled)
    assert workspace.read("runs") == "x"


@pytest.mark.parametrize(
    ("settings", "hint"),
    [
        ('inputs = ["data/"]', "write 'data/**'"),
        ('inputs = ["data/*"]\n[kernel.a]\nsource = "gen/a.wgsl"', "variants.json"),
    ],
)
def test_a_likely_mistake_gets_a_hint(workspace, settings, hint):
    configure(workspace, SCRIPT, settings)
    (fault,) = build(workspace).diagnostics
    assert hint in fault.hint


def test_its_variants_cannot_have_defines(workspace):
    listed = json.dumps([{"source": "a.wgsl", "params": {"N": 1}}])
    configure(
        workspace, f"{SCRIPT}pathlib.Path(sys.argv[1], 'variants.json').write_text({listed!r})"
    )
    (fault,) = build(workspace).diagnostics
    assert (fault.file, fault.line) == (".wgslbuild/generated/gen/variants.json", 1)
    assert "cannot have 'params'" in fault.message


@pytest.mark.parametrize("out", ["generated", "public/gpu", "."])
def test_outputs_never_become_inputs_wherever_they_go(workspace, out):
    inputs = 'inputs = ["**/*.py", "**/*.json", "data/*.txt"]'
    configure(workspace, SCRIPT, f"{inputs}\n[paths]\nout = '{out}'")
    workspace.write(
        "wgslbuild.toml", 'variants = ["**/*.json"]\n' + workspace.read("wgslbuild.toml")
    )
    workspace.write(f"{out}/mine.json", "[]")
    assert [build(workspace).diagnostics for _ in range(3)] == [[]] * 3
    assert workspace.read("runs") == "x"
    workspace.write(f"{out}/mine.json", "[ ]")
    assert (build(workspace).diagnostics, workspace.read("runs")) == ([], "xx")


def test_its_copies_leave_the_users_files_in_a_moved_cache_alone(workspace):
    configure(workspace, SCRIPT, 'inputs = ["data/*.txt"]\n[paths]\ncache = "build"')
    workspace.write("data/a.txt", kernel("absent"))
    mine = [workspace.write(f"build/generated/gen/{name}", "mine") for name in ("a.wgsl", "a.h")]
    (fault,) = build(workspace).diagnostics
    assert workspace.read(fault.file) == kernel("absent")
    assert [path.read_text() for path in mine] == ["mine", "mine"]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_it_ends_with_the_build(workspace, stop):
    script = "import os, time\npipe = open('alive', 'w')\nos.fork()\ntime.sleep(300)"
    configure(workspace, script, "inputs = []")
    os.mkfifo(workspace.root / "alive")
    command = [*COMMAND, "build", "--engine", "dawn"]
    with subprocess.Popen(command, cwd=workspace.root, start_new_session=True) as process:
        alive = os.open(workspace.root / "alive", os.O_RDONLY)
        os.killpg(process.pid, stop)
    assert select.select([alive], [], [], 60)[0] and os.read(alive, 1) == b""
    os.close(alive)


@pytest.mark.parametrize("log", ["'data/log'", "f'data/{os.getpid()}'"])
def test_watch_comes_to_rest_when_it_writes_among_its_inputs(workspace, log):
    script = f"{SCRIPT}import os\npathlib.Path({log}).write_text(str(os.getpid()))"
    configure(workspace, script, 'inputs = ["data/**"]')
    watcher = Watcher(workspace)
    try:
        assert "changes during every build" in watcher.process.stderr.readline()
        assert len(workspace.read("runs")) == 5
        workspace.write("data/a.txt", kernel("2.0"))
        eventually(lambda: workspace.read("out/wgsl/gen/a.wgsl") == kernel("2.0"))
    finally:
        watcher.stop()


@pytest.mark.parametrize(
    ("names", "problem"),
    [
        ([".hidden.wgsl", ".git/a.wgsl"], None),
        (["\u00e9.wgsl", "e\u0301.wgsl"], "differ only in how an accent is stored"),
        (["a\\b.wgsl"], "wrote the file 'a\\\\b.wgsl', whose name has a backslash"),
    ],
)
def test_odd_file_names(workspace, names, problem):
    write = "p = pathlib.Path(sys.argv[1], n); p.parent.mkdir(exist_ok=True); p.write_text('?')"
    configure(workspace, f"{SCRIPT}for n in {names!a}:\n    {write}")
    report = build(workspace)
    if problem:
        (fault,) = report.diagnostics
        assert (fault.code, fault.line, problem in fault.message) == ("generator", 2, True)
    else:
        assert (report.diagnostics, report.counts["entries"]) == ([], 1)


@pytest.mark.parametrize("seed", range(3))
def test_wherever_outputs_move_it_runs_once_for_each_edit(workspace, seed):
    pick, edits = random.Random(seed).choice, 0
    folders = ["out", "made", "data", "data/made", "tools/deep/out", "."]
    paths = {name: pick(folders) for name in ("out", "digests")}
    paths["cache"] = pick([".wgslbuild", "cache", "data/cache"])
    inputs = ["data/*.txt", pick(["**/*.*", "**/*.py", "data/**"])]
    table = "\n".join(f"{name} = '{folder}'" for name, folder in paths.items())
    configure(workspace, SCRIPT, f"inputs = {json.dumps(inputs)}\n[paths]\n{table}")
    for step in range(6):
        if step == 0 or pick([True, False]):
            edits += 1
            workspace.write("data/a.txt", kernel(f"{edits}.0"))
        assert build(workspace).diagnostics == []
        assert len(workspace.read("runs")) == edits, paths
        assert workspace.read(f"{paths['out']}/wgsl/gen/a.wgsl") == kernel(f"{edits}.0")
