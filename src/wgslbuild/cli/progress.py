"""A progress bar for the engines' work, on a terminal only."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from wgslbuild.cli.terminal import is_terminal, write

_FRAME_SECONDS = 0.1
_BAR_WIDTH = 28
_CLEAR_LINE = "\r\x1b[K"


@contextlib.contextmanager
def progress_bar(
    measure: Callable[[], tuple[int, int]], label: str = "compiling"
) -> Iterator[None]:
    """`measure` gives the work done and the total. It is called on another thread."""
    if not is_terminal(sys.stderr):
        yield
        return
    import threading

    ended = threading.Event()

    def draw() -> None:
        while not ended.wait(_FRAME_SECONDS):
            done, total = measure()
            if total:
                filled = _BAR_WIDTH * done // total
                bar = "#" * filled + "-" * (_BAR_WIDTH - filled)
                write(sys.stderr, f"{_CLEAR_LINE}{label} [{bar}] {done}/{total}")
        write(sys.stderr, _CLEAR_LINE)

    drawing = threading.Thread(target=draw, daemon=True)
    drawing.start()
    try:
        yield
    finally:
        ended.set()
        drawing.join()
