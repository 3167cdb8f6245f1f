"""`wgslbuild test`: the chosen kernels' and packages' cases, on each engine and profile."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from wgslbuild.base.diagnostics import Diagnostic, plural
from wgslbuild.base.writing import refuse_if_edited, write_atomically
from wgslbuild.building.checks.accepted import SIMULATOR
from wgslbuild.building.engines.engine import KINDS, usable_cores
from wgslbuild.building.workspace import Workspace
from wgslbuild.packages.coverage import misstated_shapes
from wgslbuild.packages.folder import TESTS
from wgslbuild.packages.hub.cases import HubCase
from wgslbuild.packages.hub.jsonlayout import format_file, parse_exactly
from wgslbuild.packages.package import Package
from wgslbuild.running.findings import as_warnings
from wgslbuild.running.kernel_cases.files import CaseFiles
from wgslbuild.running.outcomes import Outcome, count, diagnose
from wgslbuild.running.references.library import References
from wgslbuild.running.results import Run
from wgslbuild.running.selection import Selection, Work, gather, project_references
from wgslbuild.running.simulation import Simulator
from wgslbuild.running.targets import Target, engines_for, open_targets
from wgslbuild.running.testing.coverage import report_coverage
from wgslbuild.running.testing.package_cases import package_suite
from wgslbuild.running.testing.recording import record
from wgslbuild.running.testing.simulated import failed_by_findings, findings_of, second_opinion
from wgslbuild.running.testing.tester import Tester
from wgslbuild.running.testing.trial import Suite
from wgslbuild.webgpu.device import Device

# Each device holds its own buffers, and a GPU runs one at a time anyway.
_MOST_DEVICES = 4

T = TypeVar("T")


def run_tests(
    workspace: Workspace,
    selection: Selection | None = None,
    reuse: bool = True,
    on_case: Callable[[tuple[int, int]], None] = lambda _: None,
    engine: str | None = None,
    lcov: str | None = None,
) -> Run:
    """By default all of the project's cases. With none, no device is opened.

    `engine` takes the place of the workspace's own choice, and may be `sim`. `lcov` is a file to
    write the coverage to.
    """
    choice = engine or workspace.options.engine
    selection, options = selection or Selection(), workspace.options
    run = Run(counts=count(()), details={"results": []})
    on_adapters: list[Outcome] = []
    simulated: list[Outcome] = []
    with (
        contextlib.closing(CaseFiles(workspace.db.files, options.timeout)) as case_files,
        contextlib.closing(project_references(workspace)) as references,
    ):
        work = _gather(workspace, selection, case_files, run)
        if not work.has_cases:
            return run
        suites = [kernel.of(cases) for kernel, cases in work.kernels]
        suites += (package_suite(package, cases, references) for package, cases in work.packages)
        for profile in workspace.project.chosen if options.profiles else (None,):
            tester = Tester(workspace.db, profile, reuse)
            if choice != SIMULATOR:
                on_adapters += _run_engines(
                    workspace, choice, profile, tester, suites, selection, run, on_case
                )
            if choice not in KINDS:
                with contextlib.closing(Simulator(workspace, profile)) as simulator:
                    simulator.beside_adapter = bool(on_adapters)
                    simulated += _run_cases(tester, suites, [simulator], selection, on_case)

    # Beside an adapter the simulator only warns, and its runs are not counted.
    outcomes = on_adapters or simulated
    run.diagnostics += diagnose(outcomes, "test")
    if choice == SIMULATOR:
        run.diagnostics += findings_of(simulated)
        outcomes = simulated = [failed_by_findings(workspace, outcome) for outcome in simulated]
    else:
        run.diagnostics += as_warnings(findings_of(simulated))
        run.diagnostics += second_opinion(simulated, on_adapters) if on_adapters else []
    if selection.variants and not outcomes and not run.has_errors and not options.shard:
        raise selection.nothing_matches()
    _note_results(run, [*on_adapters, *simulated])
    unfinished = {_subject(o) for o in simulated if not (o.executed or o.expected)}
    run.simulated = set(map(_subject, simulated)) - unfinished
    run.counts |= count(outcomes)
    run.diagnostics += _misstated_outputs(work, outcomes)
    if outcomes and not selection.is_narrowed and not options.shard:
        run.diagnostics += _untested_variants(suites, outcomes)
        passed = {(o.package, o.variant) for o in (*outcomes, *simulated) if o.status == "passed"}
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


def _subject(outcome: Outcome) -> str:
    """The `kernel` of its findings."""
    return outcome.entry.rpartition("#")[0] if outcome.entry else outcome.package


def _note_results(run: Run, outcomes: list[Outcome]) -> None:
    for name in {outcome.adapter["engine"] for outcome in outcomes}:
        own = [outcome for outcome in outcomes if outcome.adapter["engine"] == name]
        origins = Counter(outcome.origin for outcome in own if outcome.status != "skipped")
        status = "ran" if origins["ran"] else "cached" if origins else "unused"
        run.note_engine(status, [outcome.adapter for outcome in own])
        run.engines[name] |= {"cached": origins["cache"], "remote": origins["remote"]}
    run.details["results"] = [outcome.to_json() for outcome in outcomes]


def record_tests(workspace: Workspace, selection: Selection, overwrite: bool) -> Run:
    """It needs no adapter. A file changes only if a case of it was recorded."""
    run = Run(counts={"recorded": 0, "written": 0})
    with contextlib.closing(project_references(workspace)) as references:
        for package, cases in _gather(workspace, selection, None, run).packages:
            _record_package(package, cases, references, overwrite, run)
    return run


def _record_package(
    package: Package, cases: list[HubCase], references: References, overwrite: bool, run: Run
) -> None:
    if not cases:
        return
    document = parse_exactly(package.tests.text)
    recorded, diagnostics = record(package, cases, document, references, overwrite)
    run.diagnostics += diagnostics
    run.counts["recorded"] += recorded
    if document != parse_exactly(package.tests.text):
        text = format_file(document, package.tests.file)
        refuse_if_edited(package.folder / TESTS, package.tests.file, package.tests.text)
        write_atomically(package.folder / TESTS, text.encode())
        run.counts["written"] += 1
        if package.published:
            run.diagnostics.append(
                Diagnostic(
                    "warning",
                    "digest",
                    "the file no longer matches its digest in metadata.json",
                    package.tests.file,
                    hint="run: wgslbuild package metadata DIR --write",
                )
            )


def _gather(
    workspace: Workspace, selection: Selection, case_files: CaseFiles | None, run: Run
) -> Work:
    """This shard's cases: every Nth, counted across the packages and the kernels."""
    part, parts = workspace.options.shard or (1, 1)
    before = 0

    def share(cases: list[T]) -> list[T]:
        nonlocal before
        first, before = (part - 1 - before) % parts, before + len(cases)
        return cases[first::parts]

    packages, kernels = gather(workspace, selection, TESTS, case_files, run)
    return Work(
        [(package, share(cases)) for package, cases in packages],
        [(kernel, share(cases)) for kernel, cases in kernels],
    )


