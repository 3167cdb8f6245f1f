"""A program's resources during one run, and the commands that move data without a shader."""

import numpy as np

from wgslbuild.running.sim.memory import ByteBlock
from wgslbuild.webgpu.program import Blobs, BufferRange, Clear, Copy, Data, Garbage, Program, Write


class Resources(dict[str, ByteBlock]):
    """Each resource is filled when it is first used."""

    def __init__(self, program: Program, blobs: Blobs) -> None:
        self._program = program
        self._blobs = blobs
        self._written = program.written

    def __missing__(self, name: str) -> ByteBlock:
        size, start = self._program.resources[name].size, self._program.resources[name].start
        if isinstance(start, Data):
            block = self._given(start, size, shared=name not in self._written)
        elif isinstance(start, Garbage):
            repeated = bytearray(start.pattern) * -(-size // len(start.pattern))
            block = ByteBlock(np.frombuffer(repeated, np.uint8, size))
            block.unwritten = np.zeros(size // 2, np.uint8)
            block.unwritten[: start.size // 2] = 0b11  # a bit for each byte
        else:
            block = ByteBlock(np.zeros(size, np.uint8))
        self[name] = block
        return block

    def _given(self, data: Data, size: int, shared: bool) -> ByteBlock:
        given = np.frombuffer(self._blobs[data.key], np.uint8)[:size]
        if shared and len(given) == size:
            return ByteBlock(given)
        block = ByteBlock(np.zeros(size, np.uint8))
        block.data[: len(given)] = given
        return block

    def read(self, source: BufferRange) -> ByteBlock:
        """A copy."""
        return self[source.resource].part(source.offset, source.size)

    def write(self, target: BufferRange, block: ByteBlock) -> None:
        self[target.resource].paste(target.offset, block)

    def run(self, command: Write | Copy | Clear) -> None:
        if isinstance(command, Write):
            block = self._given(command.data, command.target.size, shared=True)
        elif isinstance(command, Copy):
            block = self.read(command.source)
        else:
            block = ByteBlock(np.zeros(command.target.size, np.uint8))
        self.write(command.target, block)
