"""A real adapter's features and limits, saved as JSON by `doctor` or from a browser."""

import json
import re
from collections.abc import Iterable, Mapping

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


def parse_adapter(text: str, file: str) -> Device:
    """From `{features, limits, ...}` or from the limits alone. It has only the limits named."""
    root = Cursor.root(document := JsonDocument(text, file, ConfigError))
    root.check(type(root.value) is dict, "an object", _CAPTURE_HINT)
    root.format_version(ADAPTER_FORMAT, default=1)
    listed = root["features"]
    is_list = listed.check(type(listed.value) is list, "a list of names", _CAPTURE_HINT)
    features = list(listed.texts()) if is_list else []
    table = root["limits"] or root
    # Browsers have limits that the specification lacks, and leave others null.
    limits = {
        name: at.whole(0, MAX_LIMIT) or 0
        for key, at in table.entries().items()
        if (name := _limit_name(key)) and at.value is not None
    }
    if not (limits or root.faults):
        table.fault("names no WebGPU limit", _CAPTURE_HINT)
    root.faults.raise_faults()

    # Release 0.1.0 ignored these keys, so a file in which they make no sense still opens.
    info, faults = root["adapterInfo"] or root["info"], Faults(document)
    sizes = read_subgroup_sizes(Cursor(info.value, info.path, faults), SUBGROUP_SIZES)
    language = root[LANGUAGE_KEY].value
    return Device(
        file,
        frozenset(features),
        limits,
        frozenset(map(str, language)) if type(language) is list else None,
        sizes if "subgroups" in features and not faults else {},
    )


def _limit_name(key: str) -> str | None:
    letters = re.sub("[-_]", "", key).lower()
    return next((name for name in DEFAULT_LIMITS if name.lower() == letters), None)
