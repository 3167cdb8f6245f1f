"""The code and exit status that each kind of fault is reported with."""

import pytest

from support.workspace import NO_ADAPTER, kernel

FAULTS = {
    "config": (2, {"wgslbuild.toml": "colour = 1"}),
    "input": (1, {"kernels/a.wgsl": "fn helper() {}"}),
    "template": (
        1,
        {"wgslbuild.toml": '[kernel.t]\ntemplate = "t.jinja"', "templates/t.jinja": "{{ absent }}"},
    ),
    "wgsl": (1, {"kernels/a.wgsl": kernel("absent")}),
    "pipeline": (
        1,
        {"wgslbuild.toml": '[kernel.a]\nsource = "a.wgsl"\noverrides = { ABSENT = 1 }'},
    ),
    "output": (1, {"out": "a file where a folder belongs"}),
    "limit": (0, {"kernels/a.wgsl": kernel(size=512)}),
    "feature": (
        1,
        {
            "wgslbuild.toml": 'targets = ["webgpu-default"]',
            "kernels/a.wgsl": "enable f16;\n" + kernel("f32(1h)"),
        },
    ),
    "override": (0, {"kernels/a.wgsl": "override X: f32;\n" + kernel("X")}),
    "ref-id": (0, {"kernels/a-b.wgsl": kernel("2.0"), "kernels/a_b.wgsl": kernel("3.0")}),
    "duplicate": (0, {"kernels/b.wgsl": kernel()}),
}


def codes(result):
    return {diagnostic["code"] for diagnostic in result.diagnostics + result.report["notes"]}


@pytest.mark.parametrize("code", FAULTS)
def test_a_builds_fault(workspace, code):
    status, files = FAULTS[code]
    for name, content in ({"kernels/a.wgsl": kernel()} | files).items():
        workspace.write(name, content)
    result = workspace.build()
    assert result.status == status and code in codes(result)


def test_an_engine_that_cannot_run(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    result = workspace.build(engine="naga", env=NO_ADAPTER)
    assert result.status == 3 and "unavailable" in codes(result)


def test_stale_digests_and_pins(project):
    project.write("kernels/add.wgsl", project.read("kernels/add.wgsl") + "// edited\n")
    result = project.build("--check")
    assert result.status == 1 and codes(result) >= {"stale", "pin"}
