"""A kernel that is built must have the entry points that are asked of it."""

from collections.abc import Iterator
from dataclasses import replace

from wgslbuild.base.diagnostics import Diagnostic, Suggester
from wgslbuild.project.project import load_registry
from wgslbuild.units.shader import Shader


def check_entry_points(shader: Shader) -> Iterator[Diagnostic]:
    unit = shader.unit
    if not unit.is_output:
        return
    if unit.registry is None:
        if not shader.declared:
            is_variant = unit.origin == "variant"
            otherwise = "'exclude' the variant" if is_variant else "list the file under 'ignore'"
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
