"""One build, stage by stage."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, WgslbuildError
from wgslbuild.base.report import Report
from wgslbuild.building.checks import PROJECT_CHECKS
from wgslbuild.building.checks.checker import Checked, Started
from wgslbuild.building.checks.tally import with_tally
from wgslbuild.building.outputs.entries import Entry, entries_of, in_table_order
from wgslbuild.building.outputs.tables import digest_files, index_files, runtime_groups
from wgslbuild.building.outputs.writer import Outputs, write_outputs
from wgslbuild.building.runtimes.generate import FileGroup
from wgslbuild.building.runtimes.rendering import fixed_files
from wgslbuild.building.runtimes.routes import route_files
from wgslbuild.building.units.listing import NothingToBuild, UnitListing, list_units
from wgslbuild.building.units.shader import Shader
from wgslbuild.building.units.sources import is_plain
from wgslbuild.building.units.unchecked import Unchecked, nothing_checked, unchecked_in_project
from wgslbuild.building.workspace.spreading import unit_batches
from wgslbuild.inputs.db.files import Files
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.inputs.project.config import CONFIG_NAME
from wgslbuild.inputs.project.output_names import LOCK
from wgslbuild.inputs.project.project import Project, load_registry
from wgslbuild.inputs.project.registry import Registry

if TYPE_CHECKING:
    from wgslbuild.building.routing.rules import RulesFile
    from wgslbuild.building.workspace import Workspace

# Coverage expands each variant a second time, which would slow every build of a larger project.
_MOST_COVERED_BY_DEFAULT = 32


@dataclass
class Products:
    """All that a build made, faulty units included."""

    registry: Registry | None = None
    checked: list[Checked] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)
    """By key, in table order."""
    out: dict[str, bytes] = field(default_factory=dict)
    digests: dict[str, bytes] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    """Before accepted findings are set aside and those that variants share are merged."""
    counts: dict[str, int] = field(default_factory=dict)
    rules: "tuple[RulesFile, ...]" = ()

    def outputs(self, project: Project, files: Files) -> Outputs:
        digests, out, kernels = map(files.display, (project.digests, project.out, project.kernels))
        return Outputs(digests, self.digests, out, self.out, kernels)


class Build(NamedTuple):
    report: Report
    products: Products
    project: Project | None
    """`None` if the config could not be read."""


def run_build(workspace: "Workspace", write: bool) -> Build:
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
    db.sweep()
    if write and passed:
        products = passed
        try:
            outputs = products.outputs(project, db.files)
            report.counts["written"] = write_outputs(outputs, project.cache, db.files)
        except WgslbuildError as error:
            db.do_not_keep()
            report = replace(report, diagnostics=[*report.diagnostics, *error.diagnostics])
    return Build(report, products, project)


def _make_and_account(workspace: "Workspace") -> tuple[Products, list[Unchecked]]:
    """Also the shaders that the build passed over, even if there is nothing else."""
    db, project, options = workspace.db, workspace.project, workspace.options
    try:
        listing = list_units(db, project)
    except NothingToBuild:
        products, listing = Products(), UnitListing([], [], [])
        # With no config either, the command was run in the wrong folder or before `init`.
        is_project = db.files.read(CONFIG_NAME) is not None
        unchecked = unchecked_in_project(db, project, options, listing) if is_project else []
        if not unchecked:
            raise
    else:
        products = _make(workspace)
        unchecked = unchecked_in_project(db, project, options, listing)
    if unchecked and not products.checked and Report(products.diagnostics).ok:
        products.diagnostics.append(nothing_checked(NothingToBuild.default_code))
    products.diagnostics += (item.note for item in unchecked)
    return products, unchecked


def _make(workspace: "Workspace") -> Products:
    db, project, checker = workspace.db, workspace.project, workspace.checker
    listing = list_units(db, project)
    batches = unit_batches(db, workspace.options, listing.units)
    started: list[Started] = []
    entries: dict[str, Entry] = {}
    with db.store.cache.reading():
        for batch in batches:
            new = checker.start(batch)
            entries |= entries_of(db, (item.shader for item in new if item.shader))
            started += new
    shaders = [item.shader for item in started if item.shader]
    entries = in_table_order(db, entries)
    diagnostics = list(listing.diagnostics)
    out = dict(fixed_files())
    # Imported here, so that a project with none does not pay for them.
    if listing.packages or project.config.requests:
        from wgslbuild.building.workspace import packages
        from wgslbuild.building.workspace.requests import plan_requests

        paths = packages.compile_early(workspace, packages.spread(workspace, listing.packages))
        for package in packages.plan(db, project, paths):
            started += checker.start(package.units)
            diagnostics += package.diagnostics
        requested = plan_requests(db, project, tuple(listing.packages))
        started += checker.start(requested.units)
        diagnostics += requested.diagnostics
        out |= requested.out

    # The engines are at work in their own processes. All that needs no verdict is done meanwhile.
    registry = load_registry(db, project.registry) if project.registry else None
    rules, together = _check_host(workspace, registry, entries)
    together += _check_together(db, tuple(shaders))
    out |= kernel_files(db, shaders, entries, registry, rules)
    digests = digest_files(entries.values())
    counts = {"entries": len(entries), "kernels": len(shaders)}
    if listing.packages:
        published = packages.publish(db, project, listing.packages)
        out |= published.out
        digests[LOCK] += published.lock_sections
        diagnostics += published.diagnostics
        passes = sum(item.shader is not None for item in started) - len(shaders)
        counts |= {"packages": len(listing.packages), "shaders": passes}
    out |= index_files(entries.values())  # the manifest is written last, after all that it names
    db.store.cache.write_pending()

    checked = list(map(checker.wait, started))
    # Errors caused by a kernel that is missing or does not compile would only be noise.
    broken = {result.unit.name for result in checked if not result.compiles}
    broken |= {diagnostic.kernel for diagnostic in listing.diagnostics if diagnostic.kernel}
    diagnostics += (diagnostic for result in checked for diagnostic in result.diagnostics)
    diagnostics += (diagnostic for diagnostic in together if diagnostic.kernel not in broken)
    return Products(registry, checked, entries, out, digests, diagnostics, counts, rules)


def kernel_files(
    db: Database,
    shaders: list[Shader],
    entries: dict[str, Entry],
    registry: Registry | None,
    rules: "tuple[RulesFile, ...]",
) -> dict[str, bytes]:
    """The kernels' WGSL, and the parts of the runtimes that depend on them."""
    out: dict[str, bytes] = {}
    sources = {shader.name: shader.text for shader in shaders}
    for group in (
        FileGroup(route_files, rules),
        *runtime_groups(entries.values(), sources, registry),
    ):
        out |= _join(db, group)
    return out | {f"wgsl/{shader.name}": shader.data for shader in shaders}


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


@query
def _join(db: Database, group: FileGroup) -> dict[str, bytes]:
    return group.files()
