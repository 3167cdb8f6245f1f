"""Device profiles: the built-in ones, `[profile.NAME]` tables, and what a kernel declares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import WgslbuildError, suggest
from wgslbuild.inputs.project.adapter_file import (
    LANGUAGE_KEY,
    MAX_LIMIT,
    parse_adapter,
    read_subgroup_sizes,
)
from wgslbuild.webgpu.device import DEFAULT_LIMITS, DEFAULT_PROFILE, SUBGROUP_KEYS, Device

# https://www.w3.org/TR/webgpu/#limits, the column for compatibility mode
_COMPATIBILITY_LIMITS = {
    "maxTextureDimension1D": 4096,
    "maxTextureDimension2D": 4096,
    "maxStorageBuffersInVertexStage": 0,
    "maxStorageBuffersInFragmentStage": 4,
    "maxStorageTexturesInVertexStage": 0,
    "maxUniformBufferBindingSize": 16384,
    "maxInterStageShaderVariables": 15,
    "maxColorAttachments": 4,
    "maxComputeInvocationsPerWorkgroup": 128,
    "maxComputeWorkgroupSizeX": 128,
    "maxComputeWorkgroupSizeY": 128,
}
_COMPATIBILITY_PROFILE = Device(
    "webgpu-compat", frozenset(), {**DEFAULT_LIMITS, **_COMPATIBILITY_LIMITS}, compatibility=True
)
BUILT_IN_PROFILES: Mapping[str, Device] = {
    profile.name: profile for profile in (DEFAULT_PROFILE, _COMPATIBILITY_PROFILE)
}

# https://www.w3.org/TR/webgpu/#gpufeaturename
_FEATURES = (
    "atomic-vec2u-min-max",
    "bgra8unorm-storage",
    "clip-distances",
    "core-features-and-limits",
    "depth-clip-control",
    "depth32float-stencil8",
    "dual-source-blending",
    "float32-blendable",
    "float32-filterable",
    "indirect-first-instance",
    "primitive-index",
    "rg11b10ufloat-renderable",
    "shader-f16",
    "subgroup-size-control",
    "subgroups",
    "texture-component-swizzle",
    "texture-compression-astc",
    "texture-compression-astc-sliced-3d",
    "texture-compression-bc",
    "texture-compression-bc-sliced-3d",
    "texture-compression-etc2",
    "texture-formats-tier1",
    "texture-formats-tier2",
    "timestamp-query",
)
# https://www.w3.org/TR/WGSL/#language-extensions-sec, and one that Dawn has
_LANGUAGE_FEATURES = (
    *("buffer_view", "fragment_depth", "immediate_address_space", "linear_indexing"),
    *("packed_4x8_integer_dot_product", "pointer_composite_access", "subgroup_id"),
    *("readonly_and_readwrite_storage_textures", "subgroup_uniformity", "swizzle_assignment"),
    *("texture_and_sampler_let", "texture_formats_tier1", "uniform_buffer_standard_layout"),
    "unrestricted_pointer_parameters",
)
_IMPLIED_FEATURES = {
    "subgroup-size-control": ("subgroups",),
    "subgroups-f16": ("subgroups", "shader-f16"),
    "texture-formats-tier2": ("texture-formats-tier1",),
}


def load_profiles(config: Cursor, read_text: Callable[[str], str]) -> dict[str, Device]:
    """All profiles, the built-in ones first. `read_text` takes a path within the project."""
    # The config outlives this call, and a fault in an adapter's file must not stay with it.
    root = Cursor.root(config.faults.document)
    profiles = dict(BUILT_IN_PROFILES)
    for name, table in root["profile"].entries().items():
        if name in BUILT_IN_PROFILES:
            table.fault("is built in", "give your profile another name")
        table.is_object(
            ("features", "limits", "file", "featureLevel", LANGUAGE_KEY, *SUBGROUP_KEYS),
            what="setting",
        )
        saved = _adapter(table["file"], read_text)
        features = _names(table["features"], (*_FEATURES, *_IMPLIED_FEATURES), "WebGPU feature")
        language = saved.language_features
        if table[LANGUAGE_KEY]:
            listed = _names(table[LANGUAGE_KEY], _LANGUAGE_FEATURES, "WGSL language feature")
            language = listed.union(language or ())
        limits = {**saved.limits, **_limits(table["limits"])}
        sizes = read_subgroup_sizes(table, saved.subgroup_sizes)
        compatibility = table["featureLevel"].choice(("core", "compatibility")) == "compatibility"
        profiles[name] = _completed(
            Device(name, saved.features | features, limits, language, sizes, compatibility)
        )
    root.faults.raise_faults()
    return profiles


def adapter_profile(name: str, text: str, file: str) -> Device:
    """Makes a profile from an adapter's features and limits, saved as JSON."""
    return _completed(replace(parse_adapter(text, file), name=name))


def read_requirements(table: Cursor) -> Device:
    """A kernel's `requires`. A limit below WebGPU's default is raised to the default."""
    table.is_object(("features", "limits"), what="setting")
    features = _names(table["features"], (*_FEATURES, *_IMPLIED_FEATURES), "WebGPU feature")
    stated = _limits(table["limits"])
    limits = {name: max(amount, DEFAULT_LIMITS[name]) for name, amount in stated.items()}
    return _completed(Device("requires", features, limits))


def _adapter(at: Cursor, read_text: Callable[[str], str]) -> Device:
    if (file := at.text()) is not None:
        try:
            return parse_adapter(read_text(file), file)
        except WgslbuildError as error:
            at.faults.extend(replace(fault, code="config") for fault in error.diagnostics)
    return Device("", frozenset(), {})


def _names(at: Cursor, known: Sequence[str], what: str) -> frozenset[str]:
    names = at.texts()
    for name in names:
        if not (name in known or name.startswith("chromium-")):
            hint = suggest("shader-f16" if name == "f16" else name, known)
            at.fault(f"names '{name}', which is no {what}", hint)
    return frozenset(names)


def _limits(table: Cursor) -> dict[str, int]:
    table.is_object(DEFAULT_LIMITS, what="WebGPU limit")
    return {
        name: amount
        for name, at in table.entries().items()
        if (amount := at.whole(0, MAX_LIMIT)) is not None and name in DEFAULT_LIMITS
    }


def _completed(device: Device) -> Device:
    """The device with missing limits filled in, and with the features that its own imply."""
    limits = dict((_COMPATIBILITY_PROFILE if device.compatibility else DEFAULT_PROFILE).limits)
    # Outside compatibility mode, the vertex and fragment stages get what any stage gets.
    for resource in () if device.compatibility else ("maxStorageBuffers", "maxStorageTextures"):
        if (amount := device.limits.get(f"{resource}PerShaderStage")) is not None:
            limits[f"{resource}InVertexStage"] = limits[f"{resource}InFragmentStage"] = amount
    implied = (_IMPLIED_FEATURES.get(feature, ()) for feature in device.features)
    return replace(
        device, features=device.features.union(*implied), limits={**limits, **device.limits}
    )
