"""Comparing a shader with the hand-kept registry that lists it."""

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.units.scan import kernel_name
from wgslbuild.building.units.shader import Shader
from wgslbuild.inputs.db.query import Database, query, stored_query
from wgslbuild.inputs.project.project import load_registry
from wgslbuild.inputs.project.registry import RegistryVariant


def check_registry(shader: Shader) -> list[Diagnostic]:
    unit = shader.unit
    return _drift(shader.db, unit.registry, shader) if unit.registry and unit.is_output else []


@stored_query()
def _drift(db: Database, file: str, shader: Shader) -> list[Diagnostic]:
    from wgslbuild.building.checks.drift import variant_drift

    if shader.facts is None:
        return []
    registry, variants = load_registry(db, file), _variants_by_kernel(db, file).get(shader.name, ())
    return [d for variant in variants for d in variant_drift(registry, variant, shader.facts)]


@query
def _variants_by_kernel(db: Database, file: str) -> dict[str, list[RegistryVariant]]:
    variants: dict[str, list[RegistryVariant]] = {}
    for variant in load_registry(db, file).variants:
        variants.setdefault(kernel_name(variant.wgsl), []).append(variant)
    return variants
