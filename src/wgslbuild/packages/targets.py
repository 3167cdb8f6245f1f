"""The devices that a package's cases are planned for."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from wgslbuild.inputs.db.query import ByValue, Database, query
from wgslbuild.inputs.project.profiles import BUILT_IN_PROFILES
from wgslbuild.inputs.project.project import Project
from wgslbuild.packages.hub.planning.device import device_from_profile
from wgslbuild.webgpu.device import DEFAULT_LIMITS, DEFAULT_PROFILE, Device

_DESKTOP = Device(
    "desktop-gpu",
    frozenset({"shader-f16", "subgroups", "chromium-experimental-subgroup-matrix"}),
    {
        **DEFAULT_LIMITS,
        "maxBufferSize": 2**31,
        "maxStorageBufferBindingSize": 2**31,
        "maxStorageBuffersPerShaderStage": 10,
        "maxComputeWorkgroupStorageSize": 32768,
        "maxComputeInvocationsPerWorkgroup": 1024,
        "maxComputeWorkgroupSizeX": 1024,
    },
)
_COMMON_SUBGROUP_SIZE = 32
_DESKTOP_MATRICES = [
    {"componentType": "f16", "resultComponentType": "f32", "M": 16, "N": 16, "K": 16},
    {"componentType": "i8", "resultComponentType": "i32", "M": 16, "N": 16, "K": 32},
]


class PlanningTarget(NamedTuple):
    profile: Device
    device: Device
    compiled: bool
    """If not, it only tells a variant that needs a better device from one that nothing reaches."""
    subgroup_size: int | None = None
    """If its plans may assume one."""


Targets = ByValue[dict[str, PlanningTarget]]


@query
def targets_of(db: Database, project: Project) -> Targets:
    """The chosen profiles; with none, WebGPU's defaults, the project's own and a desktop GPU."""
    own = [profile for name, profile in project.profiles.items() if name not in BUILT_IN_PROFILES]
    targets = targets_for(project.chosen or (DEFAULT_PROFILE, *own))
    desktop = device_from_profile(_DESKTOP, _COMMON_SUBGROUP_SIZE)
    desktop = replace(
        desktop,
        language_features=frozenset({*(desktop.language_features or ()), "subgroup_id"}),
        adapter_info={**desktop.adapter_info, "subgroupMatrixConfigs": _DESKTOP_MATRICES},
    )
    targets.setdefault(
        _DESKTOP.name, PlanningTarget(_DESKTOP, desktop, compiled=not project.chosen)
    )
    return ByValue(targets)


def targets_for(profiles: Iterable[Device]) -> dict[str, PlanningTarget]:
    targets = {}
    for profile in profiles:
        targets[profile.name] = PlanningTarget(profile, device_from_profile(profile), True)
        smallest, largest = profile.subgroup_sizes
        is_possible = smallest < largest and smallest <= _COMMON_SUBGROUP_SIZE <= largest
        if "subgroups" in profile.features and is_possible:  # Some variants ask for one size.
            size = _COMMON_SUBGROUP_SIZE
            sized = PlanningTarget(profile, device_from_profile(profile, size), True, size)
            targets[f"{profile.name}+subgroups{size}"] = sized
    return targets
