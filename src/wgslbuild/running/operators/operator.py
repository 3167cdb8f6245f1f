"""A package as a function from tensors to tensors."""

import json
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from wgslbuild.base.diagnostics import ConfigError, UnavailableError
from wgslbuild.packages.hub.dtypes import DTYPES
from wgslbuild.packages.hub.planning.plan import BoundTensor, Plan
from wgslbuild.packages.hub.planning.request import RefusedRequest, Tensor, by_port, call_request
from wgslbuild.packages.lowering import NoPlan, best_plan, buffer_sizes, lower
from wgslbuild.packages.package import Package
from wgslbuild.running.cases.tensors import Array
from wgslbuild.running.executors.adapter.program import DeviceProgram
from wgslbuild.running.executors.protocol import DeviceFault, oversize
from wgslbuild.running.operators.device import GpuTensor, SharedDevice
from wgslbuild.webgpu.program import Clear

_KEPT_REQUESTS = 64
_KEPT_BYTES = 2**30
Inputs = Mapping[str, ArrayLike | GpuTensor]
Settings = Mapping[str, Any] | None
Outputs = Iterable[str] | Mapping[str, Sequence[int]]


class Operator:
    """What `load_operator` returns. docs/calling.md describes the call."""

    def __init__(self, package: Package, device: SharedDevice) -> None:
        self.name = package.name
        self._package = package
        self._device = device
        self._prepared: dict[str, _PreparedCall] = {}

    @overload
    def __call__(
        self,
        inputs: Inputs,
        attrs: Settings = None,
        *,
        args: Settings = None,
        outputs: Outputs = (),
        output: Literal["cpu"] = "cpu",
    ) -> dict[str, Array]: ...

    @overload
    def __call__(
        self,
        inputs: Inputs,
        attrs: Settings = None,
        *,
        args: Settings = None,
        outputs: Outputs = (),
        output: Literal["gpu"],
    ) -> dict[str, GpuTensor]: ...

    def __call__(
        self,
        inputs: Inputs,
        attrs: Settings = None,
        *,
        args: Settings = None,
        outputs: Outputs = (),
        output: str = "cpu",
    ) -> Mapping[str, Array | GpuTensor]:
        if output not in ("cpu", "gpu"):
            raise ConfigError(f"output must be 'cpu' or 'gpu', not {output!r}")
        given = {
            name: _tensor(f"'{name}'", value)
            for name, value in _by_name("inputs", inputs).items()
            if value is not None
        }
        given = by_port(self._package.manifest, given)
        # Through JSON, tuples and numpy's numbers become what a manifest's expressions expect.
        key = json.dumps(
            [
                {name: (value.dtype.name, value.shape) for name, value in given.items()},
                _by_name("attrs", attrs),
                _by_name("args", args),
                _wanted(outputs),
            ],
            default=_plain,
        )
        with self._device.in_use():
            call = self._prepared.pop(key, None) or self._prepare(*json.loads(key))
            self._prepared[key] = call
            results = call.run(given)
            if output == "cpu":
                return dict(zip(results, self._device.download([*results.values()]), strict=True))
            copies = {name: GpuTensor(self._device, own._layout) for name, own in results.items()}
            self._device.copy(zip(results.values(), copies.values(), strict=True))
            return copies

    def upload(self, array: ArrayLike | GpuTensor) -> GpuTensor:
        """Copies an array to the device, for weights and whatever else many calls use."""
        values = _tensor("this", array)
        if isinstance(values, GpuTensor):
            return values
        dtype = values.dtype.name
        if dtype not in DTYPES:
            raise RefusedRequest(f"a tensor cannot be {dtype}", f"choose from: {', '.join(DTYPES)}")
        layout = BoundTensor(dtype, dtype, values.shape, False, None)
        if too_large := oversize({"array": layout.byte_size}, self._device.capabilities):
            raise UnavailableError(too_large)
        with self._device.in_use():
            tensor = GpuTensor(self._device, layout)
            tensor._write("", values)
        return tensor

    def _prepare(
        self,
        inputs: dict[str, tuple[str, list[int]]],
        attrs: dict[str, Any],
        args: dict[str, Any],
        outputs: dict[str, list[int] | None],
    ) -> "_PreparedCall":
        given = {name: Tensor(dtype, tuple(shape)) for name, (dtype, shape) in inputs.items()}
        request = call_request(self._package.manifest, given, attrs, args, outputs)
        try:
            plan = best_plan(self._package, request, self._device.capabilities)
        except NoPlan as error:
            if error.too_large:
                raise UnavailableError(f"too large for the adapter: {error}") from None
            problem = f"no variant of {self.name} serves this request: {error}"
            raise RefusedRequest(problem) from None
        self._make_room(sum(buffer_sizes(plan).values()))
        return _PreparedCall(self._package, plan, self._device)

    def _make_room(self, size: int) -> None:
        """Forget the requests that were made longest ago."""
        kept = self._prepared
        while kept and (
            len(kept) >= _KEPT_REQUESTS or size + sum(c.size for c in kept.values()) > _KEPT_BYTES
        ):
            kept.pop(next(iter(kept))).program.close()


