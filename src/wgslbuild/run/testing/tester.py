"""Runs cases on an adapter, or finds their results in the cache by shader, data and adapter."""

import json
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, Literal

from wgslbuild.base.hashing import content_hash
from wgslbuild.base.webgpu import Device
from wgslbuild.db.query import Database
from wgslbuild.db.store import Shared, Task
from wgslbuild.db.tool import code_hash, package_version
from wgslbuild.engines.engine import KINDS
from wgslbuild.hub.cases import Case
from wgslbuild.hub.planning.plan import Plan
from wgslbuild.packages.package import Package
from wgslbuild.run.eligibility import case_variants, plan_variant
from wgslbuild.run.jobs import make_job, run_and_compare
from wgslbuild.run.outcomes import TROUBLE, Outcome
from wgslbuild.run.protocol import Adapter
from wgslbuild.run.references.library import References
from wgslbuild.run.simulation import Simulator
from wgslbuild.run.targets import Target, planning_device
from wgslbuild.run.testing.case_data import CaseData
from wgslbuild.run.testing.simulated import simulate_and_compare, with_findings


@dataclass(frozen=True)
class _Trial:
    """A case and a variant that are ready to run."""

    outcome: Outcome
    package: Package
    plan: Plan
    data: CaseData
    task: Task


_Result = dict[str, Any]
"""As it is stored. Its `wrong` says what is wrong with the outputs, if anything is."""


