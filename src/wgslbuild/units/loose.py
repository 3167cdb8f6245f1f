"""Units for WGSL files that are named one by one, as on a command line."""

import os

from wgslbuild.base.diagnostics import InputError
from wgslbuild.db.files import is_within, join
from wgslbuild.db.query import Database
from wgslbuild.project.project import Project
from wgslbuild.units.listing import list_units
from wgslbuild.units.scan import kernel_name
from wgslbuild.units.sources import FileSource, Folder
from wgslbuild.units.unit import Unit


def loose_units(db: Database, project: Project, files: list[str]) -> list[Unit]:
    """Files are named from the working folder.

    One that is a kernel of the project, or was built from one, gets that kernel's settings.
    """
    here = Folder(db.files.display(os.getcwd()), shown="")
    names = {file: _name_in(project, os.path.abspath(file)) for file in files}
    has_settings = any(names.values()) and (project.registry or project.config.kernels)
    listed = {unit.name: unit for unit in list_units(db, project).units} if has_settings else {}
    units = []
    for file, name in names.items():
        unit = Unit(file, "loose", FileSource(here, file), project.chosen)
        if own := listed.get(name or ""):
            unit = own._replace(name=file, origin="loose", source=unit.source, entries=None)
        units.append(unit)
    return units


def unit_to_run(db: Database, project: Project, file: str) -> Unit:
    """The project's kernel that has this source, output or name. Any other file stands alone."""
    path = os.path.abspath(file)
    name, exists = db.files.display(path), db.files.type_of(path)
    is_own = any(is_within(path, f) for f in (project.kernels, project.templates, project.out))
    listed = list_units(db, project).units if is_own or not exists else []
    wanted = _name_in(project, path) if exists else kernel_name(file)
    units = [unit for unit in listed if unit.file == name]
    units = units or [unit for unit in listed if unit.name == wanted]
    if len(units) > 1:
        hint = f"name one of them, such as {units[0].name}"
        raise InputError(f"it has {len(units)} variants", file=name, hint=hint)
    if units:
        return units[0]
    folder = Folder.of(db, os.path.dirname(path))
    dialect = {".wesl": "wesl", ".jinja": "jinja"}.get(os.path.splitext(file)[1].lower(), "wgsl")
    return Unit(name, "loose", FileSource(folder, os.path.basename(path), dialect), project.chosen)


def _name_in(project: Project, path: str) -> str | None:
    for folder in (join(project.out, "wgsl"), project.kernels):
        if is_within(path, folder):
            return kernel_name(os.path.relpath(path, folder).replace(os.sep, "/"))
    return None


def lone_unit(db: Database, project: Project | None, path: str) -> Unit | None:
    """For a file that no unit reads. There is none if it is a template, which needs parameters."""
    if not path.lower().endswith(".wgsl"):
        return None
    folder, name = os.path.split(path)
    source = FileSource(Folder.of(db, folder), name)
    return Unit(name, "loose", source, project.chosen if project else ())
