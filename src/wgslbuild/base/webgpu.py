"""What a WebGPU device offers: the specification's default limits, and device profiles."""

from collections.abc import Mapping
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Profile:
    """A device to check against. `limits` has every name of `DEFAULT_LIMITS`."""

    name: str
    features: frozenset[str]
    limits: Mapping[str, int]
    subgroup_sizes: tuple[int, int] = SUBGROUP_SIZES
    """The smallest and the largest that it may use."""


DEFAULT_PROFILE = Profile("webgpu-default", frozenset(), DEFAULT_LIMITS)
