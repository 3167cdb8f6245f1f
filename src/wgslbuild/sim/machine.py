"""The state of one batch of workgroups, whose invocations all run each statement together."""

import math
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wgslbuild.sim.findings import Finding, Findings, Invocation, Site, Triple
from wgslbuild.sim.values import (
    RELIABLE,
    Array,
    Traced,
    Tracer,
    Value,
    map_scalars,
    origin_of,
    plain,
    scalars,
    untraced_if_reliable,
)
from wgslbuild.sim.variables import CompiledVariable

ALL: Array = np.True_
"""The mask of all invocations. That of none is `None`."""

# A tag says who made an access. From the top: workgroup, local index, site, vector component.
WORKGROUP_SHIFT, LOCAL_SHIFT, SITE_SHIFT = 36, 24, 3

SLOW_PATH_STEPS = 40


class Grid(NamedTuple):
    """A dispatch: how many workgroups, and the size of each."""

    workgroups: Triple
    size: Triple

    def invocation(self, workgroup: int, local: int) -> Invocation:
        return Invocation(unravel(workgroup, self.workgroups), unravel(local, self.size))


def unravel(index: Any, extent: Triple) -> tuple[Any, Any, Any]:
    x, y, _ = extent
    return index % x, index // x % y, index // (x * y)


class Log:
    """What all the batches of a run add to."""

    def __init__(self) -> None:
        self.findings = Findings()
        self.suspects = Findings()
        """Operations that gave an unreliable value, which is a fault if it reaches an output."""
        self.guards: dict[Hashable, CompiledVariable] = {}
        """For each fault that reached the condition of a write to a buffer, that buffer."""
        self.tracer = Tracer()


class Active:
    """Lists the invocations of a mask, in order."""

    def __init__(self, mask: Array, tags: Array) -> None:
        self.mask = mask
        self._shape = tags.shape
        self._lanes = None if mask is ALL else self._full(mask).ravel().nonzero()[0]
        self.tags = self.pick(tags)

    def pick(self, scalar: Array) -> Array:
        flat = self._full(scalar).ravel()
        return flat if self._lanes is None else flat.take(self._lanes)

    def pick_columns(self, scalar: Array) -> Array:
        """For a mask of one row: the same invocations in each workgroup."""
        if self._lanes is None or scalar.ndim == 0 or scalar.shape[1] == 1:
            return scalar
        return scalar.take(self._lanes, axis=1)

    def scatter(self, picked: Array) -> Array:
        """The opposite of `pick`."""
        if self._lanes is None:
            return picked.reshape(self._shape)
        full = np.zeros(self._shape, picked.dtype)
        full.ravel()[self._lanes] = picked
        return full

    def _full(self, scalar: Array) -> Array:
        if type(scalar) is np.ndarray and scalar.shape == self._shape:
            return scalar
        full = np.empty(self._shape, np.intp if type(scalar) is int else scalar.dtype)
        full[...] = scalar
        return full


