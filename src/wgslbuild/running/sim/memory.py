"""Buffers, workgroup variables and large locals: loads and stores, and the checks on them."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wgslbuild.running.sim.findings import Finding, Site
from wgslbuild.running.sim.machine import (
    LOCAL_SHIFT,
    SITE_SHIFT,
    SLOW_PATH_STEPS,
    WORKGROUP_SHIFT,
    Machine,
    Race,
)
from wgslbuild.running.sim.races import Clash, Races, WorkgroupRaces
from wgslbuild.running.sim.values import DTYPES, RELIABLE, Array, Value, origin_of, plain
from wgslbuild.running.sim.variables import CompiledVariable
from wgslbuild.webgpu.program import BufferRange

_STORED = {**DTYPES, "bool": np.uint32, "u8": np.uint8}
_COMPONENT_BITS = 2**SITE_SHIFT - 1


class ByteBlock:
    """Bytes, and shadow arrays with an item for every two bytes. A shadow of zeros is `None`."""

    def __init__(self, data: Array) -> None:
        self.data = data
        self.unwritten: Array | None = None
        self.origins: Array | None = None

    def drop_empty_shadows(self) -> None:
        if self.unwritten is not None and not np.count_nonzero(self.unwritten):
            self.unwritten = None

    def part(self, start: int, size: int) -> "ByteBlock":
        """A copy."""
        part, halves = ByteBlock(self.data[start : start + size].copy()), _halves(start, size)
        part.unwritten = None if self.unwritten is None else self.unwritten[halves].copy()
        part.origins = None if self.origins is None else self.origins[halves].copy()
        return part

    def copy(self) -> "ByteBlock":
        return self.part(0, len(self.data))

    def paste(self, start: int, part: "ByteBlock") -> None:
        self.data[start : start + len(part.data)] = part.data
        for name in ("unwritten", "origins"):
            old, new = getattr(self, name), getattr(part, name)
            if old is None and new is not None:
                setattr(self, name, old := np.zeros(len(self.data) // 2, new.dtype))
            if old is not None:
                old[_halves(start, len(part.data))] = 0 if new is None else new


def _halves(start: int, size: int) -> slice:
    return slice(start // 2, (start + size) // 2)


class Access(NamedTuple):
    """One cell of a load or a store."""

    site: Site
    tag: int
    scalar: str
    components: int
    """0 for a scalar, or for one component of a vector."""
    offset: int
    """From the address, in the variable's units."""
    shift: int
    """A right shift that converts those units to an index into an array of `scalar`."""


class _Views(dict[str, Array]):
    """The same bytes as an array of each scalar type."""

    def __init__(self, data: Array) -> None:
        self._data = data

    def __missing__(self, scalar: str) -> Array:
        dtype, size = np.dtype(_STORED[scalar]), len(self._data)
        view = self[scalar] = self._data[: size - size % dtype.itemsize].view(dtype)
        return view


