"""The state of one batch of workgroups, whose invocations all run each statement together."""

import math
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wgslbuild.running.sim.findings import Finding, Findings, Invocation, Site, Triple
from wgslbuild.running.sim.values import (
    RELIABLE,
    Array,
    Traced,
    Tracer,
    Value,
    map_scalars,
    origin_of,
    plain,
    untraced_if_reliable,
)
from wgslbuild.running.sim.variables import CompiledVariable
from wgslbuild.webgpu.program import Sampler

if TYPE_CHECKING:
    from wgslbuild.running.sim.observer import Observer

ALL: Array = np.True_
"""The mask in which all invocations are active. The empty mask is `None`."""

# A tag is a 64-bit integer that identifies a memory access. From the highest bits down, it holds
# the workgroup, the local index, the number of the site in the shader, and the vector component.
WORKGROUP_SHIFT, LOCAL_SHIFT, SITE_SHIFT = 36, 24, 3

SLOW_PATH_STEPS = 40
"""The steps that it costs to examine a fault, so that a faulty loop reaches the limit in time."""

_ANY_VALUE = "WGSL lets a device give any value here: clamp the operands, or use a wider type"


class Grid(NamedTuple):
    """A dispatch: how many workgroups, and the size of each."""

    workgroups: Triple
    size: Triple

    def invocation(self, workgroup: int, local: int) -> Invocation:
        return Invocation(unravel(workgroup, self.workgroups), unravel(local, self.size))

    def global_id(self, invocation: Invocation) -> Triple:
        x, y, z = (w * size + at for w, at, size in zip(*invocation, self.size, strict=True))
        return x, y, z


def unravel(index: Any, extent: Triple) -> tuple[Any, Any, Any]:
    x, y, _ = extent
    return index % x, index // x % y, index // (x * y)


class Race(NamedTuple):
    """Two accesses by one workgroup, of which the first is a write."""

    variable: CompiledVariable
    name: str
    cell: int
    workgroup: int
    sides: tuple[tuple[int, int], ...]
    """Each one's bits of a tag that give its site, and its local index."""
    actions: tuple[str, str]
    """Such as `invocation 3 of workgroup 0 reads`."""


class Log:
    """The findings and traces of a run, shared by all its batches."""

    def __init__(self) -> None:
        self.findings = Findings()
        self.suspects = Findings()
        """Operations that gave an unreliable value. Each is reported if it reaches an output."""
        self.guards: dict[Hashable, CompiledVariable] = {}
        """For each fault that reached the condition of a write to a buffer, that buffer."""
        self.tracer = Tracer()
        self.races: dict[Hashable, Race] = {}
        """Of the findings that this dispatch added, those that `race_advice.py` may improve."""
        self.raced = False
        """This dispatch has a race that can change its results."""
        self.traces_atomics = False
        """The result of each atomic operation is given that operation as its origin."""

    def begin(self, command: int) -> None:
        self.findings.command = self.suspects.command = command
        self.races, self.raced = {}, False


