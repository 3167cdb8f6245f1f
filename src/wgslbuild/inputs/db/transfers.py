"""One run's requests to a remote cache, sent concurrently and abandoned if they take too long."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

from wgslbuild.inputs.db.client import MOST_CONNECTIONS, Client, ServerTrouble
from wgslbuild.inputs.db.endpoint import Endpoint

Transfer = Callable[[Client], None]

# Extra waiting time allowed for each transfer, so that a large project is not cut off.
_SECONDS_PER_TRANSFER = 0.005
# More connections only hide latency. Past that they compete for the interpreter, and a small
# server drops them. So there is one for each such period that the quickest answer took.
_SECONDS_PER_CONNECTION = 0.0005
_FIRST_CONNECTIONS = 2
_POLL_SECONDS = 0.1


class _Queue:
    def __init__(self) -> None:
        self.waiting: deque[Transfer] = deque()
        self.workers: set[Future[None]] = set()
        self.working = 0
        self.allowed = _FIRST_CONNECTIONS
        self._quickest = math.inf

    def adjust(self, seconds_taken: float) -> None:
        """Each response allows at most one more connection."""
        self._quickest = min(self._quickest, seconds_taken)
        useful = 1 + int(self._quickest / _SECONDS_PER_CONNECTION)
        self.allowed = min(self.allowed + 1, useful, MOST_CONNECTIONS)


class Transfers:
    """After the first `ServerTrouble` that a transfer raises, no other is started."""

    def __init__(self, endpoint: Endpoint, patience: float) -> None:
        self.trouble: ServerTrouble | None = None
        self._client = Client(endpoint, patience)
        self._seconds_left = patience
        self._threads = ThreadPoolExecutor(2 * MOST_CONNECTIONS)
        # Two queues, so that the build does not wait behind its own uploads.
        self._foreground, self._background = _Queue(), _Queue()
        self._lock = threading.Lock()
        self._closed = False
        self._has_idle_connection = False

    def start(self, transfer: Transfer) -> None:
        """Starts a transfer in the background."""
        self._enqueue(self._background, [transfer])

    def start_urgent(self, transfers: Sequence[Transfer]) -> None:
        """Starts these transfers without waiting for those in the background."""
        self._enqueue(self._foreground, transfers)

    def wait_for_urgent(self) -> None:
        self._wait_for(self._foreground)

    def drain(self) -> None:
        self._wait_for(self._background)

    def close(self, trouble: ServerTrouble | None = None) -> None:
        with self._lock:
            if not self._closed:
                self._closed, self.trouble = True, trouble
                self._threads.shutdown(wait=False)
                self._client.close()

    def _enqueue(self, queue: _Queue, transfers: Sequence[Transfer]) -> None:
        self._seconds_left += len(transfers) * _SECONDS_PER_TRANSFER
        with self._lock:
            if not self._closed:
                queue.waiting += transfers
                self._add_workers(queue)

    def _add_workers(self, queue: _Queue) -> None:
        for _ in range(min(len(queue.waiting), queue.allowed - queue.working)):
            queue.working += 1
            queue.workers.add(self._threads.submit(self._work, queue))

    def _work(self, queue: _Queue) -> None:
        while True:
            with self._lock:
                if self._closed or not queue.waiting or queue.working > queue.allowed:
                    queue.working -= 1
                    self._has_idle_connection = True
                    return
                transfer = queue.waiting.popleft()
                self._add_workers(queue)
            began = time.perf_counter()
            try:
                transfer(self._client)
            except ServerTrouble as trouble:
                self.close(trouble)
            queue.adjust(time.perf_counter() - began)

    def _wait_for(self, queue: _Queue) -> None:
        deadline = time.monotonic() + self._seconds_left
        while queue.workers and not self._closed:
            done, busy = wait(queue.workers.copy(), _POLL_SECONDS)
            for worker in done:
                queue.workers.remove(worker)
                worker.result()
            if busy and time.monotonic() > deadline:
                self.close(ServerTrouble("is too slow"))
            elif busy and self._has_idle_connection:
                # A server that takes one connection at a time waits for an idle one to close.
                self._has_idle_connection = False
                self._client.reconnect()
        self._seconds_left = deadline - time.monotonic()
