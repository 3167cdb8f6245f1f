"""Device profiles: the built-in ones, `[profile.NAME]` tables, and what a kernel declares."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import WgslbuildError, suggest
from wgslbuild.base.webgpu import DEFAULT_LIMITS, DEFAULT_PROFILE, SUBGROUP_SIZES, Profile
from wgslbuild.project.adapter_file import (
    MAX_LIMIT,
    SUBGROUP_KEYS,
    SavedAdapter,
    parse_adapter,
    read_subgroup_sizes,
)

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
BUILT_IN_PROFILES: Mapping[str, Profile] = {
    profile.name: profile
    for profile in (
        DEFAULT_PROFILE,
        Profile("webgpu-compat", frozenset(), {**DEFAULT_LIMITS, **_COMPATIBILITY_LIMITS}),
    )
}

# https://www.w3.org/TR/webgpu/#gpufeaturename
_FEATURES = (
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
_IMPLIED_FEATURES = {
    "subgroup-size-control": ("subgroups",),
    "subgroups-f16": ("subgroups", "shader-f16"),
    "texture-formats-tier2": ("texture-formats-tier1",),
}


def load_profiles(config: Cursor, read_text: Callable[[str], str]) -> dict[str, Profile]:
    """All profiles, the built-in ones first. `read_text` takes a path within the project."""
    # The config outlives this call, and a fault in an adapter's file must not stay with it.
    root = Cursor.root(config.faults.document)
    profiles = dict(BUILT_IN_PROFILES)
    for name, table in root["profile"].entries().items():
        if name in BUILT_IN_PROFILES:
            table.fault("is built in", "give your profile another name")
        table.is_object(("features", "limits", "file", *SUBGROUP_KEYS), what="setting")
        features, limits, sizes = _adapter(table["file"], read_text)
        features += _features(table["features"])
        limits |= _limits(table["limits"])
        profiles[name] = _profile(name, features, limits, read_subgroup_sizes(table, sizes))
    root.faults.raise_faults()
    return profiles


def adapter_profile(name: str, text: str, file: str) -> Profile:
    """From an adapter's features and limits, saved as JSON."""
    return _profile(name, *parse_adapter(text, file))


def read_requirements(table: Cursor) -> Profile:
    """A kernel's `requires`. Every device offers the defaults, so a lower figure says nothing."""
    table.is_object(("features", "limits"), what="setting")
    if table["features"]:
        table["features"].fault("is not needed: features are read from the WGSL", "remove it")
    stated = _limits(table["limits"])
    limits = {name: max(amount, DEFAULT_LIMITS[name]) for name, amount in stated.items()}
    return _profile("requires", (), limits)


def _adapter(at: Cursor, read_text: Callable[[str], str]) -> SavedAdapter:
    if (file := at.text()) is not None:
        try:
            return parse_adapter(read_text(file), file)
        except WgslbuildError as error:
            at.faults.extend(replace(fault, code="config") for fault in error.diagnostics)
    return SavedAdapter([], {})


def _features(at: Cursor) -> tuple[str, ...]:
    features = at.texts()
    for feature in features:
        if not (feature in (*_FEATURES, *_IMPLIED_FEATURES) or feature.startswith("chromium-")):
            hint = suggest("shader-f16" if feature == "f16" else feature, _FEATURES)
            at.fault(f"names '{feature}', which is no WebGPU feature", hint)
    return features


def _limits(table: Cursor) -> dict[str, int]:
    table.is_object(DEFAULT_LIMITS, what="WebGPU limit")
    return {
        name: amount
        for name, at in table.entries().items()
        if (amount := at.whole(0, MAX_LIMIT)) is not None and name in DEFAULT_LIMITS
    }


def _profile(
    name: str,
    features: Iterable[str],
    named: Mapping[str, int],
    subgroup_sizes: tuple[int, int] = SUBGROUP_SIZES,
) -> Profile:
    limits = dict(DEFAULT_LIMITS)
    # Outside compatibility mode, the vertex and fragment stages get what any stage gets.
    for resource in ("maxStorageBuffers", "maxStorageTextures"):
        if (amount := named.get(f"{resource}PerShaderStage")) is not None:
            limits[f"{resource}InVertexStage"] = limits[f"{resource}InFragmentStage"] = amount
    offered = {each for given in features for each in (given, *_IMPLIED_FEATURES.get(given, ()))}
    return Profile(name, frozenset(offered), {**limits, **named}, subgroup_sizes)
