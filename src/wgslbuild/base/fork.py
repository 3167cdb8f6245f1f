"""A copy of this process, which starts with all that this one has imported and read."""

import contextlib
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable

from wgslbuild.base.channel import Channel

# The parent reads between turns of its own work, and a full pipe would stop the copy until then.
_PIPE_BYTES = 512 << 10

_is_allowed = False


def allow() -> None:
    """Lets our own commands fork. In a user's program, another thread may hold a lock."""
    global _is_allowed
    _is_allowed = sys.platform == "linux"  # macOS's system libraries do not survive a fork


def is_allowed() -> bool:
    return _is_allowed


class Fork:
    """Runs `serve(channel)` in the copy. It has as much of `subprocess.Popen` as `Child` uses."""

    def __init__(self, serve: Callable[[Channel], object]) -> None:
        import fcntl

        (its_in, our_in), (our_out, its_out), (our_log, its_log) = (os.pipe() for _ in range(3))
        with contextlib.suppress(OSError):
            fcntl.fcntl(its_out, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        # Python warns if there are threads. Ours only serve pipes, which the copy does not touch.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self.pid = os.fork()
        if not self.pid:
            try:
                for stream, pipe in enumerate((its_in, its_out, its_log)):
                    os.dup2(pipe, stream)
                for pipe in (our_in, our_out, our_log):  # so that it sees the parent end
                    os.close(pipe)
                serve(Channel())
            finally:
                os._exit(0)
        for pipe in (its_in, its_out, its_log):
            os.close(pipe)
        self.stdin = os.fdopen(our_in, "wb")
        self.stdout, self.stderr = os.fdopen(our_out, "rb"), os.fdopen(our_log, "rb")
        self._status: int | None = None
        self._waiting = threading.Lock()

    def kill(self) -> None:
        if self._status is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> int:
        with self._waiting:
            if self._status is None:
                try:
                    self._status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
                except ChildProcessError:  # whoever started us ignores SIGCHLD
                    self._status = 0
            return self._status
