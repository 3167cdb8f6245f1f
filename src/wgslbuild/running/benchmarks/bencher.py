"""Times the variants of cases on one engine, and tests them for tuning."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from wgslbuild.running.benchmarks.measurement import Measurement
from wgslbuild.running.cases.case import TROUBLE, Case, Trial
from wgslbuild.running.executors.protocol import SIMULATOR
from wgslbuild.running.testing.judge import Outcome, Rules, judge_all
from wgslbuild.running.testing.results import Result
from wgslbuild.running.testing.session import Session, Step

_BANDWIDTH = "bandwidth", "GB/s"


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

    def steps(self, case: Case, wants: Callable[[str], bool]) -> Iterator[Step]:
        return (step for (step,) in self._session.rows(case, wants, {self._engine: self.adapter}))

    def time(self, step: Step) -> Measurement | Result:
        """The step's timing, or else its failure or skip."""
        result, trial = step.result, step.trial
        if trial is None:
            return result
        try:
            timing = self._session.time(self._engine, trial, self._seconds)
        except TROUBLE as trouble:
            return result.ended_by(trouble)
        names = result.case.suite, result.case.name, result.variant or ""
        tunables, work = dict(trial.params), list(trial.work)
        return Measurement(*names, self.adapter, trial.preferred, tunables, timing, work)

    def measure(
        self, case: Case, wants: Callable[[str], bool]
    ) -> Iterator[tuple[Measurement, Trial]]:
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
            self._bytes[key] = self._session.bytes_touched(trial)
        if not (count := self._bytes[key]):
            return timed
        return replace(timed, work=[*timed.work, (*_BANDWIDTH, count)], measured_bytes=count)

    def test(self, cases: Sequence[Case], wants: Callable[[str], bool]) -> list[Outcome]:
        """The simulator has a say too, since a race often gives the right numbers by luck."""
        results = self._session.results(cases, wants, (self._engine, SIMULATOR))
        return judge_all(results, Rules(findings_fail=True, has_adapter=True))


def objection(outcomes: Sequence[Outcome], setting: str = "") -> tuple[str, Case | None] | None:
    """Why a variant with these test outcomes cannot be kept, and the case that says so."""
    results = [result for outcome in outcomes for result in outcome.results]
    if failed := next((result for result in results if result.status == "failed"), None):
        return f"fails the test '{failed.case.name}': {failed.message}", failed.case
    if not any(
        r.status == "passed" and r.has_expected_values and not r.is_simulated for r in results
    ):
        return f"no test with expected values reaches the variant{setting}", None
    return None
