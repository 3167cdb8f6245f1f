"""The ways in which a change of an entry point's interface breaks host code."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from wgslbuild.building.outputs.interface import interface_digest, interface_of
from wgslbuild.webgpu.device import DEFAULT_LIMITS


class _ComparedLayout(NamedTuple):
    """A type's memory layout, and the struct that it is or contains."""

    text: str
    struct: str | None = None


class _ComparedStruct(NamedTuple):
    size: int | None
    members: dict[str, tuple[int | None, _ComparedLayout]]
    """The offset and layout of each."""


class _ComparedBinding(NamedTuple):
    name: str
    kind: str
    layout: _ComparedLayout


class Comparable:
    """An entry's interface, by the names that messages use.

    Raises `LookupError`, `TypeError`, `ValueError` or `AttributeError` on a malformed entry.
    """

    def __init__(self, entry: Mapping[str, Any]) -> None:
        interface = interface_of(entry)
        self.is_known = interface.is_known
        # Not the manifest's own, which older releases lack.
        self.digest = interface_digest(entry)
        self.plain = {
            "the stage": interface.stage,
            "the workgroup size": interface.workgroup_size,
            "the size of the immediate data": interface.immediate_bytes,
        }
        self.sizes = {
            json.dumps(constants, sort_keys=True): size for constants, size in interface.pipelines
        }
        self.bindings = {
            f"@group({group}) @binding({binding})": _ComparedBinding(
                name, kind, _layout(json.dumps(layout, sort_keys=True) if layout else shape)
            )
            for group, binding, name, kind, shape, layout in interface.bindings
        }
        self.structs = {
            name: _ComparedStruct(
                size, {field: (at, _layout(shape)) for field, at, shape in members}
            )
            for name, (size, members) in interface.structs.items()
        }
        self.overrides = {override[0]: override[1:] for override in interface.overrides}
        self.features = set(map(str, interface.features))
        listed = interface.language_features
        self.language_features = None if listed is None else set(map(str, listed))
        self.limits = {name: int(need) for name, need in interface.limits.items()}
        self.params = {
            name: json.dumps(v, ensure_ascii=False) for name, v in entry.get("params", {}).items()
        }
        self.grid = " ".join(
            f"{unit} = [{', '.join(map(_spelt, terms))}]"
            for unit, terms in entry.get("grid", {}).items()
        )


def breaks(old: Comparable, new: Comparable) -> list[str]:
    """Why host code written for `old` may fail with `new`. Needing less breaks nothing."""
    if old.digest == new.digest:
        return []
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
    if old.grid and not new.grid:
        reasons.append(f"it no longer has the grid {old.grid}, so the host must give one")
    elif old.grid and old.grid != new.grid:
        change = f"the grid changed from {old.grid} to {new.grid}"
        reasons.append(f"{change}, which breaks a host that gives its own")
    reasons += _binding_breaks(old, new)
    reasons += _override_breaks(old, new)
    reasons += (f"it now needs the feature {name}" for name in sorted(new.features - old.features))
    if old.language_features is not None and new.language_features:
        added = sorted(new.language_features - old.language_features)
        reasons += (f"it now needs the language feature {name}" for name in added)
    reasons += (
        f"it now needs {name} = {need}, up from {before}"
        for name, need in new.limits.items()
        if need > (before := old.limits.get(name, DEFAULT_LIMITS.get(name, 0)))
    )
    return reasons


def setting_changes(old: Comparable, new: Comparable) -> Iterator[str]:
    """Yields config changes that need not break a host, but that it may have copied by hand."""
    for name in sorted(old.params | new.params):
        if (was := old.params.get(name, "unset")) != (now := new.params.get(name, "unset")):
            yield f"the parameter {name} changed from {was} to {now}"
    if new.grid and not old.grid:
        yield f"it now has the grid {new.grid}"


def _binding_breaks(old: Comparable, new: Comparable) -> Iterator[str]:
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
    before: _ComparedLayout,
    after: _ComparedLayout,
    old: Comparable,
    new: Comparable,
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


def _override_breaks(old: Comparable, new: Comparable) -> Iterator[str]:
    for name, (kind, number, _) in old.overrides.items():
        if name not in new.overrides:
            yield f"the override {name} is no longer used"
        elif (kind, number) != new.overrides[name][:2]:
            yield f"the override {name} has another type or @id"
    for name, (_, _, required) in new.overrides.items():
        if required and not (name in old.overrides and old.overrides[name][2]):
            yield f"the override {name} now needs a value"


def _layout(shape: Any) -> _ComparedLayout:
    if shape is None or isinstance(shape, str):
        return _ComparedLayout(shape or "unknown")
    if shape["kind"] == "struct":
        return _ComparedLayout("a struct", str(shape["name"]))
    if shape["kind"] == "vector":
        return _ComparedLayout(f"vec{shape['length']}<{shape['scalar']}>")
    if shape["kind"] == "matrix":
        return _ComparedLayout(f"mat{shape['columns']}x{shape['rows']}<{shape['scalar']}>")
    element = _layout(shape["element"])
    length = "" if shape["length"] == "runtime" else f", {_shown(shape['length'])}"
    return _ComparedLayout(
        f"array<{element.text}{length}> (stride {shape['stride']})", element.struct
    )


def _spelt(term: Any, is_operand: bool = False) -> str:
    """A term of a grid, as an expression."""
    if not isinstance(term, list):
        return str(term)
    kind, *rest = term
    if kind in ("len", "read", "override"):
        return str(rest[0])
    if kind.isalpha():
        return f"{kind}({', '.join(map(_spelt, rest))})"
    text = f" {kind} ".join(_spelt(operand, is_operand=True) for operand in rest)
    return f"({text})" if is_operand else text


def _shown(value: object) -> str:
    if isinstance(value, list):
        return "x".join(map(_shown, value))
    return "?" if value is None else str(value)
