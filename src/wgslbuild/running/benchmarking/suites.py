"""`wgslbuild bench`: the chosen kernels' and packages' cases, timed one variant at a time."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, suggest
from wgslbuild.building.workspace import Workspace
from wgslbuild.packages.folder import BENCHES
from wgslbuild.running.benchmarking.baseline import Baseline
from wgslbuild.running.benchmarking.bencher import Bencher
from wgslbuild.running.benchmarking.kernels import KernelBencher
from wgslbuild.running.benchmarking.measurement import Measurement, format_seconds, format_tunables
from wgslbuild.running.benchmarking.tuning import Test, tune
from wgslbuild.running.benchmarking.winners import Winners
from wgslbuild.running.kernel_cases.files import CaseFiles
from wgslbuild.running.outcomes import TROUBLE, Outcome, count, diagnose
from wgslbuild.running.references.library import References
from wgslbuild.running.results import Run
from wgslbuild.running.selection import Selection, Work, gather, project_references
from wgslbuild.running.targets import Target, engines_for, open_targets
from wgslbuild.running.testing.package_cases import package_suite
from wgslbuild.running.testing.tester import Tester


@dataclass(frozen=True)
class Settings:
    seconds: float = 0.5
    """Spent on each variant, or on each setting of it."""
    tunables: dict[str, Any] = field(default_factory=dict)
    tune: bool = False
    baseline: Baseline | None = None


def run_benchmarks(
    workspace: Workspace,
    selection: Selection,
    settings: Settings,
    on_case: Callable[[list[Measurement]], None] = lambda _: None,
) -> tuple[Run, list[Measurement]]:
    """`on_case` gets each case's measurements as soon as they are made."""
    options = workspace.options
    if len(options.profiles) > 1:
        raise ConfigError("bench takes one --profile")
    profile = workspace.project.chosen[0] if options.profiles else None
    run = Run(counts={"measured": 0, "failed": 0, "skipped": 0}, details={"benchmarks": []})
    measurements: list[Measurement] = []
    troubles: list[Outcome] = []

    def note(made: list[Measurement]) -> None:
        if baseline := settings.baseline:
            made = [replace(timed, speedup=baseline.speedup(timed)) for timed in made]
        measurements.extend(made)
        on_case(made)

    with contextlib.ExitStack() as stack:
        files = CaseFiles(workspace.db.files, options.timeout)
        work = gather(
            workspace, selection, BENCHES, stack.enter_context(contextlib.closing(files)), run
        )
        if not work.has_cases:
            if any(work) and selection.is_narrowed and not run.has_errors:
                raise selection.nothing_matches()
            return run, []
        run.diagnostics += _undeclared(settings.tunables, work)
        winners = Winners(workspace) if settings.tune and work.kernels else None
        references = stack.enter_context(contextlib.closing(project_references(workspace)))
        targets, missing = stack.enter_context(
            open_targets(engines_for(options.engine), profile, options.timeout, 1)
        )
        run.note_missing(missing, options.engine)
        for target in list(targets.values())[: 1 if options.engine == "auto" else None]:
            run.note_engine("ran", [target.adapter])
            kernels = KernelBencher(workspace, target, profile, settings.seconds, troubles, run)
            for suite, cases in work.kernels:
                wanted = kernels.matching(suite, selection.has_variant, settings.tunables)
                for made in kernels.measure(suite, cases, wanted, winners):
                    note(made)
            test = _test_on(target, Tester(workspace.db, profile), references)
            for package, case in ((p, case) for p, cases in work.packages for case in cases):
                bencher = Bencher(package, case, target, settings.seconds)
                made = _measure_case(bencher, selection, settings.tunables, troubles)
                run.diagnostics += _slow_choice(bencher, made)
                if settings.tune and made:
                    made = _tuned(bencher, test, selection, settings, made, troubles)
                note(made)
    if winners:
        winners.save(run)
    if selection.variants and targets and not (measurements or troubles or run.has_errors):
        raise selection.nothing_matches()
    if work.kernels and targets and not (measurements or troubles or run.has_errors):
        what = f"--set {format_tunables(settings.tunables)}" if settings.tunables else "the cases"
        raise ConfigError(f"no variant matches {what}, so nothing was timed")

    run.diagnostics += diagnose(troubles, "bench")
    run.diagnostics += settings.baseline.diagnose(measurements) if settings.baseline else ()
    counts = count(troubles)
    run.counts |= {"measured": len(measurements), **{k: counts[k] for k in ("failed", "skipped")}}
    run.details["benchmarks"] = [measurement.to_json() for measurement in measurements]
    return run, measurements


def _test_on(target: Target, tester: Tester, references: References) -> Test:
    return lambda package, cases, variant: tester.run(
        package_suite(package, cases, references), target, variant.__eq__
    )


def _undeclared(tunables: dict[str, Any], work: Work) -> Iterator[Diagnostic]:
    """The format accepts any tunable, so a misspelt one would just change nothing."""
    known: set[str] = set()
    for kernel, _ in work.kernels:
        known.update(*(variant.params for variant in kernel.variants))
    for package, cases in work.packages:
        known.update(package.manifest.tunables, *(v.tunables for v in package.manifest.variants))
        known.update(*(case.tunable_space for case in cases))
    for name in (tunable for tunable in tunables if tunable not in known):
        message = f"--set names '{name}', which no kernel, manifest or tunableSpace declares"
        yield Diagnostic("warning", "config", message, hint=suggest(name, known))


def _measure_case(
    bencher: Bencher, selection: Selection, tunables: dict[str, Any], troubles: list[Outcome]
) -> list[Measurement]:
    try:
        variants = bencher.variants(tunables)
    except TROUBLE as trouble:
        troubles.append(bencher.outcome.ended_by(trouble))
        return []
    made = []
    for variant in filter(selection.has_variant, variants):
        try:
            made.append(bencher.measure(bencher.plan(variant, tunables), tunables))
        except TROUBLE as trouble:
            troubles.append(replace(bencher.outcome, variant=variant).ended_by(trouble))
    return made


def _tuned(
    bencher: Bencher,
    test: Test,
    selection: Selection,
    settings: Settings,
    made: list[Measurement],
    troubles: list[Outcome],
) -> list[Measurement]:
    try:
        return list(tune(bencher, test, made, settings.tunables, selection.has_variant))
    except TROUBLE as trouble:
        troubles.append(bencher.outcome.ended_by(trouble))
        return made


def _slow_choice(bencher: Bencher, made: list[Measurement]) -> Iterator[Diagnostic]:
    for chosen in (measurement for measurement in made if measurement.chosen):
        fastest = min(made, key=lambda measurement: measurement.median)
        if fastest.beats(chosen):
            yield Diagnostic(
                "warning",
                "slow-variant",
                f"case '{chosen.case}' on {chosen.adapter['engine']}: the chosen variant, "
                f"{chosen.variant}, is not the fastest: it takes {format_seconds(chosen.median)}, "
                f"and {fastest.variant} takes {format_seconds(fastest.median)}",
                bencher.outcome.file,
                bencher.outcome.line,
                kernel=chosen.package,
                engine=chosen.adapter["engine"],
                variant=chosen.variant,
                hint="change their priorities, or add a demoteWhen for such shapes",
            )
