"""One run's requests to a remote cache: overlapped, and abandoned when they take too long."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

from wgslbuild.db.endpoint import MOST_CONNECTIONS, Client, Endpoint, ServerTrouble

Transfer = Callable[[Client], None]

# A run may wait for its patience plus this much a transfer, so a large project is not cut off.
_SECONDS_PER_TRANSFER = 0.005
# More connections only hide latency, and a small server drops those that it has no room for.
# So each answer earns one more, unless one was so quick that the server must be near.
_FIRST_CONNECTIONS = 4
_NEAR_SECONDS = 0.005
_POLL_SECONDS = 0.1


class Transfers:
    """After the first `ServerTrouble` that a transfer raises, no other is started."""

    def __init__(self, endpoint: Endpoint, patience: float) -> None:
        self.trouble: ServerTrouble | None = None
        self._client = Client(endpoint, patience)
        self._seconds_left = patience
        # Two queues, so that the build does not wait behind its own uploads.
        self._foreground = ThreadPoolExecutor(MOST_CONNECTIONS)
        self._background = ThreadPoolExecutor(MOST_CONNECTIONS)
        self._started: list[Future[None]] = []
        self._connections = threading.Semaphore(_FIRST_CONNECTIONS)
        self._allowed = _FIRST_CONNECTIONS
        self._is_near = False
        self._lock = threading.Lock()
        self._closed = False

    def start(self, transfer: Transfer) -> None:
        """Do it in the background."""
        self._started += self._submit(self._background, [transfer])

    def run(self, transfers: Sequence[Transfer]) -> None:
        """Do these, and wait for them."""
        self._wait_for(self._submit(self._foreground, transfers))

    def drain(self) -> None:
        self._wait_for(self._started)

    def close(self, trouble: ServerTrouble | None = None) -> None:
        with self._lock:
            if not self._closed:
                self._closed, self.trouble = True, trouble
                self._foreground.shutdown(wait=False)
                self._background.shutdown(wait=False)
                self._client.close()

    def _submit(self, to: ThreadPoolExecutor, transfers: Sequence[Transfer]) -> list[Future[None]]:
        self._seconds_left += len(transfers) * _SECONDS_PER_TRANSFER
        with self._lock:
            return [] if self._closed else [to.submit(self._do, transfer) for transfer in transfers]

    def _wait_for(self, pending: Collection[Future[None]]) -> None:
        deadline = time.monotonic() + self._seconds_left
        while pending and not self._closed:
            done, pending = wait(pending, _POLL_SECONDS)
            for future in done:
                future.result()
            if pending and time.monotonic() > deadline:
                self.close(ServerTrouble("is too slow"))
            elif not done and len(pending) <= MOST_CONNECTIONS:
                # A server that takes one connection at a time waits for an idle one to close.
                self._client.reconnect()
        self._seconds_left = deadline - time.monotonic()

    def _do(self, transfer: Transfer) -> None:
        self._connections.acquire()
        began = time.monotonic()
        try:
            if not self._closed:
                transfer(self._client)
        except ServerTrouble as trouble:
            self.close(trouble)
        finally:
            self._release_connection(time.monotonic() - began)

    def _release_connection(self, seconds_taken: float) -> None:
        """Give it back, moving the number allowed one step towards what suits this server."""
        with self._lock:
            self._is_near |= seconds_taken < _NEAR_SECONDS
            wanted = _FIRST_CONNECTIONS if self._is_near else MOST_CONNECTIONS
            step = (wanted > self._allowed) - (wanted < self._allowed)
            self._allowed += step
            if step >= 0:
                self._connections.release(1 + step)
