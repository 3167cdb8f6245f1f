"""Reflecting one file outside a build, once the compiler has accepted it."""

import os
from dataclasses import replace
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError, suggest
from wgslbuild.base.report import Report
from wgslbuild.checks.limits import check_limits
from wgslbuild.checks.mislayout import check_mislayout
from wgslbuild.graph.context import Context
from wgslbuild.graph.session import Session
from wgslbuild.project.project import load_registry
from wgslbuild.sources.collect import collect_sources
from wgslbuild.sources.kernel import EVERY_ENTRY, Kernel
from wgslbuild.sources.scan import kernel_name
from wgslbuild.wgsl.facts import Constants


def reflect_file(
    session: Session, file: str, entry: str | None, constant_sets: list[Constants]
) -> Report:
    """The reflection is the report's `details`: all of it, or none if the file is at fault."""
    context = session.begin()
    path = os.path.abspath(file)
    try:
        kernel = Kernel(file, context.files.text(path), file)
    except InputError as error:
        raise InputError.of([replace(error.diagnostics[0], file=file)]) from None
    kernel.wanted = None if entry is None else (entry,)
    if constant_sets:
        kernel.constant_sets = {EVERY_ENTRY: constant_sets}
    elif built := _in_project(context, path):
        kernel.constant_sets, kernel.locate_constants = built.constant_sets, built.locate_constants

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


def _in_project(context: Context, path: str) -> Kernel | None:
    """The project's kernel that a file is, or was built from, if it could list constants."""
    project = context.project
    if not (project.registry or project.config.kernels):
        return None
    for folder in (os.path.join(project.out, "wgsl", ""), os.path.join(project.kernels, "")):
        if path.startswith(folder):
            name = kernel_name(path.removeprefix(folder).replace(os.sep, "/"))
            registry = load_registry(project, context.files, context.steps)
            kernels = collect_sources(project, registry, context.files, context.steps).kernels
            return next((kernel for kernel in kernels if kernel.name == name), None)
    return None


def _with_severity(found: Diagnostic, has_constants: bool) -> Diagnostic:
    if found.code == "reflection":
        return replace(found, severity="error")
    # The module is valid, and its host may pass constants that the pipeline can be made with.
    if found.code == "pipeline" and not has_constants:
        return replace(found, severity="warning")
    return found
