"""One build, stage by stage."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, WgslbuildError
from wgslbuild.base.report import Report
from wgslbuild.building.checks import PROJECT_CHECKS
from wgslbuild.building.checks.checker import Started
from wgslbuild.building.checks.tally import with_tally
from wgslbuild.building.outputs.entries import Entry, in_table_order
from wgslbuild.building.outputs.writer import write_outputs
from wgslbuild.building.units.listing import NothingToBuild, UnitListing, list_units
from wgslbuild.building.units.shader import Shader
from wgslbuild.building.units.sources import is_plain
from wgslbuild.building.units.unchecked import (
    Unchecked,
    nothing_checked,
    unchecked_in_project,
)
from wgslbuild.building.workspace.preparing import examine_once, prepare
from wgslbuild.building.workspace.products import Products
from wgslbuild.building.workspace.spreading import looking_ahead, unit_batches
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.inputs.project.config import CONFIG_NAME
from wgslbuild.inputs.project.project import Project, load_registry
from wgslbuild.inputs.project.registry import Registry

if TYPE_CHECKING:
    from wgslbuild.building.routing.rules import RulesFile
    from wgslbuild.building.workspace import Workspace

# Coverage expands each variant a second time, which would slow every build of a larger project.
_MOST_COVERED_BY_DEFAULT = 32


class Build(NamedTuple):
    report: Report
    products: Products
    project: Project | None
    """`None` if the config could not be read."""


def run_build(workspace: "Workspace", write: bool, is_last: bool) -> Build:
    db, project, options = workspace.db, workspace.project, workspace.options
    products, unchecked = _make_and_account(workspace)
    if options.check and all(
        d.severity != "error" or d.code == "pin" for d in products.diagnostics
    ):
        from wgslbuild.building.outputs.staleness import stale_digests

        products.diagnostics += stale_digests(project.digests, products.digests, db.files)
    units = [result.unit for result in products.checked]
    expanded = sum(not is_plain(unit.source) for unit in units)
    if options.coverage or options.verbose or 0 < expanded <= _MOST_COVERED_BY_DEFAULT:
        from wgslbuild.building.workspace.coverage import Coverage

        products.diagnostics += Coverage(workspace, units).diagnostics()
    report = workspace.report(products.diagnostics, products.counts)
    report = with_tally(report, products.checked, unchecked, options.verbose)
    write = write and not options.check and not options.shard
    passed = products if report.ok else None
    if write and options.keep_going and products.checked and not passed:
        from wgslbuild.building.workspace.partial import passing_products

        passed = passing_products(workspace, products, report)
    if is_last:
        workspace.checker.dismiss()
    db.sweep()
    products = passed or products
    outputs = products.outputs(project, db.files) if passed else None
    if write and not passed:
        from wgslbuild.building.workspace.vite import plugin_outputs

        outputs = plugin_outputs(products.outputs(project, db.files), db.files)
    if write and outputs:
        try:
            report.counts["written"] = write_outputs(outputs, project.cache, db.files)
        except WgslbuildError as error:
            db.do_not_keep()
            report = replace(report, diagnostics=[*report.diagnostics, *error.diagnostics])
    return Build(report, products, project)


def _make_and_account(workspace: "Workspace") -> tuple[Products, list[Unchecked]]:
    """Builds, and lists the shaders that were passed over, even if there is nothing else."""
    db, project, options = workspace.db, workspace.project, workspace.options
    unchecked: list[Unchecked]
    try:
        with looking_ahead(workspace):
            listing = list_units(db, project)
            started = _start(workspace, listing)
    except NothingToBuild:
        products, listing, unchecked = Products(), UnitListing([], [], []), []
        # With no config either, the command was run in the wrong folder or before `init`.
        if db.files.read(CONFIG_NAME) is not None:
            unchecked = unchecked_in_project(db, project, options, listing)
        if not unchecked:
            raise
    else:
        products, unchecked = _make(workspace, listing, started)
    if unchecked and not products.checked and Report(products.diagnostics).ok:
        products.diagnostics.append(nothing_checked(NothingToBuild.default_code))
    products.diagnostics += (item.note for item in unchecked)
    return products, unchecked


def _start(workspace: "Workspace", listing: UnitListing) -> list[Started]:
    db, options = workspace.db, workspace.options
    started: list[Started] = []
    db.bundle.open(db.store.cache, ascii((options.paths, options.profiles)))
    with db.store.cache.reading():
        for batch in unit_batches(workspace, listing.units):
            started += workspace.checker.start(batch, examine_once)
    return started


def _make(
    workspace: "Workspace", listing: UnitListing, started: list[Started]
) -> tuple[Products, list[Unchecked]]:
    db, project, checker = workspace.db, workspace.project, workspace.checker
    shaders = [item.shader for item in started if item.shader]
    by_unit = (prepare(db, shader.unit).entries for shader in shaders)
    entries = in_table_order(db, {key: entry for own in by_unit for key, entry in own.items()})
    diagnostics = list(listing.diagnostics)
    plans: dict[str, bytes] = {}
    # Imported here, so that a project with none does not pay for them.
    if listing.packages or project.config.requests:
        from wgslbuild.building.workspace import packages
        from wgslbuild.building.workspace.requests import plan_requests

        paths = packages.compile_early(workspace, packages.spread(workspace, listing.packages))
        for package in packages.plan(db, project, paths):
            started += checker.start(package.units, examine_once)
            diagnostics += package.diagnostics
        requested = plan_requests(db, project, tuple(listing.packages))
        started += checker.start(requested.units, examine_once)
        diagnostics += requested.diagnostics
        plans = requested.out

    # The engines are at work in their own processes. All that needs no verdict is done meanwhile.
    registry = load_registry(db, project.registry) if project.registry else None
    rules, together = _check_host(workspace, registry, entries)
    together += _check_together(db, tuple(shaders))
    products = Products(registry, entries=entries, diagnostics=diagnostics, rules=rules)
    diagnostics += products.assemble(db, project, shaders, listing.packages, plans)
    products.counts = {"entries": len(entries), "kernels": len(shaders)}
    if listing.packages:
        passes = sum(item.shader is not None for item in started) - len(shaders)
        products.counts |= {"packages": len(listing.packages), "shaders": passes}
    unchecked = unchecked_in_project(db, project, workspace.options, listing)
    db.bundle.save([item.unit.name for item in started])
    db.store.cache.write_pending()

    products.checked = checked = list(map(checker.wait, started))
    # Errors caused by a kernel that is missing or does not compile would only be noise.
    broken = {result.unit.name for result in checked if not result.compiles}
    broken |= {diagnostic.kernel for diagnostic in listing.diagnostics if diagnostic.kernel}
    diagnostics += (diagnostic for result in checked for diagnostic in result.diagnostics)
    diagnostics += (diagnostic for diagnostic in together if diagnostic.kernel not in broken)
    return products, unchecked


def _check_host(
    workspace: "Workspace", registry: Registry | None, entries: dict[str, Entry]
) -> "tuple[tuple[RulesFile, ...], list[Diagnostic]]":
    """The application's routing rules, and what is wrong with those and with its pins."""
    db, project = workspace.db, workspace.project
    rules: list[RulesFile] = []
    diagnostics: list[Diagnostic] = []
    if project.config.rules:
        from wgslbuild.building.workspace.routes import check_routes, load_rules

        rules, diagnostics = load_rules(db, project)
        manifests = {key: entry.manifest for key, entry in entries.items()}
        diagnostics += check_routes(db, project, rules, registry, manifests)
    if project.config.pins:
        from wgslbuild.building.workspace.pin_files import check_pin_files

        digests = {key: entry.digest for key, entry in entries.items()}
        diagnostics += check_pin_files(db, project, digests, workspace.options.check)[1]
    return tuple(rules), diagnostics


@query
def _check_together(db: Database, shaders: tuple[Shader, ...]) -> list[Diagnostic]:
    return [diagnostic for check in PROJECT_CHECKS for diagnostic in check(shaders)]
