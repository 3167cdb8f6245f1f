"""Reading and merging `requires`."""

from typing import Any

from wgslbuild.packages.hub.manifest.cursor import Cursor
from wgslbuild.webgpu.device import DEFAULT_LIMITS, Needs

FEATURES = (
    "shader-f16",
    "subgroups",
    "subgroup-size-control",
    "chromium-experimental-subgroup-matrix",
    "timestamp-query",
    "texture-formats-tier1",
    "texture-formats-tier2",
)
KEYS = ("features", "limits", "subgroupMinSize", "subgroupMatrixConfigs")
_COMPONENT_KEYS = ("componentType", "resultComponentType")
_COMPONENT_TYPES = ("f32", "f16", "u32", "i32", "u8", "i8")


def read_requirements(at: Cursor, inherited: Needs) -> Needs:
    at.is_object(KEYS)
    features = {item.choice(FEATURES) or "" for item in at["features"].items(may_be_empty=True)}
    limits = dict(inherited.limits)
    if at["limits"].is_object(DEFAULT_LIMITS):
        for name, entry in at["limits"].entries().items():
            limits[name] = max(entry.whole() or 0, limits.get(name, 0))
    patterns = tuple(map(_matrix_pattern, at["subgroupMatrixConfigs"].items()))
    if patterns and inherited.matrix_patterns:
        at["subgroupMatrixConfigs"].fault("cannot be on both the manifest and a variant")
    return Needs(
        inherited.features | features,
        limits,
        subgroup_min_size=max(at["subgroupMinSize"].whole(1) or 0, inherited.subgroup_min_size),
        matrix_patterns=patterns or inherited.matrix_patterns,
    )


def _matrix_pattern(at: Cursor) -> dict[str, Any]:
    if at.is_object((*_COMPONENT_KEYS, "M", "N", "K")) and not at.value:
        at.fault("must give at least one of componentType, resultComponentType, M, N and K")
    return {
        **{key: at[key].choice(_COMPONENT_TYPES) for key in _COMPONENT_KEYS if at[key]},
        **{key: at[key].whole(1) for key in "MNK" if at[key]},
    }
