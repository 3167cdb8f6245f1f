"""Where each byte that a dispatch was given, or that the application read back, came from.

This needs no engine. An engine then has to supply only the `Output`s that matter.
"""

import bisect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from wgslbuild.running.capture.folder import Folder
from wgslbuild.running.capture.steps import Download, Launch, Lost, Recording, Upload
from wgslbuild.webgpu.program import BufferRange, Clear, Copy

_MOST_PIECES = 2**16


class Output(NamedTuple):
    """What a binding held after a dispatch."""

    launch: Launch
    slot: int

    @property
    def size(self) -> int:
        return self.launch.bindings[self.slot].size


class Piece(NamedTuple):
    """The bytes from `start` to `end` are those of `source` from `offset` on."""

    start: int
    end: int
    source: Upload | Output | Lost
    offset: int = 0

    def within(self, start: int, end: int, shift: int = 0) -> "Piece":
        start, end = max(start, self.start), min(end, self.end)
        return Piece(start + shift, end + shift, self.source, self.offset + start - self.start)


Contents = tuple[Piece, ...]
"""In order. Zeros lie between the pieces."""

Known = dict[Output, tuple[int, bytes]]
"""A part of each output, with its offset."""


class _Memory:
    def __init__(self) -> None:
        self._pieces: list[Piece] = []
        self._read: dict[BufferRange, Contents] = {}

    def _span(self, place: BufferRange) -> slice:
        first = bisect.bisect_right(self._pieces, place.offset, key=lambda piece: piece.end)
        end = place.offset + place.size
        return slice(first, bisect.bisect_left(self._pieces, end, key=lambda piece: piece.start))

    def read(self, place: BufferRange) -> Contents:
        if place not in self._read:
            start, end = place.offset, place.offset + place.size
            pieces = self._pieces[self._span(place)]
            self._read[place] = tuple(piece.within(start, end, -start) for piece in pieces)
        return self._read[place]

    def write(self, place: BufferRange, contents: Iterable[Piece]) -> None:
        start, end = place.offset, place.offset + place.size
        old = self._pieces[span := self._span(place)]
        new = [piece.within(0, start) for piece in old[:1]]
        new += (piece.within(0, place.size, start) for piece in contents)
        new += (piece.within(end, piece.end) for piece in old[-1:])
        self._pieces[span] = [piece for piece in new if piece.start < piece.end]
        if len(self._pieces) > _MOST_PIECES:
            lost = Lost(place, f"more than {_MOST_PIECES:,} separate writes to one buffer")
            self._pieces = [Piece(0, self._pieces[-1].end, lost)]
        self._read = {}


class Flow:
    def __init__(self, recording: Recording) -> None:
        self.inputs: dict[Launch, list[Contents]] = {}
        """In the order of the dispatches. Each list matches `Launch.inputs`."""
        self.downloads: list[tuple[Download, Contents]] = []
        """Only those that a dispatch had a part in."""
        memories = {name: _Memory() for name in recording.resources}

        def read(place: BufferRange) -> Contents:
            return memories[place.resource].read(place)

        def fill(place: BufferRange, source: Upload | Output | Lost) -> None:
            memories[place.resource].write(place, [Piece(0, place.size, source)])

        for step in recording.steps:
            if isinstance(step, Launch):
                self.inputs[step] = list(map(read, step.inputs))
                for slot, place in step.outputs.items():
                    if step.kernel.layout[slot].type == "write-only-texture":
                        old = self.inputs[step][slot]  # the dispatch cannot read it
                        self.inputs[step][slot] = tuple(
                            p for p in old if not isinstance(p.source, Lost)
                        )
                    fill(place, Output(step, slot))
            elif isinstance(step, Upload | Lost):
                fill(step.target, step)
            elif isinstance(step, Copy | Clear):
                contents = read(step.source) if isinstance(step, Copy) else ()
                memories[step.target.resource].write(step.target, contents)
            elif isinstance(step, Download) and any(computed([contents := read(step.source)])):
                self.downloads.append((step, contents))

    def producers(self, launch: Launch) -> Iterator[Launch]:
        return (output.launch for output, _ in computed(self.inputs[launch]))

    def needed_for(self, launches: Iterable[Launch]) -> list[Launch]:
        """These and all that they depend on, in order."""
        needed = set(launches)
        for launch in reversed(self.inputs):
            if launch in needed:
                needed.update(self.producers(launch))
        return [launch for launch in self.inputs if launch in needed]

    def blocked(self, obstacle: Callable[[Launch], str | None]) -> dict[Launch, str]:
        """The first cause for each dispatch that cannot run, or whose inputs cannot be had."""
        causes: dict[Launch, str] = {}
        for launch, inputs in self.inputs.items():
            earlier = (causes[other] for other in self.producers(launch) if other in causes)
            if cause := lost_in(inputs) or next(earlier, None) or obstacle(launch):
                causes[launch] = cause
        return causes


def computed(inputs: Iterable[Contents]) -> Iterator[tuple[Output, Piece]]:
    for contents in inputs:
        yield from ((p.source, p) for p in contents if isinstance(p.source, Output))


def lost_in(inputs: Iterable[Contents]) -> str | None:
    sources = (piece.source for contents in inputs for piece in contents)
    return next((source.why for source in sources if isinstance(source, Lost)), None)


def known_part(piece: Piece, known: Mapping[Output, tuple[int, bytes]]) -> memoryview | None:
    assert isinstance(piece.source, Output)
    offset, data = known.get(piece.source, (0, b""))
    start, size = piece.offset - offset, piece.end - piece.start
    return memoryview(data)[start : start + size] if 0 <= start <= len(data) - size else None


def is_known(inputs: list[Contents], known: Known) -> bool:
    parts = (known_part(piece, known) for _, piece in computed(inputs))
    return not lost_in(inputs) and all(part is not None for part in parts)


def assemble(contents: Contents, size: int, folder: Folder, known: Known) -> bytes:
    """What is not known is left as zeros."""
    data = bytearray(size)
    for piece in (whole.within(0, size) for whole in contents if whole.start < size):
        part: bytes | memoryview | None = None
        if isinstance(piece.source, Upload):
            part = folder.part(piece.source.data.key, piece.offset, piece.end - piece.start)
        elif isinstance(piece.source, Output):
            part = known_part(piece, known)
        if part:
            data[piece.start : piece.start + len(part)] = part
    return bytes(data)
