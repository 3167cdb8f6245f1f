"""Reflecting one file outside a build, once the compiler has accepted it."""

from dataclasses import replace
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError, suggest
from wgslbuild.base.report import Report
from wgslbuild.checks.limits import check_limits
from wgslbuild.checks.mislayout import check_mislayout
from wgslbuild.units.kernel import EVERY_ENTRY
from wgslbuild.wgsl.facts import Constants
from wgslbuild.workspace.named_files import apply_settings, read_named
from wgslbuild.workspace.session import Session


def reflect_file(
    session: Session, file: str, entry: str | None, constant_sets: list[Constants]
) -> Report:
    """The reflection is the report's `details`: all of it, or none if the file is at fault."""
    context = session.begin()
    kernels, faults = read_named(context, [file])
    if faults:
        raise InputError.of(faults)
    (kernel,) = kernels
    kernel.wanted = None if entry is None else (entry,)
    if constant_sets:
        kernel.constant_sets = {EVERY_ENTRY: constant_sets}
    else:
        apply_settings(context, kernels)

    (module,) = context.checker.submit([kernel])
    found, compiles, by_engine = context.checker.judge(module)
    found = [_with_severity(each, bool(kernel.constant_sets)) for each in found]
    if compiles and entry is not None and entry not in module.declared:
        hint = suggest(entry, module.declared)
        found.append(
            kernel.diagnostic("error", "input", f"there is no entry point '{entry}'", hint=hint)
        )
    facts = module.facts
    if facts is None or "unchecked" in by_engine.values() or not Report(found).ok:
        return session.report(found)

    found += check_mislayout(kernel, facts)
    if context.options.profiles:
        found += check_limits(kernel, facts, context.project.chosen)
    details: dict[str, Any] = {
        "structs": facts["structs"],
        "overrides": facts["overrides"],
        "entries": {name: facts["entries"][name] for name in module.entries},
    }
    return session.report(found, {"entries": len(module.entries)}, details)


def _with_severity(found: Diagnostic, has_constants: bool) -> Diagnostic:
    if found.code == "reflection":
        return replace(found, severity="error")
    # The module is valid, and its host may pass constants that the pipeline can be made with.
    if found.code == "pipeline" and not has_constants:
        return replace(found, severity="warning")
    return found
