"""The config's `[[request]]` tables in a build: their units, and their files for JavaScript."""

from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, Suggester
from wgslbuild.building.outputs.plans import operator_plans
from wgslbuild.building.runtimes.operators import operator_files
from wgslbuild.building.units.passes import package_units
from wgslbuild.building.units.requests import request_units
from wgslbuild.building.units.unit import Unit
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.inputs.project.project import Project
from wgslbuild.packages.folder import PackageFolder


class PlannedRequests(NamedTuple):
    units: list[Unit]
    out: dict[str, bytes]
    diagnostics: list[Diagnostic]


@query
def plan_requests(db: Database, project: Project, paths: tuple[str, ...]) -> PlannedRequests:
    """`paths` are the project's packages. Each is exported, so that a call can say what to add."""
    folders = [PackageFolder(db, path, project.templates) for path in paths]
    summaries = [package_units(db, project, folder).summary for folder in folders]
    by_name = {s["name"]: folder for s, folder in zip(summaries, folders, strict=True) if s}
    units: list[Unit] = []
    diagnostics: list[Diagnostic] = []
    operators = []
    for name, folder in sorted(by_name.items()):
        requests = [request for request in project.config.requests if request.operator == name]
        planned = request_units(db, project, folder, requests)
        units += planned.units
        diagnostics += planned.diagnostics
        operators.append(operator_plans(db, folder, name, planned.served))
    # A package whose manifest cannot be read has its own error, and may be the one that is meant.
    if all(summaries):
        names = Suggester(by_name)
        for table, operator, _ in project.config.requests:
            if operator not in by_name:
                hint = names.hint(operator) or "put its package's folder among the kernels"
                problem = f"is '{operator}', and the project has no such package"
                diagnostics.append(table.diagnostic("operator", problem, hint))
    out = {name: text.encode() for name, text in operator_files(operators).items()}
    return PlannedRequests(units, out, diagnostics)
