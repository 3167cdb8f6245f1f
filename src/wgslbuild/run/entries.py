"""Runs one entry point of a WGSL module on numpy arrays, by binding name."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wgslbuild.run import packing, tensors
from wgslbuild.run.eligibility import Skip
from wgslbuild.run.gpu import Gpu
from wgslbuild.run.jobs import oversize
from wgslbuild.run.protocol import Buffer, Job, Pipeline
from wgslbuild.run.tensors import Array
from wgslbuild.units.shader import Shader
from wgslbuild.wgsl.facts import Binding, Constants, EntryFacts, ModuleFacts
from wgslbuild.wgsl.reflection import reflect_module

Extent = int | Sequence[int]

_BUFFER_TYPES = ("uniform", "storage", "read-only-storage")


def run_entry(
    gpu: Gpu,
    shader: Shader,
    entry: str | None,
    workgroups: Extent,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Extent],
    constants: Constants | None,
) -> dict[str, Array]:
    """The `outputs`, which start poisoned, and each input array that the kernel may write."""
    entry = _find_entry(shader.name, reflect_module(shader.text, {}), entry)
    if constants is None:
        constants = next(iter(shader.unit.constants_of(entry)), {})
    module = reflect_module(shader.text, {entry: [constants]})
    facts = module["entries"][entry]
    bindings = _match_bindings(entry, facts, inputs, outputs)
    data = {
        name: packing.pack(value, bindings[name].get("shape"), module["structs"], name)
        for name, value in inputs.items()
    }
    wanted = _wanted(bindings, inputs, outputs)
    buffers: dict[str, Buffer] = {}
    for name, binding in bindings.items():
        fill = None if name in data else tensors.poison(wanted[name][0])
        size = len(data[name]) if fill is None else len(fill) * math.prod(wanted[name][1])
        least, shape = binding.get("minSize") or 4, binding.get("shape")
        is_fixed = isinstance(shape, dict) and type(shape.get("length")) is int
        if name in data and is_fixed and size < least:
            raise ValueError(f"'{name}' has too few values for {binding['wgslType']}")
        size = max(size + -size % 4, least)
        buffers[name] = {"size": size, "fill": fill, "clear": False}
    _require(gpu, facts, buffers)

    pipeline: Pipeline = {
        "code": shader.text,
        "entry": entry,
        "constants": _by_id(module, constants),
        "layout": [(b["group"] or 0, b["binding"] or 0, b["type"]) for b in bindings.values()],
    }
    if not 1 <= len(counts := _extent(workgroups)) <= 3:
        raise ValueError(f"workgroups takes one to three numbers, not {workgroups}")
    x, y, z = (*counts, 1, 1)[:3]
    resources = [(name, 0, each["size"]) for name, each in buffers.items()]
    job: Job = {
        "buffers": buffers,
        "pipelines": [pipeline],
        "dispatches": [
            {"pipeline": 0, "resources": resources, "workgroups": (x, y, z), "submit": False}
        ],
        "outputs": list(wanted),
    }
    results = {
        name: tensors.from_bytes(raw, *wanted[name]).copy()
        for name, raw in gpu.run(job, data).items()
    }
    for name in outputs:
        _assert_written(name, results[name])
    return results


def _extent(extent: Extent) -> tuple[int, ...]:
    sizes = np.atleast_1d(extent)
    if (sizes < 0).any() or (sizes % 1).any():
        raise ValueError(f"counts and shapes are whole numbers from 0 up, not {extent}")
    return tuple(map(int, sizes))


def _find_entry(kernel: str, module: ModuleFacts, entry: str | None) -> str:
    found = {name: each for name, each in module["entries"].items() if each["stage"] == "compute"}
    if entry is None:
        entry = next(iter(found)) if len(found) == 1 else "main"
    if entry not in found:
        raise packing.unknown(f"{kernel} has no compute entry", entry, found)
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


def _require(gpu: Gpu, facts: EntryFacts, buffers: Mapping[str, Buffer]) -> None:
    device = gpu.open()["device"]
    if lacking := sorted({*facts["requiredFeatures"]} - {*device["features"]}):
        raise Skip(f"the device lacks {', '.join(lacking)}")
    for limit, needed in facts["requiredLimits"].items():
        if needed > device["limits"].get(limit, needed):
            raise Skip(f"it needs a {limit} of {needed}, over the device's")
    if reason := oversize({name: each["size"] for name, each in buffers.items()}, device["limits"]):
        raise Skip(reason)


def _by_id(module: ModuleFacts, constants: Constants) -> dict[str, float]:
    """WebGPU takes an override that has an `@id` by that number only."""
    keys = {each["name"]: str(each.get("id", each["name"])) for each in module["overrides"]}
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
