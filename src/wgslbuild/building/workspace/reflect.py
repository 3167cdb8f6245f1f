"""Reflecting one file or variant outside a build, once the compiler has accepted it."""

from dataclasses import replace
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError, suggest
from wgslbuild.base.report import Report
from wgslbuild.building.units.unit import EVERY_ENTRY
from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.named import one_unit
from wgslbuild.inputs.db.query import ByValue
from wgslbuild.language.wgsl.facts import Constants


def reflect_file(
    workspace: Workspace, file: str, entry: str | None, constant_sets: list[Constants]
) -> Report:
    """The reflection is the report's `details`: all of it, or none if the file is at fault."""
    has_profiles = bool(workspace.options.profiles)
    unit = one_unit(workspace.db, workspace.begin(), file)
    unit = unit._replace(
        entries=None if entry is None else (entry,),
        fallbacks=None,
        devices=unit.devices if has_profiles else (),
    )
    if constant_sets:
        unit = unit._replace(
            constants=ByValue({EVERY_ENTRY: constant_sets}), group=None, variants=(), written=()
        )
    ((_, shader, compiles, by_engine, diagnostics),) = workspace.findings([unit])
    if shader is None:
        raise InputError.of(diagnostics)
    # This command prints a kernel's needs, so our own check of those needs does not stop it, and is
    # shown only on request.
    needs = [d for d in diagnostics if d.code in ("limit", "feature") and d.engine is None]
    faults = [_with_severity(d, bool(unit.constants.value)) for d in diagnostics if d not in needs]
    if compiles and entry is not None and entry not in shader.declared:
        message, hint = f"there is no entry point '{entry}'", suggest(entry, shader.declared)
        faults.append(shader.diagnostic("error", "input", message, hint=hint))
    if shader.facts is None or "unchecked" in by_engine.values() or not Report(faults).ok:
        return workspace.report(faults)
    details: dict[str, Any] = {
        "structs": shader.facts["structs"],
        "overrides": shader.facts["overrides"],
        "entries": dict(shader.entry_facts()),
    }
    faults += needs if has_profiles else []
    return workspace.report(faults, {"entries": len(shader.entries)}, details)


def _with_severity(diagnostic: Diagnostic, has_constants: bool) -> Diagnostic:
    if diagnostic.code == "reflection":
        return replace(diagnostic, severity="error")
    # The module is valid, and its host may pass constants that the pipeline can be made with.
    if diagnostic.code == "pipeline" and not has_constants:
        return replace(diagnostic, severity="warning")
    return diagnostic
