"""A device in a child process, which is replaced when a kernel hangs it or loses it."""

import pickle
from typing import Any

from wgslbuild.base.child import Child, ChildEnded
from wgslbuild.inputs.project.options import Options
from wgslbuild.running.protocol import Adapter, DeviceFault, Timing
from wgslbuild.webgpu.device import Device
from wgslbuild.webgpu.program import Blobs, Program

_OPEN_TIMEOUT_SECONDS = 120.0


class NoAdapter(Exception):
    """The engine has nothing to run kernels on. The text says why."""


class Gpu:
    """`timeout` limits each compilation and each submission. One thread uses it at a time."""

    def __init__(
        self, engine: str, profile: Device | None = None, timeout: float = Options.timeout
    ) -> None:
        self.engine = engine
        self.profile = profile
        self.timeout = timeout
        self._child: Child | None = None
        self._adapter: Adapter | None = None
        self._held: set[str] = set()

    def start(self) -> Child:
        """Begin to open the device, without waiting for it."""
        if self._child is None:
            self._child = Child("wgslbuild.running.worker.main")
            profile = self.profile
            held = (profile.name, sorted(profile.features), dict(profile.limits)) if profile else ()
            self._child.send((self.engine, *held))
        return self._child

    def open(self) -> Adapter:
        if self._adapter is None:
            try:
                self._adapter = self._answer(_OPEN_TIMEOUT_SECONDS)
            except DeviceFault as fault:
                raise NoAdapter(str(fault)) from None
        return self._adapter

    def run(self, program: Program, blobs: Blobs) -> dict[str, bytes]:
        """The bytes of the program's outputs after one run."""
        outputs: dict[str, bytes] = self._request(program, blobs, None)
        return outputs

    def time(self, program: Program, blobs: Blobs, seconds: float) -> Timing:
        return Timing(*self._request(program, blobs, seconds))

    def close(self) -> None:
        child, self._child, self._adapter, self._held = self._child, None, None, set()
        if child is not None:
            child.close()

    def _request(self, program: Program, blobs: Blobs, seconds: float | None) -> Any:
        try:
            self.open()
        except NoAdapter as error:
            raise DeviceFault("lost", f"the device could not be opened again: {error}") from None
        new = {key: blobs[key] for key in program.data_keys - self._held}
        self.start().send((pickle.dumps(program), new, seconds))
        self._held = program.data_keys
        return self._answer(self.timeout)

    def _answer(self, timeout: float) -> Any:
        child = self.start()
        try:
            while (message := child.receive(timeout))[0] == "alive":
                pass
        except ChildEnded as ended:
            self.close()
            raise DeviceFault("lost", f"the device {ended}{_panic_message(child)}") from None
        if message[0] == "done":
            return message[1]
        fault = DeviceFault(*message[1:])
        if fault.kind != "compile":
            self.close()
        raise fault


def _panic_message(child: Child) -> str:
    """The message of a Rust panic, which is how wgpu reports a lost device."""
    log = child.log
    start = next((i for i, line in enumerate(log) if "panicked at" in line), len(log))
    said = " ".join(line.strip() for line in log[start + 1 : start + 5] if line.strip())
    return f": {said}" if said else ""
