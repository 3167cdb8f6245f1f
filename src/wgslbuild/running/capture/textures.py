"""A recorded texture as a buffer of packed texels, and its views and regions as ranges of that."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

from wgslbuild.running.capture.arguments import checked, whole_number
from wgslbuild.running.capture.steps import Lost
from wgslbuild.webgpu.formats import FORMATS
from wgslbuild.webgpu.program import BufferRange, Copy, Sampler, TextureView

# Every level starts at a multiple of any texel's size, and can be written whole by an adapter.
_LEVEL_ALIGNMENT = 16
_MOST_ROWS = 2**20
_MOST_LEVELS = 16

Triple = tuple[int, int, int]
Rows = list[tuple[int, int]]
"""The offset and size of each row of a region, in order."""


class Unsupported(NamedTuple):
    """A texture or view that a `Program` cannot hold."""

    what: str


class Texture(NamedTuple):
    whole: TextureView

    @staticmethod
    def described(name: str, descriptor: dict[str, Any]) -> "Texture | Unsupported":
        format_, extent = str(descriptor["format"]), extent_of(descriptor["size"])
        if format_ not in FORMATS:
            return Unsupported(f"a texture of the format {format_}")
        if (descriptor.get("sampleCount") or 1) > 1:
            return Unsupported("a multisampled texture")
        dimension = {"1d": "1d", "3d": "3d"}.get(descriptor.get("dimension", ""), "2d")
        dimension += "-array" if dimension == "2d" and extent[2] > 1 else ""
        view = TextureView(name, 0, 0, format_, dimension, extent)
        count = min(whole_number(descriptor.get("mipLevelCount") or 1), _MOST_LEVELS)
        sizes = (size + -size % _LEVEL_ALIGNMENT for size in map(view.level_bytes, range(count)))
        *levels, end = itertools.accumulate(sizes, initial=0)
        return Texture(replace(view, size=end, levels=tuple(levels)))

    def view(self, descriptor: dict[str, Any]) -> TextureView | Unsupported:
        whole = self.whole
        dimension = descriptor.get("dimension") or whole.dimension
        first = whole_number(descriptor.get("baseMipLevel") or 0)
        levels = range(len(whole.levels))[first:][: descriptor.get("mipLevelCount")]
        width, height, depth = whole.level_extent(levels[0])
        layer = whole_number(descriptor.get("baseArrayLayer") or 0)
        if whole.dimension != "3d":
            count = descriptor.get("arrayLayerCount") or (
                None if "-" in dimension or "cube" in dimension else 1
            )
            depth = len(range(layer, depth)[:count])
        format_ = descriptor.get("format") or whole.format
        if not depth or FORMATS[format_].size != FORMATS[whole.format].size:
            raise ValueError
        starts = [self._offset(level, (0, 0, layer)) for level in levels]
        relative = tuple(start - starts[0] for start in starts)
        view = TextureView(
            whole.resource, starts[0], 0, format_, dimension, (width, height, depth), relative
        )
        view = replace(view, size=relative[-1] + view.level_bytes(len(levels) - 1))
        if dimension not in ("1d", "2d", "2d-array", "3d"):
            return Unsupported(f"a {dimension} texture")
        return view

    def rows(self, place: dict[str, Any], extent: Triple) -> Rows:
        """`place` is a `GPUTexelCopyTextureInfo`."""
        level, (x, y, z) = (
            whole_number(place.get("mipLevel") or 0),
            _triple(place.get("origin"), "xyz", 0),
        )
        ends = zip((x, y, z), extent, self.whole.level_extent(level), strict=True)
        if any(start + length > most for start, length, most in ends):
            raise ValueError
        size = extent[0] * FORMATS[self.whole.format].size
        return [
            (self._offset(level, (x, y + row, z + layer)), size) for layer, row in _grid(extent)
        ]

    def linear_rows(self, layout: dict[str, Any], extent: Triple) -> Rows:
        """Where the same rows lie in a buffer. `layout` is a `GPUTexelCopyBufferLayout`."""
        size, start = (
            extent[0] * FORMATS[self.whole.format].size,
            whole_number(layout.get("offset") or 0),
        )
        stride = whole_number(layout.get("bytesPerRow") or size)
        height = whole_number(layout.get("rowsPerImage") or extent[1])
        return [(start + (layer * height + row) * stride, size) for layer, row in _grid(extent)]

    def _offset(self, level: int, texel: Triple) -> int:
        (width, height, _), (x, y, z) = self.whole.level_extent(level), texel
        index = (z * height + y) * width + x
        return self.whole.levels[level] + index * FORMATS[self.whole.format].size

    def padded(self, run: BufferRange) -> BufferRange:
        """A run that ends its level may take in the padding, which makes it whole words."""
        ends = (start + self.whole.level_bytes(n) for n, start in enumerate(self.whole.levels))
        return replace(run, size=run.size + -run.size % 4) if run.offset + run.size in ends else run


def _grid(extent: Triple) -> Iterator[tuple[int, int]]:
    if extent[1] * extent[2] > _MOST_ROWS:
        raise ValueError
    return itertools.product(range(extent[2]), range(extent[1] if extent[0] else 0))


def runs(sources: Rows, targets: Rows) -> list[tuple[int, int, int]]:
    """The source offset, target offset and size of each stretch that is unbroken on both sides."""
    joined: list[tuple[int, int, int]] = []
    for (source, size), (target, _) in zip(sources, targets, strict=True):
        last = joined[-1] if joined else None
        if last and (last[0] + last[2], last[1] + last[2]) == (source, target):
            joined[-1] = last[0], last[1], last[2] + size
        else:
            joined.append((source, target, size))
    return joined


def extent_of(size: Any) -> Triple:
    return _triple(size, ("width", "height", "depthOrArrayLayers"), 1)


def _triple(given: Any, names: Sequence[str], default: int) -> Triple:
    listed = [given.get(name) for name in names] if isinstance(given, dict) else list(given or ())
    x, y, z = (default if n is None else whole_number(n) for n in (*listed, None, None, None)[:3])
    return x, y, z


def sampler_of(descriptor: dict[str, Any]) -> Sampler:
    given = {field.name: descriptor.get(field.name) for field in fields(Sampler)}
    members: dict[str, Any] = {
        name: float(value) if name.startswith("lod") else checked(value, str)
        for name, value in given.items()
        if value is not None
    }
    return Sampler(**members)


def texture_copies(source: Any, target: Any, size: Any) -> list[Copy | Lost]:
    """Each end is a `GPUTexelCopyTextureInfo` or a `GPUTexelCopyBufferInfo`."""
    ends = [end.get("texture", end.get("buffer")) for end in (source, target)]
    wholes = [end.whole if isinstance(end, Texture) else end for end in ends]
    if not all(isinstance(whole, BufferRange) for whole in wholes):
        why = next((end.what for end in ends if isinstance(end, Unsupported)), "a canvas's texture")
        return [Lost(wholes[1], why)] if isinstance(wholes[1], BufferRange) else []
    texture, extent = checked(ends[isinstance(ends[1], Texture)], Texture), extent_of(size)
    rows = [
        end.rows(given, extent) if isinstance(end, Texture) else texture.linear_rows(given, extent)
        for end, given in zip(ends, (source, target), strict=True)
    ]
    if any(
        sum(row) > whole.size for whole, own in zip(wholes, rows, strict=True) for row in own[-1:]
    ):
        raise ValueError
    return [
        Copy(
            BufferRange(wholes[0].resource, start, length),
            BufferRange(wholes[1].resource, at, length),
        )
        for start, at, length in runs(*rows)
    ]
