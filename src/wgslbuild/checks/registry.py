"""Comparing a shader with the hand-kept registry that lists it."""

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.db.query import Database, stored_query
from wgslbuild.project.project import load_registry
from wgslbuild.units.shader import Shader


def check_registry(shader: Shader) -> list[Diagnostic]:
    unit = shader.unit
    return _drift(shader.db, unit.registry, shader) if unit.registry and unit.is_output else []


@stored_query()
def _drift(db: Database, file: str, shader: Shader) -> list[Diagnostic]:
    from wgslbuild.checks.drift import variant_drift

    registry, facts = load_registry(db, file), shader.facts
    variants = shader.unit.variants
    return [d for v in variants for d in variant_drift(registry, v, facts)] if facts else []
