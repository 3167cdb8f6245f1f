"""Checks that a kernel has the entry points that the config or the registry names, and its grid."""

from collections.abc import Iterator
from dataclasses import replace

from wgslbuild.base.diagnostics import Diagnostic, Suggester
from wgslbuild.building.units.grids import grids_of
from wgslbuild.building.units.settings import setting_at
from wgslbuild.building.units.shader import Shader
from wgslbuild.building.units.unit import EVERY_ENTRY
from wgslbuild.inputs.project.project import load_registry


def check_entry_points(shader: Shader) -> Iterator[Diagnostic]:
    unit = shader.unit
    if not unit.is_output:
        return
    if unit.registry is None:
        if shader.declared:
            yield from _check_settings(shader)
        else:
            is_variant = unit.origin == "variant"
            otherwise = "'exclude' the variant" if is_variant else "list the file under 'ignore'"
            otherwise += "" if is_variant else " or a kernel's 'prepend'"
            hint = f"add a @compute, @vertex or @fragment function, or {otherwise}"
            yield shader.diagnostic("error", "input", "the kernel has no entry point", hint=hint)
        return
    declared = Suggester(shader.declared)
    for variant in unit.variants:
        if variant.entry not in shader.declared:
            fault = load_registry(shader.db, unit.registry).diagnostic(
                "error",
                "pipeline",
                (*variant.path, "entryPoint"),
                f"is '{variant.entry}', and {unit.file} has no such entry point",
                declared.hint(variant.entry),
            )
            yield replace(fault, kernel=unit.name, entry=variant.entry, variant=variant.id)


def _check_settings(shader: Shader) -> Iterator[Diagnostic]:
    unit = shader.unit
    tied = [entry for entry in unit.constants.value if entry != EVERY_ENTRY]
    for problem, hint in grids_of(shader).faults:
        fault = setting_at(shader.db, unit.written, "grid").diagnostic(None, problem, hint)
        yield replace(fault, code="pipeline", kernel=unit.name, params=unit.params)
    named: list[tuple[str, str, str | None]] = [("entries", n, None) for n in unit.entries or ()]
    named += (("overrides", name, None) for name in tied)
    named += (("grid", grid.entry, None) for grid in unit.grids if grid.entry is not None)
    for vertex, fragment in unit.stages or ():
        named += ("stages", vertex, "vertex"), ("stages", fragment, "fragment")
    for key, name, stage in dict.fromkeys(named):
        if name not in shader.declared or stage not in (None, shader.declared[name].stage):
            known = [e.name for e in shader.declared.values() if stage in (None, e.stage)]
            kind = f"{stage} entry point" if stage else "entry point"
            problem = f"names '{name}', and {unit.file} has no such {kind}"
            at = setting_at(shader.db, unit.written, key)
            fault = at.diagnostic(None, problem, Suggester(known).hint(name))
            yield replace(fault, code="pipeline", kernel=unit.name, params=unit.params)