class Memory:
    """A variable during a dispatch (buffers) or a batch (all others).

    `base` is where each workgroup's or invocation's own copy starts, if they have one.
    """

    def __init__(
        self,
        variable: CompiledVariable,
        block: ByteBlock,
        start: int,
        size: int,
        sites: Sequence[Site],
    ) -> None:
        self.variable = variable
        self.block = block
        self.races: Races | None = None
        self.base: Array | None = None
        self.size = size
        self.bound: BufferRange | None = None
        self._halves = _halves(start, size)
        self._sites = sites
        self.views = _Views(block.data[start : start + size])
        self._unwritten = None if block.unwritten is None else block.unwritten[self._halves]
        array = variable.type.members[-1] if variable.type.members else None
        offset, type_ = (array.offset or 0, array.type) if array else (0, variable.type)
        self.length = (size - offset) // (type_.stride or 1)
        """The number of elements in its runtime-sized array, if it has one."""

    @classmethod
    def for_batch(cls, variable: CompiledVariable, m: Machine, sites: Sequence[Site]) -> "Memory":
        shape = (m.shape[0], 1) if variable.space == "workgroup" else m.shape
        copies, units = shape[0] * shape[1], variable.size // variable.unit
        size = copies * variable.size
        memory = cls(variable, ByteBlock(np.zeros(size, np.uint8)), 0, size, sites)
        base = np.arange(0, copies * units, units).reshape(shape)
        memory.base = base if copies > 1 else None
        if variable.space == "workgroup" and variable.is_written:
            memory.races = WorkgroupRaces(units, base, memory.report_read)
        return memory

    def clear(self) -> None:
        self.block.data[:] = 0
        self.block.origins = None

    def load(self, m: Machine, access: Access, cell: Array, component: Array, mask: Array) -> Value:
        """`component` is `None` unless one component of a vector is read."""
        _, tag, scalar, components, offset, shift = access
        if offset:
            cell = cell + offset
        if self.races:
            self.races.read(m, cell, mask, tag)
        index = cell >> shift if shift else cell
        if component is not None:
            index = index + component
        view = self.views[scalar]
        if self.base is None and self._unwritten is None and self.block.origins is None:
            read = view.__getitem__ if type(index) is int else view.take
            if components:
                loaded = [read(index), *[read(index + k) for k in range(1, components)]]
                return tuple([x != 0 for x in loaded] if scalar == "bool" else loaded)
            return read(index) != 0 if scalar == "bool" else read(index)
        if components:
            return tuple([self._load(m, access, index + k, mask) for k in range(components)])
        return self._load(m, access, index, mask)

    def _load(self, m: Machine, access: Access, index: Array, mask: Array) -> Value:
        view, base = self.views[access.scalar], self.base
        if base is None:
            value = view.take(index)
        elif type(index) is int:
            value = view.reshape(base.size, -1)[:, index].reshape(base.shape).copy()
        elif len(index) == 1 and base.shape[1] == 1:
            value = view.reshape(base.size, -1).take(index[0], axis=1)
        else:
            value = view.take(self.flat(access, index))
        if access.scalar == "bool":
            value = value != 0
        if self._unwritten is not None:
            self.check_written(m, access, index, mask)
        if self.block.origins is None:
            return value
        return m.tracer.trace(value, self.origins(m, access, self.flat(access, index)))

    def flat(self, access: Access, index: Array) -> Array:
        """Converts an index into one copy of the variable to an index into the whole block."""
        if self.base is None:
            return index
        return index + (self.base >> 1 if access.shift else self.base)

    def origins(self, m: Machine, access: Access, flat: Array) -> Array:
        if self.block.origins is None:
            return RELIABLE
        origins = self.block.origins[self._halves]
        if access.scalar == "f16":
            return origins.take(flat)
        return m.tracer.merge(origins.take(flat * 2), origins.take(flat * 2 + 1))

    def numbers(self, offset: int, scalar: str, size: int) -> Array:
        """What some bytes hold, for showing."""
        view = self.views[scalar]
        return view[offset // view.itemsize :][: size // view.itemsize]

    def is_unwritten(self, access: Access, index: Array) -> Array:
        return _by_scalar(self._unwritten, access.scalar).take(index)

    def check_written(self, m: Machine, access: Access, index: Array, mask: Array) -> None:
        if self._unwritten is None:
            return
        unwritten = self.is_unwritten(access, index)
        if not np.count_nonzero(unwritten) or not np.count_nonzero(bad := (unwritten != 0) & mask):
            return

        def describe() -> Finding:
            invocation, (first,) = m.first(bad, index)
            name, element = self.variable.describe(int(first) * self.views[access.scalar].itemsize)
            message = f"{invocation} reads `{name}`, which nothing has written"
            hint = "write it first, or clear the buffer: a reused buffer holds old data"
            where = self.variable.name, element, invocation
            return Finding("uninitialized", "error", message, access.site, hint, *where)

        m.steps += SLOW_PATH_STEPS
        key = "uninitialized", access.site.wgsl, access.site.line, self.variable.name
        m.log.findings.add(key, m.count(bad), describe)

    def store(
        self, m: Machine, access: Access, cell: Array, component: Array, mask: Array, value: Value
    ) -> None:
        _, tag, scalar, components, offset, shift = access
        parts = value if components else (value,)
        cell = cell + offset if offset else cell
        races, base, view = self.races, self.base, self.views[scalar]
        traced = self.block.origins is not None or any(origin_of(x) is not RELIABLE for x in parts)
        if isinstance(races, WorkgroupRaces):
            races.expect(m, cell, mask)
            if traced or type(component) is np.ndarray:
                races.widen(m)
        one_row = bool(races and races.one_row and base is not None)
        active = m.active(mask, one_row)
        if not len(active.tags):
            return
        if one_row:
            view, pick = view.reshape(m.shape[0], -1), active.pick_columns
        else:
            cell, pick = cell if base is None else cell + base, active.pick
        cells = active.pick(cell)
        index = cells >> shift if shift else cells
        if component is not None:
            component = component if type(component) is int else active.pick(component)
            index, tag = index + component, tag | component + 1
        writes = [(index + k if k else index, pick(plain(x))) for k, x in enumerate(parts)]

        together = []
        for table in races.tables if races else ():
            earlier, simultaneous, reads = table.write(cells, active.tags | tag)
            if earlier:
                self._report_writes(m, earlier, _holds(view, writes))
            if simultaneous:
                together.append(simultaneous)
            for clash in reads:
                self.report_read(m, clash._replace(tags=clash.others, others=clash.tags))
        for at, numbers in writes:
            view[(slice(None), at) if one_row else at] = numbers
        for clash in together:
            self._report_writes(m, clash, _holds(view, writes))

        for (at, _), part in zip(writes, parts, strict=True):
            self.mark_written(access, at, active.pick(origin_of(part)) if traced else None)

    def mark_written(self, access: Access, flat: Array, origins: Array | None) -> None:
        if self._unwritten is not None:
            _by_scalar(self._unwritten, access.scalar)[flat] = 0
        if origins is not None:
            self.mark_origins(access, flat, origins)

    def mark_origins(self, access: Access, flat: Array, origins: Array) -> None:
        if self.block.origins is None:
            self.block.origins = np.zeros(len(self.block.data) // 2, np.uint32)
        halves = self.block.origins[self._halves]
        if access.scalar == "f16":
            halves[flat] = origins
        else:
            halves[flat * 2] = halves[flat * 2 + 1] = origins

    def report_read(self, m: Machine, clash: Clash) -> None:
        """Reports races in which `clash.tags` are reads and `clash.others` are writes."""
        self._report(m, clash._replace(tags=clash.others, others=clash.tags), "reads", True)

    def _report_writes(self, m: Machine, clash: Clash, same_value: Array) -> None:
        same = same_value & ((clash.tags ^ clash.others) & _COMPONENT_BITS == 0)
        self._report(m, clash._replace(racing=clash.racing & ~same), "writes", True)
        self._report(m, clash._replace(racing=clash.racing & same), "writes", False)

    def _report(self, m: Machine, clash: Clash, verb: str, error: bool) -> None:
        """`clash.tags` are writes. `verb` says what `clash.others` do: "reads" or "writes"."""
        m.steps += SLOW_PATH_STEPS
        places = np.flatnonzero(clash.racing)
        mine, theirs = _site_number(clash.tags[places]), _site_number(clash.others[places])
        pairs = mine * len(self._sites) + theirs
        shared = isinstance(self.races, WorkgroupRaces) and self.races.one_row
        for _, first, count in zip(*np.unique(pairs, True, return_counts=True), strict=True):
            at = places[first]
            sides = int(clash.cells[at]), int(clash.tags[at]), int(clash.others[at])
            site, other = (self._sites[_site_number(tag)] for tag in sides[1:])
            key = "race", site.wgsl, frozenset((site.line, other.line)), self.variable.name
            describe = partial(self._race, m, key, *sides, verb, error)
            m.log.findings.add(key, count * (m.shape[0] if shared else 1), describe, error)
            m.log.raced |= error

    def _race(
        self, m: Machine, key: Hashable, cell: int, tag: int, other: int, verb: str, error: bool
    ) -> Finding:
        variable = self.variable
        offset = cell * variable.unit
        offset = offset if self.base is None else offset % variable.size
        name, element = variable.describe(offset)
        writer, second = (
            m.grid.invocation(t >> WORKGROUP_SHIFT, _local_index(t)) for t in (tag, other)
        )
        action = f"{verb} it" if error else "writes the same value"
        message = f"{writer} writes `{name}` and {second} {action}, with nothing to order them"
        components = tag & _COMPONENT_BITS and (tag ^ other) & _COMPONENT_BITS and verb == "writes"
        if error and not components and writer.workgroup == second.workgroup:
            sides = tuple((_site_number(t) << SITE_SHIFT, _local_index(t)) for t in (tag, other))
            where = offset // variable.unit, tag >> WORKGROUP_SHIFT
            actions = f"{writer} writes", f"{second} {verb}"
            m.log.races[key] = Race(variable, name, *where, sides, actions)
        if components:
            hint = "writing one component may write the whole vector: use an array of scalars"
        elif writer.workgroup != second.workgroup:
            hint = "no barrier orders two workgroups: use atomics, or a second dispatch"
        elif not error or _site_number(tag) == _site_number(other):
            hint = "let only one invocation write it, or use an atomic"
        else:
            hint = f"put a {variable.space}Barrier() between the two"
        return Finding(
            "race",
            "error" if error else "warning",
            message,
            self._sites[_site_number(tag)],
            hint,
            variable.name,
            element,
            writer,
            ((self._sites[_site_number(other)], f"{second} {verb} `{name}` here"),),
        )


def _local_index(tag: int) -> int:
    return tag % (1 << WORKGROUP_SHIFT) >> LOCAL_SHIFT


def _site_number(tag: Any) -> Any:
    return (tag & 2**LOCAL_SHIFT - 1) >> SITE_SHIFT


def _by_scalar(halves: Array, scalar: str) -> Array:
    return halves if scalar == "f16" else halves[: len(halves) & ~1].view(np.uint16)


def _holds(view: Array, writes: Sequence[tuple[Array, Array]]) -> Array:
    """For each write, whether memory now holds exactly the bits that it writes."""
    bits = f"u{view.itemsize}"
    same: Array = np.True_
    for index, numbers in writes:
        equal = view[..., index].view(bits) == numbers.astype(view.dtype).view(bits)
        same = same & np.atleast_2d(equal).all(axis=0)
    return same
