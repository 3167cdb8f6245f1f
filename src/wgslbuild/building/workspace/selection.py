"""A project's units, or those of one file, without building the rest."""

import contextlib
import os

from wgslbuild.base.diagnostics import InputError, TransientError
from wgslbuild.building.units.listing import UnitListing, list_units
from wgslbuild.building.units.passes import PassSource, package_units
from wgslbuild.building.units.shader import expand
from wgslbuild.building.units.sources import FileSource
from wgslbuild.building.units.unit import Unit
from wgslbuild.inputs.db.files import is_within
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.inputs.project.config import CONFIG_NAME
from wgslbuild.inputs.project.project import Project
from wgslbuild.packages.folder import PackageFolder


def select_units(db: Database, project: Project, file: str | None) -> UnitListing:
    listing, reads = candidates(db, project, file), Reads(db, project, file)
    return listing._replace(units=list(filter(reads, listing.units)))


def candidates(db: Database, project: Project, file: str | None) -> UnitListing:
    """The units that may read a file. `Reads` tells which do, and that takes expanding them."""
    files, listing = db.files, list_units(db, project)
    name, everything = files.display(file or "."), _concerns_all(db, project, file)
    path = files.path(name)

    units = list(listing.units)
    if not everything:
        by_file, by_folder = _positions(db, project)
        positions = list(by_file.get(name, ()))
        for top, inside in by_folder.items():
            positions += inside if top is None or is_within(path, files.path(top)) else ()
        units = [units[position] for position in sorted(positions)]
    diagnostics = list(listing.diagnostics)
    for package_path in listing.packages:
        folder = PackageFolder(db, package_path, project.templates)
        # Planning takes seconds, so a package is first asked whether it names a shared file.
        could_read = is_within(path, package_path) or (
            is_within(path, project.templates) and name in _read_package.files_read(db, folder)
        )
        if everything or (could_read and name in package_units.files_read(db, project, folder)):
            package = package_units(db, project, folder)
            units += package.units
            diagnostics += package.diagnostics
    return UnitListing(units, listing.packages, diagnostics)


@query
def _positions(
    db: Database, project: Project
) -> tuple[dict[str, list[int]], dict[str | None, list[int]]]:
    """Indexes the units by the one file that they read, or by the folder that they read from.

    Those under `None` may read from anywhere.
    """
    by_file: dict[str, list[int]] = {}
    by_folder: dict[str | None, list[int]] = {}
    for position, unit in enumerate(list_units(db, project).units):
        source = unit.source
        if isinstance(source, FileSource) and not source.reads_one_file:
            folder = None if any(source.joining) else source.folder.path
            by_folder.setdefault(folder, []).append(position)
        else:
            by_file.setdefault(unit.file, []).append(position)
    return by_file, by_folder


@query
def _read_package(db: Database, folder: PackageFolder) -> None:
    """Reads a package only to learn which files that takes, as `_read_template` does."""
    from wgslbuild.packages.package import open_package

    for variant in open_package(db, folder).manifest.variants:
        for template in variant.shaders():
            _read_template(db, folder, template)


@query
def _read_template(db: Database, folder: PackageFolder, template: str) -> None:
    with contextlib.suppress(InputError):
        folder.source(template)


class Reads:
    """Whether one of a file's `candidates` reads it. One object serves for one run."""

    def __init__(self, db: Database, project: Project, file: str | None) -> None:
        self._db = db
        self._name = db.files.display(file or ".")
        self._everything = _concerns_all(db, project, file)
        self._too_slow: set[str] = set()

    def __call__(self, unit: Unit) -> bool:
        if self._everything or unit.file == self._name:
            return True
        if isinstance(unit.source, PassSource) and not self._name.lower().endswith(".json"):
            folder, templates = unit.source.folder, {use.template for use in unit.uses}
            read = (_read_template.files_read(self._db, folder, name) for name in templates)
            return any(self._name in names for names in read)
        if unit.origin == "pass":
            return True
        if unit.file in self._too_slow:  # each of its variants would take as long to fail
            return False
        try:
            expand(self._db, unit)
        except TransientError:
            self._too_slow.add(unit.file)
        return self._name in expand.files_read(self._db, unit)


def _concerns_all(db: Database, project: Project, file: str | None) -> bool:
    """The config, the registry and lists of variants decide what the units are."""
    if file is None:
        return True
    name = db.files.display(file)
    is_json = os.path.splitext(name)[1].lower() == ".json"
    return name == CONFIG_NAME or (is_json and name in list_units.files_read(db, project))
