"""The plain data that passes between an executor and its child, and why a program may not run."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

from wgslbuild.running.sim.findings import Finding
from wgslbuild.webgpu.device import (
    DEFAULT_LIMITS,
    SUBGROUP_KEYS,
    SUBGROUP_SIZES,
    Device,
    limit_on_buffer,
)

SIMULATOR = "sim"
SUBGROUP_MATRIX = "chromium-experimental-subgroup-matrix"
# Native-only features stay off, so that nothing runs here that a browser would refuse.
FEATURES = {
    "bgra8unorm-storage",
    "float32-filterable",
    "shader-f16",
    "subgroups",
    "subgroup-size-control",
    "texture-formats-tier1",
    "texture-formats-tier2",
    "timestamp-query",
    SUBGROUP_MATRIX,
}
LANGUAGE_FEATURES = (
    "linear_indexing",
    "packed_4x8_integer_dot_product",
    "pointer_composite_access",
    "readonly_and_readwrite_storage_textures",
    "subgroup_id",
    "subgroup_uniformity",
    "texture_and_sampler_let",
    "uniform_buffer_standard_layout",
    "unrestricted_pointer_parameters",
)
_SIMULATOR_FEATURES = frozenset(FEATURES - {"timestamp-query", SUBGROUP_MATRIX})
# Those of a large desktop GPU, so that a kernel for any device can run.
_SIMULATOR_LIMITS = {
    **DEFAULT_LIMITS,
    "maxBindGroups": 8,
    "maxBufferSize": 2**32,
    "maxStorageBufferBindingSize": 2**32,
    "maxStorageBuffersPerShaderStage": 64,
    "maxSampledTexturesPerShaderStage": 64,
    "maxStorageTexturesPerShaderStage": 64,
    "maxComputeWorkgroupStorageSize": 2**16,
    "maxComputeInvocationsPerWorkgroup": 1024,
    "maxComputeWorkgroupSizeX": 1024,
    "maxComputeWorkgroupSizeY": 1024,
}


class Adapter(TypedDict):
    engine: str
    name: str
    driver: str
    backend: str
    profile: str | None
    """The profile that the device is held to."""
    device: dict[str, Any]
    """Features, limits and adapter facts by WebGPU's names, as a package is planned against."""


def describe_simulator(profile: Device | None) -> Adapter:
    features = profile.features if profile else _SIMULATOR_FEATURES
    sizes = zip(SUBGROUP_KEYS, profile.subgroup_sizes if profile else SUBGROUP_SIZES, strict=True)
    return {
        "engine": SIMULATOR,
        "name": "the simulator",
        "driver": "numpy",
        "backend": "the CPU",
        "profile": profile.name if profile else None,
        "device": {
            "features": sorted(features),
            "wgslLanguageFeatures": list(LANGUAGE_FEATURES),
            "limits": dict(profile.limits if profile else _SIMULATOR_LIMITS),
            "adapterInfo": dict(sizes) if "subgroups" in features else {},
        },
    }


class Execution(NamedTuple):
    """What one run of a program gave. An adapter gives only `outputs`."""

    outputs: Mapping[str, bytes]
    findings: Sequence[Finding] = ()
    lines: Mapping[str, set[int]] = {}
    """For each module's text, the lines that ran."""
    observed: Mapping[str, Any] = {}
    """What the simulator's observers gathered, as JSON data."""


class Timing(NamedTuple):
    seconds: list[float]
    """What one run took, for each sample."""
    clock: str
    """`timestamp` (the device's) or `wall` (the host's, submission included)."""


class Skip(Exception):
    """A check that cannot run here. It is `expected` if the kernel or the case says so."""

    def __init__(self, reason: str, expected: bool = False) -> None:
        super().__init__(reason)
        self.expected = expected


def oversize(sizes: Mapping[str, int], device: Device) -> str | None:
    """Why buffers of these sizes cannot be bound on a device, if they cannot."""
    for name, size in sizes.items():
        if limit := limit_on_buffer(size, device):
            offer = f"{limit} is {device.limits[limit]:,}"
            return f"too large for the adapter: '{name}' takes {size:,} bytes, and {offer}"
    return None


FaultKind = Literal["compile", "invalid", "memory", "lost", "crash"]
"""A `crash` is the simulator's own, and says nothing about the kernel."""


class DeviceFault(Exception):
    """A program that gave no result. `code` is the WGSL that did not compile."""

    def __init__(self, kind: FaultKind, message: str, code: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        self.code = code

    def __reduce__(self) -> tuple[Any, ...]:
        return DeviceFault, (self.kind, str(self), self.code)

    @property
    def place(self) -> tuple[int, int] | None:
        """The line and column of `code` that the compiler names, in Tint's way or in naga's."""
        match = re.search(r"(?:WGSL: |┌─ \w*):(\d+):(\d+)", str(self))
        return (int(match[1]), int(match[2])) if match else None
