"""`wgslbuild test`: the chosen kernels' and packages' cases, on each engine and profile."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, plural, with_ellipsis
from wgslbuild.building.engines.engine import KINDS, usable_cores
from wgslbuild.building.workspace import Workspace
from wgslbuild.packages.coverage import misstated_shapes
from wgslbuild.packages.folder import TESTS
from wgslbuild.running.cases.case import Case, Suite
from wgslbuild.running.cases.selection import Selection, Work, gather
from wgslbuild.running.executors.pool import Engines, engines_for
from wgslbuild.running.testing.coverage import report_coverage
from wgslbuild.running.testing.judge import Outcome, count, judge_all
from wgslbuild.running.testing.outcomes import diagnose
from wgslbuild.running.testing.recording import record_package
from wgslbuild.running.testing.results import Result
from wgslbuild.running.testing.session import Session
from wgslbuild.running.testing.stored import announce
from wgslbuild.running.testing.summary import Run

if TYPE_CHECKING:
    from wgslbuild.running.testing.debugger import Debugger

# Each executor holds its own buffers, and a GPU runs one program at a time anyway.
_MOST_EXECUTORS = 4

Progress = Callable[[tuple[int, int]], None]
"""It is told how many cases are done, and of how many."""


def run_tests(
    workspace: Workspace,
    selection: Selection | None = None,
    reuse: bool = True,
    on_case: Progress = lambda _: None,
    engine: str | None = None,
    lcov: str | None = None,
    debugger: "Debugger | None" = None,
) -> Run:
    """Run the chosen cases, by default all of the project's. With none, no device is opened.

    `engine` takes the place of the workspace's own choice, and may be `sim`. `lcov` is a file to
    write the coverage to. With a `debugger`, there must be one case.
    """
    choice, selection = engine or workspace.options.engine, selection or Selection()
    run = Run(counts=count(()), details={"results": []})
    with gather(workspace, selection, TESTS, run.diagnostics) as work:
        run.counts |= {"packages": len(work.packages), "kernels": len(work.kernels)}
        if not work.cases:
            return run
        if debugger and len(work.cases) > 1:
            names = ", ".join(with_ellipsis([f"{c.suite} {c.name}" for c in work.cases], 4))
            problem = (
                f"--print, --counters and --dump take one case, and there are {len(work.cases)}"
            )
            raise ConfigError(problem, hint=f"name a kernel or a package, and use --case: {names}")
        wants = selection.has_variant
        outcomes = run_cases(workspace, work.cases, run, choice, wants, reuse, on_case, debugger)
    is_whole = not (selection.is_narrowed or workspace.options.shard)
    if selection.variants and not (outcomes or run.has_errors or workspace.options.shard):
        raise selection.nothing_matches()
    run.diagnostics += diagnose(outcomes)
    if debugger:
        debugger.report(run)
    results = [result for outcome in outcomes for result in outcome.results]
    simulated = [result for result in results if result.is_simulated]
    unfinished = {_subject(r) for r in simulated if not (r.executed or r.expected)}
    run.simulated = set(map(_subject, simulated)) - unfinished
    run.diagnostics += _misstated_outputs(work, outcomes)
    run.diagnostics += _nothing_expected(outcomes)
    if outcomes and is_whole:
        run.diagnostics += _untested_variants(work.suites, results)
        passed = {(r.case.suite, r.variant) for r in results if r.status == "passed"}
        run.untested_variants = [
            f"{package.name}/{variant.id}"
            for package, _ in work.packages
            for variant in package.manifest.variants
            if (package.name, variant.id) not in passed
        ]
    if outcomes:
        ran = None if choice in KINDS else simulated
        run.diagnostics += report_coverage(workspace, selection, work, ran, lcov)
    return run


def run_cases(
    workspace: Workspace,
    cases: Sequence[Case],
    run: Run,
    choice: str,
    wants: Callable[[str], bool] = lambda _: True,
    reuse: bool = True,
    on_case: Progress = lambda _: None,
    debugger: "Debugger | None" = None,
) -> list[Outcome]:
    """Run and judge the cases on each engine and profile. `run` gets the counts and results."""
    settings, store = workspace.options, workspace.db.store
    size = settings.jobs or min(_MOST_EXECUTORS, usable_cores())
    outcomes: list[Outcome] = []
    position = {case: index for index, case in enumerate(cases)}
    for profile in workspace.project.chosen if settings.profiles else (None,):
        engines = Engines(engines_for(choice), profile, settings.timeout, size)
        session = Session(workspace, engines, reuse=reuse, debugger=debugger)
        with contextlib.closing(session):
            results, rules = [], session.rules
            for result in session.results(cases, wants):
                results.append(result)
                on_case((position[result.case] + 1, len(cases)))
            for name in engines.adapters.keys() & KINDS:
                announce(store, cases, engines.adapters[name], profile)
            for name in list(engines.missing):
                if (recalled := session.recall(cases, wants, name)) is not None:
                    results, rules = recalled + results, rules._replace(has_adapter=True)
                    del engines.missing[name]
                elif store.remote:
                    engines.missing[name] += ", and the remote cache lacks some of its results"
        run.note_missing(engines.missing, choice, falls_back=True)
        outcomes += judge_all(results, rules)
    _note_results(run, [result for outcome in outcomes for result in outcome.results])
    run.counts |= count(outcomes)
    return outcomes


def record_tests(workspace: Workspace, selection: Selection, overwrite: bool) -> Run:
    """Write references' results into packages' `test.json`. It needs no adapter."""
    run = Run(counts={"recorded": 0, "written": 0})
    with gather(workspace, replace(selection, packages_only=True), TESTS, run.diagnostics) as work:
        run.counts["packages"] = len(work.packages)
        for package, cases in work.packages:
            if cases:
                record_package(package, cases, overwrite, run)
    return run


def _subject(result: Result) -> str:
    """The name that the result's findings have as their `kernel`."""
    return result.entry.rpartition("#")[0] if result.entry else result.case.suite


