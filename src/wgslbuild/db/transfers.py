"""One run's requests to a remote cache: overlapped, and abandoned when they take too long."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence

from wgslbuild.db.endpoint import Connection, Endpoint, ServerTrouble

Transfer = Callable[[Connection], None]

# A run may wait for its patience plus this much a transfer, so a large project is not cut off.
_SECONDS_A_TRANSFER = 0.005
# More connections only hide latency, and a small server drops those that it has no room for.
# So each answer earns one more, unless the server has shown that it is near.
_FIRST_CONNECTIONS = 4
_MOST_CONNECTIONS = 32
_NEAR_SECONDS = 0.003
# A server that takes one connection at a time cannot go on while an idle one is kept open.
_IDLE_SECONDS = 0.1


class Transfers:
    """After the first `ServerTrouble` that a transfer raises, no other is started."""

    def __init__(self, endpoint: Endpoint, patience: float) -> None:
        self.trouble: ServerTrouble | None = None
        self._endpoint = endpoint
        self._patience = patience
        self._seconds_left = patience
        lock = threading.Lock()
        self._has_work = threading.Condition(lock)
        self._has_ended = threading.Condition(lock)
        self._queue: deque[tuple[Transfer, bool]] = deque()
        self._unfinished = 0
        self._unfinished_urgent = 0
        self._threads = 0
        self._allowed_threads = _FIRST_CONNECTIONS
        self._quickest = math.inf
        self._closed = False

    def start(self, transfer: Transfer) -> None:
        """Do it in the background."""
        with self._has_work:
            self._enqueue([transfer], urgent=False)

    def run(self, transfers: Sequence[Transfer]) -> None:
        """Do these before any others, and wait for them."""
        with self._has_work:
            self._enqueue(transfers, urgent=True)
            self._wait_for(lambda: not self._unfinished_urgent)

    def drain(self) -> None:
        with self._has_work:
            self._wait_for(lambda: not self._unfinished)

    def close(self) -> None:
        with self._has_work:
            self._stop(None)

    def _enqueue(self, transfers: Sequence[Transfer], urgent: bool) -> None:
        if self._closed:
            return
        add = self._queue.extendleft if urgent else self._queue.extend
        add((transfer, urgent) for transfer in transfers)
        self._unfinished += len(transfers)
        self._unfinished_urgent += len(transfers) * urgent
        self._seconds_left += len(transfers) * _SECONDS_A_TRANSFER
        self._has_work.notify(len(transfers))
        self._add_threads()

    def _wait_for(self, done: Callable[[], bool]) -> None:
        # The limit is kept here and not by the sockets, which a trickle of bytes would satisfy.
        began = time.monotonic()
        if not self._has_ended.wait_for(lambda: self._closed or done(), self._seconds_left):
            self._stop(ServerTrouble("is too slow"))
        self._seconds_left -= time.monotonic() - began

    def _add_threads(self) -> None:
        while self._threads < min(self._allowed_threads, self._unfinished):
            self._threads += 1
            threading.Thread(target=self._work, daemon=True).start()

    def _stop(self, trouble: ServerTrouble | None) -> None:
        if not self._closed:
            self._closed, self.trouble = True, trouble
            self._has_work.notify_all()
            self._has_ended.notify_all()

    def _work(self) -> None:
        connection = Connection(self._endpoint, self._patience)
        try:
            while taken := self._take():
                transfer, urgent = taken
                transfer(connection)
                self._count_as_done(urgent, connection.quickest)
        except ServerTrouble as trouble:
            with self._has_work:
                self._stop(trouble)
        finally:
            connection.close()

    def _take(self) -> tuple[Transfer, bool] | None:
        """`None` ends the thread."""
        with self._has_work:
            self._has_work.wait_for(lambda: self._closed or self._queue, _IDLE_SECONDS)
            if self._queue and not self._closed and self._threads <= self._allowed_threads:
                return self._queue.popleft()
            self._threads -= 1
            self._has_work.notify()
            return None

    def _count_as_done(self, urgent: bool, quickest: float) -> None:
        with self._has_work:
            self._unfinished -= 1
            self._unfinished_urgent -= urgent
            if not self._unfinished or (urgent and not self._unfinished_urgent):
                self._has_ended.notify_all()
            self._quickest = min(self._quickest, quickest)
            if not self._closed:
                most = _FIRST_CONNECTIONS if self._quickest < _NEAR_SECONDS else _MOST_CONNECTIONS
                self._allowed_threads = min(self._allowed_threads + 1, most)
                self._add_threads()
