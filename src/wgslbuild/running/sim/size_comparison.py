"""Tells whether outputs differ between subgroup sizes by more than rounding explains.

A different size adds floats in a different order. The error that this causes depends on the data,
so it is measured: the program is run again, with each sum moved at random by one unit in the last
place (ULP). The change in an output is called its noise.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from wgslbuild.running.sim.findings import Finding, Site
from wgslbuild.running.sim.outcome import Writer
from wgslbuild.running.sim.values import DTYPES, Array
from wgslbuild.running.sim.variables import occupied

# A difference of up to this many ULPs is accepted without measuring the noise.
_ROUNDING = {"f32": 32, "f16": 2}
_SCALARS = ("f32", "f16", "i32", "u32")
# A larger one must be within both of these multiples: of the largest noise in the output, and of
# the element's own noise. The second is wide, because a few runs estimate that only roughly.
_OUTPUT_MARGIN, _ELEMENT_MARGIN = 4, 64


class Comparison:
    def __init__(
        self,
        size: int,
        outputs: dict[str, bytes],
        writers: Mapping[str, Writer],
        noisy: Iterator[Mapping[str, bytes]],
        any_order: bool,
    ) -> None:
        """`outputs` are from subgroups of `size`, and those of other sizes are compared to them.

        `noisy` yields the outputs of runs with random rounding. It is read only while a difference
        is unexplained. With `any_order`, the same numbers in another order count as equal.
        """
        self._any_order = any_order
        self.outputs = outputs
        self._size = size
        self._writers = writers
        self._noisy = noisy
        self._noise: dict[tuple[str, str], Array] = {}
        """By output and scalar type, the most that random rounding has changed each element."""
        self._differences: dict[str, dict[int, tuple[int, int, Array, Array]]] = {}

    def _measure_noise(self) -> bool:
        """Adds one more run with random rounding to the noise. False if there are no more."""
        if (outputs := next(self._noisy, None)) is None:
            return False
        for name, scalar in itertools.product(outputs.keys() & self._writers.keys(), _SCALARS):
            gaps = _gaps(*self._numbers(name, scalar, outputs[name])[1:])
            gaps = np.where(gaps < np.finfo(np.float32).max, gaps, 0).astype(np.float32)
            self._noise[name, scalar] = np.maximum(self._noise.get((name, scalar), 0), gaps)
        return True

    def _allowance(self, name: str, scalar: str) -> Array:
        noise = self._noise.get((name, scalar))
        if noise is None or not noise.any():
            return 0
        # An element's roundings may have cancelled by chance, so each gets a typical noise too.
        own = np.maximum(noise, _typical(noise[noise > 0]), dtype=np.float64)
        return np.minimum(_ELEMENT_MARGIN * own, _OUTPUT_MARGIN * float(noise.max()))

    def add(self, size: int, outputs: Mapping[str, bytes]) -> None:
        for name, data in outputs.items():
            if data == self.outputs[name] or name not in self._writers:
                continue
            for scalar in _SCALARS:
                offsets, usual, other = self._numbers(name, scalar, data)
                excess = _gaps(usual, other) - _rounding(scalar, usual)
                if not (excess > 0).any():
                    continue
                if self._any_order and not _gaps(np.sort(usual), np.sort(other)).any():
                    continue
                while (differing := excess > self._allowance(name, scalar)).any():
                    if not self._measure_noise():
                        break
                if count := np.count_nonzero(differing):
                    at = differing.argmax()
                    example = int(count), int(offsets[at]), usual[at], other[at]
                    self._differences.setdefault(name, {}).setdefault(size, example)

    def _numbers(self, name: str, scalar: str, data: bytes) -> tuple[Array, Array, Array]:
        """The offsets of an output's scalars of one type, and their values in two runs."""
        variable, start, size, _ = self._writers[name]
        dtype = np.dtype(DTYPES[scalar])
        indices = np.flatnonzero(occupied(variable.type, size, scalar)[:: dtype.itemsize // 2])
        usual, other = (
            np.frombuffer(raw, dtype, size // dtype.itemsize, start)[indices]
            for raw in (self.outputs[name], data)
        )
        return indices * dtype.itemsize, usual, other

    def findings(self, uses: Sequence[Site]) -> list[Finding]:
        findings = []
        for name, by_size in self._differences.items():
            (variable, _, _, command), size = self._writers[name], min(by_size)
            count, offset, usual, other = by_size[size]
            place, element = variable.describe(offset)
            message = (
                f"`{place}` is {usual!s} with subgroups of {self._size}, and {other!s} with {size}"
            )
            if len(by_size) > 1:
                message += f"; the output differs with {', '.join(map(str, sorted(by_size)))}"
            hint = "make it work at every size, or give the profile a range of subgroup sizes"
            related = tuple((site, "this depends on the size of subgroups") for site in uses[:4])
            site = variable.first_store or variable.site
            where = variable.name, element, None, related, count, command
            findings.append(Finding("subgroup-size", "error", message, site, hint, *where))
        return findings


def _gaps(first: Array, second: Array) -> Array:
    """0 between two NaNs, and infinite between a NaN and a number."""
    with np.errstate(all="ignore"):
        gaps = np.abs(first.astype(np.float64) - second)
        same = (first == second) | (first != first) & (second != second)
    return np.where(same, 0, np.where(np.isnan(gaps), np.inf, gaps))


def _rounding(scalar: str, numbers: Array) -> Array:
    """The error to allow each number. A small one may be a sum of larger terms that cancelled."""
    if scalar not in _ROUNDING or not len(numbers):
        return 0
    sizes = np.abs(np.where(np.isfinite(numbers), numbers, 0)).astype(np.float64)
    unit = _ROUNDING[scalar] * float(np.finfo(numbers.dtype).eps)
    return unit * np.maximum(sizes, _typical(sizes))


def _typical(sizes: Array) -> float:
    """Less than the median, since a mask may fill most of an output with huge numbers."""
    return float(np.partition(sizes, len(sizes) // 5)[len(sizes) // 5])
