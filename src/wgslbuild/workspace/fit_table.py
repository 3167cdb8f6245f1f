"""Every entry of a project against its device profiles."""

from wgslbuild.base.report import Report
from wgslbuild.checks.fit import fit
from wgslbuild.outputs.order import sorted_keys
from wgslbuild.outputs.refs import entry_key
from wgslbuild.project.project import load_registry
from wgslbuild.units.collect import collect_sources
from wgslbuild.workspace.kernel_checks import Checked, check_entry_points
from wgslbuild.workspace.session import Session


def fit_table(session: Session) -> Report:
    """The table is the report's `details`. A kernel that does not compile has no row."""
    context = session.begin()
    project, files, steps = context.project, context.files, context.steps
    profiles = project.chosen if context.options.profiles else project.profiles.values()
    registry = load_registry(project, files, steps)
    sources = collect_sources(project, registry, files, steps)
    found = list(sources.diagnostics)
    rows = {}
    for module in context.checker.submit(sources.kernels):
        own, compiles, by_engine = context.checker.judge(module)
        found += [*own, *check_entry_points(Checked(module, compiles, by_engine, own), registry)]
        for name in module.entries if compiles else ():
            entry = module.facts["entries"][name] if module.facts else None
            fits = {profile.name: fit(entry, profile) for profile in profiles}
            rows[entry_key(module.kernel.name, name)] = fits
    details = {
        "profiles": {
            profile.name: {"features": sorted(profile.features), "limits": dict(profile.limits)}
            for profile in profiles
        },
        "entries": {key: rows[key] for key in sorted_keys(list(rows))},
    }
    errors = (each for each in found if each.severity == "error")
    return session.report(errors, {"entries": len(rows)}, details)
