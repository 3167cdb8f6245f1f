"""Device profiles: the built-in ones, `[profile.NAME]` tables, and adapters saved as JSON."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from wgslbuild.base.diagnostics import ConfigError, InputError, suggest
from wgslbuild.base.jsontext import JsonPath, JsonPlaces, parse_json
from wgslbuild.base.webgpu import DEFAULT_LIMITS, DEFAULT_PROFILE, Profile

Fault = Callable[[tuple[str, ...], str, str | None], None]
"""Records a fault in a table: the keys that lead to it, a message and a hint."""

ADAPTER_FORMAT = 1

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
_TABLE_KEYS = ("features", "limits", "file")
_CAPTURE_HINT = (
    "JSON.stringify skips a GPUSupportedLimits; in the browser's console, run: "
    "const a = await navigator.gpu.requestAdapter(), limits = {}; "
    "for (const k in a.limits) limits[k] = a.limits[k]; "
    "copy({features: [...a.features], limits})"
)


def find_profile(name: str, defined: Mapping[str, Profile]) -> Profile:
    profiles = {**BUILT_IN_PROFILES, **defined}
    if name not in profiles:
        raise ConfigError(f"there is no profile '{name}'", hint=suggest(name, profiles))
    return profiles[name]


def parse_profile(
    name: str, table: Mapping[str, Any], read: Callable[[str], tuple[str, str]], fault: Fault
) -> Profile:
    """A `[profile.NAME]` table. `read` gives a file's text, and its name for messages."""
    if name in BUILT_IN_PROFILES:
        fault((), f"the profile '{name}' is built in", "give yours another name")
    for key in table:
        if key not in _TABLE_KEYS:
            fault((key,), f"a profile has no setting '{key}'", suggest(key, _TABLE_KEYS))
    features = parse_features(table.get("features", []), "features", fault)
    limits = parse_limits(table.get("limits", {}), "limits", fault)
    if isinstance(file := table.get("file"), str):
        adapter_features, adapter_limits = _parse_adapter(*read(file))
        features = [*adapter_features, *features]
        limits = {**adapter_limits, **limits}
    elif file is not None:
        fault(("file",), "'file' must be a string", 'for example: file = "phone.json"')
    return _profile(name, features, limits)


def parse_features(value: Any, key: str, fault: Fault) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        fault((key,), f"'{key}' must be a list of names", f'for example: {key} = ["shader-f16"]')
        return []
    for feature in value:
        if not (feature in (*_FEATURES, *_IMPLIED_FEATURES) or feature.startswith("chromium-")):
            near = "shader-f16" if feature == "f16" else feature
            fault((key,), f"WebGPU has no feature '{feature}'", suggest(near, _FEATURES))
    return value


def parse_limits(value: Any, key: str, fault: Fault) -> dict[str, int]:
    if not isinstance(value, dict):
        example = f"for example: {key} = {{ maxComputeWorkgroupStorageSize = 32768 }}"
        fault((key,), f"'{key}' must be a table", example)
        return {}
    limits = {}
    for limit, amount in value.items():
        if limit not in DEFAULT_LIMITS:
            fault((key, limit), f"WebGPU has no limit '{limit}'", suggest(limit, DEFAULT_LIMITS))
        elif not _is_amount(amount):
            fault((key, limit), f"'{limit}' must be a whole number, 0 or more", None)
        else:
            limits[limit] = int(amount)
    return limits


def adapter_profile(name: str, text: str, file: str) -> Profile:
    """From `{features, limits}` as JSON, or from a browser's `adapter.limits` alone."""
    return _profile(name, *_parse_adapter(text, file))


def adapter_json(features: Iterable[str], limits: Mapping[str, int]) -> str:
    """A real adapter as a profile's file. Takes the names that wgpu-py uses, too."""
    # naga has its own name for this feature.
    names = {"subgroups" if feature == "subgroup" else feature for feature in features}
    known = {name: amount for key, amount in limits.items() if (name := _limit_name(key))}
    saved = {"format": ADAPTER_FORMAT, "features": sorted(names), "limits": known}
    return json.dumps(saved, indent=2) + "\n"


def _parse_adapter(text: str, file: str) -> tuple[list[str], dict[str, int]]:
    def refuse(path: JsonPath, message: str, hint: str | None = None) -> ConfigError:
        line, column = JsonPlaces(text).of(path)
        return ConfigError(message, file=file, line=line, column=column, hint=hint)

    try:
        data = parse_json(text, file)
    except InputError as error:
        raise ConfigError.of(error.diagnostics) from None
    if not isinstance(data, dict):
        raise refuse((), "an adapter's file must hold an object", _CAPTURE_HINT)
    if data.get("format", ADAPTER_FORMAT) != ADAPTER_FORMAT:
        message = f"the file has format {data['format']}, and this version reads {ADAPTER_FORMAT}"
        raise refuse(("format",), message, "upgrade wgslbuild")
    features = data.get("features", [])
    if not isinstance(features, list) or not all(isinstance(item, str) for item in features):
        raise refuse(("features",), "'features' must be a list of names", _CAPTURE_HINT)

    path: JsonPath = ("limits",) if "limits" in data else ()
    given = data.get("limits", data)
    limits = {}
    for key, amount in given.items() if isinstance(given, dict) else ():
        # Browsers have limits that the specification lacks, and leave others null.
        if (name := _limit_name(key)) and amount is not None:
            if not _is_amount(amount):
                raise refuse((*path, key), f"'{key}' must be a whole number, 0 or more")
            limits[name] = int(amount)
    if not limits:
        raise refuse(path, "the file names no WebGPU limit", _CAPTURE_HINT)
    return features, limits


def _limit_name(key: str) -> str | None:
    letters = re.sub("[-_]", "", key).lower()
    return next((name for name in DEFAULT_LIMITS if name.lower() == letters), None)


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and value >= 0 and value % 1 == 0


def _profile(name: str, features: Iterable[str], named: Mapping[str, int]) -> Profile:
    limits = dict(DEFAULT_LIMITS)
    # Outside compatibility mode, the vertex and fragment stages get what any stage gets.
    for resource in ("maxStorageBuffers", "maxStorageTextures"):
        if (amount := named.get(f"{resource}PerShaderStage")) is not None:
            limits[f"{resource}InVertexStage"] = limits[f"{resource}InFragmentStage"] = amount
    offered = {each for given in features for each in (given, *_IMPLIED_FEATURES.get(given, ()))}
    return Profile(name, frozenset(offered), {**limits, **named})
