"""Whether a fragment entry can follow the vertex entry that it is used with.

https://www.w3.org/TR/webgpu/#abstract-opdef-validating-inter-stage-interfaces
"""

from collections.abc import Iterator
from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.units.shader import Shader
from wgslbuild.language.wgsl.facts import EntryFacts, StageValue

_IF_UNPAIRED = "or, if they are not used together, list the pairs in the kernel's 'stages'"


class Mismatch(NamedTuple):
    reason: str
    line: int
    """In the fragment entry's interface."""
    vertex_line: int


def check_stages(shader: Shader) -> Iterator[Diagnostic]:
    if not shader.facts:
        return
    facts, configured = shader.facts["entries"], shader.unit.stages
    for vertex, fragment in _evident_pairs(shader) if configured is None else configured:
        stages = [facts[name]["stage"] for name in (vertex, fragment) if name in facts]
        if stages != ["vertex", "fragment"]:
            continue  # `check_entry_points` reports it
        for reason, line, vertex_line in mismatches(facts[vertex], facts[fragment]):
            yield shader.diagnostic(
                "warning",
                "stage-interface",
                f"'{fragment}' cannot follow '{vertex}': {reason}",
                line,
                entry=fragment,
                hint="make the two agree" + ("" if configured else f", {_IF_UNPAIRED}"),
            ).with_related("the vertex entry's side is here", shader.span(vertex_line))


def _evident_pairs(shader: Shader) -> list[tuple[str, str]]:
    """Each fragment entry with the only vertex entry, leaving aside those for depth alone."""
    entries = dict(shader.entry_facts())
    vertices = [name for name, entry in entries.items() if entry["stage"] == "vertex"]
    fragments = [name for name, entry in entries.items() if entry["stage"] == "fragment"]
    if len(vertices) > 1:
        vertices = [name for name in vertices if _has_locations(entries[name]["outputs"])]
        fragments = [name for name in fragments if _has_locations(entries[name]["inputs"])]
    return [(vertices[0], name) for name in fragments] if len(vertices) == 1 else []


def _has_locations(values: list[StageValue]) -> bool:
    return any("location" in value for value in values)


def mismatches(vertex: EntryFacts, fragment: EntryFacts) -> Iterator[Mismatch]:
    written = {value["location"]: value for value in vertex["outputs"] if "location" in value}
    for read in fragment["inputs"]:
        if (location := read.get("location")) is None:
            continue
        place = f"location {location} ('{read['name']}')"
        if (given := written.get(location)) is None:
            if None not in written:
                yield Mismatch(f"{place} is never written", read["line"], vertex["line"])
        elif given["type"] != read["type"]:
            reason = f"{place} is read as {read['type']}, and written as {given['type']}"
            yield Mismatch(reason, read["line"], given["line"])
        elif _interpolate(given) != _interpolate(read):
            reason = (
                f"{place} is read with {_interpolate(read)}, and written with {_interpolate(given)}"
            )
            yield Mismatch(reason, read["line"], given["line"])

    # Both stages share one pipeline layout.
    slots = {(binding["group"], binding["binding"]): binding for binding in vertex["bindings"]}
    for own in fragment["bindings"]:
        slot = own["group"], own["binding"]
        if None not in slot and (other := slots.get(slot)) and other["type"] != own["type"]:
            reason = (
                f"@group({slot[0]}) @binding({slot[1]}) is both '{own['name']}' ({own['type']}) "
                f"and '{other['name']}' ({other['type']})"
            )
            yield Mismatch(reason, own["line"], other["line"])


def _interpolate(value: StageValue) -> str:
    return f"@interpolate({value['interpolation']}, {value['sampling']})"
