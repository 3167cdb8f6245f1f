"""Runs the trials of cases on a set of engines, or finds their results in the cache."""

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from wgslbuild.base.diagnostics import InputError
from wgslbuild.building.checks.accepted import set_aside_accepted
from wgslbuild.building.units.shader import shader_of
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.db.store import Task
from wgslbuild.inputs.project.options import Options
from wgslbuild.running.cases.case import TROUBLE, Case, Expected, Trial, Wants, placed
from wgslbuild.running.cases.comparison import failed_checks, wrong_outputs
from wgslbuild.running.cases.eligibility import planning_device
from wgslbuild.running.executors.executor import Executor
from wgslbuild.running.executors.pool import Engines
from wgslbuild.running.executors.protocol import SIMULATOR, Adapter, Skip, oversize
from wgslbuild.running.sim.findings import Finding, KernelError
from wgslbuild.running.testing import stored
from wgslbuild.running.testing.findings import finding_from_json, finding_to_json, place_finding
from wgslbuild.running.testing.judge import Rules
from wgslbuild.running.testing.last_write import last_write
from wgslbuild.running.testing.outputs import Output, difference
from wgslbuild.running.testing.results import Result
from wgslbuild.running.testing.validation import Validator
from wgslbuild.webgpu.device import Device, unmet

if TYPE_CHECKING:
    from wgslbuild.running.testing.debugger import Debugger

# Trials hold their arrays, so only so many are made ahead of the engines.
_ROWS_AHEAD = 128
_BYTES_AHEAD = 16 * 2**20
_BUDGET_BESIDE_ADAPTER = 0.125
# With one of these findings, engines are bound to differ, and the finding says why.
_UNORDERED = ("race", "atomic-order", "subgroup-size")

_Record = dict[str, Any]
"""A result as it is cached. Its findings are placed in the WGSL, which an edit may not change."""


@dataclass
class Step:
    """One trial on one engine. With no `trial`, its `result` is final."""

    result: Result
    trial: Trial | None = None
    task: Task | None = None
    future: Future[tuple[_Record, dict[str, Output]]] | None = None
    expected: Expected = Expected()  # noqa: RUF009


Row = list[Step]
"""The steps of one case and variant, one for each engine."""


