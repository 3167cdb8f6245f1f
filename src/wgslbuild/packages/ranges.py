"""A request with named axes: a few traced plans that between them cover every point of its range.

Each point is tried against the guards of the plans so far, and the first that none fits is traced.
So no shader is missed, and every limit is checked at every size.
docs/reference/formats.md has the format.
"""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.inputs.project.requests import OperatorCall, Point
from wgslbuild.packages.hub.planning.plan import Plan, PlannedPass
from wgslbuild.packages.hub.planning.request import RefusedRequest
from wgslbuild.packages.hub.tracing.plans import PlanTracer, TracedPass, TracedPlan, TracedRepeat
from wgslbuild.packages.hub.tracing.terms import Guard, Operand
from wgslbuild.packages.lowering import NoPlan, plan_call
from wgslbuild.packages.package import Package
from wgslbuild.webgpu.device import Device

_MAX_POINTS = 2**26
_MAX_PLANS = 512
_POINTS_AT_ONCE = 2**14
# A choice among tiles or powers of two has a few outcomes. A size has as many as its axis.
_MAX_OUTCOMES = 16
_FEW_OUTCOMES = 4

# As `OPERATIONS` in assets/js/internal/ranges.js.
_OPERATIONS: dict[Operand, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "%": np.fmod,
    "<": np.less,
    "<=": np.less_equal,
    "==": np.equal,
    "pow": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "floor": np.floor,
    "ceil": np.ceil,
    "log2": np.log2,
    "bool": lambda x: np.abs(x) > 0,
    "not": lambda x: ~(np.abs(x) > 0),
    "select": lambda condition, yes, no: np.where(np.abs(condition) > 0, yes, no),
}


class CoveredRange(NamedTuple):
    steps: dict[str, Any]
    """The `terms`, `choices` and `cases` of the plan file."""
    passes: list[tuple[Point, Plan, list[PlannedPass]]]
    """For each case: a point in it, the plan there, and the passes that it may dispatch."""
    largest_buffer: int


class _Case(NamedTuple):
    point: Point
    traced: TracedPlan
    needed: set[str]
    """The guards that have turned some point away. The others need not ship."""


def cover(
    package: Package, call: OperatorCall, device: Device, index_of: Callable[[PlannedPass], int]
) -> CoveredRange:
    """`index_of` numbers a pass's pipeline. Raises `NoPlan` if any point has no plan."""
    coverage = _Coverage(package, call, device)
    coverage.search()
    choices, cases = [], []
    for _, traced, needed in coverage.cases:
        case = {
            "variant": traced.plan.variant,
            "shapes": traced.shapes,
            "buffers": traced.buffers,
            "passes": _passes_json(traced.steps, index_of),
        }
        if case not in cases:
            cases.append(case)
        when = [guard.holds for guard in traced.guards if guard.holds in needed]
        choices.append({"when": when, "case": cases.index(case)})
    steps = {"terms": coverage.terms_behind([choices, cases]), "choices": choices, "cases": cases}
    passes = [(c.point, c.traced.plan, list(_passes_in(c.traced.steps))) for c in coverage.cases]
    return CoveredRange(steps, passes, coverage.largest_buffer)


def _passes_in(steps: list[TracedPass | TracedRepeat]) -> Iterator[PlannedPass]:
    for step in steps:
        yield from [step.planned] if isinstance(step, TracedPass) else _passes_in(step.steps)


def _passes_json(
    steps: list[TracedPass | TracedRepeat], index_of: Callable[[PlannedPass], int]
) -> list[dict[str, Any]]:
    return [
        {"counter": step.counter, "times": step.times, "passes": _passes_json(step.steps, index_of)}
        if isinstance(step, TracedRepeat)
        else {
            "pipeline": index_of(step.planned),
            "resources": step.resources,
            "workgroups": step.workgroups,
            **({"submit": True} if step.planned.submit_after else {}),
        }
        for step in steps
    ]


class _Values(dict[Operand, Any]):
    """Each term's values at many points, in a repeat's first iteration or in its last."""

    def __init__(self, tracer: PlanTracer, axes: dict[str, Any], first: "_Values | None") -> None:
        super().__init__(axes.items())
        self._tracer = tracer
        self._first = first

    def __missing__(self, name: Operand) -> Any:
        trace = self._tracer.trace
        if not isinstance(name, str):
            return np.float64(name)
        if self._first and not trace.counters(name):
            return self._first[name]
        if name in self._tracer.repeats:
            return self[self._tracer.repeats[name]] - 1 if self._first else self[0]
        operation, *operands = trace.definitions[name]
        result = _OPERATIONS[operation](*(self[operand] for operand in operands))
        self[name] = np.asarray(result, np.float64)
        return self[name]


