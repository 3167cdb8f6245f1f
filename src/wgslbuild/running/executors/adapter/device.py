"""Opens a device on either engine and describes it in WebGPU's terms."""

import contextlib
import importlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from wgslbuild.running.executors.protocol import (
    FEATURES,
    LANGUAGE_FEATURES,
    SUBGROUP_MATRIX,
    Adapter,
)
from wgslbuild.webgpu.device import DEFAULT_LIMITS, Device

_BACKEND = "WGPU_BACKEND_TYPE"
_MODULES = {"dawn": ("wgpudawn", "dawn"), "naga": ("wgpu", "wgpu_native")}
_VENDORS = {
    0x1002: "amd",
    0x106B: "apple",
    0x10DE: "nvidia",
    0x13B5: "arm",
    0x5143: "qualcomm",
    0x8086: "intel",
    0x10005: "mesa",
}
_ONE_SUBGROUP_SIZE = ("apple", "mesa", "nvidia")
_SUBGROUP_SIZE_PROBE = """
@group(0) @binding(0) var<storage, read_write> found: u32;
@compute @workgroup_size(128) fn main(@builtin(subgroup_size) size: u32) { found = size; }
"""


@contextlib.contextmanager
def _without_null_backend() -> Iterator[None]:
    """Hides the Null backend, which people choose to validate with Dawn. It runs nothing."""
    is_null = os.environ.get(_BACKEND, "").strip() == "Null"
    hidden = {_BACKEND: os.environ.pop(_BACKEND)} if is_null else {}
    try:
        yield
    finally:
        os.environ.update(hidden)


class OpenDevice:
    """The best adapter's device, with all that it offers or with no more than a profile's."""

    @_without_null_backend()
    def __init__(self, engine: str, profile: Device | None = None) -> None:
        self._profile = profile.name if profile else None
        features, limits = (profile.features, profile.limits) if profile else (None, None)
        package, backend = _MODULES[engine]
        self.engine = engine
        self.wgpu = importlib.import_module(package)
        self._native = importlib.import_module(f"{package}.backends.{backend}._api")
        self._extras = importlib.import_module(f"{package}.backends.{backend}.extras")
        if engine == "dawn":
            wants_matrices = features is None or SUBGROUP_MATRIX in features
            unsafe = ["allow_unsafe_apis"] if wants_matrices else []
            self._extras.set_instance_extras(
                enable_toggles=["vulkan_enable_f16_on_nvidia", *unsafe],
                disable_toggles=["timestamp_quantization"],
            )
        try:
            self._adapter = self.wgpu.gpu.request_adapter_sync(power_preference="high-performance")
        except RuntimeError:
            raise RuntimeError("no adapter") from None

        spelling = {"subgroups" if f == "subgroup" else f: f for f in self._adapter.features}
        offered = FEATURES & spelling.keys()
        self._features = offered if features is None else offered.intersection(features)
        self._limits = self._usable_limits(limits)
        self.has_timestamps = "timestamp-query" in offered
        enabled = self._features | (offered & {"timestamp-query"})
        self.device = self._adapter.request_device_sync(
            required_features=[spelling[name] for name in enabled],
            required_limits={_native_name(name): value for name, value in self._limits.items()},
        )

    def seconds_per_tick(self) -> float:
        # Dawn converts timestamps to nanoseconds; wgpu leaves them in the device's own ticks.
        if self.engine == "dawn":
            return 1e-9
        queue = self.device.queue._internal
        return float(self._native.lib.wgpuQueueGetTimestampPeriod(queue)) * 1e-9

    def describe(self) -> Adapter:
        info = self._adapter.info
        vendor = vendor_of(info)
        return {
            "engine": self.engine,
            "name": info["device"],
            "driver": info["description"],
            "backend": info["backend_type"],
            "profile": self._profile,
            "device": {
                "features": sorted(self._features),
                "wgslLanguageFeatures": list(filter(self._knows, LANGUAGE_FEATURES)),
                "limits": self._limits,
                "adapterInfo": {
                    "vendor": vendor,
                    "architecture": info["architecture"].lower(),
                    "isFallbackAdapter": info["adapter_type"] == "CPU",
                    **self._subgroup_sizes(vendor),
                    **self._subgroup_matrices(),
                },
            },
        }

    def _usable_limits(self, allowed: Mapping[str, int] | None) -> dict[str, int]:
        usable = {}
        for name in DEFAULT_LIMITS:
            if offered := self._adapter.limits.get(_native_name(name)):
                if name.startswith("min"):
                    usable[name] = max(offered, (allowed or DEFAULT_LIMITS)[name])
                else:
                    usable[name] = min(offered, allowed[name]) if allowed else offered
        return usable

    def _knows(self, language_feature: str) -> bool:
        """Neither binding lists its language features, so the compiler is asked."""
        try:
            self.device.create_shader_module(code=f"requires {language_feature};")
        except self.wgpu.GPUError:
            return False
        return True

    def _subgroup_sizes(self, vendor: str) -> dict[str, int]:
        if "subgroups" not in self._features:
            return {}
        # The Python layer of both engines reports 4 and 128 for every adapter.
        info = self._native.ffi.new("WGPUAdapterInfo *")
        self._native.lib.wgpuAdapterGetInfo(self._adapter._internal, info)
        smallest, largest = info.subgroupMinSize, info.subgroupMaxSize
        if not smallest and self.engine == "naga" and vendor in _ONE_SUBGROUP_SIZE:
            smallest = largest = self._observe_subgroup_size()
        return {"subgroupMinSize": smallest, "subgroupMaxSize": largest} if smallest else {}

    def _observe_subgroup_size(self) -> int:
        device = self.device
        module = device.create_shader_module(code=_SUBGROUP_SIZE_PROBE)
        pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
        size_buffer = device.create_buffer(size=4, usage="STORAGE|COPY_SRC")
        group = device.create_bind_group(
            layout=pipeline.get_bind_group_layout(0),
            entries=[{"binding": 0, "resource": {"buffer": size_buffer}}],
        )
        encoder = device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, group)
        compute.dispatch_workgroups(1)
        compute.end()
        device.queue.submit([encoder.finish()])
        return int.from_bytes(device.queue.read_buffer(size_buffer), "little")

    def _subgroup_matrices(self) -> dict[str, list[dict[str, Any]]]:
        if SUBGROUP_MATRIX not in self._features:
            return {}
        properties = self._extras.get_adapter_properties(self._adapter)
        return {
            "subgroupMatrixConfigs": [
                {
                    "componentType": config["component_type"],
                    "resultComponentType": config["result_component_type"],
                    **{axis.upper(): config[axis] for axis in "mnk"},
                }
                for config in properties.get("subgroup_matrix_configs", ())
            ]
        }


def vendor_of(info: Mapping[str, Any]) -> str:
    """Names the vendor as a browser does. On Metal, only the device's name gives it."""
    if vendor := _VENDORS.get(info["vendor_id"], info["vendor"].lower()):
        return str(vendor)
    maker = info["device"].lower().partition(" ")[0].removesuffix("(r)")
    return maker if maker in _VENDORS.values() else ""


def _native_name(limit: str) -> str:
    """`maxTextureDimension2D` is `max-texture-dimension-2d`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z0-9])", "-", limit).lower()
