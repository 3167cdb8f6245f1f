"""An entry point, compiled once, that runs any dispatch in batches of workgroups."""

import functools
import gc
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.program import analyse
from wgslbuild.running.sim import flow
from wgslbuild.running.sim.findings import KernelError, NotSimulated, Site, Sites, Triple
from wgslbuild.running.sim.machine import (
    ALL,
    LOCAL_SHIFT,
    WORKGROUP_SHIFT,
    Evaluate,
    Machine,
    unravel,
)
from wgslbuild.running.sim.memory import Memory
from wgslbuild.running.sim.statements import Compiler
from wgslbuild.running.sim.subgroups import OPERATIONS
from wgslbuild.running.sim.values import Array, Value

_BATCH_INVOCATIONS = 2**15
# When invocations compare and exchange one word, only one succeeds in each round.
_CONTENDED_BATCH_INVOCATIONS = 2**9
_BATCH_BYTES = 2**25
_BYTES_PER_SLOT = 2
# Dawn takes a sum of 512 terms, and each term is a few Python calls deep.
_RECURSION_LIMIT = 8000


@functools.lru_cache(maxsize=32)
def load(
    wgsl: str,
    entry: str,
    constants: tuple[tuple[str, float], ...] = (),
    noisy: bool = False,
    printed: frozenset[int] = frozenset(),
) -> "Kernel":
    """`printed` are lines to show to observers. Raises `NotSimulated` or `KernelError`."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    # Compiling makes many objects and no garbage, and the collector would double its time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        program = analyse(wgsl, dict(constants))
        for message, start, end in program.problems:
            raise KernelError("wgsl", message, Sites(wgsl).at(start, end))
        if printed:
            from wgslbuild.running.sim.printing import PrintingCompiler

            return Kernel(PrintingCompiler(wgsl, program, printed), entry)
        return Kernel(Compiler(wgsl, program, noisy), entry)
    except RecursionError:
        raise NotSimulated("its expressions or calls nest too deeply for the simulator") from None
    finally:
        if collecting:
            gc.enable()


class Kernel:
    def __init__(self, compiler: Compiler, entry: str) -> None:
        """It keeps no reference to the compiler, whose syntax tree would slow the collector."""
        program = compiler.program
        function = program.names.module_scope.get(entry)
        if not isinstance(function, tree.Function) or not function.attribute("compute"):
            message = f"there is no compute entry point '{entry}'"
            raise KernelError("pipeline", message, compiler.access_sites[0])
        self.site = compiler.site(function.name)
        self.size_site = compiler.site(function.attribute("workgroup_size") or function.name)
        x, y, z = (*_numbers(compiler, function, "workgroup_size"), 1, 1, 1)[:3]
        self.size: Triple = x, y, z
        if x * y * z > 2 ** (WORKGROUP_SHIFT - LOCAL_SHIFT):
            raise NotSimulated(f"a workgroup of {x * y * z:,} invocations is too large to simulate")
        self.fixed_subgroup_size = next(iter(_numbers(compiler, function, "subgroup_size")), None)
        self._inputs: list[tuple[int, Any]] = []
        for parameter in function.parameters:
            slot = compiler.bound[parameter] = compiler.slot()
            self._inputs.append((slot, _input(compiler, parameter)))
        self._body, _ = compiler.function(function)
        self._sites, self._basic_blocks = compiler.sites, compiler.basic_blocks
        self._slot_count, self._private = compiler.slot_count, compiler.private
        self.variables = compiler.variables
        self.access_sites = compiler.access_sites
        self.barriers = {n.removesuffix("Barrier") for n in compiler.builtins if "Barrier" in n}
        """The address spaces that it has a barrier for."""
        self.atomics = compiler.atomics
        self.uses_atomic_counter = compiler.uses_atomic_counter
        self.has_collectives = not OPERATIONS.keys().isdisjoint(compiler.builtins)
        uses = [
            site
            for name, site in compiler.builtins.items()
            if "subgroup" in name and not self.fixed_subgroup_size
        ]
        self.subgroup_uses = sorted(uses, key=lambda site: site.start)
        """The first use of each built-in that depends on the subgroup size."""

    @functools.cached_property
    def bytes_per_workgroup(self) -> int:
        """An estimate of the memory that one workgroup needs, including its race tables."""
        width = math.prod(self.size)
        total = width * self._slot_count * _BYTES_PER_SLOT
        for variable in self.variables:
            if variable.space == "workgroup":
                total += variable.size + variable.size // variable.unit * 8
            elif not variable.binding:
                total += variable.size * width
        return total

    @functools.cached_property
    def batch_workgroups(self) -> int:
        contended = any(atomic.name == "atomicCompareExchangeWeak" for atomic in self.atomics)
        invocations = _CONTENDED_BATCH_INVOCATIONS if contended else _BATCH_INVOCATIONS
        fitting = _BATCH_BYTES // (self.bytes_per_workgroup + 1)
        return max(1, min(invocations // math.prod(self.size), fitting))

    def run(self, m: Machine, buffers: Mapping[int, Memory]) -> None:
        """Runs one batch. The keys of `buffers` are their variables' slots."""
        slots = m.slots = [None] * self._slot_count
        for variable in self.variables:
            memory = buffers.get(variable.slot)
            slots[variable.slot] = memory or Memory.for_batch(variable, m, self.access_sites)
        for variable, initial in self._private:
            slots[variable.slot], slots[variable.slot + 1] = initial(m), ALL
        for slot, names in self._inputs:
            slots[slot] = _input_value(m, names)
        for observer in m.observers:
            observer.batch(m, self)
        try:
            self._body(m)
        except flow.OutOfSteps:
            raise flow.endless(m, self.site) from None
        for variable in self.variables:
            if variable.space == "workgroup" and (races := slots[variable.slot].races):
                races.barrier(m, None)
                slots[variable.slot].races = None  # a cycle would keep the memory until the next GC

    def statements(self, basic_block: int) -> list[tuple[Site, int]]:
        """Each statement of a basic block, with its steps."""
        spans = self._basic_blocks[basic_block]
        return [(self._sites.at(start, end), steps) for start, end, steps in spans]

    def lines(self, basic_blocks: Iterable[int]) -> set[int]:
        """The lines of the basic blocks that have these numbers."""
        position = self._sites.lines.position
        spans = {span for number in basic_blocks for span in self._basic_blocks[number]}
        return {
            line
            for start, end, _ in spans
            for line in range(position(start)[0], position(end)[0] + 1)
        }