def _note_results(run: Run, results: list[Result]) -> None:
    for name in {result.engine for result in results}:
        own = [result for result in results if result.engine == name]
        origins = Counter(result.origin for result in own if result.status != "skipped")
        status = "ran" if origins["ran"] else "cached" if origins else "unused"
        run.note_engine(status, [result.adapter for result in own])
        run.engines[name] |= {"cached": origins["cache"], "remote": origins["remote"]}
    run.details["results"] = [result.to_json() for result in results]


def _misstated_outputs(work: Work, outcomes: list[Outcome]) -> Iterator[Diagnostic]:
    """A case supplies its outputs, so it passes even if callers would get another shape."""
    passed = {outcome.results[0].case for outcome in outcomes if outcome.status == "passed"}
    for package, cases in work.packages:
        for case in (candidate for candidate in cases if candidate in passed):
            for problem in misstated_shapes(package, case.contents):
                message = f"the case '{case.name}' {problem}"
                yield Diagnostic("warning", "case", message, case.file, case.line)


def _nothing_expected(outcomes: list[Outcome]) -> Iterator[Diagnostic]:
    passed = (outcome.results[0] for outcome in outcomes if outcome.status == "passed")
    for case in dict.fromkeys(result.case for result in passed if not result.has_expected_values):
        message = f"the case '{case.name}' has no expected values, so its numbers were not checked"
        hint = 'give an output buffer "expected": [...]'
        yield Diagnostic("note", "skipped", message, case.file, kernel=case.suite, hint=hint)


def _untested_variants(suites: Sequence[Suite], results: list[Result]) -> Iterator[Diagnostic]:
    tested = {(r.case.suite, r.variant) for r in results if r.status != "skipped"}
    for name, file, variants, cases in suites:
        if cases and (left := [variant for variant in variants if (name, variant) not in tested]):
            message = f"no case tested {plural(len(left), 'variant')} here: {', '.join(left)}"
            yield Diagnostic("note", "untested", message, file, kernel=name)
