"""Bringing the accepted-findings file up to date with a build's warnings."""

from dataclasses import replace

from wgslbuild.base.report import Report
from wgslbuild.base.writing import write_atomically
from wgslbuild.checks.accepted import (
    ACCEPTED_FILE,
    AcceptedFindings,
    accepted_text,
    updated_findings,
)
from wgslbuild.checks.drift import DRIFT_CODES
from wgslbuild.workspace.session import Session


def accept_warnings(session: Session) -> Report:
    """An error can hide warnings, so a build that has one leaves the file as it is."""
    build = session.build(write=False)
    report, project, files = build.report, build.project, session.files
    errors = [each for each in report.diagnostics if each.severity == "error"]
    if errors or project is None:
        return replace(report, diagnostics=errors)

    path = project.path(project.config.accepted or ACCEPTED_FILE)
    name = files.display(path)
    old = [] if files.read(path) is None else AcceptedFindings(files.text(path), name).findings
    unchecked = [] if build.products.registry else [*DRIFT_CODES]
    if any(
        each.by_engine.get("naga", "unchecked") == "unchecked" for each in build.products.kernels
    ):
        unchecked.append("portability")
    findings = updated_findings(old, build.products.diagnostics, unchecked)
    old_lines, lines = ({frozenset(each.items()) for each in some} for some in (old, findings))
    if lines != old_lines:
        write_atomically(path, accepted_text(findings).encode())
    counts = {
        "accepted": len(lines),
        "added": len(lines - old_lines),
        "removed": len(old_lines - lines),
        "written": int(lines != old_lines),
    }
    return replace(report, diagnostics=[], counts=report.counts | counts, details={"file": name})
