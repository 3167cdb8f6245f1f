"""For `--keep-going`: the outputs of a failed build, as if only what passed were in the project."""

from dataclasses import replace

from wgslbuild.base.diagnostics import ConfigError, Diagnostic
from wgslbuild.base.report import Report
from wgslbuild.building.outputs.entries import entries_of, in_table_order
from wgslbuild.building.outputs.tables import digest_files, index_files
from wgslbuild.building.runtimes.rendering import fixed_files
from wgslbuild.building.units.listing import list_units
from wgslbuild.building.workspace import Workspace, packages
from wgslbuild.building.workspace.build import Products, kernel_files
from wgslbuild.building.workspace.requests import plan_requests
from wgslbuild.inputs.db.files import is_within
from wgslbuild.inputs.project.output_names import LOCK


def passing_products(workspace: Workspace, products: Products, report: Report) -> Products | None:
    """`None` if nothing passed, or if the config is at fault."""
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

    entries = in_table_order(db, entries_of(db, shaders))
    out = fixed_files() | kernel_files(db, shaders, entries, products.registry, products.rules)
    digests = digest_files(entries.values())
    if paths:
        requested = plan_requests(db, project, tuple(paths))
        if failed.isdisjoint(unit.name for unit in requested.units):
            out |= requested.out
        published = packages.publish(db, project, paths)
        out |= published.out
        digests[LOCK] += published.lock_sections
    return replace(
        products, entries=entries, out=out | index_files(entries.values()), digests=digests
    )
