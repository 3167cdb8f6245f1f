"""Times the variants of cases on one engine, and tests them for tuning."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wgslbuild.base.diagnostics import InputError
from wgslbuild.running.benchmarks.measurement import Measurement
from wgslbuild.running.cases.case import TROUBLE, Case, Trial, Wants, placed
from wgslbuild.running.cases.comparison import wrong_outputs
from wgslbuild.running.executors.protocol import SIMULATOR, Skip
from wgslbuild.running.sim.findings import KernelError
from wgslbuild.running.testing.judge import Outcome, Rules, judge_all
from wgslbuild.running.testing.results import Result
from wgslbuild.running.testing.session import Session, Step

_BANDWIDTH = "bandwidth", "GB/s"
_BUDGET_FOR_COUNTING = 1 / 32


class Bencher:
    def __init__(self, session: Session, engine: str, seconds: float) -> None:
        self.adapter = session.engines.adapters[engine]
        self.troubles: list[Result] = []
        """The variants that `measure` could not time."""
        self._session = session
        self._engine = engine
        self._seconds = seconds
        self._bytes: dict[object, int | None] = {}
        """Variants with the same buffers share a count, so that their rates can be compared."""

    def steps(self, case: Case, wants: Wants) -> Iterator[Step]:
        return (step for (step,) in self._session.rows(case, wants, {self._engine: self.adapter}))

    def time(self, step: Step) -> Measurement | Result:
        """Checks the step's numbers and times it, or else returns its failure or skip."""
        result, trial = step.result, step.trial
        if trial is None:
            return result
        executor = self._session.engines.pools[self._engine].first
        try:
            program = trial.marked(checks := trial.expected().checks)
            if not program.dispatches:
                raise Skip("it dispatches nothing")
            outputs = executor.run(program, trial.blobs).outputs if checks else {}
            if wrong := wrong_outputs(program, outputs, checks):
                raise InputError(wrong)
            timing = executor.time(program, trial.blobs, self._seconds)
        except TROUBLE as trouble:
            return result.ended_by(placed(trouble, self._session.workspace.db, trial.units))
        names = result.case.suite, result.case.name, result.variant or ""
        tunables, work = dict(trial.params), list(trial.work)
        return Measurement(*names, self.adapter, trial.preferred, tunables, timing, work)

    def measure(self, case: Case, wants: Wants) -> Iterator[tuple[Measurement, Trial]]:
        for step in self.steps(case, wants):
            if isinstance(timed := self.time(step), Result):
                self.troubles.append(timed)
            elif step.trial:
                yield self._with_bandwidth(timed, step.trial), step.trial

    def _with_bandwidth(self, timed: Measurement, trial: Trial) -> Measurement:
        """If the case states no bytes, the simulator counts those that it reads and writes."""
        if any(unit == _BANDWIDTH[1] for _, unit, _ in timed.work):
            return timed
        key = timed.package, timed.case, tuple(trial.program.sizes.items())
        if key not in self._bytes:
            self._bytes[key] = self._bytes_touched(trial)
        if not (count := self._bytes[key]):
            return timed
        return replace(timed, work=[*timed.work, (*_BANDWIDTH, count)], measured_bytes=count)

    def _bytes_touched(self, trial: Trial) -> int | None:
        """The distinct bytes that each dispatch reads and writes, if simulating it is quick."""
        observe = {"touched": list(trial.program.resources)}
        options = {"budget": _BUDGET_FOR_COUNTING, "subgroup_sizes": [32], "observe": observe}
        simulator = self._session.engines.pools[SIMULATOR].first
        try:
            observed = simulator.run(trial.program, trial.blobs, options).observed
        except (*TROUBLE, KernelError):
            return None
        return sum(touched["bytes"] for touched in observed["touched"])

    def test(self, cases: Sequence[Case], wants: Wants) -> list[Outcome]:
        """The simulator has a say too, since a race often gives the right numbers by luck."""
        results = self._session.results(cases, wants, (self._engine, SIMULATOR))
        return judge_all(results, Rules(findings_fail=True, has_adapter=True))


def objection(outcomes: Sequence[Outcome], setting: str = "") -> tuple[str, Case | None] | None:
    """Why a variant with these test outcomes cannot be kept, and the case that says so."""
    results = [result for outcome in outcomes for result in outcome.results]
    if failed := next((result for result in results if result.status == "failed"), None):
        return f"fails the test '{failed.case.name}': {failed.message}", failed.case
    passed = (r for outcome in outcomes if outcome.status == "passed" for r in outcome.results)
    if not any(
        r.status == "passed" and r.has_expected_values for r in passed if not r.is_simulated
    ):
        return f"no test with expected values reaches the variant{setting}", None
    return None
