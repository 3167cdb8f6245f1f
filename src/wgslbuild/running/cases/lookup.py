"""Finds the kernel that `run`, `test` or the fixture is given by name."""

import os

from wgslbuild.base.diagnostics import InputError, WgslbuildError, suggest
from wgslbuild.building.units.listing import list_units
from wgslbuild.building.units.scan import kernel_name
from wgslbuild.building.units.shader import expand
from wgslbuild.building.units.sources import FileSource, IncludeFolder, is_plain
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.named import one_unit


def listed_kernel(workspace: Workspace, name: str) -> Unit:
    """The project's kernel with this name under `out/wgsl/`."""
    listing = list_units(workspace.db, workspace.project)
    units = {unit.name: unit for unit in listing.units}
    if (unit := units.get(kernel_name(name))) is not None:
        text, _, faults = expand(workspace.db, unit)
        if text is not None or faults:
            return unit
    if errors := [fault for fault in listing.diagnostics if fault.severity == "error"]:
        raise WgslbuildError.of(errors)
    raise WgslbuildError(f"the project has no kernel '{name}'", hint=suggest(name, units))


def named_kernel(workspace: Workspace, name: str) -> Unit:
    """A file named from the working folder, or else one of the project's kernels."""
    db = workspace.db
    try:
        unit = one_unit(db, workspace.project, name)
    except InputError as error:
        if db.files.type_of(os.path.abspath(name)):
            raise
        try:
            unit = listed_kernel(workspace, name)
        except WgslbuildError:
            raise error from None
    if not isinstance(source := unit.source, FileSource):
        return unit
    # An accepted finding must name its file in one way, wherever the command is run.
    folder, file = db.files.path(source.folder.path), source.template
    if is_plain(source):
        folder, file = os.path.split(os.path.normpath(os.path.join(folder, file)))
    return unit._replace(source=source._replace(folder=IncludeFolder.of(db, folder), template=file))
