"""What a WebGPU device offers, what a kernel needs, and which needs a device does not meet."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

# https://www.w3.org/TR/webgpu/#limits
DEFAULT_LIMITS: Mapping[str, int] = {
    "maxTextureDimension1D": 8192,
    "maxTextureDimension2D": 8192,
    "maxTextureDimension3D": 2048,
    "maxTextureArrayLayers": 256,
    "maxBindGroups": 4,
    "maxBindGroupsPlusVertexBuffers": 24,
    "maxImmediateSize": 64,
    "maxBindingsPerBindGroup": 1000,
    "maxDynamicUniformBuffersPerPipelineLayout": 8,
    "maxDynamicStorageBuffersPerPipelineLayout": 4,
    "maxSampledTexturesPerShaderStage": 16,
    "maxSamplersPerShaderStage": 16,
    "maxStorageBuffersPerShaderStage": 8,
    "maxStorageBuffersInVertexStage": 8,
    "maxStorageBuffersInFragmentStage": 8,
    "maxStorageTexturesPerShaderStage": 4,
    "maxStorageTexturesInVertexStage": 4,
    "maxStorageTexturesInFragmentStage": 4,
    "maxUniformBuffersPerShaderStage": 12,
    "maxUniformBufferBindingSize": 65536,
    "maxStorageBufferBindingSize": 134217728,
    "minUniformBufferOffsetAlignment": 256,
    "minStorageBufferOffsetAlignment": 256,
    "maxVertexBuffers": 8,
    "maxBufferSize": 268435456,
    "maxVertexAttributes": 16,
    "maxVertexBufferArrayStride": 2048,
    "maxInterStageShaderVariables": 16,
    "maxColorAttachments": 8,
    "maxColorAttachmentBytesPerSample": 32,
    "maxComputeWorkgroupStorageSize": 16384,
    "maxComputeInvocationsPerWorkgroup": 256,
    "maxComputeWorkgroupSizeX": 256,
    "maxComputeWorkgroupSizeY": 256,
    "maxComputeWorkgroupSizeZ": 64,
    "maxComputeWorkgroupsPerDimension": 65535,
}

SUBGROUP_SIZES = 4, 128
SUBGROUP_KEYS = "subgroupMinSize", "subgroupMaxSize"


@dataclass(frozen=True)
class Device:
    """A profile, a real adapter, or what a package is planned for."""

    name: str
    features: frozenset[str]
    limits: Mapping[str, int]
    language_features: frozenset[str] | None = None
    """`None` if they are not known, and so not checked."""
    adapter_info: Mapping[str, Any] = field(default_factory=dict)
    """What is known of its `GPUAdapterInfo`."""
    compatibility: bool = False
    """Whether it is in compatibility mode, which refuses some shaders."""

    @property
    def subgroup_sizes(self) -> tuple[int, int]:
        """The smallest and largest subgroup size that the device may use."""
        smallest, largest = map(self.adapter_info.get, SUBGROUP_KEYS)
        return smallest or SUBGROUP_SIZES[0], largest or SUBGROUP_SIZES[1]


DEFAULT_PROFILE = Device("webgpu-default", frozenset(), DEFAULT_LIMITS)


class Needs(NamedTuple):
    features: frozenset[str] = frozenset()
    limits: Mapping[str, int] = {}
    language_features: frozenset[str] = frozenset()
    subgroup_min_size: int = 0
    matrix_patterns: tuple[dict[str, Any], ...] = ()
    """One of these must match one of the device's subgroup matrix configurations."""


class Shortfall(NamedTuple):
    kind: Literal["feature", "language feature", "limit", "subgroups"]
    name: str
    need: str
    """Words to follow "needs"."""


def shortfalls(needs: Needs, device: Device) -> Iterator[Shortfall]:
    for name in sorted(needs.features - device.features):
        yield Shortfall("feature", name, f"the feature {name}")
    if device.language_features is not None:
        for name in sorted(needs.language_features - device.language_features):
            yield Shortfall("language feature", name, f"the language feature {name}")
    for name, least in needs.limits.items():
        if (offered := device.limits.get(name, least)) < least:
            yield Shortfall("limit", name, f"{name} of {least}, and the device has {offered}")
    smallest = device.adapter_info.get("subgroupMinSize")
    if (smallest or 0) < needs.subgroup_min_size:
        has = f"the device's can be {smallest}" if smallest else "the device reports no size"
        need = f"subgroups of at least {needs.subgroup_min_size}, and {has}"
        yield Shortfall("subgroups", "subgroupMinSize", need)
    reported, patterns = device.adapter_info.get("subgroupMatrixConfigs"), needs.matrix_patterns
    matches = (wanted.items() <= has.items() for wanted in patterns for has in reported or ())
    if patterns and reported is not None and not any(matches):
        need = "a subgroup matrix configuration that the device does not report"
        yield Shortfall("subgroups", "subgroupMatrixConfigs", need)


def unmet(needs: Needs, device: Device) -> str | None:
    """All the shortfalls in words, if there are any."""
    lacking = "; ".join([shortfall.need for shortfall in shortfalls(needs, device)])
    return f"needs {lacking}" if lacking else None


def limit_on_buffer(size: int, device: Device) -> str | None:
    """The limit that keeps a storage buffer of this size from being bound, if one does."""
    needs = Needs(limits={"maxStorageBufferBindingSize": size, "maxBufferSize": size})
    return next((shortfall.name for shortfall in shortfalls(needs, device)), None)
