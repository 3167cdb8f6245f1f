"""One engine's processes. A crash or hang fails the current job, and a new process takes over."""

import functools
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from wgslbuild.base.bounds import MAX_ENGINE_BYTES
from wgslbuild.base.child import Child, ChildEnded, dismiss
from wgslbuild.building.engines.protocol import Hello, PipelineRequest, Role, Verdict

# Jobs are sent ahead, so that a process never waits for a parent that is busy reflecting.
_MOST_SENT_AHEAD = 16
_PIPELINES_PER_TIMEOUT = 10
_START_SECONDS = 60.0


class CompileJob:
    def __init__(self, text: str, pipelines: list[PipelineRequest], role: Role = "judge") -> None:
        self.request = text, pipelines, role
        self.done = False
        self.verdict: Verdict | None = None
        """Stays `None` if the engine turned out to be unavailable."""
        self.crashed_before = False


class _EngineProcess:
    def __init__(self, module: str, on_message: "Callable[[_EngineProcess, Any], None]") -> None:
        self.sent: deque[CompileJob] = deque()
        self.ready = False
        self.hung = False
        self.waited = 0.0
        """Counted in the watchdog's rounds, which stop while the whole build is suspended."""
        self.child = Child(module, on_message=functools.partial(on_message, self))

    def is_slow(self, interval: float) -> bool:
        """Whether one job has lasted a whole round. No quicker one can take much memory."""
        return self.ready and self.waited > interval


