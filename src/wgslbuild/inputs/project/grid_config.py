"""A kernel's `grid`: how many threads or workgroups it is dispatched with."""

from typing import NamedTuple

from wgslbuild.base.cursor import Cursor, is_whole

_UNITS = ("threads", "workgroups")


class GridConfig(NamedTuple):
    entry: str | None
    """`None` if it is for every entry point that has no grid of its own."""
    unit: str
    axes: tuple[str, ...]
    """An expression for each."""


def read_grids(at: Cursor) -> tuple[GridConfig, ...]:
    """Reads one grid's table, or a list of them."""
    grids: list[GridConfig] = []
    for table in at.one_or_many():
        if type(table.value) is not dict:
            table.check(False, "a table", 'write it as { threads = "len(y)" }')
            continue
        table.is_object(("entry", *_UNITS), what="setting")
        units = [unit for unit in _UNITS if table[unit]]
        if len(units) != 1:
            table.fault("needs exactly one of 'threads' and 'workgroups'")
            continue
        axes, entry = table[units[0]].one_or_many(), table["entry"].text()
        if not 1 <= len(axes) <= 3:
            table[units[0]].fault(f"has {len(axes)} axes, and a grid has one to three")
        for axis in axes:
            is_count = is_whole(axis.value) and axis.value >= 0
            axis.check(is_count or type(axis.value) is str, "an expression or a count")
        if any(grid.entry == entry for grid in grids):
            table.fault("is a second grid for one entry point", "give each its 'entry'")
        grids.append(GridConfig(entry, units[0], tuple(str(axis.value) for axis in axes)))
    return tuple(grids)
