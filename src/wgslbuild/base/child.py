"""A Python child process that exchanges messages, for native code that may crash or hang."""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from wgslbuild.base.channel import frame, read_frames

if TYPE_CHECKING:
    from wgslbuild.base.fork import Fork

# `os._exit` skips the drivers' exit handlers, which are slow and sometimes crash.
_BOOT = (
    "import os, sys; module = sys.argv[1]; sys.path[:] = sys.argv[2:];"
    "from wgslbuild.base.channel import Channel; channel = Channel();"
    "__import__(module); sys.modules[module].serve(channel); os._exit(0)"
)
_PACKAGE_PARENT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_KEPT_LOG_LINES = 40
# glibc would hand each job's memory back to the system, and fault it in again for the next.
_KEEP_FREED_MEMORY = {"MALLOC_TOP_PAD_": str(16 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}

_started_early: "dict[str, subprocess.Popen[bytes]]" = {}


def start_early(module: str) -> None:
    """Start the process of the next `Child(module)`, so that it loads while this one does."""
    if module not in _started_early:
        with contextlib.suppress(OSError):  # the `Child` tries again, and reports it
            _started_early[module] = _spawn(module)


def end_unclaimed() -> None:
    """End the processes that were started early and turned out not to be needed."""
    while _started_early:
        with _started_early.popitem()[1] as process:
            process.kill()


def _spawn(module: str, environment: Mapping[str, str] | None = None) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-S", "-c", _BOOT, module, *filter(None, sys.path), _PACKAGE_PARENT],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**_KEEP_FREED_MEMORY, **os.environ, **(environment or {})},
    )


class ChildEnded(Exception):
    """The child crashed, or was killed for going over a limit. The text says which."""


class Child:
    """Runs `serve(channel)` of `module`. It ends by itself when the parent does.

    Messages wait for `receive`, unless `on_message` is given: that is called on another thread
    with each one, and last with a `ChildEnded`. In place of a module, it can take a `Fork`.
    """

    def __init__(
        self,
        module: "str | Fork",
        environment: Mapping[str, str] | None = None,
        on_message: Callable[[Any], None] | None = None,
    ) -> None:
        self._process: subprocess.Popen[bytes] | Fork
        if isinstance(module, str):
            self._process = _started_early.pop(module, None) or _spawn(module, environment)
        else:
            self._process = module
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._deliver = on_message or self._inbox.put
        self._log: deque[str] = deque(maxlen=_KEPT_LOG_LINES)
        self._why_killed: str | None = None
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def log(self) -> list[str]:
        """The last lines that the child printed."""
        return list(self._log)

    def send(self, message: Any) -> None:
        """Never blocks, even when the child has stopped reading."""
        self._outbox.put(frame(message))

    def receive(self, timeout: float | None) -> Any:
        """The next message. A child that sends none in time is killed."""
        try:
            message = self._inbox.get(timeout=timeout)
        except queue.Empty:
            self.kill_as_hung(timeout or 0)
            raise ChildEnded(self._why_killed) from None
        if isinstance(message, ChildEnded):
            self._inbox.put(message)
            raise message
        return message

    def kill_as_hung(self, seconds: float) -> None:
        self.kill(f"gave no answer in {seconds:g} s")

    def kill(self, why: str | None = None) -> None:
        self._why_killed = self._why_killed or why
        self._process.kill()

    def resident_bytes(self) -> int:
        """Returns the child's resident memory, or 0 if it has ended."""
        import psutil

        try:
            return int(psutil.Process(self._process.pid).memory_info().rss)
        except psutil.Error:
            return 0

    def close(self) -> None:
        self.kill()
        self._process.wait()

    def _write(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as stream:
            while (data := self._outbox.get()) is not None:
                stream.write(data)
                # Each flush releases the GIL, and a busy parent is slow to hand it back.
                if self._outbox.empty():
                    stream.flush()

    def _read(self) -> None:
        assert self._process.stdout
        # Starting a thread waits for it to run, so the caller is spared these two.
        logger = threading.Thread(target=self._keep_log, daemon=True)
        try:
            threading.Thread(target=self._write, daemon=True).start()
            logger.start()
        except RuntimeError as error:  # as at a container's limit on processes
            self.kill(f"was stopped ({error})")
        with self._process.stdout as stream:
            for message in read_frames(stream):
                self._deliver(message)
        status = self._process.wait()
        self._outbox.put(None)
        if logger.is_alive():
            logger.join(timeout=1)
        self._deliver(ChildEnded(self._why_killed or _describe_exit(status)))

    def _keep_log(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stream:
            for line in stream:
                self._log.append(line.decode(errors="replace").rstrip())


def dismiss(children: Sequence[Child]) -> None:
    """Kills them without waiting, since each takes a while to end. Its own thread reaps it."""
    for child in children:
        child.kill()
    if os.name == "nt":  # there a process keeps its working folder from being removed
        for child in children:
            child.close()


def _describe_exit(status: int) -> str:
    if status < 0:
        return f"crashed ({signal.strsignal(-status) or f'signal {-status}'})"
    return f"crashed (exit status {status})"
