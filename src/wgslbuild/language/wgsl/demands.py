"""How much of each device limit an entry point takes: https://www.w3.org/TR/webgpu/#limits"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wgslbuild.language.wgsl.facts import (
    Binding,
    EntryFacts,
    PipelineFacts,
    StageValue,
    WorkgroupVariable,
)
from wgslbuild.webgpu.device import DEFAULT_LIMITS

WORKGROUP_STORAGE = "maxComputeWorkgroupStorageSize"
INVOCATIONS = "maxComputeInvocationsPerWorkgroup"
SAMPLERS = "maxSamplersPerShaderStage"
_INTER_STAGE = "maxInterStageShaderVariables"
_INTER_STAGE_BUILTINS = (
    *("front_facing", "sample_index", "sample_mask", "primitive_index"),
    *("subgroup_invocation_id", "subgroup_size"),
)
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
    parts: Sequence[Binding] | Sequence[WorkgroupVariable] | Sequence[StageValue] = ()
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


def stage_demands(
    entry: EntryFacts, limits: Mapping[str, int], compatibility: bool = False
) -> list[Demand]:
    """What a stage's inputs and outputs need beyond `limits`, and what is unknown."""
    demands = []
    if entry["stage"] == "vertex":
        indices = ("vertex_index", "instance_index") if compatibility else ()
        clipped = sum(value.get("length", 0) for value in entry["outputs"])
        demands = [
            _slots("maxVertexAttributes", entry["inputs"], indices),
            _slots(_INTER_STAGE, entry["outputs"], reserved=math.ceil(clipped / 4)),
        ]
    elif entry["stage"] == "fragment":
        demands = [
            _slots(_INTER_STAGE, entry["inputs"], _INTER_STAGE_BUILTINS),
            _slots("maxColorAttachments", entry["outputs"]),
        ]
    if compatibility and (pairs := entry.get("textureSamplerPairs")):
        limit = min(SAMPLERS, "maxSampledTexturesPerShaderStage", key=limits.__getitem__)
        demands.append(Demand(limit, pairs))
    return [each for each in demands if not each.exact or each.amount > limits[each.limit]]


def _slots(
    limit: str, values: Sequence[StageValue], builtins: Sequence[str] = (), reserved: int = 0
) -> Demand:
    """The limit bounds both the highest location, and the number of locations and `builtins`."""
    located = [value for value in values if value.get("location") is not None]
    exact = len(located) == sum("location" in value for value in values)
    # The two sources of a blend share one location.
    counted = list({value["location"]: value for value in located}.values())
    counted += (value for value in values if value.get("builtin") in builtins)
    highest = max(located, key=lambda value: value["location"] or 0, default=None)
    if highest and (end := (highest["location"] or 0) + 1) >= len(counted):
        clip = [value for value in values if "length" in value]
        return Demand(limit, end + reserved, [highest, *clip], exact)
    return Demand(limit, len(counted) + reserved, counted, exact)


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
