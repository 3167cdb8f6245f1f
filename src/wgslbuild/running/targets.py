"""The adapters that a run uses: one for each engine, with a pool of devices on it."""

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from wgslbuild.building.engines.engine import KINDS
from wgslbuild.packages.hub.planning.device import device_from_json, device_from_profile
from wgslbuild.running.gpu import Gpu, NoAdapter
from wgslbuild.running.protocol import Adapter
from wgslbuild.webgpu.device import Device

T = TypeVar("T")


def engines_for(choice: str) -> tuple[str, ...]:
    """The engines that a value of `--engine` tries."""
    return (choice,) if choice in KINDS else tuple(KINDS)


def planning_device(adapter: Adapter, profile: Device | None) -> Device:
    """What packages are planned against. Features and limits are already within the profile."""
    device = device_from_json(adapter["device"])
    allowed = (device_from_profile(profile) if profile else device).language_features or frozenset()
    return replace(device, language_features=allowed.intersection(device.language_features or ()))


class Target:
    """Compiling takes most of a test's time, so several devices share the work."""

    def __init__(self, first: Gpu, size: int) -> None:
        self.adapter = first.open()
        self.device = planning_device(self.adapter, first.profile)
        spare = [Gpu(first.engine, first.profile, first.timeout) for _ in range(size - 1)]
        self._gpus = [*spare, first]
        # Last in, first out: a spare device opens only when the open ones are all busy.
        self._idle: queue.LifoQueue[Gpu] = queue.LifoQueue()
        for gpu in self._gpus:
            self._idle.put(gpu)
        self._threads = ThreadPoolExecutor(size)
        self._room = threading.Semaphore(2 * size)

    def submit(self, work: Callable[[Gpu], T]) -> Future[T]:
        """Waits while enough is queued, since queued work holds its arrays in memory."""
        self._room.acquire()
        return self._threads.submit(self._do, work)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for gpu in self._gpus:
            gpu.close()

    def _do(self, work: Callable[[Gpu], T]) -> T:
        gpu = self._idle.get()
        try:
            return work(gpu)
        finally:
            self._idle.put(gpu)
            self._room.release()


@contextlib.contextmanager
def open_targets(
    engines: Sequence[str], profile: Device | None, timeout: float, size: int
) -> Iterator[tuple[dict[str, Target], dict[str, str]]]:
    """The engines that have an adapter, and why each of the others has none."""
    targets: dict[str, Target] = {}
    missing: dict[str, str] = {}
    with contextlib.ExitStack() as stack:
        gpus = [Gpu(engine, profile, timeout) for engine in engines]
        for gpu in gpus:
            stack.callback(gpu.close)
            gpu.start()
        for gpu in gpus:
            try:
                targets[gpu.engine] = Target(gpu, size)
                stack.callback(targets[gpu.engine].close)
            except NoAdapter as reason:
                missing[gpu.engine] = " ".join(str(reason).split())
        yield targets, missing
