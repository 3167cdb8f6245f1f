"""The simulator's values, and taint tracking for those that a fault has made unreliable.

A scalar is a numpy array that broadcasts to (workgroups in the batch, invocations in a workgroup).
It is only as large as it has to be: one row if all workgroups agree, and a numpy scalar if all
invocations do. Vectors, matrices, arrays and structs are tuples. No value is changed in place.

A value is unreliable if it depends on an overflow, an out-of-bounds read or a similar fault. It is
then wrapped in `Traced`, whose `origin` says for each invocation which faults those were.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from wgslbuild.language.wgsl import values as constants
from wgslbuild.language.wgsl.layout import ABSTRACT_FLOAT, ABSTRACT_INT, Type
from wgslbuild.running.sim.findings import Site

Value = Any
Array = Any
"""A numpy array or a numpy scalar."""

DTYPES: dict[str | None, Any] = {
    "bool": np.bool_,
    "i32": np.int32,
    "u32": np.uint32,
    "f32": np.float32,
    "f16": np.float16,
    ABSTRACT_INT: np.int64,
    ABSTRACT_FLOAT: np.float64,
}
RELIABLE = np.uint32(0)
"""The origin of a value that depends on no fault. Fast paths test for it by identity."""
_MASKING = (np.bitwise_and, np.bitwise_or, np.multiply)


class Exact(NamedTuple):
    """What a scalar would be in 64 bits, had the operation at `site` not wrapped or lost bits."""

    numbers: Array
    site: Site


class Tracer:
    """Gives each set of faults a number, called an origin. Origin 0 is the empty set."""

    def __init__(self) -> None:
        self._sets: list[frozenset[Hashable]] = [frozenset()]
        self._numbers = {self._sets[0]: 0}
        self.discarded: set[Hashable] = set()
        """The faults of values that a `select` has dropped."""
        self.on_fault: Callable[[Array], Array] | None = None
        """Set while an operation is retried. It is given the mask of the invocations for which a
        step overflowed, and returns their origins."""

    def origin(self, faults: Iterable[Hashable]) -> int:
        members = frozenset(faults)
        if members not in self._numbers:
            self._numbers[members] = len(self._sets)
            self._sets.append(members)
        return self._numbers[members]

    def faults(self, origins: Array) -> set[Hashable]:
        present = np.flatnonzero(np.bincount(np.ravel(origins)))
        return {fault for origin in present for fault in self._sets[origin]}

    def merge(self, first: Array, second: Array) -> Array:
        """The origins of a value that depends on both: the union of their sets of faults."""
        if first is RELIABLE or first is second:
            return second
        if second is RELIABLE:
            return first
        high, low = np.maximum(first, second), np.minimum(first, second)
        mixed = (low != 0) & (low != high)
        if not np.count_nonzero(mixed):
            return high
        high, size = np.array(high), len(self._sets)
        keys = high[mixed].astype(np.int64) * size + np.asarray(low)[mixed]
        pairs, places = np.unique(keys, return_inverse=True)
        unions = [self.origin(self._sets[key // size] | self._sets[key % size]) for key in pairs]
        high[mixed] = np.take(unions, places)
        return high[()]

    def trace(self, value: Value, origin: Array) -> Value:
        """The value with these origins added to all its scalars."""
        if origin is RELIABLE or not np.count_nonzero(origin):
            return value
        if type(value) is tuple:
            return tuple([self.trace(part, origin) for part in value])
        exact = value.exact if type(value) is Traced else None
        return Traced(plain(value), self.merge(origin_of(value), origin), self, exact)

    def apply(self, function: Callable[..., Array], operands: Iterable[Value]) -> Value:
        origin, numbers = RELIABLE, []
        for operand in operands:
            origin = self.merge(origin, origin_of(operand))
            numbers.append(plain(operand))
        result = function(*numbers)
        if self.on_fault and result.dtype.kind == "f":
            faulty = ~np.isfinite(result) & (origin == 0)
            for number in numbers:
                faulty = faulty & np.isfinite(number)
            origin = self.merge(origin, self.on_fault(faulty))
        return result if origin is RELIABLE and not self.on_fault else Traced(result, origin, self)


class Traced(NDArrayOperatorsMixin):
    """A scalar that is unreliable wherever `origin` is not 0.

    It intercepts numpy's operations through `__array_ufunc__`, so the same code runs on plain
    arrays with no overhead.
    """

    def __init__(
        self, value: Array, origin: Array, tracer: Tracer, exact: Exact | None = None
    ) -> None:
        self.exact = exact
        """Only the operations that `integers.py` watches keep it."""
        self.value = value
        self.origin = origin
        self.tracer = tracer
        self.dtype = value.dtype

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Value:
        result = self.tracer.apply(ufunc, inputs)
        if ufunc in _MASKING and result.dtype.kind != "f" and origin_of(result) is not RELIABLE:
            # `false & x` is false and `0u * x` is zero, whatever x is. Floats have NaN.
            none = result.dtype.type(0)
            for operand in inputs:
                decides = plain(operand) == (~none if ufunc is np.bitwise_or else none)
                result.origin = result.origin * ~(decides & (origin_of(operand) == 0))
        return result

    def astype(self, dtype: Any) -> Value:
        return self.tracer.apply(lambda value: value.astype(dtype), (self,))

    def view(self, dtype: Any) -> "Traced":
        return Traced(self.value.view(dtype), self.origin, self.tracer)


def plain(scalar: Value) -> Array:
    return scalar.value if type(scalar) is Traced else scalar


def origin_of(scalar: Value) -> Array:
    return scalar.origin if type(scalar) is Traced else RELIABLE


def exact_of(scalar: Value) -> Array:
    if type(scalar) is Traced and scalar.exact:
        return scalar.exact.numbers
    return plain(scalar).astype(np.float64 if scalar.dtype.kind == "f" else np.int64)


def apply(function: Callable[..., Array], *operands: Value) -> Value:
    """Calls an elementwise function that is not a ufunc, and passes on the operands' origins."""
    for operand in operands:
        if type(operand) is Traced:
            return operand.tracer.apply(function, operands)
    return function(*operands)