class Tester:
    def __init__(
        self, db: Database, references: References, profile: Device | None, reuse: bool = True
    ) -> None:
        self._db = db
        self._store = db.store
        self._references = references
        self._profile = profile
        self._reuse = reuse

    def run(
        self,
        package: Package,
        cases: Sequence[Case],
        target: Target | Simulator,
        wants: Callable[[str], bool],
    ) -> Iterator[Outcome]:
        """An outcome for each case and each variant of it that `wants` takes, in order."""
        waiting = deque(
            each for case in cases for each in self._prepare(package, case, target.adapter, wants)
        )
        if self._reuse:
            self._prefetch(waiting)
        # Each is dropped as it finishes, and its case's arrays with the last of them.
        started: deque[tuple[Outcome | _Trial, Future[_Result] | None]] = deque()
        while waiting or started:
            if waiting:
                started.append(self._start(waiting.popleft(), target))
            while started and (not waiting or not (run := started[0][1]) or run.done()):
                yield self._finish(*started.popleft())

    def announce(self, package: Package, cases: Sequence[Case], adapter: Adapter) -> None:
        """Tell the shared cache which adapter ran these cases, for machines that have none."""
        if remote := self._store.remote:
            for case in cases:
                key = self._announcement(package, case, adapter["engine"])
                remote.publish(key, json.dumps(adapter).encode())

    def recall(
        self, package: Package, cases: Sequence[Case], engine: str, wants: Callable[[str], bool]
    ) -> list[Outcome] | None:
        """The outcomes on another machine's adapter, if the shared cache has them all.

        The cases are planned for that adapter here, so a changed shader or case is a miss.
        """
        remote = self._store.remote
        if not (remote and self._reuse and self._store.trust_remote):
            return None
        keys = [self._announcement(package, case, engine) for case in cases]
        adapters = remote.fetch(keys)
        if not all(key in adapters for key in keys):
            return None
        prepared = [
            each
            for case, key in zip(cases, keys, strict=True)
            for each in self._prepare(package, case, json.loads(adapters[key]), wants)
        ]
        self._prefetch(prepared)
        outcomes = []
        for each in prepared:
            if isinstance(each, Outcome):
                outcome = each
            elif stored := self._store.find_shared(each.task):
                outcome = self._replayed(each, stored)
            elif trouble := _why_never_stored(each.data):
                outcome = each.outcome.ended_by(trouble)
            else:
                return None
            outcomes.append(
                replace(outcome, origin="remote") if outcome.origin == "ran" else outcome
            )
        return outcomes

    def _announcement(self, package: Package, case: Case, engine: str) -> str:
        profile = self._profile
        allowed = profile and (sorted(profile.features), sorted(profile.limits.items()))
        names = (code_hash("run"), engine, allowed, package.name, case.name)
        return Task("test-adapter", {"names": repr(names)}).key

    def _prefetch(self, prepared: Sequence[Outcome | _Trial]) -> None:
        tasks = [each.task for each in prepared if isinstance(each, _Trial)]
        self._store.fetch_shared(tasks)

    def _prepare(
        self, package: Package, case: Case, adapter: Adapter, wants: Callable[[str], bool]
    ) -> Iterator[Outcome | _Trial]:
        whole = Outcome(package.name, case.name, adapter, package.tests.file, case.line)
        device = planning_device(adapter, self._profile)
        try:
            variants = case_variants(package, case, device)
        except TROUBLE as trouble:
            yield whole.ended_by(trouble)
            return
        data = None
        for variant in filter(wants, variants):
            outcome = replace(whole, variant=variant)
            try:
                plan = plan_variant(package, case.request, device, variant)
                data = data or CaseData(package, case, plan, self._references)
                yield _Trial(outcome, package, plan, data, _task(package, outcome, plan, data))
            except TROUBLE as trouble:
                yield outcome.ended_by(trouble)

    def _start(
        self, trial: Outcome | _Trial, target: Target | Simulator
    ) -> tuple[Outcome | _Trial, Future[_Result] | None]:
        if isinstance(trial, Outcome):
            return trial, None
        if self._reuse and (stored := self._store.find_shared(trial.task)):
            return self._replayed(trial, stored), None
        package, plan, data = trial.package, trial.plan, trial.data
        try:
            # The simulator can find faults with no expected values.
            if isinstance(target, Simulator):
                return self._record(trial, simulate_and_compare(package, plan, data, target)), None
            expected, lacking = data.expected
            if lacking and not expected:
                raise lacking
            given = package, plan, data.input_bytes, expected, data.tolerances
        except TROUBLE as trouble:
            return trial.outcome.ended_by(trouble), None
        return trial, target.submit(lambda gpu: {"wrong": run_and_compare(*given, gpu)})

    def _finish(self, trial: Outcome | _Trial, run: Future[_Result] | None) -> Outcome:
        if isinstance(trial, Outcome):
            return trial
        assert run
        try:
            return self._record(trial, run.result())
        except TROUBLE as trouble:
            # Not stored: a time-out or a lost device may not happen again.
            return trial.outcome.ended_by(trouble)

    def _record(self, trial: _Trial, result: _Result) -> Outcome:
        outcome = self._judged(trial, result)
        if not result["wrong"] and (lacking := trial.data.expected.lacking):
            return outcome.ended_by(lacking)
        subject = (
            f"{outcome.package} {outcome.case} {outcome.variant} ({outcome.adapter['engine']})"
        )
        self._store.record_shared(trial.task, subject, result)
        return outcome

    def _judged(self, trial: _Trial, result: _Result) -> Outcome:
        wrong = result["wrong"]
        outcome = replace(trial.outcome, status="failed" if wrong else "passed", message=wrong)
        if "findings" in result:
            return with_findings(outcome, trial.package, trial.plan, result, self._db)
        return outcome

    def _replayed(self, trial: _Trial, stored: Shared[_Result]) -> Outcome:
        origin: Literal["remote", "cache"] = "remote" if stored.remote else "cache"
        return replace(self._judged(trial, stored.value), origin=origin)


def _task(package: Package, outcome: Outcome, plan: Plan, data: CaseData) -> Task:
    engine = outcome.adapter["engine"]
    kind = KINDS.get(engine)
    library, code = (kind.package, kind.code) if kind else ("numpy", ("sim",))
    return Task(
        "test",
        {
            "the shader": content_hash(repr(make_job(package, plan)).encode()),
            "the data": data.key,
            "the adapter": content_hash(json.dumps(outcome.adapter).encode()),
            "the engine": f"{engine} {package_version(library)}",
            "wgslbuild": code_hash("run", "wgsl", *code),
        },
    )


def _why_never_stored(data: CaseData) -> Exception | None:
    try:
        return data.expected.lacking
    except TROUBLE as trouble:
        return trouble
