"""Runs cases on an adapter, or finds their results in the cache by shader, data and adapter."""

import itertools
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from wgslbuild.base.hashing import content_hash
from wgslbuild.building.engines.engine import KINDS
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.db.store import SharedResult, Task
from wgslbuild.inputs.db.tool import code_hash, package_version
from wgslbuild.running.gpu import Gpu
from wgslbuild.running.outcomes import TROUBLE, Outcome
from wgslbuild.running.protocol import Adapter
from wgslbuild.running.simulation import Simulator
from wgslbuild.running.targets import Target
from wgslbuild.running.testing.simulated import simulate_and_compare, with_findings
from wgslbuild.running.testing.trial import Loaded, Suite, TestCase, Trial
from wgslbuild.webgpu.device import Device

# Trials hold their arrays, so only so many are made ahead. They are looked up in one request.
_PREPARED_AT_ONCE = 128


class _Keyed(NamedTuple):
    trial: Trial
    task: Task


_Result = dict[str, Any]
"""As it is stored. Its `wrong` says what is wrong with the outputs, if anything is."""


class Tester:
    def __init__(self, db: Database, profile: Device | None, reuse: bool = True) -> None:
        self._db = db
        self._store = db.store
        self._profile = profile
        self._reuse = reuse

    def run(
        self, suite: Suite, target: Target | Simulator, wants: Callable[[str], bool]
    ) -> Iterator[Outcome]:
        """An outcome for each case and each variant of it that `wants` takes, in order."""
        started: deque[tuple[Outcome | _Keyed, Future[_Result] | None]] = deque()
        for prepared in self._prepare(((case, target.adapter) for case in suite.cases), wants):
            started.append(self._start(prepared, target))
            while started and (not (run := started[0][1]) or run.done()):
                yield self._finish(*started.popleft())
        while started:
            yield self._finish(*started.popleft())

    def announce(self, suite: Suite, adapter: Adapter) -> None:
        """Tell the shared cache which adapter ran these cases, for machines that have none."""
        if remote := self._store.remote:
            for key in self._announcements(suite, adapter["engine"]):
                remote.publish(key, json.dumps(adapter).encode())

    def recall(
        self, suite: Suite, engine: str, wants: Callable[[str], bool]
    ) -> list[Outcome] | None:
        """The outcomes on another machine's adapter, if the shared cache has them all.

        The cases are planned for that adapter here, so a changed shader or case is a miss.
        """
        remote = self._store.remote
        if not (remote and self._reuse and self._store.trust_remote):
            return None
        keys = self._announcements(suite, engine)
        announced = remote.fetch(keys)
        if not all(key in announced for key in keys):
            return None
        adapters = (json.loads(announced[key]) for key in keys)
        outcomes = []
        for prepared in self._prepare(zip(suite.cases, adapters, strict=True), wants):
            if isinstance(prepared, Outcome):
                outcome = prepared
            elif stored := self._store.find_shared(prepared.task):
                outcome = self._replayed(prepared.trial, stored)
            elif trouble := _why_never_stored(prepared.trial):
                outcome = prepared.trial.outcome.ended_by(trouble)
            else:
                return None
            outcomes.append(
                replace(outcome, origin="remote") if outcome.origin == "ran" else outcome
            )
        return outcomes

    def _announcements(self, suite: Suite, engine: str) -> list[str]:
        profile = self._profile
        allowed = profile and (sorted(profile.features), sorted(profile.limits.items()))
        names = (code_hash("running"), engine, allowed, suite.name)
        return [Task("test-adapter", {"names": repr((*names, c.name))}).key for c in suite.cases]

    def _prepare(
        self, cases: Iterable[tuple[TestCase, Adapter]], wants: Callable[[str], bool]
    ) -> Iterator[Outcome | _Keyed]:
        waiting = (
            _keyed(trial)
            for case, adapter in cases
            for trial in case.trials(adapter, self._profile, wants)
        )
        while batch := deque(itertools.islice(waiting, _PREPARED_AT_ONCE)):
            if self._reuse:
                self._store.fetch_shared([item.task for item in batch if isinstance(item, _Keyed)])
            while batch:  # each is dropped as it goes, and its case's arrays with the last
                yield batch.popleft()

    def _start(
        self, keyed: Outcome | _Keyed, target: Target | Simulator
    ) -> tuple[Outcome | _Keyed, Future[_Result] | None]:
        if isinstance(keyed, Outcome):
            return keyed, None
        trial = keyed.trial
        if self._reuse and (stored := self._store.find_shared(keyed.task)):
            return self._replayed(trial, stored), None
        try:
            # The simulator can find faults with no expected values.
            if isinstance(target, Simulator):
                return self._record(keyed, simulate_and_compare(trial, target)), None
            loaded = trial.load()
            if not loaded.check and (lacking := trial.lacking()):
                raise lacking
        except TROUBLE as trouble:
            return trial.outcome.ended_by(trouble), None
        return keyed, target.submit(lambda gpu: {"wrong": run_and_compare(loaded, gpu)})

    def _finish(self, keyed: Outcome | _Keyed, run: Future[_Result] | None) -> Outcome:
        if isinstance(keyed, Outcome):
            return keyed
        assert run
        try:
            with keyed.trial.errors_placed():
                return self._record(keyed, run.result())
        except TROUBLE as trouble:
            # Not stored: a time-out or a lost device may not happen again.
            return keyed.trial.outcome.ended_by(trouble)

    def _record(self, keyed: _Keyed, result: _Result) -> Outcome:
        outcome = self._judged(keyed.trial, result)
        if not result["wrong"] and (lacking := keyed.trial.lacking()):
            return outcome.ended_by(lacking)
        subject = (
            f"{outcome.package} {outcome.case} {outcome.variant} ({outcome.adapter['engine']})"
        )
        self._store.record_shared(keyed.task, subject, result)
        return outcome

    def _judged(self, trial: Trial, result: _Result) -> Outcome:
        wrong = result["wrong"]
        outcome = replace(trial.outcome, status="failed" if wrong else "passed", message=wrong)
        if "findings" in result:
            return with_findings(outcome, trial.units(), result, self._db)
        return outcome

    def _replayed(self, trial: Trial, stored: SharedResult[_Result]) -> Outcome:
        origin: Literal["remote", "cache"] = "remote" if stored.remote else "cache"
        return replace(self._judged(trial, stored.value), origin=origin)


def run_and_compare(loaded: Loaded, gpu: Gpu) -> str | None:
    """What is wrong with the outputs, if anything is."""
    outputs = gpu.run(loaded.job, loaded.inputs)
    return loaded.check(outputs) if loaded.check else None


def _keyed(trial: Outcome | Trial) -> Outcome | _Keyed:
    if isinstance(trial, Outcome):
        return trial
    try:
        job, data = trial.hashes()
    except TROUBLE as trouble:
        return trial.outcome.ended_by(trouble)
    adapter = trial.outcome.adapter
    kind = KINDS.get(adapter["engine"])
    library, code = (kind.package, kind.code) if kind else ("numpy", ())
    parts = {
        "the shader": job,
        "the data": data,
        "the adapter": content_hash(json.dumps(adapter).encode()),
        "the engine": f"{adapter['engine']} {package_version(library)}",
        "wgslbuild": code_hash("running", "language/wgsl", *code),
    }
    return _Keyed(trial, Task("test", parts))


def _why_never_stored(trial: Trial) -> Exception | None:
    try:
        return trial.lacking()
    except TROUBLE as trouble:
        return trouble