def undefined_where(condition: Value, result: Value) -> Value:
    """Treats the result as a fault where `condition` holds, though numpy raised no error."""
    if type(result) is Traced and (tracer := result.tracer).on_fault:
        return tracer.trace(result, tracer.on_fault(plain(condition) & (result.origin == 0)))
    if np.count_nonzero(plain(condition)):
        raise FloatingPointError
    return result


def map_scalars(function: Callable[[Value], Value], value: Value) -> Value:
    if type(value) is tuple:
        return tuple([map_scalars(function, part) for part in value])
    return function(value)


def scalars(value: Value) -> list[Value]:
    if type(value) is tuple:
        return [scalar for part in value for scalar in scalars(part)]
    return [value]


def untraced_if_reliable(scalar: Value) -> Value:
    return scalar if np.count_nonzero(origin_of(scalar)) else plain(scalar)


def where(condition: Value, if_true: Value, if_false: Value) -> Value:
    """`np.where` for any value. The result does not keep the origins of the one not chosen."""
    if type(condition) is Traced:
        return condition.tracer.trace(where(condition.value, if_true, if_false), condition.origin)
    if type(condition) is np.bool_ or if_true is if_false:
        return if_true if condition is np.True_ else if_false
    if type(if_true) is tuple:
        return tuple([where(condition, *pair) for pair in zip(if_true, if_false, strict=True)])
    if type(if_true) is not Traced and type(if_false) is not Traced:
        return np.where(condition, if_true, if_false)
    tracer = (if_true if type(if_true) is Traced else if_false).tracer
    origin = np.where(condition, origin_of(if_true), origin_of(if_false))
    chosen = Traced(np.where(condition, plain(if_true), plain(if_false)), origin, tracer)
    if exact := getattr(if_true, "exact", None) or getattr(if_false, "exact", None):
        numbers = np.where(condition, exact_of(if_true), exact_of(if_false))
        if np.count_nonzero(numbers != chosen.value):
            chosen.exact = Exact(numbers, exact.site)
            chosen.origin = origin if np.count_nonzero(origin) else RELIABLE
            return chosen
    return chosen if tracer.on_fault else untraced_if_reliable(chosen)


def element_count(type_: Type) -> int:
    """The number of elements, components or columns. It is 0 for a runtime-sized array."""
    return type_.length if isinstance(type_.length, int) else type_.count


def part_types(type_: Type) -> list[Type]:
    """The types of a composite's parts. A scalar or atomic has none."""
    if type_.kind == "struct":
        return [member.type for member in type_.members]
    return [type_.element] * element_count(type_) if type_.element else []


def zero(type_: Type) -> Value:
    if type_.kind == "struct":
        return tuple([zero(member.type) for member in type_.members])
    if parts := part_types(type_):
        return (zero(parts[0]),) * len(parts)
    return DTYPES[type_.scalar](0)


def from_constant(constant: constants.Value) -> Value:
    if isinstance(constant, constants.Zero):
        return zero(constant.type)
    if isinstance(constant, constants.Composite):
        return tuple(map(from_constant, constants.parts(constant)))
    components = tuple(map(DTYPES[constant.scalar], constant.components))
    return components if len(components) > 1 else components[0]
