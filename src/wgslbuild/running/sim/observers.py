"""The observers that `simulate` can be asked for. Each key of `observe` is one of `observed`.

| Key | Its value | Its result |
| --- | --- | --- |
| `touched` | names of resources | see `Touched` |
| `last_writer` | a resource's name and a byte offset | see `LastWriter` |
| `prints` | `lines` (pairs of a module's index and a line), `invocation` | see `printing.py` |
| `counters` | anything | see `counters.py` |

A result gives a place as the indices of a `command` and its `module`, and the `span` in that.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from wgslbuild.running.sim.counters import Counters
from wgslbuild.running.sim.findings import Site
from wgslbuild.running.sim.machine import Machine
from wgslbuild.running.sim.observer import Observer, Transfer, width
from wgslbuild.running.sim.printing import Printer
from wgslbuild.running.sim.values import Array
from wgslbuild.webgpu.program import BufferRange, Clear, Copy, Program, Write

_MOST_RANGES = 1024


def make_observers(observe: Mapping[str, Any]) -> dict[str, Observer]:
    observers: dict[str, Observer] = {}
    if "touched" in observe:
        observers["touched"] = Touched(observe["touched"])
    if "last_writer" in observe:
        observers["last_writer"] = LastWriter(*observe["last_writer"])
    if "prints" in observe:
        observers["prints"] = Printer(observe["prints"]["invocation"])
    if "counters" in observe:
        observers["counters"] = Counters()
    return observers


class Touched(Observer):
    """For each dispatch, variable, scalar type and direction, which bytes it really accessed.

    `bytes` counts them all. `ranges` has the first 1,024 runs, as offsets in the resource.
    """

    def __init__(self, resources: Collection[str]) -> None:
        self._resources = frozenset(resources)
        self._flags: dict[tuple[str, str, bool], tuple[Array, BufferRange, Site]] = {}
        self._found: list[dict[str, Any]] = []

    def command(self, program: Program, index: int) -> None:
        self._collect()
        super().command(program, index)

    def transfer(self, m: Machine, transfer: Transfer) -> None:
        bound, variable = transfer.memory.bound, transfer.memory.variable
        if bound is None or bound.resource not in self._resources:
            return
        for offset, scalar, size in transfer.pieces():
            key, unit = (variable.name, scalar, transfer.writes), width(scalar)
            if key not in self._flags:
                self._flags[key] = np.zeros(bound.size // unit, bool), bound, transfer.site
            indices, mask = np.broadcast_arrays(offset // unit, transfer.mask)
            indices = indices[mask]
            for component in range(size // unit):
                self._flags[key][0][indices + component] = True

    def _collect(self) -> None:
        for (name, scalar, writes), (flags, bound, site) in self._flags.items():
            changes = np.flatnonzero(np.diff(flags, prepend=False, append=False))
            ranges = changes[: 2 * _MOST_RANGES].reshape(-1, 2) * width(scalar) + bound.offset
            if len(ranges):
                self._found.append(
                    {
                        **self.where,
                        "span": site.span,
                        "resource": bound.resource,
                        "variable": name,
                        "scalar": scalar,
                        "access": "write" if writes else "read",
                        "bytes": int(np.count_nonzero(flags)) * width(scalar),
                        "ranges": ranges.tolist(),
                    }
                )
        self._flags = {}

    def result(self) -> list[dict[str, Any]]:
        self._collect()
        return self._found


class LastWriter(Observer):
    """The store, and the global id of the invocation, that last wrote one byte, or `None`."""

    def __init__(self, resource: str, offset: int) -> None:
        self._resource = resource
        self._offset = offset
        self._found: dict[str, Any] | None = None

    def _within(self, bound: BufferRange | None) -> bool:
        if bound is None or bound.resource != self._resource:
            return False
        return 0 <= self._offset - bound.offset < bound.size

    def command(self, program: Program, index: int) -> None:
        super().command(program, index)
        command = program.commands[index]
        if isinstance(command, Write | Copy | Clear) and self._within(command.target):
            self._found = None

    def transfer(self, m: Machine, transfer: Transfer) -> None:
        bound = transfer.memory.bound
        if not (bound and transfer.writes and self._within(bound)):
            return
        wanted = self._offset - bound.offset
        for offset, _, size in transfer.pieces():
            covers = transfer.mask & (offset <= wanted) & (wanted < offset + size)
            if len(lanes := np.flatnonzero(np.broadcast_to(covers, m.shape))):
                row, local = divmod(int(lanes[-1]), m.shape[1])
                invocation = m.grid.invocation(int(m.workgroups[row]), local)
                self._found = {
                    **self.where,
                    "span": transfer.site.span,
                    "element": transfer.memory.variable.describe(wanted)[0],
                    "invocation": list(m.grid.global_id(invocation)),
                }

    def result(self) -> dict[str, Any] | None:
        return self._found
