"""Every entry of a project against its device profiles."""

from wgslbuild.base.order import sorted_keys
from wgslbuild.base.refs import entry_key
from wgslbuild.base.report import Report
from wgslbuild.building.checks.fit import fit
from wgslbuild.building.units.unit import fit_as_warning
from wgslbuild.building.workspace import Workspace


def fit_table(workspace: Workspace) -> Report:
    """The table is the report's `details`. A kernel that does not compile has no row."""
    project = workspace.begin()
    profiles = project.chosen if workspace.options.profiles else project.profiles.values()
    units, _, diagnostics = workspace.units()
    rows = {}
    for unit, shader, compiles, _, own in workspace.findings(units):
        diagnostics += own
        for name in shader.entries if shader and compiles else ():
            entry = shader.facts["entries"][name] if shader and shader.facts else None
            rows[entry_key(unit.name, name)] = {p.name: fit(entry, p) for p in profiles}
    details = {
        "profiles": {
            profile.name: {"features": sorted(profile.features), "limits": dict(profile.limits)}
            for profile in profiles
        },
        "entries": {key: rows[key] for key in sorted_keys(list(rows))},
    }
    # Not fitting is what the table shows, so here it is no error.
    errors = (fault for fault in fit_as_warning(diagnostics) if fault.severity == "error")
    return workspace.report(errors, {"entries": len(rows)}, details)