class Active:
    """Converts between whole-batch arrays and flat arrays of only the invocations in a mask."""

    def __init__(self, mask: Array, tags: Array) -> None:
        self.mask = mask
        self._shape = tags.shape
        self._lanes = None if mask is ALL else self._full(mask).ravel().nonzero()[0]
        self.tags = self.pick(tags)

    def pick(self, scalar: Array) -> Array:
        flat = self._full(scalar).ravel()
        return flat if self._lanes is None else flat.take(self._lanes)

    def pick_columns(self, scalar: Array) -> Array:
        """Like `pick`, but keeps a row for each workgroup. The mask must be the same in all."""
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
    """The state of a running batch. Compiled code is a tree of closures, which all take it."""

    def __init__(
        self, log: Log, grid: Grid, workgroups: Array, subgroup_size: int, step_limit: int
    ) -> None:
        self.log = log
        self.tracer = log.tracer
        self.grid = grid
        self.workgroups = workgroups
        """Their indices in the dispatch, in rising order."""
        self.shape = len(workgroups), math.prod(grid.size)
        self.subgroup_size = subgroup_size
        self.slots: list[Any] = []
        """Variables, parameters and results. WGSL has no recursion, so each needs only one."""
        self.mask: Array = ALL
        """The invocations that run the current statement. The others' values mean nothing."""
        self.broken: Array | None = None
        """The invocations that have left the innermost loop or `switch`, and wait after it."""
        self.continued: Array | None = None
        """Those that wait for the end of this iteration of the innermost loop."""
        self.exited: Array | None = None
        """Those that have returned from the entry point."""
        self.control: Array = RELIABLE
        """The origins of the conditions that the current statement depends on."""
        self.steps = 0
        self.step_limit = step_limit
        self.idle_polls = 0
        """Atomic operations on buffers since one changed a value. Many suggest a spin-wait."""
        self.executed: set[int] = set()
        """The numbers of the basic blocks that have run, for coverage."""
        self.noise: Any = None
        """A random generator, in a run that measures the effect of rounding."""
        self.rounds_up = False
        """In such a run, every f32 is rounded away from zero."""
        self.observers: tuple[Observer, ...] = ()
        self.samplers: Mapping[tuple[int, int] | None, Sampler] = {}
        """By group and binding."""
        self.is_part = False
        """It runs only some of each workgroup's invocations: see `atomic_order.py`."""
        self._active: dict[bool, Active] = {}

    @cached_property
    def tags(self) -> Array:
        local = np.arange(self.shape[1], dtype=np.int64)
        return self.workgroups[:, None] << WORKGROUP_SHIFT | local << LOCAL_SHIFT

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
        """Sets the mask to `remaining`, a subset of `before`. Returns true if it is empty.

        If the two are equal it restores the object `before`, because an assignment is faster under
        the very mask that its variable was declared with.
        """
        if remaining is None:
            return True
        same = remaining is before or not np.count_nonzero(before ^ remaining)
        self.mask = before if same else remaining
        return False

    def first(self, mask: Array, *values: Value) -> tuple[Invocation, list[Any]]:
        """The first invocation in a mask, and its value of each of the given scalars."""
        place = divmod(int(np.broadcast_to(mask, self.shape).argmax()), self.shape[1])
        numbers = [np.broadcast_to(plain(value), self.shape)[place] for value in values]
        return self.grid.invocation(int(self.workgroups[place[0]]), place[1]), numbers

    def count(self, mask: Array) -> int:
        return int(np.count_nonzero(mask) * math.prod(self.shape) // mask.size)

    def origin(self, fault: Hashable, mask: Array) -> Array:
        return mask * np.uint32(self.tracer.origin([fault]))

    def suspect(
        self,
        site: Site,
        mask: Array,
        problem: str | Callable[[], str],
        *operands: Value,
        code: str = "non-finite",
        hint: str = _ANY_VALUE,
    ) -> Array:
        """Logs that an operation's result is unreliable within a mask, and returns its origins."""
        mask = mask & self.mask
        if not np.count_nonzero(mask):
            return RELIABLE

        def describe() -> Finding:
            invocation, _ = self.first(mask)
            shown = ", ".join(self._shown(operand, mask) for operand in operands)
            what = problem if isinstance(problem, str) else problem()
            message = f"`{site.text}` {what}{shown and f' for {shown}'} in {invocation}"
            return Finding(code, "warning", message, site, hint, invocation=invocation)

        self.log.suspects.add((code, site), self.count(mask), describe)
        return self.origin((code, site), mask)

    def _shown(self, value: Value, mask: Array) -> str:
        if type(value) is tuple:
            return f"({', '.join(self._shown(part, mask) for part in value)})"
        _, (number,) = self.first(mask, value)
        return f"{number:.6g}" if number.dtype.kind == "f" else str(number)

    def retry(self, site: Site, function: Callable[..., Value], *operands: Value) -> Value:
        """Repeats an operation that raised `FloatingPointError`, to find where it overflowed."""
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
        """Moves a float at random by about one ULP. Small whole numbers are exact, and stay."""
        number = plain(scalar)
        eps = np.finfo(number.dtype).eps
        with np.errstate(all="ignore"):
            inexact = (np.rint(number) != number) | (np.abs(number) > 0.25 / eps)
            # The errors of equal terms add up. In f16, allowing for that would hide faults.
            up = self.rounds_up and number.dtype == np.float32
            signs = (1 if up else self.noise.integers(0, 2, self.shape) * 2 - 1) * inexact
            return scalar * (1 + signs * eps).astype(number.dtype)


def union(first: Array | None, second: Array | None) -> Array | None:
    if first is None:
        return second
    return first if second is None else first | second


Evaluate = Callable[[Machine], Value]
Execute = Callable[[Machine], bool | None]
"""A compiled statement. It returns true if no invocation reaches the next statement."""
