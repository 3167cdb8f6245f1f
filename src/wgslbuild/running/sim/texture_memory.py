"""A texture during a dispatch: its texels as memory, with the same checks as a buffer's."""

from collections.abc import Sequence

import numpy as np

from wgslbuild.running.sim import texels
from wgslbuild.running.sim.findings import Site
from wgslbuild.running.sim.machine import Machine
from wgslbuild.running.sim.memory import Access, ByteBlock, Memory
from wgslbuild.running.sim.observer import Transfer
from wgslbuild.running.sim.values import Array, Value, origin_of, plain
from wgslbuild.running.sim.variables import CompiledVariable
from wgslbuild.webgpu.formats import FORMATS
from wgslbuild.webgpu.program import TextureView

# What holds a texel's bits, by its size. Memory copies an f16 without looking at it.
_WORDS = {1: "u8", 2: "f16"}


class BoundTexture(CompiledVariable):
    """A texture variable, with the format and size that only a dispatch gives it."""

    def __init__(self, variable: CompiledVariable, view: TextureView) -> None:
        vars(self).update(vars(variable))
        self.view = view
        self.format = FORMATS[view.format]
        self.unit = min(self.format.size, 4)

    def describe(self, offset: int) -> tuple[str, int | None]:
        view = self.view
        level = max((at for at, start in enumerate(view.levels) if start <= offset), default=0)
        index = (offset - view.levels[level]) // self.format.size
        width, height, _ = view.level_extent(level)
        place = index % width, index // width % height, index // (width * height)
        name = f"{self.name}[{', '.join(map(str, place[: view.axes]))}]"
        return (f"{name} of level {level}" if len(view.levels) > 1 else name), index

    def left_unwritten(self, flags: Array, size: int) -> tuple[int, int]:
        size = self.view.level_bytes(0)
        unwritten = np.unpackbits(flags[:, None], axis=1, count=2, bitorder="little").ravel()
        places = np.flatnonzero(unwritten[: size : self.format.size])
        return len(places) * len(self.format.bits), int(places[:1].sum()) * self.format.size


class TextureMemory(Memory):
    variable: BoundTexture

    def __init__(
        self,
        variable: CompiledVariable,
        block: ByteBlock,
        start: int,
        size: int,
        sites: Sequence[Site],
    ) -> None:
        assert isinstance(variable, BoundTexture)
        super().__init__(variable, block, start, size, sites)
        self.view = view = variable.view
        self._extents = np.array([view.level_extent(at) for at in range(len(view.levels))]).T
        self._starts = np.array(view.levels) // variable.unit
        self._words = variable.format.size // variable.unit

    def extent(self, level: Array) -> list[Array]:
        """The width, the height, and the depth or number of layers."""
        return [axis.take(level, mode="clip") for axis in self._extents]

    def read(
        self, m: Machine, use: tuple[Site, int], place: Sequence[Array], level: Array, mask: Array
    ) -> list[Value]:
        """Four channels. `place` has three coordinates, which are in bounds."""
        access, cell = self._locate(use, place, level)
        words = self.load(m, access, cell, None, mask)
        for observer in m.observers:
            observer.transfer(m, Transfer(self, (access,), cell, None, mask, False))
        format_ = self.variable.format
        channels = texels.decode(format_, [plain(w).view(texels.word_type(format_)) for w in words])
        # Words that each hold one channel keep their faults apart.
        origins = [
            origin_of(words[at * len(words) // len(channels)]) for at in range(len(channels))
        ]
        number = channels[0].dtype.type
        absent = [number(0), number(0), number(1)][len(channels) - 1 :]
        return [*map(m.tracer.trace, channels, origins), *absent]

    def write(
        self, m: Machine, use: tuple[Site, int], place: Sequence[Array], mask: Array, value: Value
    ) -> None:
        access, cell = self._locate(use, place, np.intp(0))
        format_, stored = self.variable.format, self.views[access.scalar].dtype
        words = [w.view(stored) for w in texels.encode(format_, [plain(x) for x in value])]
        for at, channel in enumerate(value[: len(format_.bits)]):
            word = at * len(words) // len(format_.bits)
            words[word] = m.tracer.trace(words[word], origin_of(channel))
        self.store(m, access, cell, None, mask, tuple(words))
        for observer in m.observers:
            observer.transfer(m, Transfer(self, (access,), cell, None, mask, True))

    def _locate(
        self, use: tuple[Site, int], place: Sequence[Array], level: Array
    ) -> tuple[Access, Array]:
        (x, y, z), (width, height, _) = place, self.extent(level)
        cell = self._starts.take(level) + ((z * height + y) * width + x) * self._words
        access = Access(*use, _WORDS.get(self.variable.unit, "u32"), self._words, 0, 0)
        return access, cell if cell.ndim else int(cell)

    def numbers(self, offset: int, scalar: str, size: int) -> Array:
        return texels.from_bytes(self.variable.format, super().numbers(offset, scalar, size))[0]

    # The shadow arrays have an item for every two bytes, which two small texels must share.

    def origins(self, m: Machine, access: Access, flat: Array) -> Array:
        if access.scalar != "u8":
            return super().origins(m, access, flat)
        return super().origins(m, access._replace(scalar="f16"), flat >> 1)

    def is_unwritten(self, access: Access, index: Array) -> Array:
        if access.scalar != "u8" or self._unwritten is None:
            return super().is_unwritten(access, index)
        return self._unwritten.take(index >> 1) >> (index & 1) & 1

    def mark_written(self, access: Access, flat: Array, origins: Array | None) -> None:
        if access.scalar != "u8":
            super().mark_written(access, flat, origins)
            return
        if self._unwritten is not None:
            np.bitwise_and.at(self._unwritten, flat >> 1, (2 >> (flat & 1)).astype(np.uint8))
        if origins is not None:
            self.mark_origins(access._replace(scalar="f16"), flat >> 1, origins)
