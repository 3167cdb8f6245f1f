"""An engine in a child process, which is replaced when a program hangs it or crashes it."""

import pickle
from collections.abc import Mapping
from typing import Any

from wgslbuild.base.child import Child, ChildEnded
from wgslbuild.inputs.project.options import Options
from wgslbuild.running.executors.protocol import (
    SIMULATOR,
    Adapter,
    DeviceFault,
    Execution,
    Timing,
    describe_simulator,
)
from wgslbuild.webgpu.device import Device
from wgslbuild.webgpu.program import Blobs, Program

_OPEN_TIMEOUT_SECONDS = 120.0
# The simulator is asked whether it can take a larger program before that program's data is made.
_SMALL_PROGRAM_BYTES = 64 * 2**20


class Executor:
    """Runs programs on `dawn`, `naga` or `sim`. One thread uses it at a time.

    On an adapter, `timeout` limits each compilation and each submission. The simulator counts
    steps instead, so that its results do not depend on the machine's load.
    """

    def __init__(
        self, engine: str, profile: Device | None = None, timeout: float = Options.timeout
    ) -> None:
        self.engine = engine
        self.profile = profile
        self.timeout = timeout
        self._child: Child | None = None
        self._adapter: Adapter | None = None
        self._held: set[str] = set()
        """The keys of the data that the child has kept from the last program."""

    def start(self) -> Child:
        """Begin to open the device, without waiting for it."""
        if self._child is None:
            module = "simulator" if self.engine == SIMULATOR else "adapter.worker"
            # We use no BLAS, whose threads are a third of the time that numpy takes to load.
            environment = {"OPENBLAS_NUM_THREADS": "1"}
            self._child = Child(f"wgslbuild.running.executors.{module}", environment)
            self._child.send(pickle.dumps((self.engine, self.profile)))
        return self._child

    def open(self) -> Adapter:
        """Describe the device. Raises `DeviceFault` if the engine has none."""
        if self.engine == SIMULATOR:  # a run whose results are all cached need not start it
            return describe_simulator(self.profile)
        self._adapter = self._adapter or self._answer(_OPEN_TIMEOUT_SECONDS)
        return self._adapter

    def run(
        self, program: Program, blobs: Blobs, options: Mapping[str, Any] | None = None
    ) -> Execution:
        """Runs it once, or raises `Skip`, `DeviceFault` or `KernelError`.

        Only the simulator reads `options`.
        """
        execution: Execution = self._request("run", program, blobs, dict(options or {}))
        return execution

    def time(self, program: Program, blobs: Blobs, seconds: float) -> Timing:
        timing: Timing = self._request("time", program, blobs, seconds)
        return timing

    def close(self) -> None:
        child, self._child, self._adapter, self._held = self._child, None, None, set()
        if child is not None:
            child.close()

    def _request(self, method: str, program: Program, blobs: Blobs, setting: Any) -> Any:
        try:
            self.open()
        except DeviceFault as fault:
            raise DeviceFault(fault.kind, f"the device could not be opened: {fault}") from None
        timeout = None if self.engine == SIMULATOR else self.timeout
        if self.engine == SIMULATOR and sum(program.sizes.values()) > _SMALL_PROGRAM_BYTES:
            self.start().send((pickle.dumps(("admit", program, setting)), None))
            self._answer(timeout)
        keys = program.data_keys
        new = {key: blobs[key] for key in keys - self._held}
        self.start().send((pickle.dumps((method, program, setting)), new))
        self._held = keys
        del new
        return self._answer(timeout)

    def _answer(self, timeout: float | None) -> Any:
        child = self.start()
        try:
            while (message := child.receive(timeout)) is None:
                pass  # the child is making progress, so the time limit starts again
        except ChildEnded as ended:
            self.close()
            if self.engine == SIMULATOR:
                raise DeviceFault("crash", f"the simulator {ended}") from None
            raise DeviceFault("lost", f"the device {ended}{_panic_message(child)}") from None
        answer = pickle.loads(message)
        if isinstance(answer, DeviceFault) and answer.kind != "compile":
            self.close()
        if isinstance(answer, Exception):
            raise answer
        return answer


def _panic_message(child: Child) -> str:
    """The message of a Rust panic, which is how wgpu reports a lost device."""
    log = child.log
    start = next((i for i, line in enumerate(log) if "panicked at" in line), len(log))
    said = " ".join(line.strip() for line in log[start + 1 : start + 5] if line.strip())
    return f": {said}" if said else ""
