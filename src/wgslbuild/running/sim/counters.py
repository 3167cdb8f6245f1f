"""Counts what a kernel costs on a model of one kind of GPU.

The model has subgroups of 32 invocations, buffers that move in 32-byte sectors, and workgroup
memory in 32 banks of 4 bytes. It has no cache. Costs are in rough cycles, good only for ranking.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from wgslbuild.running.sim.findings import Site
from wgslbuild.running.sim.kernel import Kernel
from wgslbuild.running.sim.machine import ALL, Machine
from wgslbuild.running.sim.observer import Observer, Transfer
from wgslbuild.running.sim.values import Array
from wgslbuild.running.sim.variables import CompiledVariable
from wgslbuild.webgpu.program import Program

SUBGROUP = 32
SECTOR = 32
BANKS = 32

_STEP_CYCLES = 1 / 16
_BARRIER_CYCLES = 4


@dataclass
class _Count:
    times: int = 0
    needed: int = 0
    """Bytes, passes over the banks, or busy lanes."""
    spent: int = 0
    """In the same unit."""
    cycles: float = 0
    wasted: float = 0
    """Of the cycles, those that the best pattern would not need."""


class Counters(Observer):
    """Its result has a row for each place and `kind`, with the fields of `_Count`.

    The kinds are `storage`, `workgroup` and `private` accesses, `lanes` for a statement,
    `workgroup-size` for the lanes that a workgroup leaves empty, and `barrier`.
    """

    def __init__(self) -> None:
        self._kernel: Kernel
        self._counts: dict[
            tuple[str, Site, str | None, str | None], tuple[Mapping[str, int], _Count]
        ] = {}
        self._pending: list[Transfer] = []
        """The loads of one swizzle, which a device makes as one."""
        self._machine: Machine

    def command(self, program: Program, index: int) -> None:
        self._flush()
        super().command(program, index)

    def batch(self, m: Machine, kernel: Kernel) -> None:
        self._flush()
        self._kernel, self._machine = kernel, m

    def _add(
        self,
        kind: str,
        site: Site,
        *amounts: float,
        variable: str | None = None,
        access: str | None = None,
    ) -> None:
        _, count = self._counts.setdefault((kind, site, variable, access), (self.where, _Count()))
        for name, amount in zip(vars(count), amounts, strict=True):
            setattr(count, name, getattr(count, name) + amount)

    def block(self, m: Machine, number: int) -> None:
        subgroups, busy = _subgroups(m, m.mask), m.count(m.mask)
        present = np.minimum(SUBGROUP, m.shape[1] - np.arange(0, m.shape[1], SUBGROUP))
        lanes, issued = int((subgroups * present).sum()), int(subgroups.sum())
        total = 0.0
        for site, steps in self._kernel.statements(number):
            total += (each := steps * _STEP_CYCLES / SUBGROUP)
            if steps:
                self._add("lanes", site, issued, busy, lanes, lanes * each, (lanes - busy) * each)
        if empty := issued * SUBGROUP - lanes:
            amounts = issued, lanes, lanes + empty, empty * total, empty * total
            self._add("workgroup-size", self._kernel.size_site, *amounts)

    def barrier(self, m: Machine, space: str, site: Site) -> None:
        subgroups = _subgroups(m, m.mask)
        times, cycles = int(subgroups.any(axis=1).sum()), int(subgroups.sum()) * _BARRIER_CYCLES
        self._add("barrier", site, times, 0, 0, cycles, 0)

    def indexed(self, m: Machine, variable: CompiledVariable, size: int) -> None:
        # It is kept in a buffer, where each word of a subgroup takes four sectors at best.
        times = int(_subgroups(m, m.mask).sum())
        cycles = times * math.ceil(size / 4) * (4 * SUBGROUP // SECTOR)
        amounts = times, 0, cycles * SECTOR, cycles, cycles
        self._add("private", variable.site, *amounts, variable=variable.name)

    def transfer(self, m: Machine, transfer: Transfer) -> None:
        if transfer.memory.variable.space not in ("storage", "workgroup"):
            return
        last = self._pending[-1] if self._pending else None
        swizzle = last and last.site == transfer.site and last.writes == transfer.writes
        if last and not (swizzle and last.accesses[0].tag < transfer.accesses[0].tag):
            self._flush()
        self._pending.append(transfer)

    def _flush(self) -> None:
        if not self._pending:
            return
        m, first, pending, self._pending = self._machine, self._pending[0], self._pending, []
        variable, unit = first.memory.variable, first.memory.variable.unit
        start = first.memory.bound.offset if first.memory.bound else 0
        units = [
            np.where(transfer.mask, (offset + start) // unit + part, -1)
            for transfer in pending
            for offset, _, size in transfer.pieces()
            for part in range(size // unit)
        ]
        requests = _by_subgroup(m, units)
        copies = m.shape[0] * -(-m.shape[1] // SUBGROUP) // len(requests)
        times = np.count_nonzero(requests[:, -1] >= 0)
        if variable.space == "storage":
            used = _distinct(requests).sum(axis=1) * unit
            cycles = _distinct(requests // (SECTOR // unit)).sum()
            least, needed, spent = (-(-used // SECTOR)).sum(), used.sum(), cycles * SECTOR
        else:
            words = requests // (4 // unit)
            rows, columns = _distinct(words).nonzero()
            banks = rows * BANKS + words[rows, columns] % BANKS
            depths = np.bincount(banks, minlength=len(words) * BANKS).reshape(-1, BANKS)
            # A vector fills the banks more than once, which is no conflict.
            needed = least = (-(-depths.sum(axis=1) // BANKS)).sum()
            spent = cycles = depths.max(axis=1).sum()
        amounts = (int(x) * copies for x in (times, needed, spent, cycles, cycles - least))
        access = "write" if first.writes else "read"
        self._add(variable.space, first.site, *amounts, variable=variable.name, access=access)

    def result(self) -> list[dict[str, Any]]:
        self._flush()
        return [
            {
                "kind": kind,
                **where,
                "span": site.span,
                "variable": variable,
                "access": access,
                **vars(count),
            }
            for (kind, site, variable, access), (where, count) in self._counts.items()
            if count.times
        ]


def _subgroups(m: Machine, mask: Array) -> Array:
    """For each workgroup and subgroup, whether any of its invocations is in the mask."""
    starts = np.arange(0, m.shape[1], SUBGROUP)
    if mask is ALL:
        return np.ones((m.shape[0], len(starts)), bool)
    return np.logical_or.reduceat(np.broadcast_to(mask, m.shape), starts, axis=1)


def _by_subgroup(m: Machine, units: list[Array]) -> Array:
    """A sorted row of addresses for each subgroup, or for those of one workgroup if all agree."""
    rows, width = max(len(np.atleast_2d(part)) for part in units), m.shape[1]
    padded = np.full((rows, width + -width % SUBGROUP, len(units)), -1)
    for at, part in enumerate(units):
        padded[:, :width, at] = part
    return np.sort(padded.reshape(-1, SUBGROUP * len(units)), axis=1)


def _distinct(rows: Array) -> Array:
    """A mask of the first of each address in sorted rows. An idle lane's is -1."""
    return np.diff(rows, axis=1, prepend=-1) != 0
