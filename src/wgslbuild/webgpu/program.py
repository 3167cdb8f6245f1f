"""Work for a device or the simulator, as plain data: resources, and commands that use them.

A program holds no bulk data. It names bytes by a hash, and travels with a mapping from those
hashes to the bytes, so equal data is stored and sent once and a cached result needs none of it.
"""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from wgslbuild.base.hashing import content_hash
from wgslbuild.webgpu.formats import FORMATS

AXES = {"1d": 1, "2d": 2, "2d-array": 3, "3d": 3}
"""How many coordinates name a texel, for each dimension of a view. A layer counts as one."""

Blobs = Mapping[str, bytes]
"""The bytes of each `Data` of a program, by its key."""


@dataclass(frozen=True)
class Zeros:
    """What WebGPU gives a new buffer."""


@dataclass(frozen=True)
class Data:
    """Given bytes. Where they are shorter than their buffer, zeros follow."""

    key: str
    """The hash of the bytes, or of a description that determines them."""

    @staticmethod
    def stored_in(blobs: dict[str, bytes], data: bytes) -> "Data":
        blobs[key := content_hash(data)] = data
        return Data(key)


@dataclass(frozen=True)
class Garbage:
    """Old data, which must not be read before it is written."""

    pattern: bytes
    """It is repeated over the whole buffer."""
    size: int
    """How many bytes count as old data. The rest is padding."""


@dataclass(frozen=True)
class Unwritten(Garbage):
    """Old data that must also be overwritten in full, if the buffer is an output."""


Start = Zeros | Data | Garbage


@dataclass(frozen=True)
class Buffer:
    size: int
    """In bytes, a multiple of 4."""
    start: Start = Zeros()

    @property
    def pattern(self) -> bytes | None:
        return self.start.pattern if isinstance(self.start, Garbage) else None


Resource = Buffer


@dataclass(frozen=True)
class Module:
    code: str
    name: str = field(default="", compare=False)
    """Its unit's name or its label, for messages."""


@dataclass(frozen=True)
class Slot:
    """One entry of a bind group layout. The shader need not use it."""

    group: int
    binding: int
    type: str
    """`uniform`, `storage` or `read-only-storage`; or `texture`, `depth-texture`, or a storage
    texture's access, as in `write-only-texture`."""

    @property
    def is_writable(self) -> bool:
        return self.type in ("storage", "write-only-texture", "read-write-texture")


@dataclass(frozen=True)
class Pipeline:
    module: int
    entry: str
    layout: tuple[Slot, ...]
    constants: tuple[tuple[str, float], ...] = ()
    """Each override's value, under its `@id` if it has one and otherwise under its name."""


@dataclass(frozen=True)
class BufferRange:
    resource: str
    offset: int
    """In a binding, this includes any dynamic offset."""
    size: int

    def overlaps(self, other: "BufferRange") -> bool:
        is_apart = (
            self.offset + self.size <= other.offset or other.offset + other.size <= self.offset
        )
        return self.resource == other.resource and not is_apart


@dataclass(frozen=True)
class TextureView(BufferRange):
    """Bytes that are bound as a texture. So a texture is written and copied as any buffer is.

    Within a mip level, texels, rows and layers follow each other with no gaps.
    """

    format: str
    """One of `formats.FORMATS`."""
    dimension: str
    """`1d`, `2d`, `2d-array` or `3d`."""
    extent: tuple[int, int, int]
    """The first level's width, height, and depth or number of layers."""
    levels: tuple[int, ...] = (0,)
    """The offset of each mip level in the range, in rising order."""

    @staticmethod
    def packed(
        resource: str, format_: str, dimension: str, extent: tuple[int, int, int], levels: int = 1
    ) -> "TextureView":
        """A whole texture at the start of a buffer, with its levels one after another."""
        view = TextureView(resource, 0, 0, format_, dimension, extent)
        *starts, end = itertools.accumulate(map(view.level_bytes, range(levels)), initial=0)
        return replace(view, size=end + -end % 4, levels=tuple(starts))

    @property
    def axes(self) -> int:
        return AXES[self.dimension]

    def level_extent(self, level: int) -> tuple[int, int, int]:
        width, height, depth = (max(1, size >> level) for size in self.extent)
        return width, height, depth if self.dimension == "3d" else self.extent[2]

    def level_bytes(self, level: int) -> int:
        return math.prod(self.level_extent(level)) * FORMATS[self.format].size


