"""The results of reflection, as plain JSON data that is cached, printed and put in the manifest.

`None` always means unknown: the front end does not guess what it cannot evaluate.
"""

from typing import Any, Literal, NotRequired, TypedDict

Stage = Literal["compute", "vertex", "fragment"]
Constants = dict[str, bool | int | float]


class VectorShape(TypedDict):
    kind: Literal["vector"]
    scalar: str
    length: int


class MatrixShape(TypedDict):
    kind: Literal["matrix"]
    scalar: str
    columns: int
    rows: int
    stride: int
    """Bytes from one column to the next."""


class ArrayShape(TypedDict):
    kind: Literal["array"]
    element: "Shape"
    length: int | Literal["runtime"] | None
    stride: int | None


class StructShape(TypedDict):
    kind: Literal["struct"]
    name: str


Shape = str | VectorShape | MatrixShape | ArrayShape | StructShape | None
"""How a host lays a type out. A string names a scalar; an atomic is its scalar."""


class MemberFacts(TypedDict):
    name: str
    offset: int | None
    size: int | None
    """Includes `@size`. A runtime array counts as one element."""
    type: str
    """WGSL with aliases resolved: `array<vec4<f32>, 8>`."""
    shape: Shape


class StructFacts(TypedDict):
    size: int | None
    align: int | None
    members: list[MemberFacts]


class Binding(TypedDict):
    group: int | None
    binding: int | None
    name: str
    type: str
    """`uniform`, `storage`, `read-only-storage`, `sampler`, `texture`, `storage-texture`,
    `external-texture` or `unknown`."""
    wgslType: str
    shape: NotRequired[Shape]
    """Buffers only, like `minSize`."""
    minSize: NotRequired[int | None]
    layout: NotRequired[dict[str, Any]]
    """All but buffers: the members of its `GPUBindGroupLayoutEntry`, as `{"sampler": {...}}`."""
    line: int


class Override(TypedDict):
    name: str
    id: NotRequired[int]
    """With an `@id`, WebGPU takes the constant by this number and not by name."""
    type: str | None
    required: bool
    """It has no initialiser, so the host must give it a value."""
    default: bool | int | float | None
    line: int


class WorkgroupVariable(TypedDict):
    name: str
    bytes: int | None
    """Rounded up to 16, as it counts towards the limit."""
    line: int


class PipelineFacts(TypedDict):
    """An entry point under one set of pipeline constants."""

    constants: Constants
    workgroupSize: list[int | None] | None
    """Three numbers; `None` for a vertex or fragment entry."""
    workgroupBytes: int | None
    workgroupVariables: list[WorkgroupVariable]
    requiredLimits: dict[str, int]
    """Only those above WebGPU's defaults."""


class StageValue(TypedDict):
    """An input or output of a vertex or fragment entry: a built-in one, or one at a location."""

    name: str
    type: str
    line: int
    builtin: NotRequired[str]
    length: NotRequired[int]
    """Of `clip_distances`."""
    location: NotRequired[int | None]
    interpolation: NotRequired[str]
    sampling: NotRequired[str]
    """With WGSL's defaults filled in, like `interpolation`."""


class CoreUse(TypedDict):
    """A use of something that compatibility mode refuses."""

    what: str
    instead: str
    line: int


class EntryFacts(TypedDict):
    """An entry point. The `workgroup...` fields hold for its overrides' defaults."""

    stage: Stage
    line: int
    column: int
    workgroupSize: list[int | None] | None
    workgroupBytes: int | None
    workgroupVariables: list[WorkgroupVariable]
    bindings: list[Binding]
    """Those it statically uses, by group and binding."""
    overrides: list[Override]
    """Those it statically uses."""
    requiredFeatures: list[str]
    requiredLanguageFeatures: list[str]
    """By their names in `navigator.gpu.wgslLanguageFeatures`."""
    requiredLimits: dict[str, int]
    """The most that any of `pipelines` needs, or that the defaults need if it is empty."""
    pipelines: list[PipelineFacts]
    """One for each listed set of pipeline constants."""
    semanticDigest: str
    immediateBytes: NotRequired[int | None]
    """The size of its `var<immediate>`, if it uses one."""
    inputs: NotRequired[list[StageValue]]
    outputs: NotRequired[list[StageValue]]
    """Of a vertex or fragment entry, like `inputs`."""
    coreOnly: NotRequired[list[CoreUse]]
    textureSamplerPairs: NotRequired[int]
    """As compatibility mode counts them, if they are more than it is sure to allow."""


class Mislayout(TypedDict):
    """Where naga first departs from the specification's layout of a struct."""

    member: str | None
    """The member whose offset differs, or `None` if only the struct's size does."""
    specified: int
    naga: int
    cause: str
    """The nested struct whose alignment comes from `@align`."""
    line: int


class Hazard(TypedDict):
    """Valid WGSL is a hazard if some implementations get it wrong, or it is surely a mistake."""

    code: str
    message: str
    hint: str
    line: int
    column: int
    entries: list[str]
    """Those that reach it."""


class ModuleFacts(TypedDict):
    structs: dict[str, StructFacts]
    overrides: list[Override]
    """All that the module declares."""
    featureLines: dict[str, int]
    """Where each device or language feature is first needed."""
    entries: dict[str, EntryFacts]
    mislaid: NotRequired[dict[str, Mislayout]]
    """By struct, if naga lays any out wrongly."""
    hazards: NotRequired[list[Hazard]]


class ManifestEntry(EntryFacts):
    """A value of `entries` in `out/manifest.json`."""

    kernel: str
    entry: str
    digest: str
    interfaceDigest: str
    """Equal for two builds that need the same host code."""
    structs: dict[str, StructFacts]
    """Those that its bindings reach."""
    group: NotRequired[str]
    """The name of its `[kernel.NAME]` table."""
    params: NotRequired[dict[str, Any]]
    """A template variant's parameters."""
    grid: NotRequired[dict[str, list[Any]]]
    """The config's, as `building/runtimes/grid.py` describes it."""