def _run_engines(
    workspace: Workspace,
    choice: str,
    profile: Device | None,
    tester: Tester,
    suites: Sequence[Suite],
    selection: Selection,
    run: Run,
    on_case: Callable[[tuple[int, int]], None],
) -> list[Outcome]:
    options, wants = workspace.options, selection.has_variant
    size = options.jobs or min(_MOST_DEVICES, usable_cores())
    with open_targets(engines_for(choice), profile, options.timeout, size) as (targets, missing):
        outcomes = _run_cases(tester, suites, list(targets.values()), selection, on_case)
    for engine in list(missing):
        recalled = [tester.recall(suite, engine, wants) for suite in suites]
        if all(stored is not None for stored in recalled):
            outcomes += (outcome for stored in recalled for outcome in stored or ())
            del missing[engine]
        elif workspace.db.store.remote:
            missing[engine] += ", and the remote cache lacks some of its results"
    run.note_missing(missing, choice, falls_back=True)
    return outcomes


def _run_cases(
    tester: Tester,
    suites: Sequence[Suite],
    targets: Sequence[Target | Simulator],
    selection: Selection,
    on_case: Callable[[tuple[int, int]], None],
) -> list[Outcome]:
    outcomes: list[Outcome] = []
    done, total = 0, len(targets) * sum(len(suite.cases) for suite in suites)
    for target in targets:
        for suite in suites:
            for outcome in tester.run(suite, target, selection.has_variant):
                if not outcomes or outcomes[-1].case != outcome.case:
                    done += 1
                outcomes.append(outcome)
                on_case((done, total))
            if isinstance(target, Target):
                tester.announce(suite, target.adapter)
    return outcomes


def _misstated_outputs(work: Work, outcomes: list[Outcome]) -> Iterator[Diagnostic]:
    """A case supplies its outputs, so it passes even if callers would get another shape."""
    passed = {(outcome.file, outcome.case) for outcome in outcomes if outcome.status == "passed"}
    for package, cases in work.packages:
        file = package.tests.file
        for case in (candidate for candidate in cases if (file, candidate.name) in passed):
            for problem in misstated_shapes(package, case):
                message = f"the case '{case.name}' {problem}"
                yield Diagnostic("warning", "case", message, file, case.line)


def _untested_variants(suites: Sequence[Suite], outcomes: list[Outcome]) -> Iterator[Diagnostic]:
    tested = {(o.package, o.variant) for o in outcomes if o.status != "skipped"}
    for name, file, variants, cases in suites:
        if cases and (left := [variant for variant in variants if (name, variant) not in tested]):
            message = f"no case tested {plural(len(left), 'variant')} here: {', '.join(left)}"
            yield Diagnostic("note", "untested", message, file, kernel=name)
