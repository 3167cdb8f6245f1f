"""The workspace: one kind of unit, answers for one file, unsaved buffers, and places."""

import json
import subprocess
import sys

import pytest

import needs
from support.hub_packages import SHADER, case, write_package
from support.workspace import NO_ADAPTER, kernel

PACKAGE = "com.example.Double"


@pytest.fixture
def project(workspace):
    workspace.write("kernels/a.wgsl", kernel("7.0"))
    workspace.write("templates/t.jinja", '// top\n{% include "part.jinja" %}')
    workspace.write("templates/part.jinja", kernel("{{ n }}.0"))
    workspace.write("wgslbuild.toml", '[kernel.t]\ntemplate = "t.jinja"\nmatrix = { n = [1, 2] }')
    write_package(workspace.root / "kernels/p")
    return workspace


def names(listing):
    return [unit.name.partition("@")[0] for unit in listing.units]


def test_one_file_is_checked_without_the_rest(project):
    with project.open() as warm:
        (checked,) = warm.findings(warm.units("kernels/a.wgsl").units)
        counts = warm.report(checked.diagnostics).counts
        assert (checked.by_engine, counts["rendered"], counts["validated"]) == (
            {"dawn": "valid"},
            0,
            1,
        )
        assert names(warm.units("templates/part.jinja")) == ["t_1.wgsl", "t_2.wgsl"]
        assert names(warm.units("kernels/p/double.wgsl.jinja")) == [f"{PACKAGE}/general/main"]
        assert len(warm.units().units) == 4
    assert project.outputs() == {}


def test_an_unsaved_buffer_takes_the_files_place(project):
    def faults():
        return [(d.file, d.line) for d in warm.build(write=False).report.diagnostics]

    with project.open() as warm:
        warm.edit("templates/part.jinja", kernel("nope"))
        warm.edit("kernels/new.wgsl", "\n" + kernel("nope"))
        assert faults() == [("kernels/new.wgsl", 5), ("templates/part.jinja", 4)]
        warm.edit("templates/part.jinja", None)
        warm.edit("kernels/new.wgsl", None)
        assert faults() == []


def test_a_unit_that_fails_to_render_is_still_listed(project):
    project.write("templates/part.jinja", "{% if %}")
    project.write("kernels/p/double.wgsl.jinja", "{% if %}")
    with project.open() as warm:
        checked = warm.build().products.checked
    failed = [result.unit.name for result in checked if result.shader is None]
    assert failed == ["t_1.wgsl", "t_2.wgsl", f"{PACKAGE}/general"]


def test_a_packages_shaders_are_in_the_table_of_profiles(project):
    keys = project.run("profiles", "--json").report["entries"]
    assert [key.partition("@")[0] for key in keys if PACKAGE in key] == [f"{PACKAGE}/general/main"]


@pytest.mark.parametrize("flags", [["--engine", "dawn"], ["--engine", "naga"]])
def test_accept_keeps_a_packages_findings_from_an_engine_that_did_not_run(workspace, flags):
    needs.adapter()
    only_dawn_warns = "fn g() { return; _ = 1; }\n"
    only_naga_refuses = "fn f(p: ptr<storage, array<f32>, read_write>) { (*p)[0] = 1.0; }\n"
    extra = only_naga_refuses if "dawn" in flags else only_dawn_warns
    write_package(workspace.root / "kernels/p", {"double.wgsl.jinja": SHADER + extra})
    assert workspace.run("accept", "--json").counts["added"] == 1
    assert workspace.run("accept", "--json", *flags).counts["removed"] == 0


def test_renaming_a_case_plans_nothing_and_shows_the_new_name(project):
    def build(name):
        project.write("kernels/p/bench.json", json.dumps({"cases": [case(name, "float16")]}))
        return project.build("--explain").report

    build("old")
    report = build("new")
    assert (report["explain"], report["counts"]["rendered"]) == ([], 0)
    assert any("'new' is served by no variant" in note["message"] for note in report["notes"])


def test_a_link_in_a_package_is_an_input_like_any_other(project):
    path, outside = project.root / "kernels/p/double.wgsl.jinja", project.write("s", SHADER)
    for _ in range(2):
        assert project.build().status == 0
        path.unlink()
        path.symlink_to(outside)
        assert "link" in project.build().diagnostics[0]["message"]
        path.unlink()
        path.write_text(SHADER)


def test_a_failed_search_for_an_adapter_is_not_remembered(project):
    needs.adapter()
    # It hides the driver, and leaves no trace in what tells machines apart.
    hidden = f"import os, sys\nif '-S' in sys.orig_argv: os.environ.update({NO_ADAPTER})\n"
    hook = project.write("hook/ctypes.py", hidden + "sys.path.remove(os.path.dirname(__file__))\n")
    hook.write_text(hook.read_text() + "del sys.modules['ctypes']\nimport ctypes\n")
    environment = {"PYTHONPATH": str(hook.parent)}
    naga = project.build(engine="auto", env=environment).report["engines"][1]
    assert naga["reason"] == "no adapter"
    hook.write_text(hook.read_text().replace("'-S' in sys.orig_argv", "False"))
    assert project.build(engine="auto", env=environment).report["engines"][1]["status"] == "ran"


@pytest.mark.parametrize("config", ["", 'paths.cache = "elsewhere"'])
def test_the_api_has_the_commands_no_op(workspace, config):
    workspace.write("kernels/a.wgsl", kernel())
    workspace.write("wgslbuild.toml", config.encode("utf-16"))
    script = (
        "import sys, wgslbuild; assert wgslbuild.build(engine='dawn').counts['entries'] == 1;"
        "sys.exit('wgslbuild.building.workspace.build' in sys.modules)"
    )
    ran_stages = [subprocess.call([sys.executable, "-c", script], cwd=workspace.root) for _ in "12"]
    assert ran_stages == [1, 0]


def test_a_diagnostic_has_an_end_and_related_places(project):
    project.write("templates/t.jinja", 'const {{ "twice" }} = 1;\n{% include "part.jinja" %}')
    project.write("templates/part.jinja", "/* é */ const twice = 2;\n" + kernel())
    for _ in range(2):
        (diagnostic,) = project.build().diagnostics
        place = [diagnostic[key] for key in ("file", "line", "column", "endLine", "endColumn")]
        assert place == ["templates/part.jinja", 1, 9, 1, 24]
        (related,) = diagnostic["related"]
        assert [related[key] for key in ("file", "column", "endColumn")] == [
            "templates/t.jinja",
            1,
            24,
        ]


@pytest.mark.parametrize(
    ("file", "line", "column"),
    [("templates/part.jinja", 4, 3), ("kernels/p/double.wgsl.jinja", 6, 5)],
)
def test_a_source_map_leads_both_ways(project, file, line, column):
    with project.open() as warm:
        shader = warm.findings(warm.units(file).units)[0].shader
        source_map = shader.source_map()
    (offset,) = source_map.to_output(file, line, column)
    assert shader.text[offset:].startswith(("data[id.x]", "y[id.x]"))
    assert source_map.to_source(offset, offset + 1) == (file, line, column, line, column + 1)
