"""Bringing the accepted-findings file up to date with a build's and the simulator's findings."""

import os
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from wgslbuild.base.codes import CODES, SIMULATOR_CODES, Reporter
from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.report import Report
from wgslbuild.base.writing import refuse_if_edited, write_atomically
from wgslbuild.building.checks.accepted import (
    Finding,
    accepted_by_comment,
    accepted_path,
    accepted_text,
    load_accepted,
    updated_findings,
)
from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.products import Products
from wgslbuild.inputs.project.options import Options


class Simulated(NamedTuple):
    findings: Sequence[Diagnostic] = ()
    kernels: Container[str] = ()
    """The kernels and packages whose every case ran, so that a finding which is absent has gone."""


def accept_warnings(workspace: Workspace, simulate: Callable[[], Simulated] | None) -> Report:
    """An error can hide warnings, so a build that has one leaves the file as it is."""
    build = workspace.build(write=False)
    report, project, products = build.report, build.project, build.products
    errors = [diagnostic for diagnostic in report.diagnostics if diagnostic.severity == "error"]
    if errors or project is None:
        return replace(report, diagnostics=errors)

    ran = set(_reporters_that_ran(products, workspace.options))
    has_cases = report.counts.get("packages") or project.config.kernels_with_cases
    simulated = simulate() if simulate and has_cases else Simulated()

    def is_unchecked(finding: Finding) -> bool:
        if finding["code"] in SIMULATOR_CODES:
            return finding.get("kernel", "") not in simulated.kernels
        return finding["code"] not in CODES or CODES[finding["code"]].reporter not in ran

    counts = _update(workspace, [*products.diagnostics, *simulated.findings], is_unchecked)
    details = {"file": workspace.db.files.display(accepted_path(project))}
    return replace(report, diagnostics=[], counts=report.counts | counts, details=details)


def accept_also(workspace: Workspace, diagnostics: Sequence[Diagnostic]) -> int:
    """Adds the simulator's findings among these, and removes nothing. Gives the files written."""
    findings = [fault for fault in diagnostics if fault.code in SIMULATOR_CODES]
    return _update(workspace, findings, lambda _: True)["written"]


def _update(
    workspace: Workspace, diagnostics: Sequence[Diagnostic], is_unchecked: Callable[[Finding], bool]
) -> dict[str, int]:
    files, path = workspace.db.files, accepted_path(workspace.project)
    old = load_accepted(workspace.db, path)
    uncommented = [fault for fault in diagnostics if not accepted_by_comment(workspace.db, fault)]
    findings = updated_findings(old, uncommented, is_unchecked)
    old_lines, lines = ({frozenset(item.items()) for item in some} for some in (old, findings))
    if lines != old_lines:
        text = None if files.read(path) is None else files.text(path)
        refuse_if_edited(path, files.display(path), text)
        write_atomically(path, accepted_text(findings).encode())
    return {
        "accepted": len(lines),
        "added": len(lines - old_lines),
        "removed": len(old_lines - lines),
        "written": int(lines != old_lines),
    }


def _reporters_that_ran(products: Products, options: Options) -> Iterator[Reporter]:
    def checked_all(engine: str) -> bool:
        verdicts = (unit.by_engine.get(engine, "unchecked") for unit in products.checked)
        return "unchecked" not in verdicts

    yield "build"
    if os.name == "nt":
        yield "windows"
    if products.registry is not None:
        yield "registry"
    if not options.profiles:  # those of the command line replace the project's own
        yield "profiles"
    if checked_all("dawn"):
        yield "dawn"
        # Without Dawn's verdict, naga's is no second opinion.
        if checked_all("naga"):
            yield "naga"
