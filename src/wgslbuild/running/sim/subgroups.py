"""Subgroup and quad operations: https://www.w3.org/TR/WGSL/#subgroup-builtin-functions

Invocations fill subgroups in the order of their local indices, as they do on today's devices.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from wgslbuild.running.sim.findings import Site
from wgslbuild.running.sim.machine import ALL, Machine
from wgslbuild.running.sim.values import RELIABLE, Array, Value, map_scalars, origin_of, plain

Operation = Callable[..., Value]
"""It takes the machine, the call's site, and then the arguments of the WGSL function."""

INACTIVE = "reads from an invocation that is not active"
_QUAD = 4


def _grouped(m: Machine, scalar: Array, inactive: Any) -> Array:
    """Shaped (workgroups, subgroups, subgroup size), or with one row if workgroups agree."""
    width, size = m.shape[1], m.subgroup_size
    rows = max(np.shape(part)[0] if np.ndim(part) else 1 for part in (scalar, m.mask))
    padded = np.full((rows, width + -width % size), inactive, scalar.dtype)
    np.copyto(padded[:, :width], scalar, where=m.mask)
    return padded.reshape(rows, -1, size)


def _ungrouped(m: Machine, grouped: Array) -> Array:
    if grouped.shape[2] == 1:
        grouped = grouped.repeat(m.subgroup_size, axis=2)
    return grouped.reshape(len(grouped), -1)[:, : m.shape[1]]


def _identity(ufunc: Any, dtype: Any) -> Any:
    if ufunc in (np.fmin, np.fmax):
        if dtype.kind == "f":
            return np.inf if ufunc is np.fmin else -np.inf
        return np.iinfo(dtype).max if ufunc is np.fmin else np.iinfo(dtype).min
    return ~dtype.type(0) if ufunc is np.bitwise_and else ufunc.identity


def _fold(m: Machine, ufunc: Any, scan: str, scalar: Array) -> Array:
    identity = _identity(ufunc, scalar.dtype)
    grouped = _grouped(m, scalar, identity)
    if not scan:
        return _ungrouped(m, ufunc.reduce(grouped, 2, grouped.dtype, keepdims=True))
    if scan == "Exclusive":
        grouped = np.roll(grouped, 1, axis=2)
        grouped[:, :, 0] = identity
    return _ungrouped(m, ufunc.accumulate(grouped, 2, grouped.dtype))


def _combine(ufunc: Any, scan: str, m: Machine, site: Site, value: Value) -> Value:
    def combine(scalar: Value) -> Value:
        number, origin = plain(scalar), origin_of(scalar)
        with np.errstate(all="ignore"):
            result = _fold(m, ufunc, scan, number)
        if origin is not RELIABLE:
            origin = _fold(m, np.fmax, scan, origin)
        if result.dtype.kind == "f" and ufunc in (np.add, np.multiply):
            if not (finite := np.isfinite(result)).all():
                overflow = ~finite & _fold(m, np.bitwise_and, scan, np.isfinite(number))
                origin = m.tracer.merge(origin, m.suspect(site, overflow, "overflows"))
            if m.noise:
                result = _jitter_sum(m, scan, number, result) if ufunc is np.add else result
                result = m.jitter(result)
        return m.tracer.trace(result, origin)

    return map_scalars(combine, value)


def _jitter_sum(m: Machine, scan: str, terms: Array, total: Array) -> Array:
    """A sum's rounding error grows with the size of its terms, even if they cancel."""
    with np.errstate(all="ignore"):
        size = _fold(m, np.add, scan, np.abs(terms))
        error = (m.jitter(size) - size) * m.noise.random(m.shape)
        return (total + np.where(np.isfinite(error), error, 0)).astype(total.dtype)


def _shuffle(m: Machine, site: Site, value: Value, size: int, choose: Any, by: Value) -> Value:
    """Each invocation reads `value` from the lane `choose(its own lane, by)` of its group."""
    width = m.shape[1]
    local = np.arange(width)[None]
    place = local % size
    wanted = choose(place, plain(by).astype(np.intp))
    source = local - place + wanted
    valid = (wanted >= 0) & (wanted < size) & (source < width)
    source = np.where(valid, source, local)

    def fetch(scalar: Array) -> Array:
        if scalar.ndim == 0 or scalar.shape[1] == 1:
            return scalar
        if len(source) == 1:
            return scalar.take(source[0], axis=1)
        return np.take_along_axis(np.broadcast_to(scalar, m.shape), source, axis=1)

    if m.mask is not ALL:
        valid = valid & fetch(m.mask)
        source = np.where(valid, source, local)
    origin = m.suspect(site, ~valid, INACTIVE)
    moved = map_scalars(lambda x: m.tracer.trace(fetch(plain(x)), fetch(origin_of(x))), value)
    return m.tracer.trace(moved, m.tracer.merge(origin, origin_of(by)))


def _places(m: Machine) -> Array:
    return np.arange(m.shape[1], dtype=np.uint32)[None] % np.uint32(m.subgroup_size)


def _elect(m: Machine, site: Site) -> Value:
    return _places(m) == _fold(m, np.fmin, "", _places(m))


def _broadcast_first(m: Machine, site: Site, value: Value) -> Value:
    return _within_subgroup(_chosen, m, site, value, _fold(m, np.fmin, "", _places(m)))


def _ballot(m: Machine, site: Site, vote: Value) -> Value:
    word, bit = np.divmod(_places(m), np.uint32(32))
    bits = vote.astype(np.uint32) << bit
    return _combine(np.bitwise_or, "", m, site, tuple([bits * (word == at) for at in range(4)]))


def _within_subgroup(choose: Any, m: Machine, site: Site, value: Value, by: Value) -> Value:
    return _shuffle(m, site, value, m.subgroup_size, choose, by)


def _chosen(place: Array, wanted: Array) -> Array:
    return wanted


def _swap(bits: int, m: Machine, site: Site, value: Value) -> Value:
    return _shuffle(m, site, value, _QUAD, np.bitwise_xor, np.uint32(bits))


_REDUCTIONS = {
    "Add": np.add,
    "Mul": np.multiply,
    "Min": np.fmin,
    "Max": np.fmax,
    "And": np.bitwise_and,
    "All": np.bitwise_and,
    "Or": np.bitwise_or,
    "Any": np.bitwise_or,
    "Xor": np.bitwise_xor,
}
OPERATIONS: dict[str, Operation] = {
    **{f"subgroup{name}": partial(_combine, ufunc, "") for name, ufunc in _REDUCTIONS.items()},
    **{
        f"subgroup{scan}{name}": partial(_combine, _REDUCTIONS[name], scan)
        for scan in ("Inclusive", "Exclusive")
        for name in ("Add", "Mul")
    },
    "subgroupBallot": _ballot,
    "subgroupBroadcast": partial(_within_subgroup, _chosen),
    "subgroupBroadcastFirst": _broadcast_first,
    "subgroupElect": _elect,
    "subgroupShuffle": partial(_within_subgroup, _chosen),
    "subgroupShuffleDown": partial(_within_subgroup, np.add),
    "subgroupShuffleUp": partial(_within_subgroup, np.subtract),
    "subgroupShuffleXor": partial(_within_subgroup, np.bitwise_xor),
    "quadBroadcast": lambda m, site, value, by: _shuffle(m, site, value, _QUAD, _chosen, by),
    "quadSwapX": partial(_swap, 1),
    "quadSwapY": partial(_swap, 2),
    "quadSwapDiagonal": partial(_swap, 3),
}
