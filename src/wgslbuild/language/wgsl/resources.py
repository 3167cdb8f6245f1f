"""A resource variable as WebGPU sees it: its kind of binding, layout entry and features."""

from typing import Any, NamedTuple

from wgslbuild.language.wgsl.facts import Binding
from wgslbuild.language.wgsl.layout import Type

_SAMPLE_TYPES = {"f32": "unfilterable-float", "i32": "sint", "u32": "uint"}
_ACCESS = {"read": "read-only", "write": "write-only", "read_write": "read-write"}
_DIMENSIONS = ("1d", "2d", "2d-array", "3d", "cube", "cube-array")

# https://www.w3.org/TR/webgpu/#texture-format-caps
_READ_WRITE_FORMATS = ("r32uint", "r32sint", "r32float")
_CORE_STORAGE_FORMATS = frozenset(
    (
        *_READ_WRITE_FORMATS,
        *("rgba8unorm", "rgba8snorm", "rgba8uint", "rgba8sint"),
        *(
            channels + number
            for channels in ("rgba16", "rg32", "rgba32")
            for number in ("uint", "sint", "float")
        ),
    )
)
_TIER_2_READ_WRITE_FORMATS = frozenset(
    channels + number
    for channels in ("r8", "rgba8", "r16", "rgba16", "rgba32")
    for number in ("uint", "sint", "unorm" if channels.endswith("8") else "float")
)


class Usage(NamedTuple):
    """What an entry point does with its resources, by name, where that decides their layout."""

    sampled: set[str]
    """Textures that it uses with a sampler."""
    non_filtering: set[str]
    """Samplers that it uses with a depth or integer texture."""
    view_sizes: dict[str, int | None]
    """The largest type that it views each `buffer` as."""
    loaded: set[str]
    """Textures that it reads with `textureLoad`."""
    samplers: dict[str, set[str]]
    """Those that it uses with each texture."""

    @classmethod
    def none(cls) -> "Usage":
        return cls(set(), set(), {}, set(), {})


def binding_feature(binding: Binding) -> str | None:
    texture = binding.get("layout", {}).get("storageTexture")
    if texture is None:
        return None
    if texture["format"] == "bgra8unorm":
        return "bgra8unorm-storage"
    if texture["access"] == "read-write" and texture["format"] not in _READ_WRITE_FORMATS:
        return "texture-formats-tier2"
    return None if texture["format"] in _CORE_STORAGE_FORMATS else "texture-formats-tier1"


def no_device_allows(binding: Binding) -> bool:
    """Whether it is a storage texture with an access mode that its format never has."""
    texture = binding.get("layout", {}).get("storageTexture")
    if texture is None or texture["access"] == "write-only":
        return False
    if texture["access"] == "read-only":
        return bool(texture["format"] == "bgra8unorm")
    return texture["format"] not in (*_READ_WRITE_FORMATS, *_TIER_2_READ_WRITE_FORMATS)


def handle_binding(type_: Type, filters: bool) -> tuple[str, dict[str, Any] | None]:
    """The type and layout of a sampler or texture.

    `filters`: a texture is used with a sampler, or a sampler only with textures of floats.
    """
    name, arguments = type_.name, type_.arguments
    if name == "sampler":
        return "sampler", {"sampler": {"type": "filtering" if filters else "non-filtering"}}
    if name == "sampler_comparison":
        return "sampler", {"sampler": {"type": "comparison"}}
    if name == "texture_external":
        return "external-texture", {"externalTexture": {}}
    family, *words = name.split("_")
    dimension = "-".join(word for word in words if word not in ("storage", "depth", "multisampled"))
    if family != "texture" or dimension not in _DIMENSIONS:
        return "unknown", None
    if "storage" in words and len(arguments) == 2:
        access = _ACCESS.get(arguments[1])
        entry = {"access": access, "format": arguments[0], "viewDimension": dimension}
        return "storage-texture", {"storageTexture": entry}
    multisampled = "multisampled" in words
    sample_type = _SAMPLE_TYPES.get(arguments[0]) if arguments else "depth"
    if sample_type == "unfilterable-float" and filters:
        sample_type = "float"
    return "texture", {
        "texture": {
            "sampleType": sample_type,
            "viewDimension": dimension,
            "multisampled": multisampled,
        }
    }


def slot_type(binding: Binding) -> str:
    """Returns a binding's `type`, made exact for a texture, as a program's `Slot` has it."""
    layout = binding.get("layout", {})
    if "storageTexture" in layout:
        return f"{layout['storageTexture']['access']}-texture"
    is_depth = layout.get("texture", {}).get("sampleType") == "depth"
    return "depth-texture" if is_depth else binding["type"]
