"""The plain data that passes between a `Gpu` and its child process, and why a job may not run."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypedDict

from wgslbuild.webgpu.device import Device, limit_on_buffer

SUBGROUP_MATRIX = "chromium-experimental-subgroup-matrix"
# Native-only features stay off, so that nothing runs here that a browser would refuse.
FEATURES = {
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


class Adapter(TypedDict):
    engine: str
    name: str
    driver: str
    backend: str
    profile: str | None
    """The profile that the device is held to."""
    device: dict[str, Any]
    """Features, limits and adapter facts by WebGPU's names, as a package is planned against."""


class Timing(NamedTuple):
    seconds: list[float]
    """What one run took, for each sample."""
    clock: str
    """`timestamp` (the device's) or `wall` (the host's, submission included)."""


class Skip(Exception):
    """A check that cannot run here. It is `expected` if the package itself says so."""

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


FaultKind = Literal["compile", "invalid", "memory", "lost"]


class DeviceFault(Exception):
    """A job that gave no result. `code` is the WGSL that did not compile."""

    def __init__(self, kind: FaultKind, message: str, code: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        self.code = code

    @property
    def place(self) -> tuple[int, int] | None:
        """The line and column of `code` that the compiler names, in Tint's way or in naga's."""
        match = re.search(r"(?:WGSL: |┌─ \w*):(\d+):(\d+)", str(self))
        return (int(match[1]), int(match[2])) if match else None
