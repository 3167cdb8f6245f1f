"""The simulator's counts by line of the source, with a note on each that wastes much."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from wgslbuild.base.diagnostics import plural
from wgslbuild.building.units.shader import Shader
from wgslbuild.running.sim.findings import Finding, Site
from wgslbuild.running.testing.findings import place_finding
from wgslbuild.running.testing.summary import Run

_AMOUNTS = ("times", "needed", "spent", "cycles", "wasted")
_MOST_NOTES = 5
_SMALLEST_NOTED_SHARE = 0.05
_HINTS = {
    "storage": "let neighbouring invocations access neighbouring elements",
    "workgroup": "pad each row by one element, or let neighbours access neighbouring words",
    "private": "make it smaller, or index it only with constants",
    "lanes": "give the invocations of a subgroup the same work",
    "workgroup-size": "make the workgroup's size a multiple of 32",
}

_Row = dict[str, Any]


def report(counts: Sequence[_Row], shaders: Sequence[Shader], run: Run) -> None:
    """Accesses go into `counters`, and the other rows into `costs`."""
    rows: dict[object, _Row] = {}
    for count in counts:
        shader = shaders[count["module"]]
        finding = Finding("counters", "warning", "", Site(shader.text, *count["span"]))
        at = place_finding(finding, [shader])
        key = at.file, at.line, at.column, count["kind"], count["variable"], count["access"]
        row = rows.setdefault(key, count | dict.fromkeys(_AMOUNTS, 0) | {"at": at})
        row |= {name: row[name] + count[name] for name in _AMOUNTS}
    total = sum(row["cycles"] for row in rows.values()) or 1
    ranked = sorted(rows.values(), key=lambda row: -row["cycles"])
    run.details["counters"] = [_public(row, total) for row in ranked if row["access"]]
    run.details["costs"] = [_public(row, total) for row in ranked if not row["access"]]
    wasteful = [row for row in ranked if _is_wasteful(row, total)]
    for row in sorted(wasteful, key=lambda row: -row["wasted"])[:_MOST_NOTES]:
        message = f"{_describe(row)}; this wastes {row['wasted'] / total:.0%} of the modelled cost"
        changes = {"message": message, "hint": _HINTS[row["kind"]], "variable": row["variable"]}
        run.diagnostics.append(replace(row["at"], severity="note", occurrences=None, **changes))


def _is_wasteful(row: _Row, total: float) -> bool:
    # These two also leave room for fewer invocations at once, which the model leaves out.
    always = row["kind"] in ("private", "workgroup-size")
    matters = always or row["wasted"] >= _SMALLEST_NOTED_SHARE * total
    return bool(matters and 2 * row["needed"] < row["spent"])


def _public(row: _Row, total: float) -> _Row:
    at, kind = row["at"], row["kind"]
    shown = {"file": at.file, "line": at.line, "column": at.column, "kind": kind}
    shown |= {name: row[name] for name in ("variable", "access") if row[name]}
    if row["needed"]:
        shown["efficiency"] = row["needed"] / row["spent"]
    if kind == "storage":
        shown |= {"bytesUsed": row["needed"], "bytesMoved": row["spent"]}
    shown |= {"times": row["times"], "cycles": row["cycles"], "share": row["cycles"] / total}
    return shown | {"summary": _describe(row), "source": at.excerpt}


def _describe(row: _Row) -> str:
    kind, name, needed, spent = row["kind"], row["variable"], row["needed"], row["spent"]
    if kind == "storage":
        return f"a {row['access']} of `{name}` uses {needed:,} of the {spent:,} bytes that it moves"
    if kind == "workgroup":
        conflict = f"{spent / needed:.3g}-way" if spent > needed else "no"
        return f"a {row['access']} of `{name}` has {conflict} bank conflicts"
    if kind == "private":
        return f"`{name}` is large and indexed at run time, so it may not stay in registers"
    if kind == "barrier":
        return f"workgroups wait at this barrier {plural(row['times'], 'time')}"
    idle = f"{1 - needed / spent:.0%} of the lanes"
    return (
        f"the workgroup's size leaves {idle} empty"
        if kind != "lanes"
        else f"this runs with {idle} idle"
    )
