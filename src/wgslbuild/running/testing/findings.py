"""The simulator's findings as diagnostics in the user's files, and as JSON for the cache."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, plural
from wgslbuild.base.grouping import grouped
from wgslbuild.base.spans import Span
from wgslbuild.building.checks.accepted import SIMULATOR, lines_at_fault, source_line
from wgslbuild.building.units.shader import Shader
from wgslbuild.running.sim.findings import Finding, Invocation, Site


def place_finding(finding: Finding, shaders: Sequence[Shader]) -> Diagnostic:
    """The finding at its place in the source of one of `shaders`."""

    def locate(site: Site) -> tuple[Shader, Span]:
        shader = next(shader for shader in shaders if shader.text == site.wgsl)
        return shader, shader.span(*shader.lines.position(site.start), site.end - site.start)

    shader, span = locate(finding.site)
    line = source_line(shader.db, span.file, span.line)
    diagnostic = Diagnostic.at(
        span,
        finding.severity,
        finding.code,
        finding.message,
        kernel=shader.unit.group if shader.unit.origin == "pass" else shader.name,
        params=shader.unit.params,
        engine=SIMULATOR,
        hint=finding.hint,
        excerpt=line.strip() or None,
        caret=span.column and max(1, span.column - len(line) + len(line.lstrip())),
        variable=finding.variable,
        index=finding.element,
        workgroup=finding.invocation and finding.invocation.workgroup,
        invocation=finding.invocation and finding.invocation.local,
        occurrences=finding.occurrences,
    )
    for site, message in finding.related:
        diagnostic = diagnostic.with_related(message, locate(site)[1])
    return diagnostic


def as_warnings(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return [replace(d, severity="warning") if d.severity == "error" else d for d in diagnostics]


def merge_findings(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Keeps one diagnostic for each fault in the source, however many cases met it."""

    def source(fault: Diagnostic) -> object:
        subject = fault.variable or fault.engine or fault.message
        return fault.code, fault.kernel, subject, lines_at_fault(fault)

    merged = []
    for group in grouped(diagnostics, source).values():
        first = min(group, key=lambda fault: fault.severity != "error")
        if first.engine != SIMULATOR:
            merged.append(first)
            continue
        total = sum(fault.occurrences or 1 for fault in group)
        notes = (f"it occurs {plural(total, 'time')}",) if total > 1 else ()
        merged.append(replace(first, occurrences=total, notes=(*first.notes, *notes)))
    return merged


def finding_to_json(finding: Finding, texts: Sequence[str]) -> dict[str, Any]:
    """Writes a finding as JSON, in which a site names its shader by a position in `texts`."""

    def site_to_json(site: Site) -> list[int]:
        return [texts.index(site.wgsl), *site[1:]]

    related = [[site_to_json(site), message] for site, message in finding.related]
    return finding._asdict() | {"site": site_to_json(finding.site), "related": related}


def finding_from_json(data: dict[str, Any], texts: Sequence[str]) -> Finding:
    def site(numbers: list[int]) -> Site:
        return Site(texts[numbers[0]], *numbers[1:])

    ids = data["invocation"]
    return Finding(**data)._replace(
        site=site(data["site"]),
        invocation=ids and Invocation(tuple(ids[0]), tuple(ids[1])),
        related=tuple((site(numbers), message) for numbers, message in data["related"]),
    )
