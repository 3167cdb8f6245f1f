"""A resource variable as WebGPU sees it: its kind of binding, layout entry and features."""

from collections.abc import Iterable
from typing import Any

from wgslbuild.wgsl.facts import Binding
from wgslbuild.wgsl.layout import Type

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
# These tune the compiler and ask nothing of the device.
_FEATURELESS_EXTENSIONS = ("chromium_disable_uniformity_analysis",)


def extension_feature(extension: str) -> str | None:
    """The device feature without which a module that enables this does not compile."""
    if extension in _FEATURELESS_EXTENSIONS:
        return None
    return "shader-f16" if extension == "f16" else extension.replace("_", "-")


def binding_feature(binding: Binding) -> str | None:
    texture = binding.get("layout", {}).get("storageTexture")
    if texture is None:
        return None
    if texture["format"] == "bgra8unorm":
        return "bgra8unorm-storage"
    if texture["access"] == "read-write" and texture["format"] not in _READ_WRITE_FORMATS:
        return "texture-formats-tier2"
    return None if texture["format"] in _CORE_STORAGE_FORMATS else "texture-formats-tier1"


def required_features(extensions: Iterable[str], bindings: Iterable[Binding]) -> list[str]:
    handles = [binding for binding in bindings if "layout" in binding]
    features = {*map(extension_feature, extensions), *map(binding_feature, handles)}
    return sorted(feature for feature in features if feature)


def handle_binding(type_: Type, filtered: bool) -> tuple[str, dict[str, Any] | None]:
    """The type and layout of a sampler or texture. `filtered`: its entry point has a `sampler`."""
    name, arguments = type_.name, type_.arguments
    if name in ("sampler", "sampler_comparison"):
        return "sampler", {"sampler": {"type": "filtering" if name == "sampler" else "comparison"}}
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
    if sample_type == "unfilterable-float" and filtered and not multisampled:
        sample_type = "float"
    return "texture", {
        "texture": {
            "sampleType": sample_type,
            "viewDimension": dimension,
            "multisampled": multisampled,
        }
    }
