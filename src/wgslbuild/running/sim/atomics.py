"""Many atomic operations at once, with the results of some valid one-at-a-time order."""

from typing import Any

import numpy as np

from wgslbuild.running.sim.values import Array

UPDATES: dict[str, Any] = {
    "atomicAdd": np.add,
    "atomicSub": np.add,
    "atomicMax": np.maximum,
    "atomicMin": np.minimum,
    "atomicAnd": np.bitwise_and,
    "atomicOr": np.bitwise_or,
    "atomicXor": np.bitwise_xor,
    "atomicExchange": None,
    "atomicStore": None,
}


def update(name: str, words: Array, indices: Array, operands: Array, used: bool) -> Array | None:
    """Applies the operations in order. Returns each one's old value, if the result is `used`."""
    combine = UPDATES[name]
    if name == "atomicSub":
        operands = np.negative(operands)
    if not used:
        if combine:
            combine.at(words, indices, operands)
        else:
            words[indices] = operands
        return None
    order = np.argsort(indices, kind="stable")
    indices, after = indices[order], operands[order]
    starts = _starts(indices)
    initial = words[indices]
    if combine:
        # A prefix scan within each run of equal indices, doubling the distance in each round.
        distance = 1
        while np.count_nonzero(same := indices[distance:] == indices[:-distance]):
            later = after[distance:]
            later[...] = np.where(same, combine(after[:-distance], later), later)
            distance *= 2
        after = combine(initial, after)
    words[indices] = after
    before = np.empty_like(after)
    before[order] = np.where(starts, initial, np.roll(after, 1))
    return before


def compare_exchange(
    words: Array, indices: Array, expected: Array, new: Array
) -> tuple[Array, Array]:
    """Returns each operation's old value, and whether it succeeded.

    Those that would change nothing run first. Of the rest, the first on each word succeeds.
    """
    before = words[indices]
    exchanged = before == expected
    changing = np.flatnonzero(exchanged & (new != before))
    changing = changing[np.argsort(indices[changing], kind="stable")]
    first = _starts(indices[changing])
    winners, losers = changing[first], changing[~first]
    words[indices[winners]] = new[winners]
    before[losers] = words[indices[losers]]
    exchanged[losers] = False
    return before, exchanged


def _starts(ordered: Array) -> Array:
    starts = np.ones(len(ordered), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return starts
