"""The job that runs one entry point on numpy arrays, which are given by binding name."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from wgslbuild.base.diagnostics import InputError
from wgslbuild.building.checks.accepted import SIMULATOR
from wgslbuild.building.units.shader import Shader, shader_of
from wgslbuild.language.wgsl.facts import Binding, Constants, EntryFacts, ModuleFacts
from wgslbuild.running import packing, tensors
from wgslbuild.running.protocol import Adapter, Skip, oversize
from wgslbuild.running.tensors import Array
from wgslbuild.webgpu.device import Device, Needs, unmet
from wgslbuild.webgpu.program import (
    Buffer,
    BufferRange,
    Data,
    Dispatch,
    Module,
    Pipeline,
    Program,
    Slot,
    Unwritten,
)

Extent = int | Sequence[int]

_BUFFER_TYPES = ("uniform", "storage", "read-only-storage")


class EntryJob(NamedTuple):
    job: Program
    inputs: dict[str, bytes]
    blobs: dict[str, bytes]
    shader: Shader
    """With only the entry and the constants that the job runs."""
    wanted: dict[str, tuple["np.dtype[Any]", tuple[int, ...]]]
    layouts: list[packing.Layout]
    """Of the inputs."""

    def results(self, data: Mapping[str, bytes]) -> dict[str, Array]:
        """The outputs, which must have been written, and each input that the kernel may write."""
        results = {name: tensors.from_bytes(data[name], *self.wanted[name]).copy() for name in data}
        for name, array in results.items():
            if name not in self.inputs:
                _assert_written(name, array)
        return results


def plan_entry(
    adapter: Adapter,
    shader: Shader,
    entry: str | None,
    workgroups: Extent,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Extent],
    constants: Constants | None,
) -> EntryJob:
    """The `outputs` start poisoned. Raises `Skip` if the adapter cannot run it."""
    entry = _find_entry(shader.name, reflected(shader), entry)
    given = constants and {name: float(value) for name, value in constants.items()}
    shader = shader_of(shader.db, shader.unit.only(entry, given))
    module, facts = reflected(shader), entry_facts(shader)
    if adapter["engine"] == SIMULATOR:
        refuse_textures(facts["bindings"])
    bindings = _match_bindings(entry, facts, inputs, outputs)
    layouts = {
        name: packing.lay_out(value, bindings[name].get("shape"), module["structs"], name)
        for name, value in inputs.items()
    }
    data = {name: layout.to_bytes() for name, layout in layouts.items()}
    wanted = _wanted(bindings, inputs, outputs)
    buffers: dict[str, Buffer] = {}
    blobs: dict[str, bytes] = {}
    for name, binding in bindings.items():
        fill = None if name in data else tensors.poison(wanted[name][0])
        size = len(data[name]) if fill is None else len(fill) * math.prod(wanted[name][1])
        least, shape = binding.get("minSize") or 4, binding.get("shape")
        is_fixed = isinstance(shape, dict) and type(shape.get("length")) is int
        if name in data and is_fixed and size < least:
            raise ValueError(f"'{name}' has too few values for {binding['wgslType']}")
        start = Data.stored_in(blobs, data[name]) if fill is None else Unwritten(fill, size)
        buffers[name] = Buffer(max(size + -size % 4, least), start)
    if not 1 <= len(counts := _extent(workgroups)) <= 3:
        raise ValueError(f"workgroups takes one to three numbers, not {workgroups}")
    x, y, z = (*counts, 1, 1)[:3]
    job = one_dispatch(shader, buffers, (x, y, z), list(wanted))
    require(adapter, shader, job)
    return EntryJob(job, data, blobs, shader, wanted, list(layouts.values()))


def reflected(shader: Shader) -> ModuleFacts:
    if shader.unreflected:
        raise InputError.of([shader.diagnostic("error", "wgsl", *shader.unreflected)])
    assert shader.facts
    return shader.facts


def entry_facts(shader: Shader) -> EntryFacts:
    """Of a shader that has one entry, as do those of the functions below."""
    (entry,) = shader.entries
    return reflected(shader)["entries"][entry]


def one_dispatch(
    shader: Shader, buffers: dict[str, Buffer], workgroups: tuple[int, int, int], outputs: list[str]
) -> Program:
    """`buffers` are by binding name."""
    ((entry, constants),) = shader.pipelines()
    bindings = entry_facts(shader)["bindings"]
    layout = tuple(Slot(b["group"] or 0, b["binding"] or 0, b["type"]) for b in bindings)
    pipeline = Pipeline(0, entry.name, layout, tuple(_by_id(reflected(shader), constants).items()))
    bound = tuple(BufferRange(b["name"], 0, buffers[b["name"]].size) for b in bindings)
    module, dispatch = Module(shader.text, shader.name), Dispatch(0, bound, workgroups)
    return Program((module,), (pipeline,), buffers, (dispatch,), tuple(outputs))


def refuse_textures(bindings: Iterable[Binding]) -> None:
    for binding in bindings:
        if binding["type"] not in _BUFFER_TYPES:
            what = f"'{binding['name']}' is a {binding['wgslType']}"
            raise Skip(f"{what}, and textures and samplers are not covered")


def _extent(extent: Extent) -> tuple[int, ...]:
    sizes = np.atleast_1d(extent)
    if (sizes < 0).any() or (sizes % 1).any():
        raise ValueError(f"counts and shapes are whole numbers from 0 up, not {extent}")
    return tuple(map(int, sizes))


def _find_entry(kernel: str, module: ModuleFacts, entry: str | None) -> str:
    compute_entries = {
        name: facts for name, facts in module["entries"].items() if facts["stage"] == "compute"
    }
    if entry is None:
        entry = next(iter(compute_entries)) if len(compute_entries) == 1 else "main"
    if entry not in compute_entries:
        raise packing.unknown(f"{kernel} has no compute entry", entry, compute_entries)
    return entry


def _match_bindings(
    entry: str, facts: EntryFacts, inputs: Mapping[str, Any], outputs: Mapping[str, Any]
) -> dict[str, Binding]:
    bindings = {binding["name"]: binding for binding in facts["bindings"]}
    for name in (*inputs, *outputs):
        if name not in bindings:
            raise packing.unknown(f"{entry} uses no binding", name, bindings)
    for name, binding in bindings.items():
        if binding["type"] not in _BUFFER_TYPES:
            raise ValueError(f"'{name}' is a {binding['type']}, and only buffers can be bound")
        if (name in inputs) == (name in outputs):
            raise ValueError(f"give the binding '{name}' once: in inputs or in outputs")
        if name in outputs and binding["type"] != "storage":
            raise ValueError(f"'{name}' is read-only: give it in inputs")
    return bindings


def _wanted(
    bindings: Mapping[str, Binding], inputs: Mapping[str, Any], outputs: Mapping[str, Extent]
) -> dict[str, tuple["np.dtype[Any]", tuple[int, ...]]]:
    """The element type and shape of each buffer to read back."""
    wanted = {}
    for name, binding in bindings.items():
        scalar = packing.scalar_type(binding.get("shape"))
        if name in outputs:
            if scalar is None:
                raise ValueError(
                    f"'{name}' holds structs or padding: give a structured array in inputs"
                )
            wanted[name] = scalar, _extent(outputs[name])
        elif binding["type"] == "storage" and not isinstance(inputs[name], Mapping | bytes):
            array = np.asarray(inputs[name])
            if array.dtype.names:
                wanted[name] = array.dtype, array.shape
            elif scalar is not None:
                wanted[name] = packing.as_scalars(array, scalar, name).dtype, array.shape
    return wanted


def require(adapter: Adapter, shader: Shader, job: Program) -> None:
    """Raises `Skip` if the device lacks something."""
    offer, facts = adapter["device"], entry_facts(shader)
    device = Device(adapter["name"], frozenset(offer["features"]), offer["limits"])
    # Language features are left to the compiler, as naga has some that it cannot name.
    needs = Needs(frozenset(facts["requiredFeatures"]), facts["requiredLimits"])
    if lacking := unmet(needs, device):
        raise Skip(f"the kernel {lacking}", expected=True)
    if reason := oversize(job.sizes, device):
        raise Skip(reason)


def _by_id(module: ModuleFacts, constants: Constants) -> dict[str, float]:
    """WebGPU takes an override that has an `@id` by that number only."""
    keys = {
        override["name"]: str(override.get("id", override["name"]))
        for override in module["overrides"]
    }
    for name in constants.keys() - keys.keys() - {*keys.values()}:
        raise packing.unknown("there is no override", name, keys)
    return {keys.get(name, name): float(value) for name, value in constants.items()}


def _assert_written(name: str, array: Array) -> None:
    unwritten = tensors.bits(array) == int.from_bytes(tensors.poison(array.dtype), "little")
    if unwritten.any():
        first = np.argwhere(unwritten)[0].tolist()
        raise AssertionError(
            f"{unwritten.sum()} of the {array.size} elements of '{name}' were never written, "
            f"the first at {first}"
        )
