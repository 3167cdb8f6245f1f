"""Whether a kernel's output is right, and if not, where it is most wrong."""

from dataclasses import dataclass

import numpy as np

from wgslbuild.running.tensors import Array, bits

# For an output whose case names neither tolerance. No two correct kernels sum in the same order.
DEFAULT_TOLERANCES = {"float32": 1e-5, "float16": 1e-3}


@dataclass(frozen=True)
class Tolerance:
    """A float passes within `absolute + relative * |expected|`. Integers are always exact."""

    absolute: float = 0.0
    relative: float = 0.0
    allow_nan: bool = False


def mismatch(
    actual: Array, expected: Array, tolerance: Tolerance, poison: bytes | None = None
) -> str | None:
    """A sentence on the worst element, or `None` if all are right. The shapes are equal."""
    shape, actual, expected = actual.shape, actual.reshape(-1), expected.reshape(-1)
    if expected.dtype == np.bool_:
        expected = expected.astype(np.uint8)
    unwritten = np.zeros(actual.shape, bool)
    if poison is not None:
        unwritten = bits(actual) == int.from_bytes(poison, "little")
    floating = actual.dtype.kind == "f"
    if floating:
        excess = _float_excess(actual, expected, tolerance)
    else:
        distance = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
        excess = np.where(actual == expected, 0, np.maximum(distance, 1))
    excess[unwritten] = np.inf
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
    return (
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
