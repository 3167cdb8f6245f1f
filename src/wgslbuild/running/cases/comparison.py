"""Whether a kernel's output is right, and if not, where it is most wrong."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wgslbuild.base.hashing import content_hash
from wgslbuild.running.cases.fields import Field
from wgslbuild.running.cases.tensors import Array, is_poison
from wgslbuild.webgpu.program import Program

# For an output whose case names neither tolerance. No two correct kernels sum in the same order.
_DEFAULT_TOLERANCES = {"float32": 1e-5, "float16": 1e-3}


@dataclass(frozen=True)
class Tolerance:
    """A float passes within `absolute + relative * |expected|`. Integers are always exact."""

    absolute: float = 0.0
    relative: float = 0.0
    allow_nan: bool = False

    @staticmethod
    def of(
        dtype: str, absolute: float | None, relative: float | None, allow_nan: bool
    ) -> "Tolerance":
        """If only one is stated, the other is 0. If neither is, both are the type's default."""
        absent = _DEFAULT_TOLERANCES.get(dtype, 0.0) if absolute is relative is None else 0.0
        return Tolerance(absolute or absent, relative or absent, allow_nan)


class Check(NamedTuple):
    """The values that one field of an output should have. Masked ones are not compared."""

    resource: str
    field: Field
    values: Array
    tolerance: Tolerance

    @property
    def key(self) -> str:
        values = self.values
        parts = (np.asarray(values).tobytes(), np.ma.getmask(values).tobytes())
        return repr((self[:2], self.tolerance, values.dtype, [*map(content_hash, parts)]))


def wrong_outputs(
    program: Program, outputs: Mapping[str, bytes], checks: Sequence[Check]
) -> str | None:
    """Describes each output that fails a check, or returns `None` if all pass."""
    faults: dict[str, str] = {}
    for check, _, wrong in failed_checks(program, outputs, checks):
        faults.setdefault(check.resource, f"output '{check.field.name}': {wrong}")
    return "; ".join(faults.values()) or None


def failed_checks(
    program: Program, outputs: Mapping[str, bytes], checks: Sequence[Check]
) -> Iterator[tuple[Check, int, str]]:
    """Yields each check that fails, with its `worst_element`."""
    for check in checks:
        resource, field, values, tolerance = check
        poison = program.resources[resource].pattern
        if worst := worst_element(field.read(outputs[resource]), values, tolerance, poison):
            yield check, *worst


def worst_element(
    actual: Array, expected: Array, tolerance: Tolerance, poison: bytes | None = None
) -> tuple[int, str] | None:
    """The worst element's flat index and a sentence on it, or `None` if all are right."""
    ignored = np.ma.getmaskarray(expected).reshape(-1)
    shape, actual, expected = actual.shape, actual.reshape(-1), np.asarray(expected).reshape(-1)
    if expected.dtype == np.bool_:
        expected = expected.astype(np.uint8)
    unwritten = is_poison(actual, poison) & ~ignored
    floating = actual.dtype.kind == "f"
    if floating:
        excess = _float_excess(actual, expected, tolerance)
    else:
        distance = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
        excess = np.where(actual == expected, 0, np.maximum(distance, 1))
    excess[ignored], excess[unwritten] = 0, np.inf
    if not (wrong := np.count_nonzero(excess)):
        return None

    worst = int(np.argmax(unwritten if unwritten.any() else excess))
    index = [int(axis) for axis in np.unravel_index(worst, shape)]
    problem = f"is {actual[worst]!s}"
    if unwritten[worst]:
        # Adding to the poison value, a NaN, leaves its bits unchanged.
        or_added_to = ", or only added to" if floating else ""
        problem = f"was never written{or_added_to} (it holds {actual[worst]!s})"
    allowed = "0 (integers are exact)"
    if floating:
        allowed = f"{tolerance.absolute:g} + {tolerance.relative:g} * |expected|"
        if np.isnan(expected[worst]) and not tolerance.allow_nan:
            allowed += ", and NaN matches only with allowNaN"
    return worst, (
        f"worst index {index} {problem}, expected {expected[worst]!s}, "
        f"tolerance {allowed}; {wrong} of {actual.size} wrong"
    )


def _float_excess(actual: Array, expected: Array, tolerance: Tolerance) -> Array:
    """How far beyond its tolerance each element is: zero where it passes."""
    with np.errstate(all="ignore"):
        got, wanted = actual.astype(np.float64), expected.astype(np.float64)
        allowed = tolerance.absolute + tolerance.relative * np.abs(wanted)
        excess = np.maximum(np.abs(got - wanted) - allowed, 0)
    same = (got == wanted) | (np.isnan(got) & np.isnan(wanted) & tolerance.allow_nan)
    return np.where(np.isfinite(got) & np.isfinite(wanted), excess, np.where(same, 0, np.inf))
