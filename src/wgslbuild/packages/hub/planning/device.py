"""The device that a request is planned for."""

from collections.abc import Mapping
from typing import Any

from wgslbuild.webgpu.device import DEFAULT_LIMITS, SUBGROUP_KEYS, Device

FOLD_WIDTH = 65535

# For a limit that is not reported, the Hub's loader assumes more storage buffers than WebGPU does.
_ASSUMED_LIMITS = {**DEFAULT_LIMITS, "maxStorageBuffersPerShaderStage": 10}
_ASSUMED_INFO = {"vendor": "", "architecture": "", "isFallbackAdapter": False}
_CORE_LANGUAGE_FEATURES = (
    "packed_4x8_integer_dot_product",
    "pointer_composite_access",
    "readonly_and_readwrite_storage_textures",
    "unrestricted_pointer_parameters",
)


def device_from_json(data: Mapping[str, Any]) -> Device:
    """Missing fields get the values that the Hub's loader assumes."""
    limits = {**_ASSUMED_LIMITS, **data.get("limits", {})}
    per_dimension = "maxComputeWorkgroupsPerDimension"
    limits[per_dimension] = min(limits[per_dimension], FOLD_WIDTH)
    reported = {k: v for k, v in data.get("adapterInfo", {}).items() if v is not None}
    info = {**_ASSUMED_INFO, **reported}
    return Device(
        "",
        frozenset(data.get("features", ())),
        limits,
        frozenset(data.get("wgslLanguageFeatures", ())),
        {**info, **{key: str(info[key]).lower() for key in ("vendor", "architecture")}},
    )


def device_from_profile(profile: Device, subgroup_size: int | None = None) -> Device:
    """Makes a device with any subgroup size in the profile's range, unless one is given."""
    ends = (subgroup_size, subgroup_size) if subgroup_size else profile.subgroup_sizes
    sizes = dict(zip(SUBGROUP_KEYS, ends, strict=True))
    language = profile.language_features
    return device_from_json(
        {
            "features": profile.features,
            "wgslLanguageFeatures": _CORE_LANGUAGE_FEATURES if language is None else language,
            "limits": profile.limits,
            "adapterInfo": sizes if "subgroups" in profile.features else {},
        }
    )
