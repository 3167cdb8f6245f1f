"""The units that a command's arguments name: WGSL files, templates, includes and variants."""

import os
from collections.abc import Sequence
from dataclasses import replace

from wgslbuild.base.diagnostics import (
    ConfigError,
    Diagnostic,
    InputError,
    Suggester,
    UnavailableError,
    WgslbuildError,
    with_ellipsis,
)
from wgslbuild.base.paths import is_wesl
from wgslbuild.building.units.listing import UnitListing, list_units
from wgslbuild.building.units.loose import host_units, loose_units
from wgslbuild.building.units.scan import output_name
from wgslbuild.building.units.sources import is_plain, string_of
from wgslbuild.building.units.unchecked import Unchecked, nothing_checked, unchecked_in
from wgslbuild.building.units.unit import Unit
from wgslbuild.inputs.db.files import is_within
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.project.config import CONFIG_NAME
from wgslbuild.inputs.project.project import Project
from wgslbuild.language.dialects.hosts import names_strings, split_source

_NO_STRINGS = "the file has no string with a WGSL entry point"
_MOST_NAMES = 8


def named_units(
    db: Database, project: Project, names: Sequence[str]
) -> tuple[list[Unit], list[Diagnostic]]:
    """Files are named from the working folder. A template or an include gives all its variants."""
    paths = [os.path.abspath(name) for name in names]
    if all(db.files.type_of(path) and not is_within(path, project.out) for path in paths):
        # No generator has a part in these files, and running one would write to the cache.
        project = replace(project, run_project_code=False)
    units: dict[Unit, None] = {}
    faults: list[Diagnostic] = []
    plain: set[str] | None = None
    for name, loose in zip(dict.fromkeys(names), loose_units(db, project, [*names]), strict=True):
        path, named = os.path.abspath(name), []
        try:
            if names_strings(name):
                units.update(dict.fromkeys(_strings(db, project, name, faults)))
                continue
            if not db.files.type_of(path):
                named = [find_variant(db, project, name)]
            elif (
                is_wesl(name)
                or is_within(path, project.kernels)
                or is_within(path, project.templates)
            ):
                plain = _plain_files(db, project) if plain is None else plain
                if db.files.display(path) not in plain:
                    named = _readers(db, project, path, faults)
            if not named and name.lower().endswith((".jinja", ".j2")):
                hint = (
                    f"give it a [kernel.NAME] table in {CONFIG_NAME}, or name its project with -C"
                )
                raise InputError("no variant uses this template", file=name, hint=hint)
        except InputError as error:
            faults += error.diagnostics
        else:
            units.update(dict.fromkeys(named or [loose]))
    return list(units), faults


def unchecked_strings(
    db: Database, project: Project, names: Sequence[str], named: UnitListing
) -> tuple[list[Unchecked], list[Diagnostic]]:
    """The named host files' shaders that have no unit, and errors if nothing was checked."""
    unchecked: list[Unchecked] = []
    errors = []
    seen = {*(unit.file for unit in named.units), *(fault.file for fault in named.diagnostics)}
    for name in filter(names_strings, dict.fromkeys(names)):
        path, wanted = split_source(name)
        file = db.files.display(os.path.abspath(path))
        found = unchecked_in(db, project, [file], named)
        unchecked += (item for item in found if wanted in ("", item.note.variable))
        if not (found or seen & {file, path}):
            errors += InputError(_NO_STRINGS, file=name).diagnostics
    if unchecked and not named.units:
        errors.append(nothing_checked(UnavailableError.default_code))
    return unchecked, errors


def one_unit(db: Database, project: Project, name: str) -> Unit:
    """Finds the unit for a command that shows one shader."""
    units, faults = named_units(db, project, [name])
    if errors := [fault for fault in faults if fault.severity == "error"]:
        raise InputError.of(errors)
    if not units:
        unchecked = [replace(note, severity="error") for note in faults]
        raise InputError.of(unchecked) if unchecked else InputError(_NO_STRINGS, file=name)
    if len(units) > 1:
        hint = f"name one of them: {_some_names(units)}"
        raise InputError(f"this file has {len(units)} variants", file=name, hint=hint)
    return units[0]


def variants_hint(db: Database, project: Project, path: str) -> str | None:
    """Returns a hint for a template rendered with no values, if its variants give it some."""
    name = db.files.display(path)
    try:
        units = [
            unit for unit in list_units(db, project).units if unit.file == name and unit.params
        ]
    except WgslbuildError:
        return None
    return f"give its values, or name a variant: {_some_names(units)}" if units else None


def _some_names(units: list[Unit]) -> str:
    return ", ".join(with_ellipsis([unit.name for unit in units], _MOST_NAMES))


def find_variant(db: Database, project: Project, name: str) -> Unit:
    """Finds a variant by its path under `out/wgsl/`, or a package's shader by its name."""
    from wgslbuild.building.workspace.selection import select_units

    try:
        listing = select_units(db, project, None) if "@" in name else list_units(db, project)
    except WgslbuildError as error:
        if any(fault.file for fault in error.diagnostics):
            raise
        raise InputError("no such file", file=name) from None
    variants = {
        unit.name: unit
        for unit in listing.units
        if unit.origin != "file" or not is_plain(unit.source)
    }
    wanted = name.replace("\\", "/")
    wanted = output_name(wanted) if names_strings(wanted) else wanted
    if unit := variants.get(wanted) or variants.get(f"{wanted}.wgsl"):
        return unit
    problem = "no such file or variant" if variants else "no such file"
    hint = Suggester(variants).hint(wanted)
    if project.config.generators and not project.run_project_code:
        hint = hint or "this command runs no generator: build, then name the file under out/wgsl/"
    raise InputError(problem, file=name, hint=hint)


def _strings(db: Database, project: Project, name: str, notes: list[Diagnostic]) -> list[Unit]:
    """Returns a host file's strings, or just the one that `app.js#blur` names.

    It adds the rest to `notes`.
    """
    file, wanted = split_source(name)
    units, _, held = host_units(db, project, os.path.abspath(file))
    known = {*(string_of(unit.source) for unit in units), *(note.variable or "" for note in held)}
    if wanted and wanted not in known:
        hint = Suggester(known).hint(wanted)
        raise InputError(f"the file has no shader string named '{wanted}'", file=file, hint=hint)
    notes += (note for note in held if wanted in ("", note.variable))
    return [unit for unit in units if wanted in ("", string_of(unit.source))]


def _plain_files(db: Database, project: Project) -> set[str]:
    try:
        return {unit.file for unit in list_units(db, project).units if is_plain(unit.source)}
    except ConfigError:  # `_readers` deals with it
        return set()


def _readers(db: Database, project: Project, path: str, faults: list[Diagnostic]) -> list[Unit]:
    """Lists the units that read a file, and adds to `faults` those of any package that reads it."""
    from wgslbuild.building.workspace.selection import select_units

    try:
        units, _, diagnostics = select_units(db, project, path)
    except ConfigError as error:
        if any(fault.file for fault in error.diagnostics):
            raise
        return []  # there is nothing to build
    of_others = set(list_units(db, project).diagnostics)
    faults += (fault for fault in diagnostics if fault not in of_others)
    return units
