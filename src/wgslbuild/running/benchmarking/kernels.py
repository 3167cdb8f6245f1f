"""Times an ordinary kernel's variants, and picks the fastest of those that do the same work."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.workspace import Workspace
from wgslbuild.running.benchmarking.measurement import Measurement
from wgslbuild.running.benchmarking.tuning import objection
from wgslbuild.running.benchmarking.winners import Winner, Winners
from wgslbuild.running.kernel_cases.suites import KernelCase, KernelSuite
from wgslbuild.running.kernel_cases.trial import KernelTrial
from wgslbuild.running.kernel_cases.variants import KernelVariant
from wgslbuild.running.outcomes import TROUBLE, Outcome
from wgslbuild.running.results import Run
from wgslbuild.running.simulation import Simulator
from wgslbuild.running.targets import Target
from wgslbuild.running.testing.simulated import failed_by_findings
from wgslbuild.running.testing.tester import Tester, run_and_compare
from wgslbuild.webgpu.device import Device


class _Timed(NamedTuple):
    measurement: Measurement
    variant: KernelVariant
    result_hash: str


class KernelBencher:
    """What could not be timed goes to `troubles`, and other findings go to `run`."""

    def __init__(
        self,
        workspace: Workspace,
        target: Target,
        profile: Device | None,
        seconds: float,
        troubles: list[Outcome],
        run: Run,
    ) -> None:
        self._workspace = workspace
        self._target = target
        self._profile = profile
        self._seconds = seconds
        self._troubles = troubles
        self._run = run

    @staticmethod
    def matching(
        suite: KernelSuite, wants: Callable[[str], bool], values: Mapping[str, Any]
    ) -> set[str]:
        """The names of the variants that `--variant` and `--set` leave."""
        return {
            variant.name
            for variant in suite.variants
            if wants(variant.name) and all(variant.params.get(k, v) == v for k, v in values.items())
        }

    def measure(
        self,
        suite: KernelSuite,
        cases: Sequence[KernelCase],
        names: set[str],
        winners: Winners | None,
    ) -> Iterator[list[Measurement]]:
        """One list for each case and result. With `winners`, it tunes, and notes them there."""
        kept = self._passing(suite, names) if winners and cases else names
        for case in cases:
            rivals: dict[str, list[_Timed]] = {}
            for timed in self._time_all(case, kept):
                rivals.setdefault(timed.result_hash, []).append(timed)
            if winners:
                fastest = [min(alike, key=_median) for alike in rivals.values()]
                new = [_winner(timed) for timed in fastest]
                winners.update(self._target.adapter, suite, case.name, names, new)
                if len(rivals) > 1 and all(len(alike) == 1 for alike in rivals.values()):
                    self._run.diagnostics.append(_no_rivals(case))
            for alike in rivals.values():
                best = min(alike, key=_median) if winners else None
                yield [
                    replace(timed.measurement, chosen=timed is best, tunables=timed.variant.params)
                    for timed in alike
                ]

    def _passing(self, suite: KernelSuite, names: set[str]) -> set[str]:
        """The simulator has a say too, since a race often gives the right numbers by luck."""
        workspace, tests = self._workspace, suite.of(suite.tests)
        tester = Tester(workspace.db, self._profile)
        outcomes = list(tester.run(tests, self._target, names.__contains__))
        with contextlib.closing(Simulator(workspace, self._profile)) as simulator:
            simulator.beside_adapter = True
            for outcome in tester.run(tests, simulator, names.__contains__):
                if (judged := failed_by_findings(workspace, outcome)).status == "failed":
                    outcomes.append(judged)
        by_variant: dict[str | None, list[Outcome]] = {}
        for outcome in outcomes:
            by_variant.setdefault(outcome.variant, []).append(outcome)
        kept, rejections = set(), []
        for name in sorted(names):
            own = by_variant.get(name, [])
            # A variant that the device cannot run is reported as skipped when its turn comes.
            if (own and all(o.expected for o in own)) or not (why := objection(own)):
                kept.add(name)
            else:
                line = next((o.line for o in own if o.status == "failed"), None)
                file = next((o.file for o in own if o.status == "failed"), suite.file)
                rejections.append((f"{name} was left out: {why}", file, line))
        self._run.diagnostics += (
            Diagnostic("warning" if kept else "error", "rejected", *rejection, kernel=suite.name)
            for rejection in rejections
        )
        return kept

    def _time_all(self, case: KernelCase, names: set[str]) -> Iterator[_Timed]:
        for trial in case.trials(self._target.adapter, self._profile, names.__contains__):
            if isinstance(trial, Outcome):
                self._troubles.append(trial)
                continue
            try:
                with trial.errors_placed():
                    timed = self._time(trial)
            except TROUBLE as trouble:
                timed = trial.outcome.ended_by(trouble)
            if isinstance(timed, Outcome):
                self._troubles.append(timed)
            else:
                yield timed

    def _time(self, trial: KernelTrial) -> _Timed | Outcome:
        loaded, outcome, submit = trial.load(), trial.outcome, self._target.submit
        if wrong := submit(lambda gpu: run_and_compare(loaded, gpu)).result():
            return replace(outcome, status="failed", message=wrong)
        timing = submit(lambda gpu: gpu.time(loaded.job, loaded.inputs, self._seconds)).result()
        names = outcome.package, outcome.case, trial.variant.name
        measurement = Measurement(*names, outcome.adapter, False, {}, timing, trial.work)
        return _Timed(measurement, trial.variant, trial.result_hash)


def _median(timed: _Timed) -> float:
    return timed.measurement.median


def _winner(timed: _Timed) -> Winner:
    measurement, variant, result_hash = timed
    return {
        "group": measurement.package,
        "case": measurement.case,
        "variant": variant.name,
        "key": variant.key,
        "digest": variant.digest,
        "constants": dict(variant.constants),
        "params": variant.params,
        "result": result_hash[:16],
        "medianMs": float(f"{measurement.median * 1e3:.4g}"),
    }


def _no_rivals(case: KernelCase) -> Diagnostic:
    return Diagnostic(
        "note",
        "tuning",
        f"case '{case.name}' expects other values of each variant, so none had a rival",
        case.file,
        case.function.line,
        kernel=case.kernel,
        hint="variants compete if they must give the same values: seed the data, and fix its size",
    )
