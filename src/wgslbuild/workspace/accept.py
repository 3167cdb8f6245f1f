"""Bringing the accepted-findings file up to date with a build's warnings."""

from collections.abc import Iterator
from dataclasses import replace

from wgslbuild.base.report import Report
from wgslbuild.base.writing import refuse_if_edited, write_atomically
from wgslbuild.checks.accepted import accepted_path, accepted_text, load_accepted, updated_findings
from wgslbuild.checks.drift import DRIFT_CODES
from wgslbuild.project.options import Options
from wgslbuild.workspace import Workspace
from wgslbuild.workspace.build import Products

# The codes that only one engine reports, and those that depend on which profiles are chosen.
_ENGINE_CODES = {"dawn": ("wgsl", "pipeline", "override", "unchecked"), "naga": ("portability",)}
_PROFILE_CODES = ("limit", "feature", "unserved", "unreached", "unchosen")


def accept_warnings(workspace: Workspace) -> Report:
    """An error can hide warnings, so a build that has one leaves the file as it is."""
    build = workspace.build(write=False)
    report, project, products = build.report, build.project, build.products
    errors = [diagnostic for diagnostic in report.diagnostics if diagnostic.severity == "error"]
    if errors or project is None:
        return replace(report, diagnostics=errors)

    files, path = workspace.db.files, accepted_path(project)
    old = load_accepted(workspace.db, path)
    not_run = set(_codes_not_checked(products, workspace.options))
    findings = updated_findings(old, products.diagnostics, not_run)
    old_lines, lines = ({frozenset(item.items()) for item in some} for some in (old, findings))
    if lines != old_lines:
        text = None if files.read(path) is None else files.text(path)
        refuse_if_edited(path, files.display(path), text)
        write_atomically(path, accepted_text(findings).encode())
    counts = {
        "accepted": len(lines),
        "added": len(lines - old_lines),
        "removed": len(old_lines - lines),
        "written": int(lines != old_lines),
    }
    details = {"file": files.display(path)}
    return replace(report, diagnostics=[], counts=report.counts | counts, details=details)


def _codes_not_checked(products: Products, options: Options) -> Iterator[str]:
    if products.registry is None:
        yield from DRIFT_CODES
    if options.profiles:
        yield from _PROFILE_CODES
    for engine, codes in _ENGINE_CODES.items():
        if any(unit.by_engine.get(engine, "unchecked") == "unchecked" for unit in products.checked):
            yield from codes
            # Without Dawn's verdict, naga's is no second opinion.
            yield "portability"
