"""A project's units, or those of one file, without building the rest."""

import contextlib

from wgslbuild.base.diagnostics import TransientError
from wgslbuild.db.files import is_within
from wgslbuild.db.query import Database
from wgslbuild.packages.folder import PackageFolder
from wgslbuild.project.project import Project
from wgslbuild.units.listing import Listing, list_units
from wgslbuild.units.passes import package_units
from wgslbuild.units.shader import expand
from wgslbuild.units.sources import FileSource
from wgslbuild.units.unit import Unit


def select_units(db: Database, project: Project, file: str | None) -> Listing:
    """With a file, only sources that could reach it are expanded to see whether they do."""
    files, listing = db.files, list_units(db, project)
    name = files.display(file or ".")

    def could_read(*folders: str) -> bool:
        return file is None or any(is_within(files.path(name), files.path(f)) for f in folders)

    def reads(unit: Unit) -> bool:
        source = unit.source
        if file is None or unit.file == name:
            return True
        if isinstance(source, FileSource) and source.dialect != "wgsl":
            with contextlib.suppress(TransientError):
                return could_read(source.folder.path) and name in expand.files_read(db, unit)
        return False

    units, diagnostics = list(filter(reads, listing.units)), list(listing.diagnostics)
    for path in listing.packages:
        folder = PackageFolder(db, path, project.templates)
        if could_read(path, project.templates) and (
            file is None or name in package_units.files_read(db, project, folder)
        ):
            package = package_units(db, project, folder)
            units += package.units
            diagnostics += package.diagnostics
    return Listing(units, listing.packages, diagnostics)
