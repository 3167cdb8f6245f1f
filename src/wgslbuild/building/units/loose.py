"""Units for WGSL files that are named one by one, as on a command line."""

import os

from wgslbuild.base.paths import is_wesl
from wgslbuild.building.units.listing import NothingToBuild, UnitListing, list_units
from wgslbuild.building.units.scan import kernel_name
from wgslbuild.building.units.sources import FileSource, IncludeFolder, kernel_source, string_of
from wgslbuild.building.units.strings import strings_of, unchecked_note
from wgslbuild.building.units.unit import Unit
from wgslbuild.inputs.db.files import is_within, join
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.project.project import Project
from wgslbuild.inputs.project.variants import NO_SETTINGS
from wgslbuild.language.dialects.hosts import split_source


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


def host_units(db: Database, project: Project, path: str) -> UnitListing:
    """All of a host file's shaders, as the config has them or else as they stand.

    One that is no whole shader gives a note. Raises `InputError` if the file cannot be read.
    """
    file, config = db.files.display(path), project.config
    try:
        is_configured = config.strings or config.kernels or config.variants
        listing = list_units(db, project) if is_configured else UnitListing([], [], [])
    except NothingToBuild:
        listing = UnitListing([], [], [])
    units = [unit for unit in listing.units if unit.file == file]
    notes = [d for d in listing.diagnostics if d.file == file and d.code == "unchecked"]
    known = {*(string_of(unit.source) for unit in units), *(note.variable for note in notes)}
    folder = IncludeFolder.of(db, os.path.dirname(path))
    settings = NO_SETTINGS._replace(replace=config.replace)
    for name in strings_of(db, file):
        if split_source(name)[1] not in known:
            source = kernel_source(db, project, folder, os.path.basename(name), "wgsl", settings)
            if note := unchecked_note(db, source):
                notes.append(note)
            else:
                units.append(Unit(name, "loose", source, project.chosen))
    return UnitListing(units, [], notes)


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
