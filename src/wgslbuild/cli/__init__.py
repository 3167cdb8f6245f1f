"""The command line: a thin layer that turns flags into options and reports into text."""

import gc
import os
import sys

from wgslbuild.cli import shortcut
from wgslbuild.cli.terminal import write

_INTERRUPTED = 130
_PIPE_CLOSED = 141
# Like `build`, these leave no thread, device or temporary file for an exit handler to end.
_NEED_NO_CLEAN_UP = ("check", "package", "reflect", "render", "run")
# A build makes many objects and next to no cycles, so frequent collections find nothing.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def script() -> None:
    """The installed command. Where it can, it skips Python's clean-up, a tenth of a short run."""
    status = _run()
    if shortcut.is_build(sys.argv[1:]) or sys.argv[1] in _NEED_NO_CLEAN_UP:
        os._exit(status)
    sys.exit(status)


def main() -> None:
    sys.exit(_run())


def _run() -> int:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by whoever started us
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
    try:
        status = shortcut.replay(sys.argv[1:])
        if status is None:
            from wgslbuild.cli.dispatch import run

            status = run(sys.argv[1:])
        sys.stdout.flush()
        sys.stderr.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:  # as in `wgslbuild ... | head`
        status = _give_up(_PIPE_CLOSED, "")
    except OSError as error:  # such as a full disk behind `>`, or a working folder that is gone
        status = _give_up(1, f"error: {error}\n")
    gc.freeze()  # spares the last collection, of all that is about to go anyway
    return status


def _give_up(status: int, message: str) -> int:
    """What the streams still hold is dropped, or Python would try again as it exits."""
    import contextlib

    with contextlib.suppress(OSError):
        write(sys.stderr, message)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return status
