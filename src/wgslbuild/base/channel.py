"""The child process's side of a `Child` connection, and the message framing of both sides.

A message is anything `marshal` takes. Both ends are the same interpreter, and marshal costs no
import, which matters because an engine starts in every build that has work to do.
"""

import marshal
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import IO, Any

_HEADER_BYTES = 8


def frame(message: "Any") -> bytes:
    payload = marshal.dumps(message)
    return len(payload).to_bytes(_HEADER_BYTES, "little") + payload


def read_frames(stream: "IO[bytes]") -> "Iterator[Any]":
    """Yields messages until the other end closes. An incomplete last one is dropped."""
    while len(header := stream.read(_HEADER_BYTES)) == _HEADER_BYTES:
        size = int.from_bytes(header, "little")
        payload = stream.read(size)
        if len(payload) < size:
            return
        yield marshal.loads(payload)


class Channel:
    """Iterate for the parent's messages; `send` to answer."""

    def __init__(self) -> None:
        self._from_parent = os.fdopen(0, "rb", closefd=False)
        self._to_parent = os.fdopen(os.dup(1), "wb")
        # Native libraries print to standard output, which would corrupt the messages.
        os.dup2(2, 1)

    def __iter__(self) -> "Iterator[Any]":
        return read_frames(self._from_parent)

    def send(self, message: "Any") -> None:
        self._to_parent.write(frame(message))
        self._to_parent.flush()
