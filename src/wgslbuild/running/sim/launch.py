"""One dispatch: its kernel bound to its buffers, and the batches that its workgroups run in."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wgslbuild.running.sim.findings import KernelError, Triple
from wgslbuild.running.sim.kernel import Kernel
from wgslbuild.running.sim.machine import Grid, Log, Machine
from wgslbuild.running.sim.memory import ByteBlock, Memory
from wgslbuild.running.sim.races import StorageRaces
from wgslbuild.running.sim.resources import Resources
from wgslbuild.running.sim.texture_memory import BoundTexture, TextureMemory
from wgslbuild.running.sim.values import Array
from wgslbuild.running.sim.variables import CompiledVariable
from wgslbuild.webgpu.program import BufferRange, Dispatch, Program, Sampler, TextureView

INVOCATIONS_PER_STEP = 1024
"""An operation on this many invocations takes about as long as starting one does."""

Buffers = dict[int, Memory]
"""By their variables' slots."""


class Launch(NamedTuple):
    kernel: Kernel
    grid: Grid
    bound: Mapping[CompiledVariable, BufferRange]
    resources: Resources
    subgroup_size: int
    step_limit: int
    samplers: Sequence[tuple[int, int, Sampler]]

    def bind(self, copies: Mapping[CompiledVariable, ByteBlock], races: bool) -> Buffers:
        """The variables in `copies` use those blocks in place of the program's buffers."""
        buffers = {}
        for variable, bound in self.bound.items():
            block, offset = copies.get(variable), 0
            if block is None:
                block, offset = self.resources[bound.resource], bound.offset
            kind = TextureMemory if variable.space == "texture" else Memory
            memory = kind(variable, block, offset, bound.size, self.kernel.access_sites)
            memory.bound = bound
            if races and variable.is_written:
                cells, barriers = (
                    bound.size // variable.unit,
                    variable.space in self.kernel.barriers,
                )
                memory.races = StorageRaces(cells, barriers, memory.report_read)
            buffers[variable.slot] = memory
        return buffers

    def snapshot(self) -> dict[CompiledVariable, ByteBlock]:
        """Copies of the buffers whose present contents would be needed to run it again."""
        return {
            variable: self.resources.read(bound)
            for variable, bound in self.bound.items()
            if variable.first_store and (variable.is_read or self.kernel.atomics)
        }

    def scratch(self, snapshot: Mapping[CompiledVariable, ByteBlock]) -> Buffers:
        """Buffers on which to run it again, with no effect on the program's."""
        copies = {}
        for variable, bound in self.bound.items():
            if variable in snapshot:
                data = snapshot[variable].data.copy()
            elif variable.first_store:
                data = np.zeros(bound.size, np.uint8)
            else:
                data = self.resources[bound.resource].data[bound.offset :][: bound.size]
            copies[variable] = ByteBlock(data)
        return self.bind(copies, races=False)

    def weight(self, workgroups: int) -> int:
        """The steps that one operation counts for, in a batch of this many workgroups."""
        return 1 + workgroups * math.prod(self.grid.size) // INVOCATIONS_PER_STEP

    def machine(self, log: Log, batch: Array) -> Machine:
        size = self.kernel.fixed_subgroup_size or self.subgroup_size
        m = Machine(log, self.grid, batch, size, self.step_limit // self.weight(len(batch)))
        m.samplers = {(group, binding): sampler for group, binding, sampler in self.samplers}
        return m


def bindings(
    program: Program, kernel: Kernel, dispatch: Dispatch
) -> dict[CompiledVariable, BufferRange]:
    """Each of the kernel's buffer variables, with the range that is bound to it."""
    slots = zip(program.pipelines[dispatch.pipeline].layout, dispatch.bindings, strict=True)
    resources = {(slot.group, slot.binding): given for slot, given in slots}
    bound = {}
    for variable in kernel.variables:
        if variable.binding is None:
            continue
        if variable.binding not in resources:
            raise KernelError("pipeline", f"'{variable.name}' is given no buffer", variable.site)
        resource = resources[variable.binding]
        if resource.size < (least := variable.type.size or 0):
            message = f"'{variable.name}' needs {least} bytes, and its buffer has {resource.size}"
            raise KernelError("pipeline", message, variable.site)
        if isinstance(resource, TextureView):
            variable = BoundTexture(variable, resource)
        bound[variable] = resource
    return bound


def in_batches(workgroups: Sequence[int] | Array, size: int) -> Iterator[Array]:
    for start in range(0, len(workgroups), size):
        yield np.array(workgroups[start : start + size], np.int64)


def edges(counts: Triple) -> Array:
    """The corners of a grid, and the neighbours of its first and last workgroups."""
    x, y, z = counts
    last = x * y * z - 1
    corners = itertools.product((0, x - 1), (0, x * (y - 1)), (0, x * y * (z - 1)))
    strides = [stride for stride, count in zip((1, x, x * y), counts, strict=True) if count > 1]
    return np.unique([*map(sum, corners), *strides, *(last - stride for stride in strides)])


def sample(total: int, count: int, taken: Array) -> Array:
    """Up to `count` other workgroups, in pairs of neighbours, since those race most often."""
    if count >= total - len(taken):
        return np.setdiff1d(np.arange(total), taken)
    starts = np.random.default_rng(0).choice(total // 2, count // 2, replace=False) * 2
    return np.setdiff1d([starts, starts + 1], taken)
