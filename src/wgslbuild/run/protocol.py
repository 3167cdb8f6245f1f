"""The plain data that passes between a `Gpu` and its child process."""

import re
from typing import Any, Literal, NamedTuple, TypedDict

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


class Buffer(TypedDict):
    size: int
    fill: bytes | None
    """A pattern to repeat over it. With `None` it starts as the job's input of the same name."""
    clear: bool
    """It is zeroed before each run, and a benchmark pays for that."""


class Pipeline(TypedDict):
    code: str
    entry: str
    constants: dict[str, float]
    layout: list[tuple[int, int, str]]
    """Each binding's group, number and buffer type."""


class Dispatch(TypedDict):
    pipeline: int
    resources: list[tuple[str, int, int]]
    """A buffer's name, an offset and a size for each item of the pipeline's layout."""
    workgroups: tuple[int, int, int]
    submit: bool
    """Submit and wait before the next dispatch."""


class Job(TypedDict):
    buffers: dict[str, Buffer]
    pipelines: list[Pipeline]
    dispatches: list[Dispatch]
    outputs: list[str]


class Timing(NamedTuple):
    seconds: list[float]
    """What one run took, for each sample."""
    clock: str
    """`timestamp` (the device's) or `wall` (the host's, submission included)."""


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
        found = re.search(r"(?:WGSL: |┌─ \w*):(\d+):(\d+)", str(self))
        return (int(found[1]), int(found[2])) if found else None
