"""The engines that a run uses, each with a pool of executors."""

import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Any, TypeVar

from wgslbuild.base.diagnostics import UnavailableError
from wgslbuild.building.engines.engine import KINDS, usable_cores
from wgslbuild.building.engines.protocol import INSTALL_HINT
from wgslbuild.running.executors.executor import Executor
from wgslbuild.running.executors.protocol import SIMULATOR, Adapter, DeviceFault
from wgslbuild.webgpu.device import Device
from wgslbuild.webgpu.program import Blobs, Program

T = TypeVar("T")

# Each executor holds its own buffers, and a GPU runs one program at a time anyway.
_MOST_EXECUTORS = 4


def pool_size(jobs: int | None) -> int:
    """Returns how many executors an engine may have. `jobs` is the value of `-j`."""
    return jobs or min(_MOST_EXECUTORS, usable_cores())


def engines_for(choice: str) -> tuple[str, ...]:
    """Returns the engines that a value of `--engine` tries, the simulator last."""
    return (*KINDS, SIMULATOR) if choice in ("auto", "all") else (choice,)


def no_adapter(engines: Sequence[str]) -> UnavailableError:
    hint = INSTALL_HINT
    if "naga" not in engines:
        hint += "; Dawn needs a newer one than Debian 12's, on which --engine naga runs"
    return UnavailableError(f"no adapter for {' or '.join(engines)} to run kernels on", hint=hint)


class Pool:
    """Up to `size` executors of one engine, which share the work that is submitted."""

    def __init__(self, engine: str, profile: Device | None, timeout: float, size: int) -> None:
        self._executors = [Executor(engine, profile, timeout) for _ in range(size)]
        self.first = self._executors[-1]
        # Last in, first out: a spare one starts only when those already started are all busy.
        self._idle: queue.LifoQueue[Executor] = queue.LifoQueue()
        for executor in self._executors:
            self._idle.put(executor)
        self._threads = ThreadPoolExecutor(size)

    def submit(self, work: Callable[[Executor], T]) -> Future[T]:
        return self._threads.submit(self._do, work)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for executor in self._executors:
            executor.close()

    def _do(self, work: Callable[[Executor], T]) -> T:
        executor = self._idle.get()
        try:
            return work(executor)
        finally:
            self._idle.put(executor)


class _InProcess(Executor):
    """The simulator without a child, which would load numpy a second time."""

    def _request(self, method: str, program: Program, blobs: Blobs, setting: Any) -> Any:
        from wgslbuild.running.executors.simulator import SimulatorBackend

        backend = SimulatorBackend(self.profile)
        try:
            return backend.run(program, blobs, setting)
        except Exception as error:
            raise backend.explain(error) from None


class _InProcessPool(Pool):
    def submit(self, work: Callable[[Executor], T]) -> Future[T]:
        """Does the work at once, so that Ctrl-C can stop it."""
        future: Future[T] = Future()
        try:
            future.set_result(work(_InProcess(SIMULATOR, self.first.profile)))
        except Exception as error:
            future.set_exception(error)
        return future


class Engines:
    """A pool for each engine. Adapters start at once, and the simulator when needed. Close it.

    With `in_process`, which suits a single trial, the simulator runs on the caller's thread.
    """

    def __init__(
        self,
        names: Sequence[str],
        profile: Device | None,
        timeout: float,
        size: int = 1,
        in_process: bool = False,
    ) -> None:
        self.profile = profile
        self.size = size
        self.pools = {name: Pool(name, profile, timeout, size) for name in names}
        if in_process and SIMULATOR in names:
            self.pools[SIMULATOR] = _InProcessPool(SIMULATOR, profile, timeout, size)
        self.missing: dict[str, str] = {}
        """Why each engine that is not in `adapters` has none."""
        for name in self.pools.keys() - {SIMULATOR}:
            self.pools[name].first.start()

    @cached_property
    def adapters(self) -> dict[str, Adapter]:
        """The adapter of each engine that has one. It waits for them to open."""
        adapters = {}
        for name, pool in self.pools.items():
            try:
                adapters[name] = pool.first.open()
            except DeviceFault as fault:
                self.missing[name] = " ".join(str(fault).split())
        return adapters

    def close(self) -> None:
        for pool in self.pools.values():
            pool.close()
