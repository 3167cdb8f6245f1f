"""`fit = "any"`: each profile needs one variant of a kernel that fits it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.checks.fit import fit
from wgslbuild.building.checks.limits import check_profile
from wgslbuild.building.units.listing import list_units
from wgslbuild.building.units.shader import Shader
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.project.project import Project
from wgslbuild.webgpu.device import Device

_HINT = "no variant of this kernel fits that profile: add one that does"


def check_fallbacks(shaders: Sequence[Shader]) -> Iterator[Diagnostic]:
    groups: dict[tuple[str, str], list[tuple[Shader, Device]]] = {}
    for shader in shaders:
        if shader.unit.fallbacks and shader.facts and shader.entries:
            for profile in shader.unit.devices:
                groups.setdefault((shader.unit.fallbacks, profile.name), []).append(
                    (shader, profile)
                )
    for group in groups.values():
        fits = [
            {fit(e, profile)["fits"] for _, e in shader.entry_facts()} for shader, profile in group
        ]
        if {True} in fits:
            continue
        # A variant whose needs are unknown may be the one that fits, so it gets a warning.
        unknown = [pair for pair, answers in zip(group, fits, strict=True) if False not in answers]
        for shader, profile in unknown or group:
            for diagnostic in check_profile(shader, profile):
                yield diagnostic if unknown else replace(diagnostic, hint=_HINT)


def check_whole_groups(
    db: Database, project: Project, shaders: Sequence[Shader]
) -> list[Diagnostic]:
    """Checks fallbacks in a part of a project.

    A kernel is judged only if all its variants are among `shaders`.
    """
    present = Counter(shader.unit.fallbacks for shader in shaders if shader.unit.fallbacks)
    if not present:
        return []
    listed = Counter(unit.fallbacks for unit in list_units(db, project).units)
    whole = {group for group, count in present.items() if count >= listed[group]}
    return list(check_fallbacks([s for s in shaders if s.unit.fallbacks in whole]))
