"""`wgslbuild run`: one case on one variant of one kernel, with its outputs shown."""

import contextlib
import os
from dataclasses import replace
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError, Severity, UnavailableError, suggest
from wgslbuild.building.checks.hazards import check_hazards
from wgslbuild.building.units.shader import Shader, shader_of
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace import Workspace
from wgslbuild.running.cases import kernels
from wgslbuild.running.cases.case import Case, GivenCase, Trial
from wgslbuild.running.cases.scripts import Scripts, printed_notes
from wgslbuild.running.executors.protocol import Skip
from wgslbuild.running.testing.findings import as_warnings
from wgslbuild.running.testing.judge import Outcome, judge
from wgslbuild.running.testing.outcomes import diagnose
from wgslbuild.running.testing.session import Session
from wgslbuild.running.testing.summary import Run
from wgslbuild.webgpu.device import DEFAULT_PROFILE


def run_case(session: Session, unit: Unit, case_name: str, variant: str, choice: str) -> Run:
    """Runs one case on one variant, or raises if the kernel or the case is at fault.

    `case_name` is a JSON or Python file, `FILE.py::FUNCTION`, or a function of the kernel's own
    case file. `variant` is what follows `#` in a variant's name, and is empty for the first.
    """
    workspace, validator = session.workspace, session.validator
    run, shader = Run(counts={"entries": 1}), shader_of(workspace.db, unit)
    if shader.unreflected:  # the compiler's message is better than ours
        validator.validate([unit])
    with contextlib.closing(Scripts(workspace.db.files, workspace.options.timeout)) as scripts:
        cases = _cases(workspace, shader, case_name, scripts)
        try:
            case = _first_trial(cases, variant, run)
        except Skip as reason:
            return _skipped(run, str(reason), unit)
    validator.validate(units := list(case.trial.units.values()))
    run.counts["validated"] = 1
    run.diagnostics += (d for used in units for d in check_hazards(shader_of(workspace.db, used)))
    results = list(session.results([case]))
    run.note_missing(session.engines.missing, choice, falls_back=True)
    if results:
        _report(run, judge(results, session.rules), unit, choice)
    if session.debugger:
        session.debugger.report(run)
    return run


def _cases(workspace: Workspace, shader: Shader, name: str, scripts: Scripts) -> list[Case]:
    file, _, function = name.partition("::")
    path = os.path.abspath(file)
    if name.isidentifier() and not workspace.db.files.type_of(path):
        for table in workspace.project.config.kernels_with_cases:
            same = [u for u in kernels.units_of(workspace, table) if u.file == shader.unit.file]
            is_named_by_path = shader.unit.origin == "loose"
            if any(is_named_by_path or unit.name == shader.name for unit in same):
                path, function = kernels.case_file(workspace, table), name
    if not workspace.db.files.type_of(path):
        hint = "--case takes a JSON or Python file, FILE.py::NAME, or one of the kernel's own cases"
        raise InputError("no such file", file=file, hint=hint)
    suite = kernels.read_suite(workspace, shader.name, path, [shader], scripts)
    if cases := [c for c in suite.cases if c.name == function] if function else suite.tests:
        return cases
    near = suggest(function, [case.name for case in suite.cases])
    raise InputError(f"it has no case {function or 'named test_...'}", file=suite.file, hint=near)


def _first_trial(cases: list[Case], variant: str, run: Run) -> GivenCase:
    """The first case that applies to the variant, with its trial."""

    def wants(name: str) -> bool:
        return not variant or f"{name},".partition("#")[2].startswith(f"{variant},")

    for case in cases:
        for attempt in case.attempts({"": DEFAULT_PROFILE}, wants):
            if attempt.variant is None and case is not cases[-1]:
                continue
            if isinstance(trial := attempt.trials[""], InputError):
                at: Any = {"file": case.file, "line": case.line}
                at["notes"] = printed_notes(attempt.printed)
                raise InputError.of(d if d.file else replace(d, **at) for d in trial.diagnostics)
            if not isinstance(trial, Trial):
                raise trial
            if len(cases) > 1:
                message = f"this ran {case.name}, one of {len(cases)} cases, on {attempt.variant}"
                hint = f"choose one with --case {case.file}::NAME"
                run.diagnostics.append(Diagnostic("note", "skipped", message, case.file, hint=hint))
            return GivenCase(case.suite, case.name, case.file, case.line, trial, attempt.printed)
    raise InputError(f"no case applies to the variant '{variant}'", file=cases[0].file)


def _report(run: Run, outcome: Outcome, unit: Unit, choice: str) -> None:
    """Unlike `test`, it gives each error as it is, and a skip may be the whole result."""
    ran = [r for r in outcome.results if r.executed or r.outputs or r.status == "passed"]
    for result in ran:
        run.note_engine("ran", [result.adapter])
    run.outputs = ran[0].outputs if ran else {}
    wrong = [result for result in outcome.failures if not result.errors]
    run.diagnostics += diagnose([outcome._replace(failures=wrong, doubts=[], skips=[])])
    run.diagnostics += (error for result in outcome.failures for error in result.errors)
    run.diagnostics += as_warnings(error for result in outcome.doubts for error in result.errors)
    skips = outcome.skips
    if not (ran or outcome.failures):  # the last engine's reason is the run's result
        *skips, last = outcome.results
        _skipped(run, last.message or "", unit)
    for skip in skips:
        if skip.is_simulated or choice == "auto":
            severity: Severity = "note" if skip.is_simulated else "warning"
            how = "simulated" if skip.is_simulated else f"run on {skip.engine}"
            message = f"not {how}: {skip.message}"
            run.diagnostics.append(Diagnostic(severity, "skipped", message, unit.file))
        else:
            _skipped(run, skip.message or "", unit)


def _skipped(run: Run, reason: str, unit: Unit) -> Run:
    run.diagnostics += UnavailableError(f"skipped: {reason}", file=unit.file).diagnostics
    run.counts["skipped"] = 1
    return run