class _PreparedCall:
    """A request's pipelines, buffers and bind groups.

    Tensors are copied into its own buffers, even those on the device: that costs less than new
    bind groups for each step of a recurrence, and a kernel that works in place cannot change them.
    """

    def __init__(self, package: Package, plan: Plan, device: SharedDevice) -> None:
        self._device = device
        program, blobs = lower(package, plan)
        # A new buffer is zeros, so an element that no pass writes must not show the last call's.
        fresh = (name for name in program.outputs if name not in package.manifest.inputs)
        clears = (Clear(program.whole(name)) for name in fresh)
        program = replace(program, commands=(*clears, *program.commands))
        self._outputs, self._written = program.outputs, program.written
        self._held: weakref.WeakValueDictionary[str, GpuTensor] = weakref.WeakValueDictionary()
        """The tensor whose values an input's buffer still has."""
        self.size = sum(buffer_sizes(plan).values())
        try:
            self.program = DeviceProgram(device.pipelines, program, blobs)
        except DeviceFault as fault:
            from wgslbuild.running.cases.case import placed
            from wgslbuild.running.cases.package import plan_units

            raise placed(fault, package.files.db, plan_units(package, plan)) from None
        buffers = self.program.buffers
        self._own = {n: GpuTensor(device, layout, buffers[n]) for n, layout in plan.tensors.items()}

    def run(self, inputs: Mapping[str, Array | GpuTensor]) -> dict[str, GpuTensor]:
        """Runs the request, and returns outputs that the next run will overwrite."""
        copies = []
        for name, value in inputs.items():
            if self._held.pop(name, None) is value:
                continue
            own = self._own[name]
            if isinstance(value, GpuTensor) and _storage(value) == _storage(own):
                copies.append((value, own))
            else:
                own._write(name, value.numpy() if isinstance(value, GpuTensor) else value)
        self._device.copy(copies)
        for name, value in inputs.items():
            if isinstance(value, GpuTensor) and name not in self._written:
                self._held[name] = value
        *earlier, last = self.program.encode()
        self.program.submit(earlier)
        self._device.opened.device.queue.submit([last])
        return {name: self._own[name] for name in self._outputs}


def _storage(tensor: GpuTensor) -> object:
    return tensor._device, tensor._layout.storage, tensor._layout.packed


def _by_name(argument: str, values: Mapping[str, Any] | None) -> dict[str, Any]:
    if values is not None and not isinstance(values, Mapping):
        raise RefusedRequest(f"{argument} must be a dict by name, not {type(values).__name__}")
    return dict(values or {})


def _tensor(subject: str, value: ArrayLike | GpuTensor) -> Array | GpuTensor:
    try:
        return value if isinstance(value, GpuTensor) else np.asarray(value)
    except (TypeError, ValueError) as error:
        raise RefusedRequest(f"{subject} cannot be made an array: {error}") from None


def _wanted(outputs: Outputs | None) -> Mapping[str, Sequence[int] | None]:
    if not isinstance(outputs, Mapping):
        return dict.fromkeys([outputs] if isinstance(outputs, str) else outputs or ())
    for name, shape in outputs.items():
        if shape is not None and (np.isscalar(shape) or not isinstance(shape, Iterable)):
            raise RefusedRequest(f"the shape of '{name}' must be a list, not {shape!r}")
    return dict(outputs)


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, bytes):  # as onnx gives a string attribute
        return value.decode()
    raise RefusedRequest(f"{value!r} is not a number, a string or a list of them")
