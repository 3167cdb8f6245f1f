"""Starting a user's command so that neither it nor its children can outlive this process."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import Any


@contextlib.contextmanager
def process_tree(command: Sequence[str], **options: Any) -> "Iterator[subprocess.Popen[bytes]]":
    """A command that is still running when the block ends is killed, with all that it started.

    A guard process does the same if this one is killed, which no signal handler could promise.
    """
    # The guard has its own session, since `timeout` and a closed terminal signal a whole group.
    guard = subprocess.Popen(
        [sys.executable, "-I", "-S", __file__], stdin=subprocess.PIPE, start_new_session=True
    )
    with guard, contextlib.ExitStack() as stack:
        stack.callback(guard.kill)
        process = subprocess.Popen(command, start_new_session=True, **options)
        try:
            assert guard.stdin
            os.write(guard.stdin.fileno(), str(process.pid).encode())
            yield process
        finally:
            if process.returncode is None:
                _kill_tree(process.pid)
                process.wait()


def _kill_tree(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__" and (told := sys.stdin.read()):  # it returns once the parent has gone
    _kill_tree(int(told))