class Session:
    """Runs trials and reads their results. Closing it closes its engines.

    With a `debugger` or `keep_outputs`, the cache is not used. `command` is what runs the cases,
    if that is not `test`.
    """

    def __init__(
        self,
        workspace: Workspace,
        engines: Engines,
        *,
        reuse: bool = True,
        keep_outputs: bool = False,
        debugger: "Debugger | None" = None,
        command: Sequence[str] | None = None,
        validator: Validator | None = None,
    ) -> None:
        self.engines = engines
        self.workspace = workspace
        self._store = workspace.db.store
        self.debugger = debugger
        self._command = command
        self._keep_outputs = keep_outputs
        self._is_cached = not (keep_outputs or debugger)
        self._reuse = reuse
        self.validator = validator or Validator(workspace)

    def close(self) -> None:
        self.engines.close()
        self.validator.close()

    @property
    def rules(self) -> Rules:
        is_chosen = list(self.engines.pools) == [SIMULATOR]
        findings_fail = is_chosen or self.workspace.project.config.findings_fail
        return Rules(findings_fail, has_adapter=bool(self.engines.adapters.keys() - {SIMULATOR}))

    def results(
        self,
        cases: Iterable[Case],
        wants: Wants = lambda _: True,
        engines: Sequence[str] | None = None,
    ) -> Iterator[Result]:
        """Each engine's result for each case and each variant that `wants` takes, in order."""
        adapters = {n: a for n, a in self.engines.adapters.items() if n in (engines or [n])}
        rows = (row for case in cases for row in self.rows(case, wants, adapters))
        started: deque[Row] = deque()
        for row in self._looked_up(rows) if adapters else ():
            steps: Row = []
            for step in row:  # the simulator's comes last
                runs = (s.result.status != "skipped" for s in steps)
                steps.append(self._start(step, any(runs)))
            started.append(steps)
            while started and (
                all(step.future is None or step.future.done() for step in started[0])
                or (len(started) > self.engines.size and _is_full(started))
            ):
                yield from self._finish_row(started.popleft())
        while started:
            yield from self._finish_row(started.popleft())

    def recall(self, cases: Sequence[Case], wants: Wants, engine: str) -> list[Result] | None:
        """The results on another machine's adapter, if the shared cache has them all.

        The cases are planned for that adapter here, so a changed shader or case is a miss.
        """
        adapters = stored.announced(self._store, cases, engine, self.engines.profile)
        if not (adapters and self._reuse):
            return None
        pairs, results = zip(cases, adapters, strict=True), []
        rows = (row for case, adapter in pairs for row in self.rows(case, wants, {engine: adapter}))
        for (step,) in self._looked_up(rows):
            result = self._cached(step) or _never_stored(step)
            if result is None:
                return None
            results.append(replace(result, origin="remote") if result.origin == "ran" else result)
        return results

    def rows(self, case: Case, wants: Wants, adapters: Mapping[str, Adapter]) -> Iterator[Row]:
        """The case's trials, with those that a device cannot run already skipped."""
        profile = self.engines.profile
        devices = {name: planning_device(adapter, profile) for name, adapter in adapters.items()}
        for variant, trials, entry, printed in case.attempts(devices, wants):
            blank = {e: Result(case, adapters[e], variant, entry, printed=printed) for e in trials}
            yield [self._step(blank[e], trial, devices[e]) for e, trial in trials.items()]

    def _step(self, result: Result, trial: Trial | Exception, device: Device) -> Step:
        if isinstance(trial, Exception):
            return Step(result.ended_by(trial))
        result = replace(result, remarks=trial.remarks, has_expected_values=trial.key is not None)
        if lacking := unmet(trial.needs, device):
            return Step(result.skipped(f"the kernel {lacking}", expected=True))
        has_limits = self.engines.profile or not result.is_simulated
        if has_limits and (reason := oversize(trial.program.sizes, device)):
            return Step(result.skipped(reason))
        task = stored.task_of(trial, result.adapter) if self._is_cached else None
        return Step(result, trial, task)

    def _looked_up(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Passes the rows on, after asking any remote cache about many of them in one request."""
        for first in rows:
            batch = [first]
            if self._reuse and self._store.remote:
                while not _is_full(batch) and (row := next(rows, None)):
                    batch.append(row)
                self._store.fetch_shared([step.task for row in batch for step in row if step.task])
            yield from batch

    def _cached(self, step: Step) -> Result | None:
        if not (step.trial and step.task and self._reuse):
            return None
        if (found := self._store.find_shared(step.task)) is None:
            return None
        result = self._read(step.result, step.trial, found.value)
        return replace(result, origin="remote" if found.remote else "cache")

    def _start(self, step: Step, beside_adapter: bool) -> Step:
        result, trial = step.result, step.trial
        if trial is None:
            return step
        if cached := self._cached(step):
            return Step(cached)
        options: dict[str, Any] = {}
        try:
            checks, lacking = expected = trial.expected()
            if result.is_simulated:  # it can find faults with no expected values
                self.validator.validate([trial.units[m.code] for m in trial.program.modules])
                observe = self.debugger and self.debugger.observe(trial)
                share = _BUDGET_BESIDE_ADAPTER if beside_adapter and not observe else 1
                options = {"budget": share * self.workspace.options.timeout / Options.timeout}
                options["observe"] = observe
            elif lacking and not checks:
                raise lacking
        except TROUBLE as trouble:
            return Step(result.ended_by(trouble))

        def execute(executor: Executor) -> tuple[_Record, dict[str, Output]]:
            program, texts = trial.marked(checks), list(trial.units)
            execution = executor.run(program, trial.blobs, options)
            record: _Record = {"wrong": wrong_outputs(program, execution.outputs, checks)}
            if result.is_simulated:
                record["findings"] = [finding_to_json(f, texts) for f in execution.findings]
                record["lines"] = [sorted(execution.lines.get(text, ())) for text in texts]
                record["observed"] = execution.observed
            if result.is_simulated and record["wrong"]:
                check, index, _ = next(failed_checks(program, execution.outputs, checks))
                watch = {"last_writer": (check.resource, int(check.field.offsets()[index]))}
                again = options | {"observe": watch}
                with contextlib.suppress(Skip, KernelError):  # the numbers are wrong all the same
                    record |= executor.run(program, trial.blobs, again).observed
            return record, {
                name: Output(execution.outputs[name], fields, program.resources[name].pattern)
                for name, fields in trial.fields.items()
                if not step.task  # a cached result has none either
            }

        future = self.engines.pools[result.engine].submit(execute)
        return replace(step, future=future, expected=expected)

    def _finish_row(self, row: Row) -> Iterator[Result]:
        results = [self._finish(step) for step in row]
        is_unordered = any(f.code in _UNORDERED for result in results for f in result.findings)
        first = next((result for result in results if result.outputs), None)
        written = next(filter(None, (result.last_write for result in results)), None)
        for step, result in zip(row, results, strict=True):
            if written and result.failure == "numbers":
                result = replace(result, last_write=written)
            if self.debugger:
                self.debugger.saw(result, step.trial)
            is_later = first and first.engine != result.engine and result.outputs
            if step.trial and first and is_later and not is_unordered:
                checked = {check.resource for check in step.expected.checks}
                fields = {n: f for n, f in step.trial.fields.items() if n not in checked}
                runs = {r.engine: {n: r.outputs[n].data for n in fields} for r in (first, result)}
                found = difference(replace(step.trial, fields=fields), runs)
                result = replace(result, difference=found)
            yield result if self._keep_outputs else replace(result, outputs={})

    def _finish(self, step: Step) -> Result:
        result, trial, db = step.result, step.trial, self.workspace.db
        if trial is None or step.future is None:
            return result
        try:
            record, outputs = step.future.result()
        except KernelError as error:
            fault = place_finding(error.finding, [shader_of(db, u) for u in trial.units.values()])
            if fault.code == "wgsl":  # a compiler has accepted it, so the simulator is lacking
                return result.skipped(f"{fault.file}:{fault.line}: {fault.message}")
            return self._with_findings(result.ended_by(InputError.of([fault])), trial, error.proven)
        except TROUBLE as trouble:  # not stored: a time-out or a lost device may not recur
            return result.ended_by(placed(trouble, db, trial.units))
        result = replace(self._read(result, trial, record), outputs=outputs)
        if step.expected.lacking and not record["wrong"]:
            return result.ended_by(step.expected.lacking)
        if step.task:
            subject = f"{result.case.suite} {result.case.name} {result.variant} ({result.engine})"
            self._store.record_shared(step.task, subject, record)
        return result

    def _read(self, result: Result, trial: Trial, record: _Record) -> Result:
        if wrong := record["wrong"]:
            result = replace(result, status="failed", failure="numbers", message=wrong)
        if seen := record.get("last_writer"):
            written = last_write(self.workspace, result, trial, seen, self._command)
            result = replace(result, last_write=written)
        if "findings" not in record:
            return result
        executed = list(zip(trial.units.values(), record["lines"], strict=True))
        result = replace(result, executed=executed, observed=record["observed"])
        found = [finding_from_json(data, list(trial.units)) for data in record["findings"]]
        return self._with_findings(result, trial, found)

    def _with_findings(self, result: Result, trial: Trial, found: Sequence[Finding]) -> Result:
        db, findings = self.workspace.db, []
        shaders = [shader_of(db, unit) for unit in trial.units.values()] if found else []
        for finding in (place_finding(one, shaders) for one in found):
            if result.entry:  # its variants are kernels, and the report merges what those share
                params = {"case": result.case.name, **(finding.params or {})}
                finding = replace(finding, params=params)
            elif result.variant:
                params = {"case": result.case.name, "variant": result.variant}
                finding = replace(finding, variant=result.variant, params=params)
            findings.append(finding)
        remaining = findings and set_aside_accepted(db, self.workspace.project, findings)[0]
        faults = sorted({fault.code for fault in remaining if fault.severity == "error"})
        return replace(result, findings=findings, faults=faults)


def _never_stored(step: Step) -> Result | None:
    """The result that any machine with the step's adapter would give, and not store."""
    if step.trial is None:
        return step.result
    try:
        lacking = step.trial.expected().lacking
    except TROUBLE as trouble:
        return step.result.ended_by(trouble)
    if step.task is None:
        return step.result.skipped("it has no expected values, so it is never cached", True)
    return step.result.ended_by(lacking) if lacking else None


def _is_full(rows: Sequence[Row]) -> bool:
    trials = {id(step.trial): step.trial for row in rows for step in row if step.trial}
    size = sum(sum(trial.program.sizes.values()) for trial in trials.values())
    return len(rows) >= _ROWS_AHEAD or size > _BYTES_AHEAD
