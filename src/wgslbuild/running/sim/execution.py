"""One run of a program, at one subgroup size."""

import math
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from wgslbuild.running.sim.findings import Finding, KernelError, NotSimulated
from wgslbuild.running.sim.kernel import Kernel
from wgslbuild.running.sim.machine import Grid, Log, Machine
from wgslbuild.running.sim.memory import ByteBlock, Memory
from wgslbuild.running.sim.races import StorageRaces
from wgslbuild.running.sim.values import Array
from wgslbuild.running.sim.variables import CompiledVariable, occupied
from wgslbuild.webgpu.program import (
    Blobs,
    Buffer,
    BufferRange,
    Clear,
    Data,
    Dispatch,
    Garbage,
    Program,
    Submit,
    Unwritten,
)

INVOCATIONS_PER_STEP = 1024
"""An operation on this many invocations takes about as long as starting one does."""
STEP_LIMITS_PER_RUN = 8
_PART = 2**20
_ROUNDING_UP_SEED = 1


class Execution:
    def __init__(
        self, program: Program, blobs: Blobs, kernels: Sequence[Kernel], step_limit: int
    ) -> None:
        self._program = program
        self._kernels = kernels
        self._step_limit = step_limit
        self._steps = 0
        self._log = Log()
        self._blocks = {name: _block(b, blobs) for name, b in program.resources.items()}
        self._executed: dict[int, set[int]] = {}
        self.writers: dict[str, tuple[CompiledVariable, int, int]] = {}
        """For each buffer, the last variable that could write it, with its offset and size."""

    def run(self, subgroup_size: int, one_by_one: bool = False, seed: int | None = None) -> None:
        """With `one_by_one`, each workgroup is its own batch. `seed` is for random rounding."""
        noise = None if seed is None else np.random.default_rng(seed)
        with np.errstate(all="raise", under="ignore"):
            for dispatch in self._program.commands:
                if isinstance(dispatch, Clear):
                    self._clear(dispatch.target)
                if isinstance(dispatch, Clear | Submit):
                    continue
                if not isinstance(dispatch, Dispatch):
                    raise NotSimulated("writes and copies are not simulated")
                kernel = self._kernels[dispatch.pipeline]
                buffers = self._bind(kernel, dispatch)
                grid = Grid(workgroups(dispatch), kernel.size)
                total = math.prod(grid.workgroups)
                per_batch = 1 if one_by_one else kernel.batch_workgroups
                for start in range(0, total, per_batch):
                    batch = range(start, min(start + per_batch, total))
                    weight = 1 + len(batch) * math.prod(grid.size) // INVOCATIONS_PER_STEP
                    size = kernel.fixed_subgroup_size or subgroup_size
                    m = Machine(self._log, grid, batch, size, self._step_limit // weight)
                    m.executed = self._executed.setdefault(dispatch.pipeline, set())
                    m.noise, m.rounds_up = noise, seed == _ROUNDING_UP_SEED
                    kernel.run(m, buffers)
                    for memory in buffers.values():
                        if isinstance(memory.races, StorageRaces):
                            memory.races.end_batch(m, last=batch.stop == total)
                    self._count(m.steps * weight, (total - batch.stop) / len(batch))
                for memory in buffers.values():
                    # Break the reference cycle: the race tables are too large to wait for the GC.
                    memory.races = None

    def _clear(self, target: BufferRange) -> None:
        block, start, stop = (
            self._blocks[target.resource],
            target.offset,
            target.offset + target.size,
        )
        block.data[start:stop] = 0
        if block.unwritten is not None:
            block.unwritten[start // 2 : stop // 2] = 0

    def _count(self, steps: int, batches_left: float) -> None:
        self._steps += steps
        expected, limit = self._steps + steps * batches_left, self._step_limit * STEP_LIMITS_PER_RUN
        if expected > limit:
            raise NotSimulated(
                f"too large to simulate: it would take about {int(expected):,} steps, "
                f"and the limit is {limit:,}"
            )

    def _bind(self, kernel: Kernel, dispatch: Dispatch) -> dict[int, Memory]:
        buffers = {}
        for variable, bound in bindings(self._program, kernel, dispatch):
            name, offset, size = bound.resource, bound.offset, bound.size
            block = self._blocks[name]
            if block.unwritten is not None and not np.count_nonzero(block.unwritten):
                block.unwritten = None
            memory = Memory(variable, block, offset, size, kernel.access_sites)
            if variable.is_written:
                barriers = kernel.has_storage_barrier
                memory.races = StorageRaces(size // variable.unit, barriers, memory.report_read)
            if variable.first_store or (variable.space == "storage" and name not in self.writers):
                self.writers[name] = variable, offset, size
            buffers[variable.slot] = memory
        return buffers

    def outputs(self) -> dict[str, bytes]:
        return {name: self._blocks[name].data.tobytes() for name in self._program.outputs}

    def lines(self) -> dict[str, set[int]]:
        lines: dict[str, set[int]] = {}
        for index, basic_blocks in self._executed.items():
            wgsl = self._program.code(self._program.pipelines[index])
            lines.setdefault(wgsl, set()).update(self._kernels[index].lines(basic_blocks))
        return lines

    def findings(self) -> dict[Hashable, Finding]:
        findings, suspects = self._log.findings.by_key(), self._log.suspects.by_key()
        tracer = self._log.tracer
        reached: set[Hashable] = set()
        for name in self._program.outputs:
            if finding := self._unwritten(name):
                findings["unwritten", name] = finding
            if (origins := self._blocks[name].origins) is None or name not in self.writers:
                continue
            variable, offset, _ = self.writers[name]
            for origin, first in _first_places(origins):
                for fault in tracer.faults(origin) - reached:
                    reached.add(fault)
                    if suspect := suspects.get(fault):
                        place, element = variable.describe(max(2 * first - offset, 0))
                        findings[fault] = _harmful(suspect, f"reaches `{place}`", variable, element)
        for fault, variable in self._log.guards.items():
            if fault not in reached and (suspect := suspects.get(fault)):
                effect = f"decides whether `{variable.name}` is written"
                findings[fault] = _harmful(suspect, effect, variable)
            reached.add(fault)
        for key in tracer.discarded - reached:
            if key in findings:
                message = f"{findings[key].message}; `select` discards the value"
                hint = "clamp the index: `select` evaluates both of its values"
                findings[key] = findings[key]._replace(
                    severity="warning", message=message, hint=hint
                )
        return findings

    def _unwritten(self, name: str) -> Finding | None:
        if not isinstance(self._program.resources[name].start, Unwritten):
            return None
        unwritten = self._blocks[name].unwritten
        if unwritten is None or not np.count_nonzero(unwritten) or not self._kernels:
            return None
        hint = "check the dispatch's size and the kernel's indices"
        if name not in self.writers:
            message = f"nothing writes the output `{name}`"
            return Finding("unwritten", "error", message, self._kernels[-1].site, hint, name)
        variable, offset, size = self.writers[name]
        halves = unwritten[offset // 2 : (offset + size) // 2] & occupied(variable.type, size)
        if not (count := int(np.count_nonzero(halves)) * 2 // variable.unit):
            return None
        first, element = variable.describe(2 * int(halves.argmax()))
        others = f", nor {count - 1:,} more of its numbers" if count > 1 else ""
        message, site = f"nothing writes `{first}`{others}", variable.first_store or variable.site
        return Finding(
            "unwritten", "error", message, site, hint, variable.name, element, occurrences=count
        )


def workgroups(dispatch: Dispatch) -> tuple[int, int, int]:
    if isinstance(dispatch.workgroups, BufferRange):
        raise NotSimulated("indirect dispatches are not simulated")
    return dispatch.workgroups


def bindings(
    program: Program, kernel: Kernel, dispatch: Dispatch
) -> list[tuple[CompiledVariable, BufferRange]]:
    """Each of the kernel's buffer variables, with the range that is bound to it."""
    layout = program.pipelines[dispatch.pipeline].layout
    resources = {
        (slot.group, slot.binding): given
        for slot, given in zip(layout, dispatch.bindings, strict=True)
    }
    bound = []
    for variable in kernel.variables:
        if variable.binding is None:
            continue
        if variable.binding not in resources:
            raise KernelError("pipeline", f"'{variable.name}' is given no buffer", variable.site)
        resource = resources[variable.binding]
        if resource.size < (least := variable.type.size or 0):
            message = f"'{variable.name}' needs {least} bytes, and its buffer has {resource.size}"
            raise KernelError("pipeline", message, variable.site)
        bound.append((variable, resource))
    return bound


def _block(buffer: Buffer, blobs: Blobs) -> ByteBlock:
    size, start = buffer.size, buffer.start
    block = ByteBlock(np.zeros(size, np.uint8))
    if isinstance(start, Data):
        given = np.frombuffer(blobs[start.key], np.uint8)[:size]
        block.data[: len(given)] = given
    elif isinstance(start, Garbage):
        block.data[:] = np.frombuffer(
            start.pattern * -(-size // len(start.pattern)), np.uint8, size
        )
        block.unwritten = np.zeros(size // 2, np.uint8)
        block.unwritten[: start.size // 2] = 1
    return block


def _first_places(origins: Array) -> Iterator[tuple[Array, int]]:
    """Each distinct origin and its first index. It searches in chunks, to save memory."""
    for start in range(0, len(origins), _PART):
        present, places = np.unique(origins[start : start + _PART], return_index=True)
        yield from zip(present, (start + places).tolist(), strict=True)


def _harmful(
    suspect: Finding, effect: str, variable: CompiledVariable, element: int | None = None
) -> Finding:
    return suspect._replace(
        message=f"{suspect.message}, and the value {effect}",
        hint="WGSL lets a device give any value here: clamp the operands, or use a wider type",
        variable=variable.name,
        element=element,
        related=((variable.first_store or variable.site, f"`{variable.name}` is written here"),),
    )
