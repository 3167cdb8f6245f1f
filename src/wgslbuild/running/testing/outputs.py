"""An output buffer as numbers: to show them, and to tell whether two engines agree on them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wgslbuild.language.wgsl.lexer import plain_code
from wgslbuild.running.cases import tensors
from wgslbuild.running.cases.case import Trial
from wgslbuild.running.cases.fields import Field
from wgslbuild.running.cases.tensors import Array

Number = float | str | None
"""JSON has no infinity or NaN, so those are strings. `None` was never written."""

# By a float's size in bytes. WGSL lets sin and cos be off by 2^-11 in f32, and by 2^-7 in f16.
_ROUNDING = {4: 1e-3, 2: 3e-2}
# An atomic update whose result is used, or one that lets the last or first invocation win.
_ORDER_MATTERS = re.compile(r"[^\s;{}]\s*\batomic(?!Load)[A-Z]\w*\s*\(|\batomic(Compare)?Exchange")
_HAS_FLOATS = re.compile(r"\b(f32|f16|(vec|mat\dx)\d[fh]|\d+[fh])\b|\b\d+\.|\.\d")
_FLOATS_AS_BITS = re.compile(r"\b(bitcast|pack\dx\d+(float|snorm|unorm))\b")


@dataclass
class Output:
    data: bytes
    fields: Sequence[Field]
    poison: bytes | None
    """What marks a number that was never written."""

    def __len__(self) -> int:
        return sum(field.read(self.data).size for field in self.fields)

    def numbers(self, start: int, stop: int) -> list[Number]:
        """Lists only a part of its numbers, since a list takes eight times the memory."""
        if len(self.fields) == 1:
            return self._listed(self.fields[0].read(self.data).reshape(-1)[start:stop])
        return self._members[start:stop]

    @cached_property
    def _members(self) -> list[Number]:
        numbers = [x for field in self.fields for x in self._listed(field.read(self.data).ravel())]
        offsets = np.concatenate([[], *(field.offsets() for field in self.fields)])
        return [numbers[index] for index in np.argsort(offsets).tolist()]

    def _listed(self, array: Array) -> list[Number]:
        numbers: list[Number] = array.tolist()
        for at in np.flatnonzero(~np.isfinite(array)).tolist():
            numbers[at] = {np.inf: "Infinity", -np.inf: "-Infinity"}.get(array.item(at), "NaN")
        for at in np.flatnonzero(tensors.is_poison(array, self.poison)).tolist():
            numbers[at] = None
        return numbers


def difference(trial: Trial, runs: Mapping[str, Mapping[str, bytes]]) -> str | None:
    """Says where two engines differ by more than rounding or the order of atomics explains."""
    (engine, outputs), (other_engine, other_outputs) = runs.items()
    differing = [name for name in trial.fields if outputs[name] != other_outputs[name]]
    modules = trial.program.modules if differing else ()
    code = " ".join(plain_code(module.code) for module in modules)
    for name, field in ((n, f) for n in differing for f in trial.fields[n]):
        first, second = field.read(outputs[name]), field.read(other_outputs[name])
        if first.size and (apart := _apart(first.ravel(), second.ravel(), code, field)).any():
            at = np.unravel_index(apart.argmax(), first.shape)
            place = f"{field.name}{list(map(int, at)) if at else ''}"
            return (
                f"`{place}` is {first[at]!s} on {engine}, and {second[at]!s} on {other_engine}; "
                f"{np.count_nonzero(apart)} of {apart.size} differ"
            )
    return None


def _apart(first: Array, second: Array, code: str, field: Field) -> Array:
    with np.errstate(all="ignore"):
        a, b = first.astype(np.float64), second.astype(np.float64)
        gaps = np.abs(a - b)
    finite = np.isfinite(a) & np.isfinite(b)
    special: Array = ~finite & (a != b) & ~(np.isnan(a) & np.isnan(b))
    if _ORDER_MATTERS.search(code):
        # Any item may land in any slot, so only a surplus of infinities and NaNs is telling.
        return special & bool(np.isfinite(a).sum() != np.isfinite(b).sum())
    if first.dtype.kind == "f":
        # A small number may be a sum of typical ones that cancelled.
        sizes = np.where(finite, np.maximum(np.abs(a), np.abs(b)), 0)
        # A device blends texels with weights of eight bits.
        is_coarse = "textureSample" in code or str(field.format).endswith(("16float", "ufloat"))
        rounding = _ROUNDING[2 if is_coarse else first.itemsize]
        allowed = field.step + rounding * (1 + sizes + np.median(sizes))
    elif _HAS_FLOATS.search(code):  # the integer may have been rounded from a float
        allowed = np.inf if _FLOATS_AS_BITS.search(code) else 1 + 1e-6 * np.abs(a)
    else:
        allowed = 0
    apart: Array = special | (finite & (gaps > allowed))
    return apart