def _numbers(compiler: Compiler, function: tree.Function, name: str) -> list[int]:
    attribute, numbers = function.attribute(name), []
    for argument in attribute.arguments if attribute else ():
        if (number := compiler.program.integer(argument, 1)) is None:
            raise compiler.no_value(argument)
        numbers.append(number)
    return numbers


def _input(compiler: Compiler, field: tree.Field) -> Any:
    """The name of a built-in value, or for a struct a tuple of names."""
    if (attribute := field.attribute("builtin")) and attribute.words:
        name = attribute.words[0].text
        if name not in _INPUTS:
            raise compiler.unsupported(f"the built-in value {name}", attribute)
        compiler.builtins.setdefault(name, compiler.site(field))
        return name
    struct = compiler.program.names.module_scope.get(compiler.program.declared(field).type.name)
    if not isinstance(struct, tree.Struct):
        message = "a compute shader's inputs must be built-in values"
        raise KernelError("wgsl", message, compiler.site(field))
    return tuple([_input(compiler, member) for member in struct.members])


def _input_value(m: Machine, names: Any) -> Value:
    if isinstance(names, tuple):
        return tuple([_input_value(m, name) for name in names])
    return _INPUTS[names](m)


def _narrowed(numbers: Array) -> Array:
    """Reduces an array to one scalar if all its numbers are equal, which is faster to use."""
    first = numbers[0, 0]
    return numbers if np.count_nonzero(numbers != first) else first


def _local_index(m: Machine) -> Array:
    return np.arange(m.shape[1], dtype=np.uint32)[None]


def _workgroup_index(m: Machine) -> Array:
    return m.workgroups.astype(np.uint32)[:, None]


def _local_id(m: Machine) -> Value:
    return tuple(map(_narrowed, unravel(_local_index(m), m.grid.size)))


def _workgroup_id(m: Machine) -> Value:
    return tuple(map(_narrowed, unravel(_workgroup_index(m), m.grid.workgroups)))


def _global_id(m: Machine) -> Value:
    parts = zip(_workgroup_id(m), m.grid.size, _local_id(m), strict=True)
    return tuple([workgroup * np.uint32(size) + local for workgroup, size, local in parts])


def _global_index(m: Machine) -> Value:
    x, y, z = _global_id(m)
    width, height, _ = map(np.uint32, np.multiply(m.grid.workgroups, m.grid.size))
    return x + (y + z * height) * width


_INPUTS: dict[str, Evaluate] = {
    "local_invocation_index": lambda m: _narrowed(_local_index(m)),
    "local_invocation_id": _local_id,
    "workgroup_id": _workgroup_id,
    "workgroup_index": lambda m: _narrowed(_workgroup_index(m)),
    "global_invocation_id": _global_id,
    "global_invocation_index": _global_index,
    "num_workgroups": lambda m: tuple(map(np.uint32, m.grid.workgroups)),
    "subgroup_size": lambda m: np.uint32(m.subgroup_size),
    "subgroup_invocation_id": lambda m: _local_index(m) % np.uint32(m.subgroup_size),
    "subgroup_id": lambda m: _narrowed(_local_index(m) // np.uint32(m.subgroup_size)),
    "num_subgroups": lambda m: np.uint32(-(-m.shape[1] // m.subgroup_size)),
}
