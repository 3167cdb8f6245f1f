"""Upload, dispatch and read back, with plain values and numpy arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from ._constants import Constants, pipeline_constants, workgroup_under
from ._grid import grid_counts
from .kernel import AnyKernel, BufferBinding, Device
from .loader import load_pipeline

Buffer: TypeAlias = Any
Size: TypeAlias = int | Sequence[int]


def upload(device: Device, binding: BufferBinding[Any], value: object) -> Buffer:
    """A buffer for this binding that holds `value`."""
    return _buffer_of(device, binding, binding.pack(value))


def allocate(device: Device, binding: BufferBinding[Any], count: int = 1) -> Buffer:
    """A buffer of zeros, with `count` elements in its runtime-sized array."""
    size = binding.byte_length(count)
    return device.create_buffer(label=binding.name, size=size, usage=_usage(binding))


def read_back(device: Device, binding: BufferBinding[Any], buffer: Buffer) -> Any:
    """The whole buffer, once all submitted work is done. Arrays of numbers come as numpy arrays."""
    return binding.unpack_typed(device.queue.read_buffer(buffer))


def dispatch(
    device: Device,
    kernel: AnyKernel,
    values: Mapping[str, object],
    *,
    threads: Size | None = None,
    workgroups: Size | None = None,
    constants: Constants | None = None,
) -> None:
    """Runs the kernel as `run_kernel` does, but reads nothing back."""
    _submit(device, kernel, values, threads, workgroups, constants)


def run_kernel(
    device: Device,
    kernel: AnyKernel,
    values: Mapping[str, Any],
    *,
    threads: Size | None = None,
    workgroups: Size | None = None,
    constants: Constants | None = None,
) -> dict[str, Any]:
    """Uploads the values, runs the kernel once, and reads back those that it can write.

    `threads` is divided by the workgroup size and rounded up. With neither it nor `workgroups`,
    the kernel's `grid` decides. A value that is a buffer already stays on the device.
    """
    outputs = {}
    for name, buffer in _submit(device, kernel, values, threads, workgroups, constants).items():
        binding = kernel.bindings[name]
        if binding.type == "storage":
            data = device.queue.read_buffer(buffer)
            outputs[name] = binding.unpack_typed(data, like=values[name])
    return outputs


def _buffer_of(device: Device, binding: BufferBinding[Any], data: bytes) -> Buffer:
    return device.create_buffer_with_data(label=binding.name, data=data, usage=_usage(binding))


def _usage(binding: BufferBinding[Any]) -> str:
    return f"{'UNIFORM' if binding.type == 'uniform' else 'STORAGE'}|COPY_SRC|COPY_DST"


def _submit(
    device: Device,
    kernel: AnyKernel,
    values: Mapping[str, Any],
    threads: Size | None,
    workgroups: Size | None,
    constants: Constants | None,
) -> dict[str, Buffer]:
    """Gives the buffers that it had to upload."""
    pipeline = load_pipeline(device, kernel, constants=constants)
    data, sizes = {}, {}
    for name, value in values.items():
        if isinstance(binding := kernel.bindings.get(name), BufferBinding):
            if _is_buffer(value):
                sizes[name] = _bound_size(value)
            else:
                data[name], sizes[name] = binding._pack(value)
    if threads is None and workgroups is None and kernel.grid:
        ((unit, terms),) = kernel.grid.items()
        try:
            declared = grid_counts(terms, sizes, data, pipeline_constants(kernel, constants))
        except ValueError as error:
            raise ValueError(f"{kernel.key}: {error}") from None
        threads, workgroups = (declared, None) if unit == "threads" else (None, declared)
    counts = _workgroup_counts(kernel, threads, workgroups, constants)
    uploads = {name: _buffer_of(device, kernel.bindings[name], data[name]) for name in data}
    groups = kernel.create_bind_groups(device, {**values, **uploads})
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    for index, group in enumerate(groups):
        compute.set_bind_group(index, group)
    compute.dispatch_workgroups(*counts)
    compute.end()
    device.queue.submit([encoder.finish()])
    return uploads


def _is_buffer(value: object) -> bool:
    """A `GPUBuffer`, or a range of one: `{"buffer": ..., "offset": ..., "size": ...}`."""
    return hasattr(value.get("buffer") if isinstance(value, Mapping) else value, "map_state")


def _bound_size(resource: Any) -> int:
    if not isinstance(resource, Mapping):
        return int(resource.size)
    return int(resource.get("size") or resource["buffer"].size - resource.get("offset", 0))


def _workgroup_counts(
    kernel: AnyKernel, threads: Size | None, workgroups: Size | None, constants: Constants | None
) -> list[int]:
    given: Any = workgroups if threads is None else threads
    counts = list(given) if hasattr(given, "__len__") else [given]
    are_whole = all(hasattr(count, "__index__") and count >= 0 for count in counts)
    if (threads is None) == (workgroups is None) or not are_whole or not 1 <= len(counts) <= 3:
        advice = "" if given is not None else ", or declare its grid in the config"
        raise ValueError(
            f"{kernel.key}: give threads or workgroups, as 1 to 3 whole numbers{advice}"
        )
    sizes = [1, 1, 1] if threads is None else workgroup_under(kernel, constants)[0]
    if not sizes or not all(sizes):
        raise ValueError(
            f"{kernel.key} has no known workgroup size under these constants: "
            "list them under overrides in the config, or give workgroups"
        )
    return [-(-int(count) // (size or 1)) for count, size in zip(counts, sizes, strict=False)]
