"""Sampling a texture at an explicit level: https://www.w3.org/TR/webgpu/#sampler-creation

Weights are exact here. A device rounds them, usually to eight bits.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wgslbuild.running.sim.findings import Site
from wgslbuild.running.sim.machine import Machine
from wgslbuild.running.sim.texture_memory import TextureMemory
from wgslbuild.running.sim.values import Array, Value, apply, where
from wgslbuild.webgpu.program import Sampler

_COMPARISONS: dict[str, Callable[[Value, Value], Value]] = {
    "never": lambda a, b: (a < b) & False,
    "less": np.less,
    "equal": np.equal,
    "less-equal": np.less_equal,
    "greater": np.greater,
    "not-equal": np.not_equal,
    "greater-equal": np.greater_equal,
    "always": lambda a, b: (a < b) | True,
}
# The corners that `textureGather` gives, in its order.
_GATHERED = ((0, 1), (1, 1), (1, 0), (0, 0))
_FAR = 2.0**40


class Lookup(NamedTuple):
    """One call of a sampling function by a batch."""

    m: Machine
    use: tuple[Site, int]
    texture: TextureMemory
    sampler: Sampler
    point: Sequence[Array]
    layer: Array
    offset: Sequence[int]
    reference: Value
    """The depth that a comparison sampler compares with."""

    def sample(self, lod: Array) -> list[Value]:
        """Four channels, or one for a comparison."""
        sampler, last = self.sampler, len(self.texture.view.levels) - 1
        lod = np.clip(np.nan_to_num(lod), sampler.lodMinClamp, sampler.lodMaxClamp)
        linear = np.where(lod > 0, sampler.minFilter == "linear", sampler.magFilter == "linear")
        lod = np.minimum(lod, last)
        if sampler.mipmapFilter == "nearest":
            lod = np.ceil(lod + 0.5) - 1
        total: list[Value] = []
        for level, share in (np.floor(lod), 1 - lod % 1), (np.ceil(lod), lod % 1):
            for place, weight in self._footprint(level.astype(np.intp), linear):
                weight = (weight * share).astype(np.float32)
                if not np.count_nonzero(used := weight != 0):
                    continue
                channels = self._texel(place, level.astype(np.intp), self.m.mask & used)
                terms = [where(used[()], x * weight, np.float32(0)) for x in channels]
                total = [a + b for a, b in zip(total, terms, strict=True)] if total else terms
        return total

    def gather(self, channel: int) -> Value:
        level = np.intp(0)
        corners = itertools.product((0, 1), repeat=2)
        places = dict(zip(corners, self._footprint(level, np.True_), strict=True))
        return tuple([self._texel(places[at][0], level, self.m.mask)[channel] for at in _GATHERED])

    def _footprint(self, level: Array, linear: Array) -> Iterator[tuple[list[Array], Array]]:
        """Each texel around the point, with its weight."""
        sampler, extent = self.sampler, self.texture.extent(level)
        modes = sampler.addressModeU, sampler.addressModeV, sampler.addressModeW
        axes = []
        for at, size, mode, offset in zip(self.point, extent, modes, self.offset, strict=False):
            scaled = np.clip(np.nan_to_num(at.astype(np.float64)) * size, -_FAR, _FAR) + offset
            scaled = np.where(linear, scaled - 0.5, np.floor(scaled))
            low = np.floor(scaled).astype(np.intp)
            sides = (low, 1 - (scaled - low)), (low + 1, scaled - low)
            axes.append([(_wrapped(index, size, mode), weight) for index, weight in sides])
        layer = np.clip(self.layer.astype(np.intp), 0, extent[2] - 1)
        for corner in itertools.product(*axes):
            place = [index for index, _ in corner]
            weight = np.prod(np.broadcast_arrays(*(weight for _, weight in corner)), axis=0)
            yield [*place, *[np.intp(0), layer][len(place) - 1 :]], weight

    def _texel(self, place: Sequence[Array], level: Array, mask: Array) -> list[Value]:
        channels = self.texture.read(self.m, self.use, place, level, mask)
        if not (name := self.sampler.compare):
            return channels
        reference = self.reference
        if self.texture.variable.format.kind == "unorm":
            reference = apply(lambda depth: np.clip(depth, 0, 1), reference)
        return [_COMPARISONS[name](reference, channels[0]).astype(np.float32)]


def _wrapped(index: Array, size: Array, mode: str) -> Array:
    if mode == "repeat":
        return index % size
    if mode == "mirror-repeat":
        return np.minimum(index % (2 * size), (-1 - index) % (2 * size))
    return np.clip(index, 0, size - 1)
