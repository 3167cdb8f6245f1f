"""A project's units, or those of one file, without building the rest."""

import os

from wgslbuild.base.diagnostics import TransientError
from wgslbuild.db.files import is_within
from wgslbuild.db.query import Database
from wgslbuild.packages.folder import PackageFolder
from wgslbuild.project.config import CONFIG_NAME
from wgslbuild.project.project import Project
from wgslbuild.units.listing import Listing, list_units
from wgslbuild.units.passes import package_units
from wgslbuild.units.shader import expand
from wgslbuild.units.sources import FileSource
from wgslbuild.units.unit import Unit


def select_units(db: Database, project: Project, file: str | None) -> Listing:
    listing, reads = candidates(db, project, file), Reads(db, project, file)
    return listing._replace(units=list(filter(reads, listing.units)))


def candidates(db: Database, project: Project, file: str | None) -> Listing:
    """The units that may read a file. `Reads` tells which do, and that takes expanding them."""
    files, listing = db.files, list_units(db, project)
    name, everything = files.display(file or "."), _concerns_all(db, project, file)
    path = files.path(name)

    def could_read(unit: Unit) -> bool:
        source = unit.source
        if isinstance(source, FileSource) and not source.reads_one_file:
            return any(source.joining) or is_within(path, files.path(source.folder.path))
        return unit.file == name

    units = [unit for unit in listing.units if everything or could_read(unit)]
    diagnostics = list(listing.diagnostics)
    for package_path in listing.packages:
        folder = PackageFolder(db, package_path, project.templates)
        if everything or (
            (is_within(path, package_path) or is_within(path, project.templates))
            and name in package_units.files_read(db, project, folder)
        ):
            package = package_units(db, project, folder)
            units += package.units
            diagnostics += package.diagnostics
    return Listing(units, listing.packages, diagnostics)


class Reads:
    """Whether one of a file's `candidates` reads it. One object serves for one run."""

    def __init__(self, db: Database, project: Project, file: str | None) -> None:
        self._db = db
        self._name = db.files.display(file or ".")
        self._everything = _concerns_all(db, project, file)
        self._too_slow: set[str] = set()

    def __call__(self, unit: Unit) -> bool:
        if self._everything or unit.origin == "pass" or unit.file == self._name:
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
