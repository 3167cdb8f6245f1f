"""All of a build's own work on one unit, as one result in the bundle."""

from collections.abc import Sequence
from typing import NamedTuple

from wgslbuild.building.checks.examining import Examined, examine
from wgslbuild.building.outputs.entries import Entry, entries_of
from wgslbuild.building.units.shader import shader_of
from wgslbuild.building.units.unit import Unit
from wgslbuild.inputs.db.query import Database, query


class Prepared(NamedTuple):
    examined: Examined
    entries: dict[str, Entry]
    """By key. A package's shader has none."""


@query
def prepare(db: Database, unit: Unit) -> Prepared:
    return db.bundled(unit.name, unit.key(db), lambda: _prepare(db, unit))


def _prepare(db: Database, unit: Unit) -> Prepared:
    examined = examine(db, unit)
    entries = {}
    if examined.reflection:
        entries = entries_of(shader_of(db, unit)) if unit.is_output else {}
        examined.reflection.forget_facts()
    return Prepared(examined, entries)


def examine_once(db: Database, unit: Unit) -> Examined:
    """Examines a unit for `Checker.start`."""
    return prepare(db, unit).examined


def prepare_units(db: Database, units: Sequence[Unit]) -> None:
    """Prepares these units in a worker."""
    for unit in units:
        prepare(db, unit)
