"""The coverage of a run of the tests."""

from collections.abc import Iterator, Sequence

from wgslbuild.base.diagnostics import Diagnostic, Severity, plural, with_ellipsis
from wgslbuild.building.units.listing import list_units
from wgslbuild.building.units.passes import package_units
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.coverage import Coverage
from wgslbuild.packages.folder import PackageFolder
from wgslbuild.running.cases.selection import Selection, Work
from wgslbuild.running.testing.results import Result

_NAMES_SHOWN = 5


def report_coverage(
    workspace: Workspace,
    selection: Selection,
    work: Work,
    simulated: Sequence[Result] | None,
    lcov: str | None,
) -> list[Diagnostic]:
    """The notes on what never ran. `simulated` is `None` if the simulator was not used."""
    db, project, options = workspace.db, workspace.project, workspace.options
    is_asked_for = options.coverage or options.verbose or lcov
    if not (is_asked_for or work.kernels):
        return []
    with_cases = {v.shader.unit: None for suite in work.kernels for v in suite.variants}
    units = list(with_cases if selection.folders else list_units(db, project).units)
    notes = list(_without_cases([unit for unit in units if unit not in with_cases], workspace))
    by_suite = {suite.name: [v.shader.unit for v in suite.variants] for suite in work.kernels}
    # A package's shaders are known only once it has been planned for every target.
    for package in work.packages if is_asked_for else ():
        folder = PackageFolder(db, str(package.folder), project.templates)
        passes = package_units(db, project, folder).units
        by_suite.setdefault(package.name, []).extend(passes)
        units += passes

    executed: dict[tuple[str, str], tuple[Unit, set[int]]] = {}
    for result in simulated or ():
        for unit, lines in result.executed if is_asked_for or result.entry else ():
            executed.setdefault((unit.file, unit.name), (unit, set()))[1].update(lines)
    coverage = Coverage(workspace, units, None if simulated is None else list(executed.values()))
    unfinished = {r.case.suite for r in simulated or () if not r.is_finished}
    if selection.is_narrowed or options.shard:
        unfinished = set(by_suite)
    notes += coverage.diagnostics({unit for name in unfinished for unit in by_suite.get(name, ())})
    return notes + coverage.write_lcov(lcov) if lcov else notes


def _without_cases(units: Sequence[Unit], workspace: Workspace) -> Iterator[Diagnostic]:
    if units:
        names = with_ellipsis([unit.name for unit in units], _NAMES_SHOWN)
        severity: Severity = "warning" if workspace.options.coverage else "note"
        message = f"there are no cases for {plural(len(units), 'kernel')}: {', '.join(names)}"
        hint = 'add cases = "FILE.py" to the [kernel.NAME] table of each'
        yield Diagnostic(severity, "untested", message, hint=hint)
