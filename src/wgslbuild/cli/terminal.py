"""What standard output and error can display. Quick to import, as the no-op build uses it."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TextIO


def is_terminal(stream: "TextIO") -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(stream: "TextIO") -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or is_terminal(stream)


def write(stream: "TextIO", text: str) -> None:
    """Text that the stream's encoding lacks is escaped, not fatal."""
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()


def write_result(out: str, err: str) -> None:
    write(sys.stderr, err)
    write(sys.stdout, out)
