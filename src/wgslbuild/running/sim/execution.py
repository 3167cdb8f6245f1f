"""One run of a program, at one subgroup size."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wgslbuild.running.sim import launch as launches
from wgslbuild.running.sim.findings import Finding, KernelError, NotSimulated
from wgslbuild.running.sim.kernel import Kernel
from wgslbuild.running.sim.launch import INVOCATIONS_PER_STEP, Launch
from wgslbuild.running.sim.machine import Grid, Log
from wgslbuild.running.sim.memory import ByteBlock
from wgslbuild.running.sim.observer import Observer
from wgslbuild.running.sim.outcome import Writer, output_findings
from wgslbuild.running.sim.places import Stalled
from wgslbuild.running.sim.races import StorageRaces
from wgslbuild.running.sim.resources import Resources
from wgslbuild.running.sim.values import Array
from wgslbuild.webgpu.program import Blobs, BufferRange, Copy, Dispatch, Program, Submit

STEP_LIMITS_PER_DISPATCH = 8
MAX_INVOCATIONS = 2**26
"""For one dispatch."""
# Running a part of a smaller dispatch would save little.
_SMALLEST_SAMPLED = 4096
_ROUNDING_UP_SEED = 1


class Ran(NamedTuple):
    """How much of a dispatch ran."""

    workgroups: int
    total: int
    steps: int
    stale: bool = False
    """It may have read what an earlier dispatch, which did not run in full, should have written."""
    skipped: str | None = None
    """Why it did not run."""


class _Start(NamedTuple):
    """The state before the first dispatch that uses subgroups."""

    command: int
    blocks: dict[str, ByteBlock]
    writers: dict[str, Writer]


@dataclass
class Plan:
    """What all runs of a program share, so that their outputs can be compared."""

    program: Program
    blobs: Blobs
    step_limit: int
    sample_steps: int | None
    samples: dict[int, list[Array]] = field(default_factory=dict)
    """By command, the batches of each dispatch that the first run considered sampling."""
    start: _Start | None = None
    """Where the runs at other subgroup sizes may begin, if all was well until then."""


class Execution:
    def __init__(
        self,
        plan: Plan,
        kernel: Callable[[int], Kernel],
        subgroup_size: int,
        seed: int | None = None,
        observers: Sequence[Observer] = (),
        reruns: bool = False,
    ) -> None:
        """`kernel` loads a pipeline, and `seed` is for random rounding.

        With `reruns`, a dispatch is run again to explain a race or to try other atomic orders.
        """
        self._plan = plan
        self._program = plan.program
        self._kernel = kernel
        self._subgroup_size = subgroup_size
        self._noise = None if seed is None else np.random.default_rng(seed)
        self._rounds_up = seed == _ROUNDING_UP_SEED
        self._observers = tuple(observers)
        self._reruns = reruns
        self._log = Log()
        self._resources = Resources(plan.program, plan.blobs)
        self.executed: dict[Kernel, set[int]] = {}
        """The numbers of the basic blocks that ran."""
        self.writers: dict[str, Writer] = {}
        self.ran: dict[int, Ran] = {}
        self.stale: set[str] = set()
        """The resources that lack some of what a full run would have written."""

    def run(self) -> None:
        first, start = 0, self._plan.start
        if start and not self._noise:
            first, self.writers = start.command, dict(start.writers)
            self._resources.update({name: block.copy() for name, block in start.blocks.items()})
        with np.errstate(all="raise", under="ignore"):
            for index, command in enumerate(self._program.commands[first:], first):
                self._log.begin(index)
                for observer in self._observers:
                    observer.command(self._program, index)
                if isinstance(command, Dispatch):
                    self._dispatch(index, command)
                elif not isinstance(command, Submit):
                    self._resources.run(command)
                    name = command.target.resource
                    if isinstance(command, Copy) and command.source.resource in self.stale:
                        self.stale.add(name)
                    elif command.target == self._program.whole(name):
                        self.stale.discard(name)

    def _dispatch(self, index: int, dispatch: Dispatch) -> None:
        counts, read, stale = dispatch.workgroups, [], False
        if isinstance(counts, BufferRange):
            stale = counts.resource in self.stale
            x, y, z = self._resources.read(counts).data.view(np.uint32)[:3].tolist()
            counts = x, y, z
        total, skipped = math.prod(counts), None
        written = list(self._program.targets(dispatch))
        try:
            kernel = self._kernel(dispatch.pipeline)
            if self._reruns and kernel.subgroup_uses:
                self._save_start(index)
            bound = launches.bindings(self._program, kernel, dispatch)
            read = [at for variable, at in bound.items() if variable.is_read or kernel.atomics]
            written = [at for variable, at in bound.items() if variable.first_store]
            grid, limit = Grid(counts, kernel.size), self._plan.step_limit
            size, samplers = self._subgroup_size, dispatch.samplers
            launch = Launch(kernel, grid, bound, self._resources, size, limit, samplers)
            done, steps = self._launch(index, launch)
        except (NotSimulated, KernelError) as error:
            if isinstance(error, KernelError):
                error.finding = error.finding._replace(command=index)
            if self._plan.sample_steps is None:
                raise
            done, steps, skipped = 0, 0, str(error)
        stale |= not self.stale.isdisjoint(at.resource for at in read)
        self.ran[index] = Ran(done, total, steps, stale, skipped)
        if stale or done < total:
            for target in written:
                self.stale.add(target.resource)
                self._resources[target.resource].unwritten = None

    def _save_start(self, index: int) -> None:
        earlier = self.executed
        if not earlier or any(kernel.subgroup_uses for kernel in earlier):
            return
        if not (self.stale or self._log.findings or self._log.suspects):
            written = self._program.written & self._resources.keys()
            blocks = {name: self._resources[name].copy() for name in written}
            self._plan.start = _Start(index, blocks, dict(self.writers))

    def _launch(self, index: int, launch: Launch) -> tuple[int, int]:
        """Returns how many workgroups ran, and in how many steps."""
        kernel, log = launch.kernel, self._log
        for variable, bound in launch.bound.items():
            self._resources[bound.resource].drop_empty_shadows()
            known = bound.resource in self.writers
            if variable.first_store or (variable.space != "uniform" and not known):
                self.writers[bound.resource] = Writer(variable, bound.offset, bound.size, index)
        snapshot = launch.snapshot() if self._reruns or kernel.atomics else {}
        observers, conflicts = self._observers, None
        if self._reruns and kernel.atomics:
            from wgslbuild.running.sim.atomic_order import Conflicts

            observers += (conflicts := Conflicts(kernel),)
        try:
            batches, costs = self._run_batches(index, launch, kernel.batch_workgroups, observers)
        except Stalled:
            for variable, block in snapshot.items():
                self._resources.write(launch.bound[variable], block)
            batches, costs = self._run_batches(index, launch, 1, observers)
        # Another run that takes much longer has gone astray.
        again = launch._replace(
            step_limit=min(launch.step_limit, 8 * max(costs, default=0) + 2**14)
        )
        if self._reruns and log.races:
            from wgslbuild.running.sim.race_advice import explain_races

            explain_races(again, snapshot, batches, log)
        if conflicts and not log.raced:
            conflicts.try_other_orders(again, snapshot, batches, log)
        return sum(map(len, batches)), sum(costs)

    def _run_batches(
        self, index: int, launch: Launch, per_batch: int, observers: tuple[Observer, ...]
    ) -> tuple[list[Array], list[int]]:
        """Returns the batches that ran, and the steps that each took."""
        buffers = launch.bind({}, races=True)
        tables = [m.races for m in buffers.values() if isinstance(m.races, StorageRaces)]
        batches: list[Array] = []
        costs: list[int] = []
        total = left = math.prod(launch.grid.workgroups)
        try:
            for batch in self._batches(index, launch, per_batch, costs):
                m = launch.machine(self._log, batch)
                m.executed = self.executed.setdefault(launch.kernel, set())
                m.noise, m.rounds_up, m.observers = self._noise, self._rounds_up, observers
                launch.kernel.run(m, buffers)
                left -= len(batch)
                for races in tables:
                    races.end_batch(m, last=not left)
                batches.append(batch)
                costs.append(m.steps * launch.weight(len(batch)))
                if self._plan.sample_steps is None:
                    self._refuse_if_long(sum(costs) * total // (total - left))
        finally:
            for memory in buffers.values():
                # Break the reference cycle: the race tables are too large to wait for the GC.
                memory.races = None
        return batches, costs

    def _batches(
        self, index: int, launch: Launch, per_batch: int, costs: Sequence[int]
    ) -> Iterator[Array]:
        """`costs` grows by the steps of each batch, once that has run."""
        total, width = math.prod(launch.grid.workgroups), math.prod(launch.grid.size)
        budget, samples = self._plan.sample_steps, self._plan.samples
        if budget is None:
            refuse_invocations(total * width)
        # Workgroups that run singly may be waiting for those before them.
        waiting = per_batch == 1 and launch.kernel.atomics
        if budget is None or total * width <= _SMALLEST_SAMPLED or waiting:
            for batch in launches.in_batches(range(total), per_batch):
                yield batch
                if budget and sum(costs) > budget:
                    return
            return
        if index not in samples:
            edges = launches.edges(launch.grid.workgroups)
            yield from (first := list(launches.in_batches(edges, per_batch)))
            operations = costs[-1] / launch.weight(len(first[-1]))
            each = operations * (width / INVOCATIONS_PER_STEP + 1 / per_batch)
            others = launches.sample(total, max(0, int((budget - sum(costs)) / each)), edges)
            samples[index] = [*first, *launches.in_batches(others, per_batch)]
        yield from samples[index][len(costs) :]

    def _refuse_if_long(self, expected: int) -> None:
        if expected > (limit := self._plan.step_limit * STEP_LIMITS_PER_DISPATCH):
            raise NotSimulated(
                f"too large to simulate: it would take about {expected:,} steps, "
                f"and the limit is {limit:,}"
            )

    def outputs(self) -> dict[str, bytes]:
        return {name: self._resources[name].data.tobytes() for name in self._program.outputs}

    def findings(self) -> dict[Hashable, Finding]:
        last = next((kernel.site for kernel in reversed(self.executed)), None)
        outputs = {name: self._resources[name] for name in self._program.outputs}
        return output_findings(self._program, self._log, outputs, self.writers, last)


def refuse_invocations(count: int) -> None:
    if count > MAX_INVOCATIONS:
        problem = f"{count:,} invocations, and the limit is {MAX_INVOCATIONS:,}"
        raise NotSimulated(f"too large to simulate: {problem}")
