"""Compiles loads and stores of a variable's parts into functions that check each index."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from wgslbuild.language.wgsl.layout import Type
from wgslbuild.running.sim import atomics
from wgslbuild.running.sim.findings import Finding, Site
from wgslbuild.running.sim.integers import index_origin, stored_float
from wgslbuild.running.sim.machine import ALL, SLOW_PATH_STEPS, Evaluate, Machine
from wgslbuild.running.sim.memory import Access, Memory
from wgslbuild.running.sim.observer import Transfer
from wgslbuild.running.sim.values import (
    RELIABLE,
    Array,
    Traced,
    Value,
    element_count,
    map_scalars,
    origin_of,
    plain,
    where,
    zero,
)
from wgslbuild.running.sim.variables import CompiledVariable, cells, from_cells, to_cells

ATOMICS = ("atomicLoad", "atomicCompareExchangeWeak", *atomics.UPDATES)
LARGE_ARRAY = 256
"""In bytes. A compiler keeps a smaller one in registers, once it has unrolled the loops."""
_IDLE_POLLS = 2000
_U32 = np.dtype(np.uint32)


class Step(NamedTuple):
    """One index or member access, on a value of the type `whole`."""

    whole: Type
    index_of: int | Evaluate
    site: Site
    name: str


class Place(NamedTuple):
    """A reference or a pointer. Its variable is known at compile time, and its indices later."""

    variable: CompiledVariable
    type: Type
    steps: tuple[Step, ...] = ()


class Atomic(NamedTuple):
    """A call of an atomic built-in function."""

    name: str
    variable: CompiledVariable
    site: Site
    used: bool
    """The kernel uses its result."""
    commutes: Hashable | None
    """Calls for which this is equal, and not `None`, have the same effect in either order."""
    any_order: bool
    """It hands out places in an array or links a list, so any order is meant to do."""
    retries: bool
    """It is a compare-and-exchange in a loop, which makes a lock or an operation of its own."""


class Stalled(Exception):
    """Workgroups seem to spin-wait for others in their batch, so they must run one at a time."""


Address = tuple[Array, Array | None, Array, Array]
"""A cell, a component of it, the invocations whose indices are in bounds, and their origins."""


def checked_index(
    m: Machine, step: Step, index: Value, count: int, mask: Array, origin: Array, writing: bool
) -> tuple[Array, Array, Array]:
    """Reports an index that is out of bounds.

    Returns the clamped index, the mask without the invocations at fault, and the new origin.
    """
    if type(index) is Traced:
        index, origin = (
            index.value,
            m.tracer.merge(origin, index_origin(m, step.site, index, count)),
        )
    if type(index) is np.ndarray:
        unsigned = index if index.dtype is _U32 else index.view(_U32)
        if unsigned.item(unsigned.argmax()) < count:
            return unsigned.astype(np.intp), mask, origin
        outside = (unsigned >= np.uint32(count)) & mask
        safe: Array = np.minimum(unsigned, np.uint32(count - 1)).astype(np.intp)
        if not np.count_nonzero(outside):
            return safe, mask, origin
    elif 0 <= (number := int(index)) < count:
        return number, mask, origin
    else:
        outside, safe = mask, count - 1

    def describe() -> Finding:
        invocation, (first,) = m.first(outside, index)
        message = (
            f"{invocation} {'writes' if writing else 'reads'} `{step.site.text}` "
            f"at index {first}, and the length is {count}"
        )
        hint = "test the index first: devices clamp it, drop the access or use another element"
        where_ = step.name, int(first), invocation
        return Finding("out-of-bounds", "error", message, step.site, hint, *where_)

    m.steps += SLOW_PATH_STEPS
    key = "out-of-bounds", step.site.wgsl, step.site.line, step.name, writing
    if occurrences := m.count(outside):
        m.log.findings.add(key, occurrences, describe)
    if not writing:
        origin = m.tracer.merge(origin, m.origin(key, outside))
    return safe, mask & ~outside, origin


def _indices(steps: Sequence[Step], writing: bool) -> Callable[[Machine], Address]:
    """Like `_address`, for a value in a slot. The address has a list of indices for its cell."""
    counts = [element_count(step.whole) for step in steps]

    def locate(m: Machine) -> Address:
        mask, origin, path = m.mask, RELIABLE, []
        for step, count in zip(steps, counts, strict=True):
            index = step.index_of
            if not isinstance(index, int):
                index, mask, origin = checked_index(m, step, index(m), count, mask, origin, writing)
            path.append(index)
        return path, None, mask, origin

    return locate


def part_of(whole: Evaluate, steps: Sequence[Step], is_variable: bool = False) -> Evaluate:
    """Compiles reading a part of a value that is not in a `Memory`.

    A variable is read after its indices, since they may call a function that assigns to it.
    """
    fixed = [step.index_of for step in steps if isinstance(step.index_of, int)]
    if not steps:
        return whole
    if len(steps) == len(fixed) == 1:
        (only,) = fixed
        return lambda m: whole(m)[only]
    locate = _indices(steps, writing=False)

    def evaluate(m: Machine) -> Value:
        value: Value = None if is_variable else whole(m)
        path, _, mask, origin = locate(m)
        if is_variable:
            value = whole(m)
        for index in path:
            value = value[index] if type(index) is int else _choose(m, value, index, mask)
        return value if origin is RELIABLE else m.tracer.trace(value, origin)

    return evaluate


def _present(index: Array, mask: Array) -> list[int]:
    """The distinct values that an index has within a mask."""
    counts = np.bincount((index + 1 if mask is ALL else (index + 1) * mask).ravel())
    return list(counts[1:].nonzero()[0].tolist())


def _choose(m: Machine, parts: Value, index: Array, mask: Array) -> Value:
    if all(isinstance(part, np.generic) for part in parts):
        return np.array(parts).take(index)
    first, *others = _present(index, mask) or [0]
    m.steps += 2 * len(others)
    value = parts[first]
    for other in others:
        value = where(index == other, parts[other], value)
    return value


def _replaced(old: Value, path: Sequence[Array], new: Value, mask: Array) -> Value:
    if not path:
        return where(mask, new, old)
    index, parts = path[0], list(old)
    if type(index) is int:
        parts[index] = _replaced(old[index], path[1:], new, mask)
    else:
        for at in _present(index, mask):
            parts[at] = _replaced(old[at], path[1:], new, (index == at) & mask)
    return tuple(parts)


def _address(place: Place, writing: bool) -> Callable[[Machine], Address]:
    slot, unit = place.variable.slot, place.variable.unit
    fixed, fixed_component = 0, None
    varying: list[tuple[Step, Evaluate, int, int]] = []
    for step in place.steps:
        whole, index = step.whole, step.index_of
        stride = 0 if whole.kind == "vector" else (whole.stride or 0) // unit
        if not isinstance(index, int):
            varying.append((step, index, element_count(whole), stride))
        elif whole.kind == "struct":
            fixed += (whole.members[index].offset or 0) // unit
        elif stride:
            fixed += index * stride
        else:
            fixed_component = index

    def locate(m: Machine) -> Address:
        cell, component, mask, origin = fixed, fixed_component, m.mask, RELIABLE
        for step, evaluate, count, stride in varying:
            count = count or m.slots[slot].length
            index, mask, origin = checked_index(m, step, evaluate(m), count, mask, origin, writing)
            if not stride:
                component = index
                continue
            if stride != 1:
                index = index * stride
            cell = index if type(cell) is int and not cell else cell + index
        return cell, component, mask, origin

    return locate


def _accesses(place: Place, site: Site, tag: int) -> list[Access]:
    unit = place.variable.unit
    return [
        Access(site, tag, scalar, count, offset // unit, int(unit == 2 and scalar != "f16"))
        for offset, scalar, count in cells(place.type)
    ]


def noting_index(place: Place, access: Evaluate) -> Evaluate:
    """Tells observers of a load or store in an invocation's own array, if an index varies."""
    variable, size = place.variable, place.type.size or 0
    fixed = all(isinstance(step.index_of, int) for step in place.steps)
    if fixed or variable.space not in ("function", "private") or variable.size < LARGE_ARRAY:
        return access

    def noted(m: Machine) -> Value:
        for observer in m.observers:
            observer.indexed(m, variable, size)
        return access(m)

    return noted


