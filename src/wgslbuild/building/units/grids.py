"""Each entry point's grid, as the manifest has it."""

from typing import Any, NamedTuple

from wgslbuild.building.units.shader import Shader
from wgslbuild.inputs.db.query import Database, stored_query


class Grids(NamedTuple):
    by_entry: dict[str, dict[str, list[Any]]]
    faults: list[tuple[str, str | None]]
    """What is wrong with the config's `grid`, and a hint."""


def grids_of(shader: Shader) -> Grids:
    return _grids(shader.db, shader) if shader.unit.grids else Grids({}, [])


@stored_query()
def _grids(db: Database, shader: Shader) -> Grids:
    from wgslbuild.building.units.grid_terms import TermWriter
    from wgslbuild.packages.hub.dialect.faults import Fault

    grids = Grids({}, [])
    configured = {grid.entry: grid for grid in shader.unit.grids}
    for entry, facts in shader.entry_facts():
        grid = configured.get(entry) or configured.get(None)
        if grid is None or facts["stage"] != "compute":
            continue
        writer, terms = TermWriter(shader, entry), []
        for axis in grid.axes:
            try:
                terms.append(writer.write(axis))
            except Fault as fault:
                grids.faults.append((f"has '{axis}': {fault.message}", fault.hint))
        if len(terms) == len(grid.axes):
            grids.by_entry[entry] = {grid.unit: terms}
    return grids
