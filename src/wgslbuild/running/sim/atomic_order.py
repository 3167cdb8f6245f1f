"""Finds results that depend on the order of atomic operations, by running other legal orders.

The usual run has all invocations in lockstep. If it meets operations that do not commute, the
dispatch is run twice more. Each workgroup is then split into two parts, which take turns to run
from one barrier to the next, and the workgroups run in rising order and in falling order.

Some operations are meant to come in any order: see `Atomic.any_order`. What they reach is excused.
"""

import contextlib
import math
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from wgslbuild.running.sim.findings import Finding, KernelError, Site
from wgslbuild.running.sim.kernel import Kernel
from wgslbuild.running.sim.launch import Buffers, Launch
from wgslbuild.running.sim.machine import Log, Machine
from wgslbuild.running.sim.memory import ByteBlock, Memory
from wgslbuild.running.sim.observer import Observer, Transfer
from wgslbuild.running.sim.places import Atomic, Stalled
from wgslbuild.running.sim.values import Array
from wgslbuild.running.sim.variables import CompiledVariable, occupied

_Pair = tuple[Atomic, Atomic]


class Conflicts(Observer):
    """Collects the pairs of operations on one variable that do not commute."""

    def __init__(self, kernel: Kernel) -> None:
        self._atomics = {atomic.site: atomic for atomic in kernel.atomics}
        self._retried = {atomic.variable for atomic in kernel.atomics if atomic.retries}
        self._unordered: dict[Atomic, None] = {}
        self._pairs: dict[_Pair, None] = {}

    def transfer(self, m: Machine, transfer: Transfer) -> None:
        new = self._atomics.get(transfer.site)
        if new is None or new in self._unordered or new.variable in self._retried:
            return
        self._unordered[new] = None
        for old in self._unordered:
            commute = old.commutes is not None and old.commutes == new.commutes
            if old.variable is new.variable and not commute:
                self._pairs[old, new] = None

    def barrier(self, m: Machine, space: str, site: Site) -> None:
        # A barrier does not order the other workgroups' operations on a buffer.
        if space == "workgroup" or math.prod(m.grid.workgroups) == 1:
            self._unordered = {a: None for a in self._unordered if a.variable.space != space}

    def batch(self, m: Machine, kernel: Kernel) -> None:
        self._unordered = {a: None for a in self._unordered if a.variable.space == "storage"}

    def try_other_orders(
        self,
        launch: Launch,
        snapshot: Mapping[CompiledVariable, ByteBlock],
        batches: Sequence[Array],
        log: Log,
    ) -> None:
        """Adds a finding to `log` if a buffer comes out differently."""
        if not self._pairs or not batches:
            return
        if any(first.variable.space == "storage" for first, _ in self._pairs):
            batches = _ends_apart(batches)
        for backwards in (True, False):
            buffers, other = launch.scratch(snapshot), Log()
            other.traces_atomics = True
            # A kernel that waits for other invocations may never end in this order.
            with contextlib.suppress(KernelError, Stalled):
                for batch in reversed(batches) if backwards else batches:
                    _run_in_parts(launch, other, batch, buffers, backwards)
                for variable in snapshot:
                    if finding := self._difference(launch, buffers[variable.slot], other):
                        log.findings.add((finding.code, finding.site), 1, lambda f=finding: f)  # type: ignore[misc]
                        return

    def _difference(self, launch: Launch, memory: Memory, log: Log) -> Finding | None:
        variable, origins = memory.variable, memory.block.origins
        usual, other = launch.resources.read(launch.bound[variable]).data, memory.block.data
        if np.array_equal(usual, other) or variable in self._retried:
            return None
        faults = set() if origins is None else log.tracer.faults(origins)
        faults |= {fault for fault, guarded in log.guards.items() if guarded is variable}
        sources = [fault for fault in faults if isinstance(fault, Atomic)]
        if any(source.any_order or source.variable in self._retried for source in sources):
            return None
        tickets = any(source.name in ("atomicAdd", "atomicSub") for source in sources)
        if tickets and np.array_equal(np.sort(usual.view("u4")), np.sort(other.view("u4"))):
            return None
        involved = {variable, *(source.variable for source in sources)}
        first, second = min(
            self._pairs, key=lambda p: (p[0].variable not in involved, p[0] == p[1])
        )
        offset = int((usual != other).argmax())
        place, element = variable.describe(offset)
        values = [_number(variable, data, offset) for data in (usual, other)]
        message = (
            f"`{place}` is {values[0]} or {values[1]}, depending on the order of atomic operations "
            f"on `{second.variable.name}` that nothing orders"
        )
        related = ((first.site, "this may come before or after it"),)
        if first == second:
            related, hint = (), "use an operation whose order does not matter, such as atomicMax"  # type: ignore[assignment]
        elif second.variable.space == "storage" and math.prod(launch.grid.workgroups) > 1:
            hint = "no barrier orders two workgroups: use one operation, or a second dispatch"
        else:
            hint = f"use one operation, or put a {second.variable.space}Barrier() between the two"
        finding = Finding("atomic-order", "warning", message, second.site, hint, variable.name)
        return finding._replace(element=element, related=related)