def loader(place: Place, site: Site, tag: int) -> Evaluate:
    variable = place.variable
    slot = variable.slot
    if not variable.in_memory:
        return part_of(lambda m: m.slots[slot], place.steps, is_variable=True)
    variable.is_read = True
    locate, accesses = _address(place, writing=False), _accesses(place, site, tag)
    single = place.type.kind in ("scalar", "vector", "atomic")

    def load(m: Machine) -> Value:
        cell, component, mask, origin = locate(m)
        memory: Memory = m.slots[slot]
        if single:
            value = memory.load(m, accesses[0], cell, component, mask)
        else:
            loaded = (memory.load(m, access, cell, None, mask) for access in accesses)
            value = from_cells(place.type, loaded)
            m.steps += len(accesses)
        for observer in m.observers:
            observer.transfer(m, Transfer(memory, accesses, cell, component, mask, False))
        if mask is not m.mask and variable.binding:
            # Of the results that WGSL allows beyond a buffer's end, devices mostly give zero.
            value = where(mask, value, zero(place.type))
        return value if origin is RELIABLE else m.tracer.trace(value, origin)

    return load


def storer(
    place: Place, evaluate: Evaluate, site: Site, tag: int, blend: bool = True
) -> Callable[[Machine], None]:
    """Compiles a store. Without `blend`, it may overwrite the inactive invocations' values too."""
    if place.variable.in_memory:
        return _memory_storer(place, evaluate, site, tag)
    slot = place.variable.slot

    def store_whole(m: Machine) -> None:
        value, slots = evaluate(m), m.slots
        if blend and m.mask is not slots[slot + 1]:
            value = where(m.mask, value, slots[slot])
        slots[slot] = value

    if not place.steps:
        return store_whole
    locate = _indices(place.steps, writing=True)

    def store_part(m: Machine) -> None:
        path, _, mask, origin = locate(m)
        value, slots = m.tracer.trace(evaluate(m), origin), m.slots
        slots[slot] = _replaced(slots[slot], path, value, ALL if mask is slots[slot + 1] else mask)

    return store_part


