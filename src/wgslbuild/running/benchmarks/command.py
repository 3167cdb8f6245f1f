"""`wgslbuild bench`: the chosen kernels' and packages' cases, timed one variant at a time."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, suggest
from wgslbuild.building.workspace import Workspace
from wgslbuild.packages.folder import BENCHES
from wgslbuild.running.benchmarks.baseline import Baseline
from wgslbuild.running.benchmarks.bencher import Bencher
from wgslbuild.running.benchmarks.kernels import measure_kernel
from wgslbuild.running.benchmarks.measurement import Measurement, format_seconds, format_tunables
from wgslbuild.running.benchmarks.tuning import tune
from wgslbuild.running.benchmarks.winners import Winners
from wgslbuild.running.cases.case import TROUBLE, Case
from wgslbuild.running.cases.package import PackageCase
from wgslbuild.running.cases.selection import Selection, Work, gather
from wgslbuild.running.executors.pool import Engines, engines_for
from wgslbuild.running.executors.protocol import SIMULATOR
from wgslbuild.running.testing.judge import count, judge_all
from wgslbuild.running.testing.outcomes import diagnose
from wgslbuild.running.testing.results import Result
from wgslbuild.running.testing.session import Session
from wgslbuild.running.testing.summary import Run


@dataclass(frozen=True)
class Settings:
    seconds: float = 0.5
    """The time to spend on each variant, or on each setting of it."""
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
    troubles: list[Result] = []
    with contextlib.ExitStack() as stack:
        work = stack.enter_context(gather(workspace, selection, BENCHES, run.diagnostics))
        run.counts |= {"packages": len(work.packages), "kernels": len(work.kernels)}
        if not work.cases:
            if any(work) and selection.is_narrowed and not run.has_errors:
                raise selection.nothing_matches()
            return run, []
        run.diagnostics += _undeclared(settings.tunables, work)
        winners = Winners(workspace) if settings.tune and work.kernels else None
        names = dict.fromkeys((*engines_for(options.engine), SIMULATOR))
        engines = Engines(list(names), profile, options.timeout)
        stack.callback((session := Session(workspace, engines)).close)
        usable = [name for name in engines.adapters if name != SIMULATOR]
        run.note_missing(engines.missing, options.engine)
        for engine in usable[: 1 if options.engine == "auto" else None]:
            bencher = Bencher(session, engine, settings.seconds)
            run.note_engine("ran", [bencher.adapter])
            for made in _measure(bencher, work, selection, settings, winners, run):
                if baseline := settings.baseline:
                    made = [replace(timed, speedup=baseline.speedup(timed)) for timed in made]
                measurements += made
                on_case(made)
            troubles += bencher.troubles
    if winners:
        winners.save(run)
    if usable and not (measurements or troubles or run.has_errors):
        if selection.variants:
            raise selection.nothing_matches()
        if work.kernels:
            fixed = format_tunables(settings.tunables)
            what = f"--set {fixed}" if fixed else "the cases"
            raise ConfigError(f"no variant matches {what}, so nothing was timed")
    outcomes = judge_all(troubles, session.rules)
    run.diagnostics += diagnose(outcomes, "bench")
    run.diagnostics += settings.baseline.diagnose(measurements) if settings.baseline else ()
    counts = count(outcomes)
    run.counts |= {"measured": len(measurements), **{k: counts[k] for k in ("failed", "skipped")}}
    run.details["benchmarks"] = [measurement.to_json() for measurement in measurements]
    return run, measurements


def _measure(
    bencher: Bencher,
    work: Work,
    selection: Selection,
    settings: Settings,
    winners: Winners | None,
    run: Run,
) -> Iterator[list[Measurement]]:
    """Each group of measurements that belong side by side, as soon as it is made."""
    wants, fixed = selection.has_variant, settings.tunables
    for suite in work.kernels:
        cases = [case for case in work.cases if case in suite.cases]
        names = {
            variant.name
            for variant in suite.variants
            if wants(variant.name) and all(variant.params.get(k, v) == v for k, v in fixed.items())
        }
        yield from measure_kernel(bencher, suite, cases, names, winners, run.diagnostics)
    for case in (case.with_tunables(fixed) for case in work.cases if isinstance(case, PackageCase)):
        untuned = list(bencher.measure(case, wants))
        made = [timed for timed, _ in untuned]
        run.diagnostics += _slow_choice(case, made)
        if settings.tune and made:
            try:
                made = list(tune(bencher, case, untuned, fixed, wants))
            except TROUBLE as trouble:
                bencher.troubles.append(Result(case, bencher.adapter).ended_by(trouble))
        yield made


def _undeclared(tunables: dict[str, Any], work: Work) -> Iterator[Diagnostic]:
    """The format accepts any tunable, so a misspelt one would just change nothing."""
    known: set[str] = set()
    for kernel in work.kernels:
        known.update(*(variant.params for variant in kernel.variants))
    for package in work.packages:
        known.update(package.manifest.tunables, *(v.tunables for v in package.manifest.variants))
    known.update(*(c.contents.tunable_space for c in work.cases if isinstance(c, PackageCase)))
    for name in (tunable for tunable in tunables if tunable not in known):
        message = f"--set names '{name}', which no kernel, manifest or tunableSpace declares"
        yield Diagnostic("warning", "config", message, hint=suggest(name, known))


def _slow_choice(case: Case, made: list[Measurement]) -> Iterator[Diagnostic]:
    for chosen in (measurement for measurement in made if measurement.chosen):
        fastest = min(made, key=lambda measurement: measurement.median)
        if fastest.beats(chosen):
            engine, variant = chosen.adapter["engine"], chosen.variant
            message = (
                f"case '{case.name}' on {engine}: the chosen variant, {variant}, is not the "
                f"fastest: it takes {format_seconds(chosen.median)}, "
                f"and {fastest.variant} takes {format_seconds(fastest.median)}"
            )
            hint = "change their priorities, or add a demoteWhen for such shapes"
            warning = case.diagnostic("warning", "slow-variant", message, hint=hint)
            yield replace(warning, engine=engine, variant=variant)
