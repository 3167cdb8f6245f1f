"""What a host relies on in an entry point, and the ways in which a change breaks that."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from wgslbuild.base.webgpu import DEFAULT_LIMITS


class _Layout(NamedTuple):
    """A type as bytes, and the struct that it is or holds."""

    text: str
    struct: str | None = None


class _Struct(NamedTuple):
    size: int | None
    members: dict[str, tuple[int | None, _Layout]]
    """The offset and layout of each."""


class _Binding(NamedTuple):
    name: str
    kind: str
    layout: _Layout


class Interface:
    """Raises `LookupError`, `TypeError`, `ValueError` or `AttributeError` on a malformed entry."""

    def __init__(self, entry: Mapping[str, Any]) -> None:
        self.is_known = entry.get("reflected", True) and "bindings" in entry
        self.plain = {
            "the stage": entry.get("stage"),
            "the workgroup size": entry.get("workgroupSize"),
            "the size of the immediate data": entry.get("immediateBytes", 0),
        }
        self.sizes = {
            json.dumps(each["constants"], sort_keys=True): each["workgroupSize"]
            for each in entry.get("pipelines", ())
        }
        self.bindings = {
            f"@group({each['group']}) @binding({each['binding']})": _binding(each)
            for each in entry.get("bindings", ())
        }
        self.structs = {
            name: _Struct(
                struct["size"],
                {m["name"]: (m["offset"], _layout(m.get("shape"))) for m in struct["members"]},
            )
            for name, struct in entry.get("structs", {}).items()
        }
        self.overrides = {
            each["name"]: (each["type"], each.get("id"), each["required"])
            for each in entry.get("overrides", ())
        }
        self.features = set(map(str, entry.get("requiredFeatures", ())))
        self.limits = {name: int(need) for name, need in entry.get("requiredLimits", {}).items()}


def breaks(old: Interface, new: Interface) -> list[str]:
    """Why host code written for `old` may fail with `new`."""
    reasons = [
        f"{what} changed from {_shown(was)} to {_shown(new.plain[what])}"
        for what, was in old.plain.items()
        if was != new.plain[what]
    ]
    if old.plain == new.plain:
        reasons += (
            f"with {constants}, the workgroup size changed from {_shown(was)} to {_shown(now)}"
            for constants, was in old.sizes.items()
            if (now := new.sizes.get(constants, was)) != was
        )
    reasons += _binding_breaks(old, new)
    reasons += _override_breaks(old, new)
    reasons += (f"it now needs the feature {name}" for name in sorted(new.features - old.features))
    reasons += (
        f"it now needs {name} = {need}, up from {before}"
        for name, need in new.limits.items()
        if need > (before := old.limits.get(name, DEFAULT_LIMITS.get(name, 0)))
    )
    return reasons


def _binding_breaks(old: Interface, new: Interface) -> Iterator[str]:
    compared: set[tuple[str, str]] = set()
    for slot in old.bindings | new.bindings:
        was, now = old.bindings.get(slot), new.bindings.get(slot)
        if was and now:
            if was.name != now.name:  # the generated runtimes bind by name
                yield f"{slot} was renamed from {was.name} to {now.name}"
            if was.kind != now.kind:
                yield f"{slot} {now.name} changed from {was.kind} to {now.kind}"
            else:
                yield from _layout_breaks(now.name, was.layout, now.layout, old, new, compared)
        elif was:
            yield f"{slot} {was.name} is no longer used"
        elif now:
            yield f"{slot} {now.name} is new"


def _layout_breaks(
    name: str,
    before: _Layout,
    after: _Layout,
    old: Interface,
    new: Interface,
    compared: set[tuple[str, str]],
) -> Iterator[str]:
    waiting = [(name, before, after)]
    for path, was, now in waiting:
        if was.text != now.text:
            yield f"{path} changed from {was.text} to {now.text}"
        pair = was.struct or "", now.struct or ""
        first, second = old.structs.get(pair[0]), new.structs.get(pair[1])
        if not (first and second) or pair in compared:
            continue
        compared.add(pair)
        if was.struct != now.struct:  # the generated runtimes name its packer so
            yield f"the struct of {path} was renamed from {was.struct} to {now.struct}"
        if first.size != second.size:
            yield f"the struct of {path} changed from {first.size} to {second.size} bytes"
        for member in first.members | second.members:
            inner = f"{path}.{member}"
            if member not in second.members:
                yield f"{inner} was removed"
            elif member not in first.members:
                yield f"{inner} is new"
            else:
                (offset, layout), (moved, changed) = first.members[member], second.members[member]
                if offset != moved:
                    yield f"{inner} moved from byte {offset} to {moved}"
                waiting.append((inner, layout, changed))


def _override_breaks(old: Interface, new: Interface) -> Iterator[str]:
    for name, (kind, number, _) in old.overrides.items():
        if name not in new.overrides:
            yield f"the override {name} is no longer used"
        elif (kind, number) != new.overrides[name][:2]:
            yield f"the override {name} has another type or @id"
    for name, (_, _, required) in new.overrides.items():
        if required and not (name in old.overrides and old.overrides[name][2]):
            yield f"the override {name} now needs a value"


def _binding(described: Mapping[str, Any]) -> _Binding:
    shape = described.get("shape")
    layout = _Layout(str(described.get("wgslType"))) if shape is None else _layout(shape)
    if "layout" in described:
        layout = _Layout(json.dumps(described["layout"], sort_keys=True))
    return _Binding(described["name"], described["type"], layout)


def _layout(shape: Any) -> _Layout:
    if shape is None or isinstance(shape, str):
        return _Layout(shape or "unknown")
    if shape["kind"] == "struct":
        return _Layout("a struct", str(shape["name"]))
    if shape["kind"] == "vector":
        return _Layout(f"vec{shape['length']}<{shape['scalar']}>")
    if shape["kind"] == "matrix":
        return _Layout(f"mat{shape['columns']}x{shape['rows']}<{shape['scalar']}>")
    element = _layout(shape["element"])
    length = "" if shape["length"] == "runtime" else f", {_shown(shape['length'])}"
    return _Layout(f"array<{element.text}{length}> (stride {shape['stride']})", element.struct)


def _shown(value: object) -> str:
    if isinstance(value, list):
        return "x".join(map(_shown, value))
    return "?" if value is None else str(value)