def _memory_storer(
    place: Place, evaluate: Evaluate, site: Site, tag: int
) -> Callable[[Machine], None]:
    variable = place.variable
    variable.is_written = True
    variable.first_store = variable.first_store or site
    locate, accesses = _address(place, writing=True), _accesses(place, site, tag)
    holds_floats = any(access.scalar in ("f32", "f16") for access in accesses)

    def store(m: Machine) -> None:
        cell, component, mask, origin = locate(m)
        value = m.tracer.trace(evaluate(m), m.tracer.merge(origin, m.control))
        if holds_floats:
            value = map_scalars(lambda scalar: stored_float(m, scalar), value)
        memory: Memory = m.slots[variable.slot]
        m.steps += 16 * len(accesses)
        for access, part in zip(accesses, to_cells(place.type, value), strict=True):
            memory.store(m, access, cell, component, mask, part)
        for observer in m.observers:
            observer.transfer(m, Transfer(memory, accesses, cell, component, mask, True))

    return store


def atomic(call: Atomic, place: Place, operands: Sequence[Evaluate]) -> Evaluate:
    """Compiles an atomic operation. It needs no race check, as its type allows no other access."""
    name, variable, site, used, *_ = call
    (access,) = _accesses(place, site, 0)
    locate = _address(place, writing=name != "atomicLoad")
    if name != "atomicLoad":
        variable.first_store = variable.first_store or site
    shared = variable.space == "storage"

    def evaluate(m: Machine) -> Value:
        cell, _, mask, origin = locate(m)
        given = [operand(m) for operand in operands]
        memory: Memory = m.slots[variable.slot]
        words, index = memory.views[access.scalar], cell >> access.shift
        flat = memory.flat(access, index)
        if used or name not in ("atomicStore", "atomicExchange"):
            memory.check_written(m, access, index, mask)
            origin = m.tracer.merge(origin, memory.origins(m, access, flat))
        m.steps += 24
        own = m.origin(call, mask) if m.log.traces_atomics else RELIABLE
        if not given:
            _note_poll(m, shared, changed=False)
            for observer in m.observers:
                observer.transfer(m, Transfer(memory, (access,), cell, None, mask, False))
            return m.tracer.trace(words.take(flat), m.tracer.merge(origin, own))

        active = m.active(mask)
        indices, numbers = active.pick(flat), [active.pick(plain(value)) for value in given]
        before = words[indices]
        if name == "atomicCompareExchangeWeak":
            old, exchanged = atomics.compare_exchange(words, indices, *numbers)
            result: Value = active.scatter(old), active.scatter(exchanged)
        else:
            old = atomics.update(name, words, indices, numbers[0], used)
            result = None if old is None else active.scatter(old)
        _note_poll(m, shared, changed=bool(np.count_nonzero(words[indices] != before)))

        stored = functools.reduce(m.tracer.merge, map(origin_of, given), origin)
        stored = m.tracer.merge(stored, m.control)
        if stored is RELIABLE and memory.block.origins is None:
            memory.mark_written(access, indices, None)
        else:
            # The last write to a word sets its origin, so the unreliable ones go last.
            order = np.argsort(origins := active.pick(stored))
            memory.mark_written(access, indices[order], origins[order])
        for observer in m.observers:
            observer.transfer(m, Transfer(memory, (access,), cell, None, mask, True))
        return m.tracer.trace(result, m.tracer.merge(origin, own)) if used else None

    return evaluate


def _note_poll(m: Machine, shared: bool, changed: bool) -> None:
    if shared:
        m.idle_polls = 0 if changed else m.idle_polls + 1
        if m.idle_polls > _IDLE_POLLS and m.shape[0] > 1:
            raise Stalled