class Machine:
    """Compiled code is a tree of functions, which all take this."""

    def __init__(
        self, log: Log, grid: Grid, workgroups: range, subgroup_size: int, step_limit: int
    ) -> None:
        self.log = log
        self.tracer = log.tracer
        self.grid = grid
        self.workgroups = workgroups
        self.shape = len(workgroups), math.prod(grid.size)
        self.subgroup_size = subgroup_size
        self.slots: list[Any] = []
        """Variables, parameters and results. WGSL has no recursion, so each needs only one."""
        self.mask: Array = ALL
        """The invocations that run the current statement. The others' values mean nothing."""
        self.broken: Array | None = None
        self.continued: Array | None = None
        self.exited: Array | None = None
        self.control: Array = RELIABLE
        """The origins of the conditions that led here."""
        self.steps = 0
        self.step_limit = step_limit
        self.idle_polls = 0
        """Atomic operations since one last changed anything."""
        self.executed: set[int] = set()
        self.noise: Any = None
        """A random generator, in a run that measures the effect of rounding."""
        self._active: dict[bool, Active] = {}

    @cached_property
    def tags(self) -> Array:
        workgroups = np.arange(self.workgroups.start, self.workgroups.stop, dtype=np.int64)
        local = np.arange(self.shape[1], dtype=np.int64)
        return workgroups[:, None] << WORKGROUP_SHIFT | local << LOCAL_SHIFT

    def active(self, mask: Array, one_row: bool = False) -> Active:
        active = self._active.get(one_row)
        if active is None or active.mask is not mask:
            active = self._active[one_row] = Active(mask, self.tags[:1] if one_row else self.tags)
        return active

    def split(self, condition: Value) -> tuple[Array | None, Array | None]:
        """The running invocations for which a condition holds, and those for which it does not."""
        mask = self.mask
        if type(condition) is Traced:
            self.control = self.tracer.merge(self.control, condition.origin * mask)
            condition = condition.value
        if type(condition) is np.bool_:
            return (mask, None) if condition else (None, mask)
        taken = condition if mask is ALL else condition & mask
        count = np.count_nonzero(taken)
        if count == 0:
            return None, mask
        if count == taken.size or not np.count_nonzero(others := mask ^ taken):
            return mask, None
        return taken, others

    def rejoin(self, before: Array, remaining: Array | None) -> bool:
        """Goes on with what remains of an earlier mask. True if nothing does.

        If all remain the mask is again the same object, which lets assignments skip blending.
        """
        if remaining is None:
            return True
        same = remaining is before or not np.count_nonzero(before ^ remaining)
        self.mask = before if same else remaining
        return False

    def first(self, mask: Array, *values: Value) -> tuple[Invocation, list[Any]]:
        """The first invocation of a mask, and what some scalars are for it."""
        place = divmod(int(np.broadcast_to(mask, self.shape).argmax()), self.shape[1])
        numbers = [np.broadcast_to(plain(value), self.shape)[place] for value in values]
        return self.grid.invocation(self.workgroups[place[0]], place[1]), numbers

    def count(self, mask: Array) -> int:
        return int(np.count_nonzero(mask) * math.prod(self.shape) // mask.size)

    def origin(self, fault: Hashable, mask: Array) -> Array:
        return mask * np.uint32(self.tracer.origin([fault]))

    def suspect(self, site: Site, mask: Array, problem: str, *operands: Value) -> Array:
        """Notes that an operation's result is unreliable within a mask. Gives its origins."""
        mask = mask & self.mask
        if not np.count_nonzero(mask):
            return RELIABLE

        def describe() -> Finding:
            invocation, numbers = self.first(mask, *scalars(operands)[:8])
            given = f" for {', '.join(f'{number:.6g}' for number in numbers)}" if numbers else ""
            message = f"`{site.text}` {problem}{given} in {invocation}"
            return Finding("non-finite", "warning", message, site, invocation=invocation)

        self.log.suspects.add(site, self.count(mask), describe)
        return self.origin(site, mask)

    def retry(self, site: Site, function: Callable[..., Value], *operands: Value) -> Value:
        """Repeats an operation for which numpy raised, checking each step of it."""
        self.steps += SLOW_PATH_STEPS
        tracer = self.tracer
        problem = "overflows or is undefined"
        tracer.on_fault = lambda mask: self.suspect(site, mask, problem, *operands)
        watched = map_scalars(lambda x: Traced(plain(x), origin_of(x), tracer), operands)
        with np.errstate(all="ignore"):
            result = function(*watched)
        tracer.on_fault = None
        return map_scalars(untraced_if_reliable, result)

    def jitter(self, scalar: Value) -> Value:
        """A float, moved by about one unit in its last place. Small whole numbers are exact."""
        number = plain(scalar)
        eps = np.finfo(number.dtype).eps
        with np.errstate(all="ignore"):
            inexact = (np.rint(number) != number) | (np.abs(number) > 0.25 / eps)
            signs = (self.noise.integers(0, 2, self.shape) * 2 - 1) * inexact
            return scalar * (1 + signs * eps).astype(number.dtype)


def union(first: Array | None, second: Array | None) -> Array | None:
    if first is None:
        return second
    return first if second is None else first | second


Evaluate = Callable[[Machine], Value]
Execute = Callable[[Machine], bool | None]
"""A statement. It returns true if no invocation goes on to the next."""