class Pool:
    def __init__(
        self, module: str, size: int, cores: int, jobs_per_worker: int, timeout: float
    ) -> None:
        """`jobs_per_worker` is about how many waiting jobs are worth another process."""
        self.hello: Hello | None = None
        self.log: list[str] = []
        """What the process printed while it started."""
        self.on_idle: Callable[[], None] | None = None
        """Called on another thread when the last job ends."""
        self._module = module
        self._size = size
        self._size_until_awaited = max(1, cores - 1)
        self._jobs_per_worker = jobs_per_worker
        self._timeout = timeout
        self._changed = threading.Condition()
        self._queue: deque[CompileJob] = deque()
        self._workers: list[_EngineProcess] = []
        self._closed = False
        self._is_awaited = False
        self._busy = threading.Event()
        threading.Thread(target=self._enforce_limits, daemon=True).start()

    def expect(self, jobs: int) -> None:
        """Start processes for this many jobs, while the caller prepares them."""
        with self._changed:
            most = self._size if self._is_awaited else min(self._size, self._size_until_awaited)
            wanted = min(most, math.ceil(jobs / self._jobs_per_worker))
            for _ in range(wanted - len(self._workers)):
                if not self._unavailable():
                    self._start_worker()

    def submit(self, job: CompileJob, urgent: bool = False) -> None:
        with self._changed:
            (self._queue.appendleft if urgent else self._queue.append)(job)
            self.expect(self._backlog())
            self._dispatch()

    def withdraw(self, jobs: set[CompileJob]) -> None:
        with self._changed:
            self._queue = deque(job for job in self._queue if job not in jobs)

    def wait(self, job: CompileJob) -> None:
        with self._changed:
            if not job.done:
                self._is_awaited = True
                self.expect(self._backlog())
                self._dispatch()
            self._changed.wait_for(lambda: job.done)

    def wait_for_hello(self) -> Hello:
        with self._changed:
            self.expect(1)
            self._changed.wait_for(lambda: self.hello)
            assert self.hello
            return self.hello

    def dismiss(self) -> None:
        """End the processes without waiting for that. The next job gets a new one."""
        dismiss([worker.child for worker in self._kill_all()])

    def close(self) -> None:
        with self._changed:
            self._closed = True
        self._busy.set()
        for worker in self._kill_all():
            worker.child.close()

    def _kill_all(self) -> list[_EngineProcess]:
        with self._changed:
            workers, self._workers = self._workers, []
        for worker in workers:
            worker.child.kill()
        return workers

    def _backlog(self) -> int:
        return len(self._queue) + sum(len(worker.sent) for worker in self._workers)

    def _unavailable(self) -> bool:
        return self._closed or (self.hello is not None and "unavailable" in self.hello)

    def _start_worker(self) -> None:
        try:
            self._workers.append(_EngineProcess(self._module, self._on_message))
        except OSError as error:
            if not self._workers:
                self.hello = {"unavailable": f"its process could not start: {error.strerror}"}
        self._busy.set()

    def _dispatch(self) -> None:
        if self._queue and not self._workers and not self._unavailable():
            self._start_worker()
        while self._queue and self._unavailable():
            self._queue.popleft().done = True
        # Until the caller has nothing to do but wait, it is the bottleneck, so it keeps a core.
        workers = self._workers if self._is_awaited else self._workers[: self._size_until_awaited]
        # Topping up after every answer would wake the sending thread for each job.
        workers = [worker for worker in workers if len(worker.sent) <= _MOST_SENT_AHEAD // 2]
        while self._queue and workers:
            worker = min(workers, key=lambda candidate: len(candidate.sent))
            if len(worker.sent) >= _MOST_SENT_AHEAD:
                break
            job = self._queue.popleft()
            worker.sent.append(job)
            worker.child.send(job.request)
            self._busy.set()
        if not self._queue:
            self._is_awaited = False

    def _on_message(self, worker: _EngineProcess, message: Any) -> None:
        with self._changed:
            if worker not in self._workers:
                return
            had_work = bool(worker.sent)
            worker.waited = 0.0
            if isinstance(message, ChildEnded):
                self._lose(worker, str(message))
            elif worker.ready:
                job = worker.sent.popleft()
                job.verdict, job.done = message, True
                worker.hung = False  # it answered as it was killed, and the next job is blameless
            elif "unavailable" in message:
                self._lose(worker, message["unavailable"])
                worker.child.close()
            else:
                worker.ready, self.hello, self.log = True, message, worker.child.log
            self._dispatch()
            self._changed.notify_all()
            idle = had_work and not any(other.sent for other in self._workers)
        if idle and self.on_idle:
            self.on_idle()

    def _lose(self, worker: _EngineProcess, how: str) -> None:
        self._workers.remove(worker)
        if not worker.ready:
            self.log = worker.child.log
            if not self._workers:
                self.hello = {"unavailable": how}
        elif worker.sent:
            job = worker.sent[0]
            # A process can also die of something else, or hold earlier jobs' memory, so a job
            # has to end two processes to be blamed.
            if job.crashed_before or worker.hung:
                job.verdict, job.done = {"messages": [], "pipelines": [], "crash": how}, True
            job.crashed_before = True
        self._queue.extendleft(job for job in reversed(worker.sent) if not job.done)
        if worker.ready and self._queue and self._workers:
            self._start_worker()

    def _enforce_limits(self) -> None:
        """Memory is polled, as an rlimit would also count what drivers reserve and never use."""
        interval = min(max(self._timeout / 4, 0.01), 0.1)
        while self._busy.wait() and not self._closed:
            time.sleep(interval)
            with self._changed:
                busy = [worker for worker in self._workers if worker.sent or not worker.ready]
                for worker in busy:
                    allowed = self._seconds_for(worker)
                    worker.waited += interval
                    if worker.waited > allowed:
                        worker.hung = True
                        worker.child.kill_as_hung(allowed)
                    elif (
                        worker.is_slow(interval)
                        and worker.child.resident_bytes() > MAX_ENGINE_BYTES
                    ):
                        worker.child.kill(f"used more than {MAX_ENGINE_BYTES >> 20} MiB of memory")
                if not busy and not self._closed:
                    self._busy.clear()

    def _seconds_for(self, worker: _EngineProcess) -> float:
        if not worker.ready:
            return _START_SECONDS
        return self._timeout * (1 + len(worker.sent[0].request[1]) // _PIPELINES_PER_TIMEOUT)
