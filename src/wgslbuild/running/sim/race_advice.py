"""Says what would order a race within a workgroup, by running its batch again and watching.

The race tables do not hold when an access was made, since that would slow every run.
"""

import contextlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wgslbuild.running.sim.findings import Finding, KernelError, Site
from wgslbuild.running.sim.launch import Launch
from wgslbuild.running.sim.machine import Log, Machine, Race
from wgslbuild.running.sim.memory import ByteBlock
from wgslbuild.running.sim.observer import Observer, Transfer
from wgslbuild.running.sim.places import Stalled
from wgslbuild.running.sim.values import Array
from wgslbuild.running.sim.variables import CompiledVariable


class _Moment(NamedTuple):
    loops: tuple[tuple[object, int], ...]
    """Each loop that is running, outermost first, and its round."""
    barriers: int
    """How many of the wrong kind have been passed."""


class _Witness(Observer):
    def __init__(self, race: Race, row: int) -> None:
        self._race = race
        self._row = row
        self._now = _Moment((), 0)
        self._seen: dict[int, _Moment] = {}
        """When each side last made its access, since the last barrier of the right kind."""
        self._barrier: Site | None = None
        self._found: tuple[int, int, Site | None] | None = None
        """Which side came first, how many rounds earlier, and a barrier between the two."""

    def loop(self, m: Machine, entering: bool) -> None:
        loops = self._now.loops
        self._now = self._now._replace(loops=(*loops, (object(), 0)) if entering else loops[:-1])

    def round(self, m: Machine) -> None:
        *outer, (loop, count) = self._now.loops
        self._now = self._now._replace(loops=(*outer, (loop, count + 1)))

    def barrier(self, m: Machine, space: str, site: Site) -> None:
        if not np.broadcast_to(m.mask, m.shape)[self._row].any():
            return
        if space == self._race.variable.space:
            self._seen = {}
        else:
            self._barrier, self._now = site, self._now._replace(barriers=self._now.barriers + 1)

    def transfer(self, m: Machine, transfer: Transfer) -> None:
        race = self._race
        for side, (tag, local) in enumerate(race.sides):
            if self._found or transfer.accesses[0].tag != tag:
                continue
            cell, active = (
                np.broadcast_to(x, m.shape)[self._row, local]
                for x in (transfer.cell, transfer.mask)
            )
            if not active or all(cell + access.offset != race.cell for access in transfer.accesses):
                continue
            if then := self._seen.get(1 - side):
                pairs = zip(then.loops, self._now.loops, strict=False)
                rounds = next((b - a for (x, a), (y, b) in pairs if x is y and a != b), 0)
                barrier = self._barrier if then.barriers != self._now.barriers else None
                self._found = 1 - side, rounds, barrier
            self._seen[side] = self._now

    def explained(self, finding: Finding) -> Finding:
        if self._found is None:
            return finding
        (first, rounds, barrier), race = self._found, self._race
        space = race.variable.space
        if rounds:
            when = "the next iteration" if rounds == 1 else "a later iteration"
            earlier, later = race.actions[first], race.actions[1 - first]
            finding = finding._replace(
                message=f"{earlier} `{race.name}`, and then {later} it in {when} of the loop, "
                "with nothing to order them",
                hint=f"put a {space}Barrier() at the end of the loop's body",
            )
        if barrier:
            wrong = f"`{barrier.text}` does not order {space} memory"
            finding = finding._replace(
                hint=f"{wrong}: put a {space}Barrier() beside it",
                related=(*finding.related, (barrier, f"this lies between the two, but {wrong}")),
            )
        return finding


def explain_races(
    launch: Launch,
    snapshot: Mapping[CompiledVariable, ByteBlock],
    batches: Sequence[Array],
    log: Log,
) -> None:
    """Rewrites the findings of `log.races`."""
    for batch in batches:
        witnesses = {
            key: _Witness(race, int(np.searchsorted(batch, race.workgroup)))
            for key, race in log.races.items()
            if race.workgroup in batch
        }
        if not witnesses:
            continue
        m = launch.machine(Log(), batch)
        m.observers = tuple(witnesses.values())
        with contextlib.suppress(KernelError, Stalled):
            launch.kernel.run(m, launch.scratch(snapshot))
        for key, witness in witnesses.items():
            log.findings.rewrite(key, witness.explained)
