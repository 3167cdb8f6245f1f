"""`wgslbuild test`: the chosen kernels' and packages' cases, on each engine and profile."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, plural, with_ellipsis
from wgslbuild.base.grouping import grouped
from wgslbuild.building.engines.engine import KINDS
from wgslbuild.building.workspace import Workspace
from wgslbuild.packages.coverage import misstated_shapes
from wgslbuild.packages.folder import TESTS
from wgslbuild.running.cases.case import Case, Wants
from wgslbuild.running.cases.package import PackageCase
from wgslbuild.running.cases.selection import Selection, Work, gather
from wgslbuild.running.executors.pool import Engines, engines_for, pool_size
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
    options = workspace.options
    choice, selection = engine or options.engine, selection or Selection()
    run = Run(counts=count(()), details={"results": []})
    with gather(workspace, selection, TESTS, run.diagnostics) as work:
        run.counts |= {"packages": len(work.packages), "kernels": len(work.kernels)}
        if not work.cases:
            return run
        if debugger and len(work.cases) > 1:
            names = ", ".join(with_ellipsis([f"{c.suite} {c.name}" for c in work.cases], 4))
            flags = "--print, --counters and --dump"
            problem = f"{flags} take one case, and there are {len(work.cases)}"
            raise ConfigError(problem, hint=f"name a kernel or a package, and use --case: {names}")
        outcomes: list[Outcome] = []
        size = pool_size(options.jobs)
        for profile in workspace.project.chosen if options.profiles else (None,):
            engines = Engines(engines_for(choice), profile, options.timeout, size)
            with closing(Session(workspace, engines, reuse=reuse, debugger=debugger)) as session:
                outcomes += _outcomes(session, work.cases, selection.has_variant, on_case)
            run.note_missing(engines.missing, choice, falls_back=True)
    is_whole = not (selection.is_narrowed or options.shard)
    if selection.variants and not (outcomes or run.has_errors or options.shard):
        raise selection.nothing_matches()
    results = [result for outcome in outcomes for result in outcome.results]
    _note_results(run, results)
    run.counts |= count(outcomes)
    run.diagnostics += diagnose(outcomes)
    if debugger:
        debugger.report(run)
    simulated = [result for result in results if result.is_simulated]
    unfinished = {_subject(result) for result in simulated if not result.is_finished}
    run.simulated = set(map(_subject, simulated)) - unfinished
    passed = [outcome.results[0] for outcome in outcomes if outcome.status == "passed"]
    for case, has_values in dict.fromkeys((r.case, r.has_expected_values) for r in passed):
        run.diagnostics += _misstated_outputs(case) if has_values else [_nothing_expected(case)]
    if outcomes and is_whole:
        _note_untested(run, work, results)
    if outcomes:
        ran = None if choice in KINDS else simulated
        run.diagnostics += report_coverage(workspace, selection, work, ran, lcov)
    return run


def _outcomes(
    session: Session, cases: Sequence[Case], wants: Wants, on_case: Progress
) -> list[Outcome]:
    """The shared cache is told of this machine's adapters, and stands in for missing ones."""
    engines, store = session.engines, session.workspace.db.store
    position = {case: index for index, case in enumerate(cases, 1)}
    results, rules = [], session.rules
    for result in session.results(cases, wants):
        results.append(result)
        on_case((position[result.case], len(cases)))
    for name in engines.adapters.keys() & KINDS:
        announce(store, cases, engines.adapters[name], engines.profile)
    for name in list(engines.missing):
        if (recalled := session.recall(cases, wants, name)) is not None:
            results, rules = recalled + results, rules._replace(has_adapter=True)
            del engines.missing[name]
        elif store.remote:
            engines.missing[name] += ", and the remote cache lacks some of its results"
    return judge_all(results, rules)


def record_tests(workspace: Workspace, selection: Selection, overwrite: bool) -> Run:
    """Write references' results into packages' `test.json`. It needs no adapter."""
    run = Run(counts={"recorded": 0, "written": 0})
    with gather(workspace, replace(selection, packages_only=True), TESTS, run.diagnostics) as work:
        run.counts["packages"] = len(work.packages)
        cases = (case for case in work.cases if isinstance(case, PackageCase))
        for package, own in grouped(cases, lambda case: case.package).items():
            record_package(package, own, overwrite, run)
    return run


def _subject(result: Result) -> str:
    """The name that the result's findings have as their `kernel`."""
    return result.entry.rpartition("#")[0] if result.entry else result.case.suite


def _note_results(run: Run, results: list[Result]) -> None:
    for name, own in grouped(results, lambda result: result.engine).items():
        origins = Counter(result.origin for result in own if result.status != "skipped")
        status = "ran" if origins["ran"] else "cached" if origins else "unused"
        run.note_engine(status, [result.adapter for result in own])
        run.engines[name] |= {"cached": origins["cache"], "remote": origins["remote"]}
    run.details["results"] = [result.to_json() for result in results]


def _misstated_outputs(case: Case) -> Iterator[Diagnostic]:
    """A case supplies its outputs, so it passes even if callers would get another shape."""
    if isinstance(case, PackageCase):
        for problem in misstated_shapes(case.package, case.contents):
            message = f"the case '{case.name}' {problem}"
            yield Diagnostic("warning", "case", message, case.file, case.line)


def _nothing_expected(case: Case) -> Diagnostic:
    message = f"the case '{case.name}' has no expected values, so its numbers were not checked"
    hint = 'give an output buffer "expected": [...]'
    return case.diagnostic("note", "skipped", message, hint=hint)


def _note_untested(run: Run, work: Work, results: list[Result]) -> None:
    packaged = {(p.name, p.tests.file): [v.id for v in p.manifest.variants] for p in work.packages}
    own = {(suite.name, suite.file): [v.name for v in suite.variants] for suite in work.kernels}
    ran = {(r.case.suite, r.variant) for r in results if r.status != "skipped"}
    passed = {(r.case.suite, r.variant) for r in results if r.status == "passed"}
    with_cases = {case.suite for case in work.cases}
    for (name, file), variants in (own | packaged).items():
        if name in with_cases and (left := [v for v in variants if (name, v) not in ran]):
            message = f"no case tested {plural(len(left), 'variant')} here: {', '.join(left)}"
            run.diagnostics.append(Diagnostic("note", "untested", message, file, kernel=name))
    for (name, _), variants in packaged.items():
        run.untested_variants += (f"{name}/{v}" for v in variants if (name, v) not in passed)
