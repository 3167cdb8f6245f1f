"""Comparing a shader with the hand-kept registry that lists it."""

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.units.shader import Shader
from wgslbuild.inputs.project.project import load_registry


def check_registry(shader: Shader) -> list[Diagnostic]:
    unit, facts = shader.unit, shader.facts
    if not (unit.registry and unit.is_output and facts):
        return []
    from wgslbuild.building.checks.drift import variant_drift

    registry = load_registry(shader.db, unit.registry)
    return [d for variant in unit.variants for d in variant_drift(registry, variant, facts)]
