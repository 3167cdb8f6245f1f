"""The repository's plain and templated kernels, against their cases."""

import pytest

import needs
from support.device_operators import ENGINE
from wgslbuild.building.units.listing import list_units
from wgslbuild.building.units.shader import shader_of
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.project.options import Options
from wgslbuild.releases.statement import describe_entries
from wgslbuild.running.cases.selection import Selection
from wgslbuild.running.testing.command import run_tests


@pytest.mark.parametrize("engine", [ENGINE, "sim"])
def test_every_entry_passes_its_cases(engine):
    if engine != "sim":
        needs.adapter()
    with Workspace(Options(project=str(needs.REPOSITORY), jobs=1), keep_cache=False) as workspace:
        db, project = workspace.db, workspace.project
        names = [config.name for config in project.config.kernels]
        report = run_tests(workspace, Selection(names), engine=engine).report(workspace)
        units = list_units(db, project).units
        keys = [f"{unit.name}#{entry}" for unit in units for entry in shader_of(db, unit).entries]
    assert report.diagnostics == []
    entries = describe_entries(keys, report)
    assert (entries["tested"], entries["untested"]) == (17, [])
