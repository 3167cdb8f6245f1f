"""A real adapter's features and limits, saved as JSON by `doctor` or from a browser."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.jsontext import JsonPath, JsonPlaces, parse_json
from wgslbuild.base.webgpu import DEFAULT_LIMITS

ADAPTER_FORMAT = 1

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


def parse_adapter(text: str, file: str) -> tuple[list[str], dict[str, int]]:
    """The features and limits in `{features, limits}`, or in a browser's `adapter.limits` alone."""

    def refuse(path: JsonPath, message: str, hint: str | None = None) -> InputError:
        line, column = JsonPlaces(text).of(path)
        return InputError(message, file=file, line=line, column=column, hint=hint)

    data = parse_json(text, file)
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
            if not is_amount(amount):
                raise refuse((*path, key), f"'{key}' must be a whole number, 0 or more")
            limits[name] = int(amount)
    if not limits:
        raise refuse(path, "the file names no WebGPU limit", _CAPTURE_HINT)
    return features, limits


def _limit_name(key: str) -> str | None:
    letters = re.sub("[-_]", "", key).lower()
    return next((name for name in DEFAULT_LIMITS if name.lower() == letters), None)


def is_amount(value: Any) -> bool:
    return type(value) in (int, float) and value >= 0 and value % 1 == 0