@dataclass(frozen=True)
class Sampler:
    """The members of a `GPUSamplerDescriptor`, under WebGPU's names."""

    addressModeU: str = "clamp-to-edge"
    addressModeV: str = "clamp-to-edge"
    addressModeW: str = "clamp-to-edge"
    magFilter: str = "nearest"
    minFilter: str = "nearest"
    mipmapFilter: str = "nearest"
    lodMinClamp: float = 0
    lodMaxClamp: float = 32
    compare: str | None = None

    @property
    def filters(self) -> bool:
        return "linear" in (self.magFilter, self.minFilter, self.mipmapFilter)


@dataclass(frozen=True)
class Write:
    target: BufferRange
    data: Data


@dataclass(frozen=True)
class Copy:
    source: BufferRange
    target: BufferRange


@dataclass(frozen=True)
class Clear:
    target: BufferRange


@dataclass(frozen=True)
class Dispatch:
    pipeline: int
    bindings: tuple[BufferRange, ...]
    """One for each slot of the pipeline's layout."""
    workgroups: tuple[int, int, int] | BufferRange
    """The counts, or for an indirect dispatch the 12 bytes that hold them."""
    samplers: tuple[tuple[int, int, Sampler], ...] = ()
    """Each one's group, binding and settings. They hold no data, so they have no slots."""


@dataclass(frozen=True)
class Submit:
    """Wait for the commands so far. The time limit applies to each submission."""


Command = Write | Copy | Clear | Dispatch | Submit


@dataclass(frozen=True)
class Program:
    modules: tuple[Module, ...]
    pipelines: tuple[Pipeline, ...]
    resources: Mapping[str, Resource]
    commands: tuple[Command, ...]
    outputs: tuple[str, ...]
    """The resources to read back after the last command."""

    @cached_property
    def digest(self) -> str:
        """Equal for programs that do the same work on the same data, whatever their labels."""
        return content_hash(json.dumps(self, default=_canonical, sort_keys=True).encode())

    @property
    def dispatches(self) -> list[Dispatch]:
        return [command for command in self.commands if isinstance(command, Dispatch)]

    @property
    def sizes(self) -> dict[str, int]:
        return {name: resource.size for name, resource in self.resources.items()}

    @property
    def data_keys(self) -> set[str]:
        starts = (resource.start for resource in self.resources.values())
        writes = (command.data for command in self.commands if isinstance(command, Write))
        return {data.key for data in (*starts, *writes) if isinstance(data, Data)}

    @property
    def written(self) -> set[str]:
        """The resources that some command may change."""
        return {target.resource for command in self.commands for target in self.targets(command)}

    def targets(self, command: Command) -> Iterator[BufferRange]:
        """The ranges that a command may change."""
        if isinstance(command, Dispatch):
            slots = zip(self.pipelines[command.pipeline].layout, command.bindings, strict=True)
            yield from (bound for slot, bound in slots if slot.is_writable)
        elif not isinstance(command, Submit):
            yield command.target

    def code(self, pipeline: Pipeline) -> str:
        return self.modules[pipeline.module].code

    def whole(self, resource: str) -> BufferRange:
        return BufferRange(resource, 0, self.resources[resource].size)

    def starting_with(self, starts: Mapping[str, Start]) -> "Program":
        """The same program, with other first contents in some of its resources."""
        changed = {name: replace(self.resources[name], start=starts[name]) for name in starts}
        return replace(self, resources={**self.resources, **changed})


def _canonical(part: Any) -> Any:
    if isinstance(part, bytes):
        return part.hex()
    return [type(part).__name__, *(getattr(part, f.name) for f in fields(part) if f.compare)]
