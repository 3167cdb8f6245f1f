"""Replays a recording on the chosen engines, and simulates a sample of its dispatches."""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from wgslbuild.building.engines.engine import KINDS
from wgslbuild.running.capture.checking import sampling
from wgslbuild.running.capture.checking.comparing import compare
from wgslbuild.running.capture.checking.replay import Replay
from wgslbuild.running.capture.checking.simulation import DISPATCH_STEPS, Simulated, simulate_launch
from wgslbuild.running.capture.contents import Flow, Known, computed, is_known, known_part
from wgslbuild.running.capture.folder import Folder
from wgslbuild.running.capture.programs import parts_of
from wgslbuild.running.capture.steps import Kernel, Launch, RecordedModule, Recording
from wgslbuild.running.cases.captured import leaves_results_open
from wgslbuild.running.executors.executor import Executor
from wgslbuild.running.executors.pool import Engines
from wgslbuild.running.executors.protocol import SIMULATOR, DeviceFault
from wgslbuild.running.testing.findings import finding_to_json

_KERNEL_STEPS = 3 * DISPATCH_STEPS
_REPLAY_STEPS = 20 * DISPATCH_STEPS
"""For dispatches that the simulator runs only because no adapter gave their outputs."""
_COMPARED_BYTES = 512 * 2**20
_NOT_REPLAYED = "an earlier dispatch that is too large to simulate, and that no adapter ran"


class Record(TypedDict):
    """All that the engines found, as it is cached. Dispatches are named by their numbers."""

    simulated: list[tuple[int, int, int]]
    """Each with how many of its workgroups ran, and how many it has."""
    not_simulated: list[tuple[int, str, int]]
    """For each reason: the first dispatch, the reason, and how many it applies to."""
    findings: list[tuple[int, dict[str, Any]]]
    host_types: list[tuple[int, dict[str, Any]]]
    compared: dict[str, list[int]]
    """By engine, the indices of the downloads that it reproduced or failed to."""
    mismatches: list[tuple[str, int, int, int, str]]
    """The engine, then as in `Compared`."""
    troubles: list[tuple[str, str]]
    """An engine that failed, and how. Such a record is not cached."""


