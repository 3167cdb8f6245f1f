"""Every check of kernels: the engines' verdicts, then what reflection can tell."""

import dataclasses
import functools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, suggest
from wgslbuild.base.webgpu import Profile
from wgslbuild.checks.duplicates import check_duplicates
from wgslbuild.checks.limits import check_limits, fits_the_defaults
from wgslbuild.checks.mislayout import check_mislayout
from wgslbuild.checks.module import Module
from wgslbuild.project.registry import Registry, Variant
from wgslbuild.units.kernel import Kernel
from wgslbuild.units.scan import kernel_name
from wgslbuild.wgsl.facts import ModuleFacts
from wgslbuild.workspace.context import Context


class Checked(NamedTuple):
    module: Module
    compiles: bool
    by_engine: dict[str, str]
    """`valid`, `invalid` or `unchecked`."""
    diagnostics: list[Diagnostic]
    """This kernel's own, before those that variants share are merged."""


def check_module(context: Context, module: Module) -> Checked:
    """Waits for the engines."""
    chosen = context.project.chosen
    found, compiles, by_engine = context.checker.judge(module, chosen)
    if compiles and module.facts:
        offers = ((each.name, each.features, *each.limits.values()) for each in chosen)
        check = functools.partial(_needs, module.kernel, module.facts, chosen)
        found += context.steps.memo(("needs", module, *offers), check)
    return Checked(module, compiles, by_engine, found)


def _needs(kernel: Kernel, facts: ModuleFacts, chosen: Sequence[Profile]) -> list[Diagnostic]:
    fits = not chosen and all(map(fits_the_defaults, facts["entries"].values()))
    return [*(() if fits else check_limits(kernel, facts, chosen)), *check_mislayout(kernel, facts)]


def check_entry_points(checked: Checked, registry: Registry | None) -> Iterator[Diagnostic]:
    """In text that does not compile, the compiler's error is the one to fix."""
    kernel, declared = checked.module.kernel, checked.module.declared
    if not checked.compiles:
        return
    if registry is None and not declared:
        otherwise = "'exclude' the variant" if kernel.locate else "list the file under 'ignore'"
        hint = f"add a @compute, @vertex or @fragment function, or {otherwise}"
        yield kernel.diagnostic("error", "input", "the kernel has no entry point", hint=hint)
    if registry and (missing := set(kernel.wanted or ()) - declared.keys()):
        for variant in registry.variants:
            if kernel_name(variant.wgsl) == kernel.name and variant.entry in missing:
                problem = f"is '{variant.entry}', and {kernel.file} has no such entry point"
                at, hint_ = (*variant.path, "entryPoint"), suggest(variant.entry, declared)
                found = registry.diagnostic("error", "pipeline", at, problem, hint_)
                yield dataclasses.replace(
                    found, kernel=kernel.name, entry=variant.entry, variant=variant.id
                )


def check_together(
    context: Context, modules: Sequence[Module], registry: Registry | None
) -> list[Diagnostic]:
    """The checks that span kernels. They need no verdict, so they run while the engines do."""
    reflected = [(module, module.facts) for module in modules if module.facts]
    found = check_duplicates(
        (module.kernel, name, facts["entries"][name])
        for module, facts in reflected
        for name in module.entries
    )
    if registry:
        by_name = {module.kernel.name: (module.key, facts) for module, facts in reflected}
        version = registry.file, context.files.hash(context.project.registry or "")
        for variant in registry.variants:
            if known := by_name.get(kernel_name(variant.wgsl)):
                key = "drift", version, variant.path, known[0]
                compare = functools.partial(_drift, context, key, registry, variant, known[1])
                found += context.steps.memo(key, compare)
    return found


def _drift(
    context: Context, key: Hashable, registry: Registry, variant: Variant, facts: ModuleFacts
) -> list[Diagnostic]:
    def compare() -> list[dict[str, Any]]:
        from wgslbuild.checks.drift import variant_drift

        return [each.to_json() for each in variant_drift(registry, variant, facts)]

    return list(map(Diagnostic.from_json, context.steps.sheet.get(key, compare)))