def _number(variable: CompiledVariable, data: Array, offset: int) -> str:
    """The scalar that holds a byte."""
    for scalar, dtype in ("f32", np.float32), ("f16", np.float16), ("i32", np.int32):
        if occupied(variable.type, len(data), scalar)[offset // 2]:
            return str(data.view(dtype)[offset // np.dtype(dtype).itemsize])
    return str(data.view(np.uint32)[offset // 4])


def _ends_apart(batches: Sequence[Array]) -> list[Array]:
    """The first workgroup and the last often have duties of their own, so each runs alone."""
    batches = [*np.split(batches[0], [1]), *batches[1:]]
    batches = [batch for batch in batches if len(batch)]
    return [batch for batch in (*batches[:-1], *np.split(batches[-1], [-1])) if len(batch)]


class _Turns(Observer):
    """Lets two threads run one at a time, changing at each barrier."""

    def __init__(self, first: Machine, second: Machine) -> None:
        self._other = {first: second, second: first}
        self._may_run = {first: threading.Semaphore(1), second: threading.Semaphore(0)}
        self._one_ended = False

    def run(self, kernel: Kernel, m: Machine, memories: Buffers) -> None:
        self._may_run[m].acquire()
        try:
            with np.errstate(all="raise", under="ignore"):
                kernel.run(m, memories)
        finally:
            self._one_ended = True
            self._may_run[self._other[m]].release()

    def barrier(self, m: Machine, space: str, site: Site) -> None:
        if not self._one_ended:
            self._may_run[self._other[m]].release()
            self._may_run[m].acquire()


def _run_in_parts(launch: Launch, log: Log, batch: Array, buffers: Buffers, back: bool) -> None:
    kernel = launch.kernel
    first, second = (launch.machine(log, batch) for _ in range(2))
    # The invocations of a subgroup must stay together if they exchange values.
    groups = np.arange(first.shape[1]) // (first.subgroup_size if kernel.has_collectives else 1)
    if groups[-1] == 0:
        kernel.run(first, buffers)
        return
    upper = np.random.default_rng(0).random(groups[-1] + 1) < 0.5
    upper[0], upper[-1] = False, True
    memories = dict(buffers)
    for variable in kernel.variables:
        if variable.space == "workgroup":
            memories[variable.slot] = Memory.for_batch(variable, first, kernel.access_sites)
            memories[variable.slot].races = None
    turns = _Turns(first, second)
    for m, side in (first, back), (second, not back):
        m.mask, m.is_part, m.observers = (upper[groups] == side)[None], True, (turns,)
    with ThreadPoolExecutor(1) as pool:
        later = pool.submit(turns.run, kernel, second, memories)
        turns.run(kernel, first, memories)
        later.result()
