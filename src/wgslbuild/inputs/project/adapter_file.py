"""A real adapter's features and limits, saved as JSON by `doctor` or from a browser."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from wgslbuild.base.cursor import Cursor, Faults
from wgslbuild.base.diagnostics import ConfigError
from wgslbuild.base.document import JsonDocument
from wgslbuild.webgpu.device import DEFAULT_LIMITS, SUBGROUP_KEYS, SUBGROUP_SIZES, Device

ADAPTER_FORMAT = 1
LANGUAGE_KEY = "wgslLanguageFeatures"
MAX_LIMIT = 2**64
"""WebGPU's limits have 64 bits, and JavaScript rounds the largest one up to this."""

_CAPTURE_HINT = (
    "JSON.stringify skips a GPUSupportedLimits; in the browser's console, run: "
    "const a = await navigator.gpu.requestAdapter(), limits = {}; "
    "for (const k in a.limits) limits[k] = a.limits[k]; "
    "copy({features: [...a.features], limits})"
)


def adapter_json(features: Iterable[str], limits: Mapping[str, int]) -> str:
    """A real adapter as a profile's file. Takes the names that wgpu-py uses, too."""
    # naga has its own name for this feature.
    names = {"subgroups" if feature == "subgroup" else feature for feature in features}
    known = {name: amount for key, amount in limits.items() if (name := _limit_name(key))}
    saved = {"format": ADAPTER_FORMAT, "features": sorted(names), "limits": known}
    return json.dumps(saved, indent=2) + "\n"


def read_subgroup_sizes(table: Cursor, default: tuple[int, int]) -> dict[str, int]:
    ends = []
    for key, end in zip(SUBGROUP_KEYS, default, strict=True):
        at = table.optional(key)
        given = at.check(at.value in (4, 8, 16, 32, 64, 128), "a power of two from 4 to 128")
        ends.append(int(at.value) if given else end)
    if ends[0] > ends[1]:
        table.fault(f"has a {SUBGROUP_KEYS[0]} above its {SUBGROUP_KEYS[1]}")
    return dict(zip(SUBGROUP_KEYS, ends, strict=True))


def read_device(document: JsonDocument, as_profile: bool = False) -> dict[str, Any]:
    """The file's `features`, `limits`, `wgslLanguageFeatures` and `adapterInfo`.

    It may hold the limits alone. A profile has to name a limit, and may have keys of any other
    kind. A device to plan for need name nothing, so there an unknown key is a fault.
    """
    root = Cursor.root(document)
    root.check(type(root.value) is dict, "an object", _CAPTURE_HINT)
    root.format_version(ADAPTER_FORMAT, default=1)
    listed, info = root["features"], root["adapterInfo"] or root["info"]
    is_list = listed.check(type(listed.value) is list, "a list of names", _CAPTURE_HINT)
    table = root["limits"] or root
    # Browsers have limits that the specification lacks, and leave others null.
    limits = {
        name: at.whole(0, MAX_LIMIT) or 0
        for key, at in table.entries().items()
        if (name := _limit_name(key) or ("" if as_profile or table is root else key))
        and at.value is not None
    }
    if as_profile and not (limits or root.faults):
        table.fault("names no WebGPU limit", _CAPTURE_HINT)
    if not as_profile:
        _check_planning_keys(root, info)
    device = {"features": list(listed.texts()) if is_list else [], "limits": limits}
    root.faults.raise_faults()
    others = {LANGUAGE_KEY: root[LANGUAGE_KEY], "adapterInfo": info}
    return device | {key: at.value for key, at in others.items() if at}


def _check_planning_keys(root: Cursor, info: Cursor) -> None:
    known = ("format", "name", "features", LANGUAGE_KEY, "limits", "adapterInfo", "info")
    root.is_object((*known, *filter(_limit_name, root.value)))
    for item in root[LANGUAGE_KEY].items(may_be_empty=True):
        item.text()
    info.is_object()
    for key in SUBGROUP_KEYS:
        info[key].whole(1)
    for item in info["subgroupMatrixConfigs"].items(may_be_empty=True):
        item.is_object()


def parse_adapter(text: str, file: str) -> Device:
    """The file as a profile, which has only the limits that it names."""
    device = read_device(document := JsonDocument(text, file, ConfigError), as_profile=True)
    # Release 0.1.0 ignored these keys, so a file in which they make no sense still opens.
    info, language = (
        Cursor(device.get("adapterInfo", {}), (), Faults(document)),
        device.get(LANGUAGE_KEY),
    )
    sizes = read_subgroup_sizes(info, SUBGROUP_SIZES)
    return Device(
        file,
        frozenset(device["features"]),
        device["limits"],
        frozenset(map(str, language)) if type(language) is list else None,
        sizes if "subgroups" in device["features"] and not info.faults else {},
    )


def _limit_name(key: str) -> str | None:
    letters = re.sub("[-_]", "", key).lower()
    return next((name for name in DEFAULT_LIMITS if name.lower() == letters), None)
