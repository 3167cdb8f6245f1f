"""For `--keep-going`: the outputs of a failed build, as if only what passed were in the project."""

from dataclasses import replace

from wgslbuild.base.diagnostics import ConfigError, Diagnostic
from wgslbuild.base.report import Report
from wgslbuild.building.units.listing import list_units
from wgslbuild.building.workspace import Workspace, packages
from wgslbuild.building.workspace.products import Products
from wgslbuild.building.workspace.requests import plan_requests
from wgslbuild.inputs.db.files import is_within


def passing_products(workspace: Workspace, products: Products, report: Report) -> Products | None:
    """Returns the products of what passed, or `None` if nothing did or the config is at fault."""
    db, project = workspace.db, workspace.project
    faults = [d for d in report.diagnostics if report.strict or d.severity == "error"]
    failed = {name for fault in faults for name in (fault.kernel, *fault.kernels)}
    for checked in products.checked:
        if next(iter(checked.by_engine.values())) != "valid":
            failed.add(checked.unit.name)
    shaders = [
        shader
        for unit, shader, *_ in products.checked
        if shader and unit.is_output and unit.name not in failed
    ]

    def fails_in(folder: str, own: list[Diagnostic]) -> bool:
        files = (db.files.path(fault.file) for fault in faults if fault.file)
        return not Report(own).ok or any(is_within(file, folder) for file in files)

    listed = list_units(db, project).packages
    paths = [
        path
        for path, package in zip(listed, packages.plan(db, project, listed), strict=True)
        if failed.isdisjoint(unit.name for unit in package.units)
        and not fails_in(path, list(package.diagnostics))
    ]
    if report.exit_status == ConfigError.exit_status or not (shaders or paths):
        return None

    names = {shader.name for shader in shaders}
    passed = replace(
        products, entries={k: e for k, e in products.entries.items() if e.kernel in names}
    )
    requested = plan_requests(db, project, tuple(paths)) if paths else None
    is_sound = requested and failed.isdisjoint(unit.name for unit in requested.units)
    passed.assemble(db, project, shaders, paths, requested.out if requested and is_sound else {})
    return passed
