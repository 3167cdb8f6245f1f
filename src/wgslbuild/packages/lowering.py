"""From a package's plan to the program that is tested, timed, called and shipped."""

from wgslbuild.base.diagnostics import InputError
from wgslbuild.inputs.project.requests import OperatorCall
from wgslbuild.packages.hub.planning.plan import Plan
from wgslbuild.packages.hub.planning.request import Request, Tensor, call_request, first_reasons
from wgslbuild.packages.package import Package
from wgslbuild.packages.uses import ENTRY
from wgslbuild.webgpu.device import Device, limit_on_buffer
from wgslbuild.webgpu.program import (
    Buffer,
    BufferRange,
    Clear,
    Command,
    Data,
    Dispatch,
    Module,
    Pipeline,
    Program,
    Slot,
    Submit,
)

UNIFORMS = "<uniforms>"
"""The buffer that holds every pass's uniforms. It is no identifier, so no port has this name."""
_UNIFORM_ALIGNMENT = 256


class NoPlan(Exception):
    """No variant serves a request on a device. If `too_large`, some would with smaller tensors."""

    def __init__(self, reasons: list[str], too_large: bool) -> None:
        super().__init__("; ".join(reasons))
        self.reasons = reasons
        self.too_large = too_large


def best_plan(package: Package, request: Request, device: Device) -> Plan:
    """The plan of the best variant whose buffers fit the device. Raises `NoPlan`."""
    selection, too_large = package.planner.select(request, device), []
    for variant in selection.eligible:
        plan = package.planner.plan(request, device, variant)
        size, name = max(((size, n) for n, size in buffer_sizes(plan).items()), default=(0, ""))
        if not (limit := limit_on_buffer(size, device)):
            return plan
        too_large = [f"'{name}' takes {size:,} bytes, and {limit} is {device.limits[limit]:,}"]
    raise NoPlan(too_large or first_reasons(selection.rejected), bool(too_large))


def plan_call(package: Package, call: OperatorCall, device: Device) -> Plan:
    """Calls `best_plan` for a request of the config that has no named axes."""
    inputs = {name: Tensor(t["dtype"], tuple(t["shape"])) for name, t in call.inputs.items()}
    request = call_request(package.manifest, inputs, call.attrs, call.args, call.outputs)
    return best_plan(package, request, device)


def buffer_sizes(plan: Plan) -> dict[str, int]:
    tensors = {name: tensor.byte_size for name, tensor in plan.tensors.items()}
    return tensors | {name: scratch.byte_size for name, scratch in plan.intermediates.items()}


def lower(package: Package, plan: Plan) -> tuple[Program, dict[str, bytes]]:
    """The program, whose tensors all start as zeros, and the data of its uniforms."""
    buffers = {name: Buffer(size) for name, size in buffer_sizes(plan).items()}
    whole = {name: BufferRange(name, 0, buffer.size) for name, buffer in buffers.items()}
    commands: list[Command] = [
        Clear(whole[name]) for name, scratch in plan.intermediates.items() if scratch.zero_init
    ]
    modules: dict[Module, int] = {}
    pipelines: dict[tuple[int, tuple[str, ...]], int] = {}
    uniforms: dict[bytes, BufferRange] = {}
    block = bytearray()
    for step in plan.passes:
        if not all(step.dispatch):
            continue
        if step.wgsl is None:
            message = f"the template '{step.shader}' is missing from {package.name}"
            raise InputError(message, hint=package.files.hint_if_missing)
        for binding in step.bindings:
            if binding.resource is None and binding.data not in uniforms:
                uniforms[binding.data] = BufferRange(UNIFORMS, len(block), len(binding.data))
                block += binding.data + bytes(-len(binding.data) % _UNIFORM_ALIGNMENT)
        module = modules.setdefault(Module(step.wgsl, step.shader), len(modules))
        types = tuple(binding.buffer for binding in step.bindings)
        bound = tuple(whole[b.resource] if b.resource else uniforms[b.data] for b in step.bindings)
        pipeline = pipelines.setdefault((module, types), len(pipelines))
        commands.append(Dispatch(pipeline, bound, step.dispatch))
        if step.submit_after:
            commands.append(Submit())
    blobs: dict[str, bytes] = {}
    if block:
        buffers[UNIFORMS] = Buffer(len(block), Data.stored_in(blobs, bytes(block)))
    described = tuple(
        Pipeline(module, ENTRY, tuple(Slot(0, *slot) for slot in enumerate(types)))
        for module, types in pipelines
    )
    outputs = tuple(name for name in package.manifest.outputs if name in plan.tensors)
    return Program(tuple(modules), described, buffers, tuple(commands), outputs), blobs
