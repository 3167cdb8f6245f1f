"""An entry point's interface: all that host code can rely on, and one digest of it.

Two builds of an entry with the same interface digest need the same host code. Hot reload swaps a
pipeline only then, and `diff` looks for breaking changes only where the digests differ.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from wgslbuild.language.wgsl.facts import Constants, Shape

_DIGEST_LENGTH = 16
_to_json = json.JSONEncoder(check_circular=False).encode


class Interface(NamedTuple):
    """Plain tuples inside, because this is worked out for every entry of a build."""

    is_known: bool
    stage: str | None
    workgroup_size: list[int | None] | None
    immediate_bytes: int | None
    pipelines: list[tuple[Constants, list[int | None] | None]]
    """The workgroup size under each listed set of constants."""
    bindings: list[tuple[int | None, int | None, str, str, Shape, object]]
    """Group, binding, name, kind, a buffer's shape or WGSL type, and any other's layout."""
    structs: dict[str, tuple[int | None, list[tuple[str, int | None, Shape]]]]
    """The size, and each member's name, offset and shape."""
    overrides: list[tuple[str, str | None, int | None, bool]]
    """Name, type, `@id`, and whether it needs a value."""
    features: list[str]
    language_features: list[str] | None
    """`None` in a manifest from before they were listed."""
    limits: dict[str, int]


def interface_of(entry: Mapping[str, Any]) -> Interface:
    """Reads the interface from a manifest entry of this release or an earlier one."""
    return Interface(
        entry.get("reflected", True) and "bindings" in entry,
        entry.get("stage"),
        entry.get("workgroupSize"),
        entry.get("immediateBytes", 0),
        [(p["constants"], p["workgroupSize"]) for p in entry.get("pipelines", ())],
        [
            (
                binding["group"],
                binding["binding"],
                binding["name"],
                binding["type"],
                binding.get("shape") or str(binding.get("wgslType")),
                binding.get("layout"),
            )
            for binding in entry.get("bindings", ())
        ],
        {
            name: (s["size"], [(m["name"], m["offset"], m.get("shape")) for m in s["members"]])
            for name, s in entry.get("structs", {}).items()
        },
        sorted(
            (o["name"], o["type"], o.get("id"), o["required"]) for o in entry.get("overrides", ())
        ),
        entry.get("requiredFeatures", []),
        entry.get("requiredLanguageFeatures"),
        entry.get("requiredLimits", {}),
    )


def interface_digest(entry: Mapping[str, Any]) -> str:
    """Where a binding could not be worked out, any edit of the text may have changed it."""
    interface = interface_of(entry)
    is_complete = interface.is_known and not any(
        group is None or binding is None or kind == "unknown"
        for group, binding, _, kind, _, _ in interface.bindings
    )
    text = _to_json(interface) + ("" if is_complete else entry["digest"])
    if "grid" in entry:  # not in `Interface`, so that the digests of other entries stay as released
        text += _to_json(entry["grid"])
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]
