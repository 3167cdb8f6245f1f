"""Whether a device can run a kernel, and asking an adapter for one that can."""

from collections.abc import Iterable, Mapping
from typing import Any

from ._constants import Constants, workgroup_under
from .kernel import AnyKernel, Device, device_cache, split_words

_NATIVE_FEATURES = {"subgroups": "subgroup"}
# wgpu-native implements these, but does not know their names.
_UNNAMED_LANGUAGE_FEATURES = ("immediate_address_space", "subgroup_id")


class DeviceError(RuntimeError):
    """A device or an adapter lacks a feature or a limit, or refuses a pipeline."""


def get_capabilities(device: Device) -> dict[str, bool]:
    """The flags that routing rules and `is_variant_available` test. Takes an adapter too."""
    return {
        "hasF16": _offered(device, "shader-f16") is not None,
        "hasSubgroups": _offered(device, "subgroups") is not None,
    }


def check_device(device: Device, kernel: AnyKernel, constants: Constants | None = None) -> None:
    """Raises a `DeviceError` that names every feature and limit that falls short."""
    _check_language(device, kernel)
    size, workgroup_bytes = workgroup_under(kernel, constants)
    x, y, z = (each or 0 for each in size or (0, 0, 0))
    # `required_limits` covers every listed set of constants; one pipeline may need less.
    limits = {
        **kernel.required_limits,
        "maxComputeWorkgroupSizeX": x,
        "maxComputeWorkgroupSizeY": y,
        "maxComputeWorkgroupSizeZ": z,
        "maxComputeInvocationsPerWorkgroup": x * y * z,
        "maxComputeWorkgroupStorageSize": workgroup_bytes or 0,
    }
    if lacks := _shortfalls(device, kernel.required_features, limits):
        raise DeviceError(
            f"{kernel.key} cannot run on this device: it needs {lacks}. "
            "Get the device from request_device(adapter, kernels), or use another variant."
        )


def request_device(
    adapter: Any,
    kernels: Iterable[AnyKernel],
    *,
    required_features: Iterable[str] = (),
    required_limits: Mapping[str, int] | None = None,
) -> Device:
    """A device with all that `kernels` need, on top of the features and limits given here."""
    features = {_offered(adapter, name) or name for name in required_features}
    limits = {_limit_name(name): value for name, value in (required_limits or {}).items()}
    kernels = list(kernels)
    for kernel in kernels:
        if lacks := _shortfalls(adapter, kernel.required_features, kernel.required_limits):
            raise DeviceError(f"{kernel.key} cannot run on this adapter: it needs {lacks}")
        features.update(_offered(adapter, name) or name for name in kernel.required_features)
        # In WebGPU it is only a language feature, but wgpu-native has it turned off by default.
        if kernel.immediate_bytes and "immediates" in adapter.features:
            features.add("immediates")
        for name, value in kernel.required_limits.items():
            limits[_limit_name(name)] = max(value, limits.get(_limit_name(name), 0))
    device = adapter.request_device_sync(required_features=sorted(features), required_limits=limits)
    for kernel in kernels:
        _check_language(device, kernel)
    return device


def _check_language(device: Device, kernel: AnyKernel) -> None:
    if lacks := [name for name in kernel.required_language_features if not _knows(device, name)]:
        raise DeviceError(
            f"{kernel.key} cannot run here: it needs the WGSL language feature {', '.join(lacks)}. "
            "Use a newer compiler, or another variant."
        )


def _knows(device: Device, language_feature: str) -> bool:
    """wgpu-py does not list language features, so the compiler is asked, if there is a device."""
    if not hasattr(device, "create_shader_module"):
        return True
    cache = device_cache(device)
    if (key := ("language", language_feature)) not in cache:
        try:
            device.create_shader_module(code=f"requires {language_feature};")
            cache[key] = True
        except Exception:  # wgpu and wgpudawn each have their own classes
            cache[key] = language_feature in _UNNAMED_LANGUAGE_FEATURES
    return bool(cache[key])


def _offered(offer: Any, feature: str) -> str | None:
    """The name under which a device or an adapter has a feature: wgpu-native has its own."""
    names = (feature, _NATIVE_FEATURES.get(feature, feature))
    return next((name for name in names if name in offer.features), None)


def _limit_name(name: str) -> str:
    return split_words(name, "-").replace("_", "-")


def _shortfalls(offer: Any, features: Iterable[str], limits: Mapping[str, int]) -> str:
    lacks = [f"the feature {name}" for name in features if _offered(offer, name) is None]
    for name, needed in limits.items():
        if needed > (limit := offer.limits.get(_limit_name(name), needed)):
            lacks.append(f"{name} of {needed}, where the limit is {limit}")
    return "; ".join(lacks)