class Runner:
    def __init__(
        self,
        recording: Recording,
        flow: Flow,
        folder: Folder,
        refused: Mapping[str, Sequence[RecordedModule]],
        scale: float,
    ) -> None:
        """`refused` has the modules that each engine cannot compile. `scale` is for the budgets."""
        self._recording, self._flow, self._folder = recording, flow, folder
        self._refused, self._scale = refused, scale
        invalid = set(refused.get(SIMULATOR, ()))
        self._impossible = flow.blocked(
            lambda launch: (
                "a module that does not compile" if launch.kernel.module in invalid else None
            )
        )
        possible = [launch for launch in flow.inputs if launch not in self._impossible]
        self._chosen, self._left_out = sampling.choose(flow, folder, possible, scale)
        self._candidates = [launch for some in self._chosen.values() for launch in some]
        totals = itertools.accumulate(download.source.size for download, _ in flow.downloads)
        pairs = zip(flow.downloads, totals, strict=True)
        self._compared = [contents for (_, contents), total in pairs if total <= _COMPARED_BYTES]
        self._known: Known = {}
        self._blocked: dict[Launch, str] = {}
        self._simulated: dict[Launch, Simulated] = {}
        self._troubles: list[tuple[str, str]] = []
        self.may_differ_later = False
        """It lacked an adapter that the cache's key knows nothing of."""

    def run(self, engines: Engines, on_progress: Callable[[tuple[int, int]], None]) -> Record:
        replayed = {
            name: self._replay(engines, name, True) for name in KINDS if name in engines.adapters
        }
        simulator = engines.pools[SIMULATOR]
        replayed[SIMULATOR] = simulator.submit(self._replay_the_rest).result()
        if list(engines.pools) == [SIMULATOR] and not all(map(self._is_ready, self._candidates)):
            # An adapter is not asked for its verdict, but only it can give these their inputs.
            with contextlib.closing(Engines(list(KINDS), None, simulator.first.timeout)) as spare:
                self.may_differ_later = not spare.adapters
                for name in spare.adapters:
                    self._replay(spare, name, False)
        futures = [
            simulator.submit(functools.partial(self._simulate_kernel, launches))
            for launches in self._chosen.values()
        ]
        for done, future in enumerate(futures, 1):
            future.result()
            on_progress((done, len(futures)))
        return self._record(replayed)

    def _is_ready(self, launch: Launch) -> bool:
        return is_known(self._flow.inputs[launch], self._known)

    def _replay(self, engines: Engines, name: str, with_downloads: bool) -> Known:
        wanted = list(self._compared) if with_downloads else []
        for launch in self._candidates:
            wanted += [] if self._is_ready(launch) else self._flow.inputs[launch]
        executor = engines.pools[name].first
        replay = Replay(self._recording, self._flow, executor, self._refused.get(name, ()))
        known: Known = {}
        try:
            known = replay.run(parts_of(computed(wanted)), self._folder)
        except DeviceFault as fault:
            self._troubles.append((name, str(fault)))
        executor.close()  # it holds a copy of all the data
        self._blocked = replay.blocked | self._blocked
        self._known.update(
            (output, part)
            for output, part in known.items()
            if len(part[1]) > len(self._known.get(output, (0, b""))[1])
        )
        return known

    def _replay_the_rest(self, executor: Executor) -> Known:
        """The simulator computes what no adapter did, for as long as it can afford to."""
        flow = self._flow
        wanted = list(self._compared)
        wanted += (contents for launch in self._candidates for contents in flow.inputs[launch])
        missing = {
            o.launch for o, piece in computed(wanted) if known_part(piece, self._known) is None
        }
        for launch in reversed(flow.inputs):
            if launch in missing:
                pieces = computed(flow.inputs[launch])
                missing.update(o.launch for o, p in pieces if known_part(p, self._known) is None)
        own: Known = {}
        allowance = _REPLAY_STEPS * self._scale
        for launch in sorted(missing - self._impossible.keys(), key=lambda one: one.number):
            if allowance > 0 and self._is_ready(launch):
                outputs = self._simulate(executor, launch)
                own |= outputs
                self._known |= outputs
                allowance -= self._simulated[launch].cost
        return own

    def _simulate_kernel(self, launches: list[Launch], executor: Executor) -> None:
        allowance = _KERNEL_STEPS * self._scale
        for launch in launches:
            if launch in self._simulated or allowance <= 0:
                continue
            if self._is_ready(launch):
                self._simulate(executor, launch)
                is_hopeless = self._simulated[launch].skipped
                allowance -= (
                    DISPATCH_STEPS * self._scale if is_hopeless else self._simulated[launch].cost
                )
            else:
                causes = (self._blocked.get(other) for other in self._flow.producers(launch))
                cause = next(filter(None, causes), None)
                self._left_out[launch] = f"given data that depends on {_NOT_REPLAYED}"
                if cause:
                    self._left_out[launch] = f"given data that could not be replayed: {cause}"

    def _simulate(self, executor: Executor, launch: Launch) -> Known:
        self._simulated[launch], outputs = simulate_launch(
            executor, launch, self._flow, self._folder, self._known, self._scale
        )
        return outputs

    def _record(self, replayed: dict[str, Known]) -> Record:
        ran = sorted(self._simulated.items(), key=lambda pair: pair[0].number)
        reasons = dict(self._recording.left_out)
        reasons |= {launch.number: why for launch, why in self._left_out.items()}
        reasons |= {one.number: f"dependent on {why}" for one, why in self._impossible.items()}
        for launch, result in ran:
            reasons[launch.number] = result.skipped or ""
        firsts = {why: number for number, why in sorted(reasons.items(), reverse=True)}
        counts = Counter(filter(None, reasons.values()))
        unordered: set[Kernel] = {
            launch.kernel for launch, r in ran if any(map(leaves_results_open, r.findings))
        }
        record: Record = {
            "simulated": [(one.number, *r.workgroups) for one, r in ran if not r.skipped],
            "not_simulated": [(firsts[why], why, count) for why, count in counts.most_common()],
            "findings": [
                (launch.number, finding_to_json(finding, [launch.kernel.module.shader.text]))
                for launch, result in ran
                for finding in result.findings
            ],
            "host_types": [(one.number, found) for one, r in ran for found in r.host_types],
            "compared": {},
            "mismatches": [],
            "troubles": self._troubles + [(SIMULATOR, r.crash) for _, r in ran if r.crash][:1],
        }
        for engine, known in replayed.items():
            compared = compare(self._recording, self._flow, self._folder, engine, known, unordered)
            record["compared"][engine] = sorted(compared.downloads)
            record["mismatches"] += ((engine, *mismatch) for mismatch in compared.mismatches)
        return record