class _Coverage:
    def __init__(self, package: Package, call: OperatorCall, device: Device) -> None:
        self.cases: list[_Case] = []
        self.largest_buffer = 0
        self._package = package
        self._call = call
        self._device = device
        self._tracer = PlanTracer(package.manifest, package.formulas, package.template, device)
        self._lengths = {name: last - first + 1 for name, (first, last) in call.axes.items()}
        self._outcomes: dict[str, set[str]] = defaultdict(set)

    def search(self) -> None:
        # The largest sizes are the likeliest to pass a limit, and a limit bounds the search.
        self._plan({name: last for name, (_, last) in self._call.axes.items()})
        count = math.prod(self._lengths.values())
        if count > _MAX_POINTS:
            problem = f"the axes have {count:,} combinations, and the limit is {_MAX_POINTS:,}"
            raise RefusedRequest(problem, "narrow a range, or split the request")
        for start in range(0, count, _POINTS_AT_ONCE):
            flat = np.arange(start, min(start + _POINTS_AT_ONCE, count))
            offsets = np.unravel_index(flat, tuple(self._lengths.values()))
            axes = {
                name: offset + float(first)
                for (name, (first, _)), offset in zip(self._call.axes.items(), offsets, strict=True)
            }
            with np.errstate(all="ignore"), self._package.planner.bounded():
                self._assign(axes, np.ones(len(flat), bool))

    def _assign(self, axes: dict[str, Any], left: Any) -> None:
        """Give each of these points to the first case that fits it."""

        def first_of(points: Any) -> Point:
            return {name: int(values[points.argmax()]) for name, values in axes.items()}

        values = _Values(self._tracer, axes, None)
        at_end = _Values(self._tracer, axes, values)
        index = 0
        while left.any():
            if index == len(self.cases):
                self._add_case(first_of(left))
            case, index = self.cases[index], index + 1
            inside = _passing(case, values, left)
            if not inside.any():
                continue
            for check in case.traced.checks:
                if (failing := inside & (values[check] * at_end[check] == 0)).any():
                    self._plan(first_of(failing))
                    raise AssertionError(f"the planner accepts {first_of(failing)}")
            for size in case.traced.buffers.values():
                largest = np.broadcast_to(values[size], inside.shape).max(where=inside, initial=0)
                self.largest_buffer = max(self.largest_buffer, int(largest))
            left &= ~inside

    def _add_case(self, point: Point) -> None:
        if len(self.cases) == _MAX_PLANS:
            problem = f"the axes' ranges need more than {_MAX_PLANS} different plans"
            raise RefusedRequest(problem, "narrow a range, or give an axis one size")
        plan = self._plan(point)
        traced = self._tracer.follow(plan, self._call.shapes(self._package.manifest.port_name))
        guards = list({guard.holds: guard for guard in reversed(traced.guards)}.values())[::-1]
        for guard in guards:
            self._refuse_baked_axis(guard)
        self.cases.append(_Case(point, traced._replace(guards=guards), set()))

    def _refuse_baked_axis(self, guard: Guard) -> None:
        outcomes = self._outcomes[guard.pinned]
        outcomes.add(guard.holds)
        axes = sorted(self._tracer.trace.variables(guard.pinned))
        longest = max((self._lengths[name] for name in axes), default=0)
        if len(outcomes) > max(_FEW_OUTCOMES, min(longest - 1, _MAX_OUTCOMES)):
            named = " and ".join(f"'{name}'" for name in axes)
            message = f"this depends on {named}, so each size would need a shader of its own"
            hint = "pass the value in a uniform, or give the request a fixed size"
            raise InputError.of(
                [Diagnostic.at(guard.place(), "error", "request", message, hint=hint)]
            )

    def _plan(self, point: Point) -> Plan:
        with _naming(point):
            return plan_call(self._package, self._call.at(point), self._device)

    def terms_behind(self, document: Any) -> dict[str, list[Operand]]:
        """The definitions of the terms that it names, and of those that they name."""
        definitions, found = self._tracer.trace.definitions, {}
        waiting = [document]
        while waiting:
            item = waiting.pop()
            if isinstance(item, dict | list):
                waiting += item.values() if isinstance(item, dict) else item
            elif item in definitions and item not in found:
                found[item] = list(definitions[item])
                waiting.append(found[item])
        return {name: found[name] for name in definitions if name in found}


def _passing(case: _Case, values: _Values, points: Any) -> Any:
    count = np.count_nonzero(points)
    for guard in case.traced.guards:
        points = points & (values[guard.holds] != 0)
        before, count = count, np.count_nonzero(points)
        if count < before:
            case.needed.add(guard.holds)
        if not count:
            break
    return points


@contextlib.contextmanager
def _naming(point: Point) -> Iterator[None]:
    """Adds to an error the sizes that it occurs at."""
    where = "with " + ", ".join(f"{name} = {size}" for name, size in point.items())
    try:
        yield
    except NoPlan as error:
        raise NoPlan([f"{where}, {reason}" for reason in error.reasons], error.too_large) from None
    except InputError as error:
        error.diagnostics = [replace(d, message=f"{where}, {d.message}") for d in error.diagnostics]
        raise
