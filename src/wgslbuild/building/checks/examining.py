"""All that we find out about a unit ourselves, with no engine."""

from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.checks import CHECKS
from wgslbuild.building.units.shader import Reflection, expand, shader_of
from wgslbuild.building.units.unit import Expanded, Unit
from wgslbuild.inputs.db.query import Database


class Examined(NamedTuple):
    """The result of examining a unit, as plain data that a build can store."""

    expanded: Expanded
    reflection: Reflection | None
    """`None` if the unit has no text."""
    findings: list[Diagnostic]


def examine(db: Database, unit: Unit) -> Examined:
    """A fault comes back in the result. Only `TransientError` is raised."""
    expanded = expand(db, unit)
    if expanded.text is None:
        return Examined(expanded, None, [])
    shader = shader_of(db, unit)
    return Examined(expanded, shader.reflection, [d for check in CHECKS for d in check(shader)])
