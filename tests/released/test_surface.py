"""Names, flags, exports, routes and the fixture."""

import json
import subprocess
import sys

import pytest

import needs
import wgslbuild
from released import surface
from support.live_watcher import Watcher


def lost(topic, lines):
    return sorted(set(surface.recorded()[topic]) - set(lines))


def test_python_names_and_parameters():
    assert lost("python api", surface.python_api()) == []


def test_commands_and_flags():
    assert lost("commands", surface.commands()) == []


@pytest.mark.parametrize(
    "line",
    [
        "--engine dawn",
        "cache stats",
        "cache gc",
        "init elsewhere",
        "reflect kernels/add.wgsl",
        "select size n=1",
        "package check kernels/demo.Times --engine dawn",
    ],
)
def test_arguments_that_have_no_flag(project, line):
    assert project.run(*line.split()).status == 0


def test_generated_files(built):
    assert lost("generated files", surface.generated_files(built.root / "out")) == []


def test_javascript_exports(built):
    needs.program("node", "nodejs")
    assert lost("javascript runtime", surface.javascript_runtime(built.root / "out")) == []


def test_javascript_loads_a_kernel_that_is_plain_data(built):
    needs.program("node", "nodejs")
    script = """
        import { readFileSync } from "node:fs";
        import { getKernel, loadShaderModule, loadSource } from "./index.js";
        const kernel = getKernel("add.wgsl#main");
        const listed = JSON.parse(readFileSync("../manifest.json")).entries[kernel.key];
        const copies = [{ ...kernel }, structuredClone(kernel), listed];
        const texts = await Promise.all(copies.map(loadSource));
        const refusal = await loadShaderModule(null, listed, { source: "" }).catch(String);
        console.log(JSON.stringify([texts, refusal]));
    """
    printed = surface.run("node", "--input-type=module", "-e", script, cwd=built.root / "out/js")
    texts, refusal = json.loads(printed)
    assert texts == [built.read("kernels/add.wgsl")] * 3
    assert "the given source has the digest" in refusal


def test_python_exports(built):
    assert lost("python runtime", surface.python_runtime(built.root / "out")) == []


def test_a_report_and_a_diagnostic_are_made_by_position():
    diagnostic = wgslbuild.Diagnostic("error", "wgsl", "wrong", "a.wgsl", 3, 7)
    report = wgslbuild.Report([diagnostic])
    assert (report.ok, report.exit_status, report.diagnostics) == (False, 1, [diagnostic])
    members = report.to_json()
    assert members.keys() >= {"ok", "counts", "engines", "diagnostics", "notes"}
    place = {"file": "a.wgsl", "line": 3, "column": 7}
    expected = {"severity": "error", "code": "wgsl", "message": "wrong", "count": 1, **place}
    assert members["diagnostics"][0].items() >= expected.items()


def test_the_functions_answer_as_they_did(project):
    root = project.root
    report = wgslbuild.build(root, engine="dawn", profiles=["laptop"], paths={"out": "made"})
    assert report.ok and report.counts["entries"] == 6
    assert report.counts.keys() >= {"rendered", "validated", "written"}
    assert (root / "made" / "manifest.json").exists()
    assert wgslbuild.check(root / "kernels/add.wgsl", project=root, engine="dawn").ok
    assert wgslbuild.reflect(root / "kernels/add.wgsl").keys() >= {
        "structs",
        "overrides",
        "entries",
    }
    template = project.write("templates/t.jinja", "{{ n + 1 }} {{ yes }}")
    assert wgslbuild.render(template, {"n": 1, "yes": True}, project=root) == "2 true"
    with pytest.raises(wgslbuild.WgslbuildError) as raised:
        wgslbuild.render(template, {}, project=root)
    assert (raised.value.exit_status, raised.value.diagnostics[0].code) == (1, "template")


def test_the_servers_routes(project):
    watcher = Watcher(project, "--serve", "0")
    try:
        assert watcher.first.keys() >= {"ok", "cause", "changed", "milliseconds", "url"}
        digests = project.json("digests/kernel-ref-digests.json")
        assert watcher.get("/").getheader("Content-Type").startswith("text/html")
        entry = json.loads(watcher.get("/entry?key=add.wgsl%23main").body)
        assert entry["source"] == project.read("kernels/add.wgsl")
        assert entry["entry"]["digest"] == digests["add.wgsl#main"]
        for name in ("manifest.json", "js/hot.js", "wgsl/add.wgsl"):
            assert watcher.get(f"/{name}").body.decode() == project.read(f"out/{name}")
        assert watcher.get("/manifest.json", method="HEAD").status == 200
        assert watcher.get("/absent").status == 404

        connection = watcher.connect()
        connection.request("GET", "/events")
        with connection.getresponse() as stream:
            line = next(line for line in stream if line.startswith(b"data:"))
        connection.close()
        event = json.loads(line.removeprefix(b"data:"))
        assert event.keys() >= {"build", "removed", "engines", "diagnostics"}
        assert (event["format"], event["ok"], event["changed"]) == (1, True, digests)
    finally:
        watcher.stop()


_USERS_TEST = """
import numpy as np

def test_add(run_kernel):
    x = np.arange(4, dtype=np.float32)
    # `offset` is left out, and so is zero.
    inputs = {"params": {"count": 4, "scale": 2}, "x": x, "y": 0 * x}
    options = {"inputs": inputs, "outputs": {}, "constants": {"WORKGROUP_SIZE": 4}}
    assert run_kernel("add.wgsl", "main", workgroups=1, **options)["y"].tolist() == [0, 2, 4, 6]
    assert run_kernel(kernel="add.wgsl", entry="main", workgroups=(1, 1), **options).keys() == {"y"}
"""


def test_the_fixture_and_its_options(project):
    needs.adapter()
    folder = project.root.parent
    (folder / "pytest.ini").write_text("[pytest]\nwgslbuild_project = project\n")
    (folder / "test_add.py").write_text(_USERS_TEST)
    options = ("--wgsl-engine", "naga", "--wgsl-profile", "laptop", "--strict-config")
    command = [sys.executable, "-m", "pytest", *options, "test_add.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout + done.stderr
