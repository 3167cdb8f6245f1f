"""How much of each device limit an entry point takes: https://www.w3.org/TR/webgpu/#limits"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wgslbuild.language.wgsl.facts import Binding, EntryFacts, PipelineFacts, WorkgroupVariable
from wgslbuild.webgpu.device import DEFAULT_LIMITS

WORKGROUP_STORAGE = "maxComputeWorkgroupStorageSize"
INVOCATIONS = "maxComputeInvocationsPerWorkgroup"
_AXES = ("maxComputeWorkgroupSizeX", "maxComputeWorkgroupSizeY", "maxComputeWorkgroupSizeZ")
_SIZE_LIMITS = ("maxUniformBufferBindingSize", "maxStorageBufferBindingSize", "maxBufferSize")

# The slots that each type of binding takes.
SLOTS: Mapping[str, Mapping[str, int]] = {
    "uniform": {"maxUniformBuffersPerShaderStage": 1},
    "storage": {"maxStorageBuffersPerShaderStage": 1},
    "read-only-storage": {"maxStorageBuffersPerShaderStage": 1},
    "sampler": {"maxSamplersPerShaderStage": 1},
    "texture": {"maxSampledTexturesPerShaderStage": 1},
    "storage-texture": {"maxStorageTexturesPerShaderStage": 1},
    "external-texture": {
        "maxSampledTexturesPerShaderStage": 4,
        "maxSamplersPerShaderStage": 1,
        "maxUniformBuffersPerShaderStage": 1,
    },
    "unknown": {},
}


class Demand(NamedTuple):
    limit: str
    amount: int
    parts: Sequence[Binding] | Sequence[WorkgroupVariable] = ()
    """The declarations that add up to it."""
    exact: bool = True
    """If not, some part is unknown and `amount` is what the others take."""


def binding_demands(entry: EntryFacts, limits: Mapping[str, int]) -> Iterator[Demand]:
    """What the entry's bindings need beyond `limits`, and what is unknown."""
    bindings = entry["bindings"]
    types = [binding["type"] for binding in bindings]
    taken: dict[str, int] = {}
    for type_ in dict.fromkeys(types):
        for limit, slots in SLOTS[type_].items():
            taken[limit] = taken.get(limit, 0) + slots * types.count(type_)
    in_stage = f"In{entry['stage'].title()}Stage"
    for limit, slots in taken.items():
        for name in (limit, limit.replace("PerShaderStage", in_stage)):
            if slots > limits.get(name, slots):
                yield Demand(
                    name, slots, [part for part in bindings if limit in SLOTS[part["type"]]]
                )

    groups, numbers = limits["maxBindGroups"], limits["maxBindingsPerBindGroup"]
    small = min(limits[limit] for limit in _SIZE_LIMITS)
    for binding in bindings:
        group, number, size = binding["group"], binding["binding"], binding.get("minSize", 0)
        if (
            (group is not None and group < groups)
            and (number is not None and number < numbers)
            and (size is not None and size <= small)
        ):
            continue
        amounts = {
            "maxBindGroups": None if group is None else group + 1,
            "maxBindingsPerBindGroup": None if number is None else number + 1,
        }
        if "minSize" in binding:
            kind = "Uniform" if binding["type"] == "uniform" else "Storage"
            amounts[f"max{kind}BufferBindingSize"] = amounts["maxBufferSize"] = binding["minSize"]
        for limit, amount in amounts.items():
            if amount is None or amount > limits[limit]:
                yield Demand(limit, amount or 0, [binding], amount is not None)

    immediates = entry.get("immediateBytes", 0)
    if immediates is None or immediates > limits["maxImmediateSize"]:
        yield Demand("maxImmediateSize", immediates or 0, (), immediates is not None)


def workgroup_demands(
    pipeline: PipelineFacts | EntryFacts, limits: Mapping[str, int]
) -> list[Demand]:
    """What a compute pipeline's workgroup needs beyond `limits`, and what is unknown."""
    size = pipeline["workgroupSize"]
    if size is None:
        return []
    variables = pipeline["workgroupVariables"]
    known_bytes = sum([variable["bytes"] or 0 for variable in variables])
    demands = [
        Demand(WORKGROUP_STORAGE, known_bytes, variables, pipeline["workgroupBytes"] is not None),
        Demand(INVOCATIONS, math.prod(filter(None, size)), (), None not in size),
        *(Demand(axis, length) for axis, length in zip(_AXES, size, strict=True) if length),
    ]
    return [
        demand for demand in demands if not demand.exact or demand.amount > limits[demand.limit]
    ]


def required_limits(demands: Iterable[Demand]) -> dict[str, int]:
    """The most that is needed of each limit above WebGPU's default, where that is known."""
    required: dict[str, int] = {}
    for limit, amount, _, exact in demands:
        if exact and amount > required.get(limit, DEFAULT_LIMITS[limit]):
            required[limit] = amount
    return dict(sorted(required.items()))
