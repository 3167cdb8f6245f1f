"""The command line: a thin layer that turns flags into options and reports into text."""

import gc
import os
import sys

from wgslbuild.cli import shortcut

_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main() -> None:
    try:
        status = shortcut.replay(sys.argv[1:])
        if status is None:
            from wgslbuild.cli.dispatch import run

            status = run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:  # as in `wgslbuild ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = _PIPE_CLOSED
    gc.freeze()  # spares the last collection, of all that is about to go anyway
    sys.exit(status)
