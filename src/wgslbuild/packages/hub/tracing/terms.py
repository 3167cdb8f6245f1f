"""Numbers that depend on a request's named axes, and the record of what was done with them.

A trace evaluates a package at one point of the axes' ranges. Arithmetic on an axis gives a term.
Anything else, such as printing it or branching on it, *pins* the term: the trace goes on with its
value, and notes a guard. What the trace finds holds at every point that passes all its guards.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from wgslbuild.base.spans import Span
from wgslbuild.packages.hub.dialect.values import Traced, Value, imported, truthy

Operand = str | int | float
"""A number, or the name of an axis, a repeat's counter or a term."""
Definition = tuple[Operand, ...]
"""An operation of docs/reference/formats.md, and its operands."""
Place = Callable[[], Span]

TERM_PREFIX, COUNTER_PREFIX = "$", "#"


class Guard(NamedTuple):
    holds: str
    """A term that must be true."""
    pinned: str
    """The term whose value it fixes."""
    place: Place


class CannotPin(Exception):
    """The value changes with these counters, or is needed only by a branch that is not taken."""

    def __init__(self, counters: frozenset[str], place: Place) -> None:
        self.counters = counters
        self.place = place


class Term(Traced):
    """`value` is the number or boolean at the traced point."""

    def __init__(self, trace: "Trace", name: str, value: Value) -> None:
        self.trace = trace
        self.name = name
        self.value = value

    def imported(self) -> "Term":
        return Term(self.trace, self.name, imported(self.value))

    def __bool__(self) -> bool:
        return bool(self.trace.pin(self.trace.term(truthy(self.value), "bool", self)))

    # With these, the manifest's functions that multiply and compare sizes work on terms.
    def __mul__(self, other: Value) -> "Term":
        if not isinstance(other, Term) and other == 1:
            return self
        return self.trace.term(self.value * at_point(other), "*", self, other)

    __rmul__ = __mul__

    def __eq__(self, other: object) -> Any:
        return self.trace.term(self.value == at_point(other), "==", self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other


def is_scalar(value: Value) -> bool:
    return isinstance(value, int | float | Term)


def has_terms(value: Value) -> bool:
    if isinstance(value, list | tuple | dict):
        return any(map(has_terms, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Term)


def replace_terms(value: Value, change: Callable[[Term], Value]) -> Value:
    if isinstance(value, Term):
        return change(value)
    if not has_terms(value):  # lists and maps compare by identity, so they are not copied
        return value
    if isinstance(value, dict):
        return type(value)({key: replace_terms(item, change) for key, item in value.items()})
    return type(value)(replace_terms(item, change) for item in value)


def at_point(value: Value) -> Value:
    return replace_terms(value, lambda term: term.value)


class Trace:
    """The definitions are kept from one point to the next, so equal terms have equal names."""

    def __init__(self) -> None:
        self.definitions: dict[str, Definition] = {}
        self.guards: list[Guard] = []
        self.place: Place = lambda: Span("")
        self.is_speculating = False
        self._names: dict[str, str] = {}
        self._variables: dict[str, frozenset[str]] = {}

    def term(self, value: Value, *expression: Any) -> Term:
        """An operand of `expression` is a scalar, or a tuple that is itself an expression."""
        return Term(self, str(self.operand(expression)), value)

    def operand(self, item: Any) -> Operand:
        if isinstance(item, Term):
            return item.name
        if isinstance(item, tuple):
            return self._named((item[0], *map(self.operand, item[1:])))
        if not math.isfinite(item):  # JSON has no such numbers
            return self._named(("/", 0 if math.isnan(item) else math.copysign(1, item), 0))
        return float(item) if isinstance(item, float) else int(item)

    def _named(self, definition: Definition) -> str:
        name = self._names.setdefault(repr(definition), f"{TERM_PREFIX}{len(self._names)}")
        if name not in self.definitions:
            self.definitions[name] = definition
            self._variables[name] = frozenset().union(*map(self.variables, definition[1:]))
        return name

    def variables(self, operand: Operand) -> frozenset[str]:
        """The axes and counters that it depends on."""
        if not isinstance(operand, str):
            return frozenset()
        return self._variables.get(operand, frozenset([operand]))

    def counters(self, operand: Operand) -> frozenset[str]:
        return frozenset(v for v in self.variables(operand) if v.startswith(COUNTER_PREFIX))

    def pin(self, value: Value) -> Value:
        """The value at this point, with a guard for each term in it."""
        return replace_terms(value, self._pin)

    def _pin(self, term: Term) -> Value:
        if (counters := self.counters(term.name)) or self.is_speculating:
            raise CannotPin(counters, self.place)
        is_nan = term.value != term.value
        holds = ("not", ("==", term, term)) if is_nan else ("==", term, term.value)
        self.guards.append(Guard(str(self.operand(holds)), term.name, self.place))
        return term.value
