"""Units for WGSL files that are named one by one, as on a command line."""

import os

from wgslbuild.base.paths import is_wesl
from wgslbuild.building.units.listing import list_units
from wgslbuild.building.units.scan import kernel_name
from wgslbuild.building.units.sources import FileSource, IncludeFolder, kernel_source
from wgslbuild.building.units.unit import Unit
from wgslbuild.inputs.db.files import is_within, join
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.project.project import Project
from wgslbuild.inputs.project.variants import NO_SETTINGS


def loose_units(db: Database, project: Project, files: list[str]) -> list[Unit]:
    """Files are named from the working folder.

    One that is a kernel of the project, or was built from one, gets that kernel's settings.
    """
    here = IncludeFolder(db.files.display(os.getcwd()), shown="")
    names = {file: _name_in(project, os.path.abspath(file)) for file in files}
    config = project.config
    has_settings = any(names.values()) and (project.registry or config.kernels or config.variants)
    listed = {unit.name: unit for unit in list_units(db, project).units} if has_settings else {}
    units = []
    for file, name in names.items():
        source = _wesl_source(db, project, file) if is_wesl(file) else FileSource(here, file)
        unit = Unit(file, "loose", source, project.chosen)
        if own := listed.get(name or ""):
            unit = own._replace(name=file, origin="loose", source=unit.source, entries=None)
        units.append(unit)
    return units


def _wesl_source(db: Database, project: Project, file: str) -> FileSource:
    """Outside the project's kernels, the file's own folder is `package`."""
    name = os.path.basename(file)
    folder = IncludeFolder(
        db.files.display(os.path.dirname(os.path.abspath(file))), file[: -len(name)]
    )
    return kernel_source(db, project, folder, name, "wesl", NO_SETTINGS)


def _name_in(project: Project, path: str) -> str | None:
    for folder in (join(project.out, "wgsl"), project.kernels):
        if is_within(path, folder):
            return kernel_name(os.path.relpath(path, folder).replace(os.sep, "/"))
    return None


def lone_unit(db: Database, project: Project | None, path: str) -> Unit | None:
    """A unit for a file that no other reads. `None` for a template, which needs parameters."""
    folder, name = os.path.split(path)
    source = FileSource(IncludeFolder.of(db, folder), name)
    if project and is_wesl(path):
        if inside := is_within(path, project.kernels) and _name_in(project, path):
            top = project.folder_of(inside)
            folder, name = os.path.normpath(join(project.kernels, top)), inside[len(top) :]
        source = kernel_source(db, project, IncludeFolder.of(db, folder), name, "wesl", NO_SETTINGS)
    elif not path.lower().endswith(".wgsl"):
        return None
    return Unit(name, "loose", source, project.chosen if project else ())
