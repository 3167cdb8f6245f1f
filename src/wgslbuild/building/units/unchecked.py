"""The shaders in a project's folder that no unit covers."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.building.units.listing import UnitListing, list_units
from wgslbuild.building.units.scan import is_listed, scan_kernels
from wgslbuild.building.units.sources import string_of
from wgslbuild.inputs.db.files import is_within, join
from wgslbuild.inputs.db.lookout import Lookout, rough_text
from wgslbuild.inputs.db.query import Database, query, stored_query
from wgslbuild.inputs.db.trace import FILE, MARKER, SEARCH
from wgslbuild.inputs.project.config import NOT_OWN
from wgslbuild.inputs.project.globs import matching_files
from wgslbuild.inputs.project.options import Options
from wgslbuild.inputs.project.output_names import DIGEST_FILES, OUT_NAMES
from wgslbuild.inputs.project.project import Project
from wgslbuild.language.dialects.hosts import host_language
from wgslbuild.language.dialects.obstacles import (
    UNLISTED_FILE,
    UNLISTED_STRING,
    Obstacle,
    Sighting,
    is_bundle,
)


class Unchecked(NamedTuple):
    note: Diagnostic
    entries: int


def unchecked_in_project(
    db: Database, project: Project, options: Options, listing: UnitListing
) -> list[Unchecked]:
    """Call it once the units are expanded."""
    left = _files_left_over(db, project, options, listing)
    read = _used_files(db, project) if left else set()
    unread = [name for name in left if name not in read]
    return unchecked_in(db, project, unread, listing, project.config.ignore)


def _files_left_over(
    db: Database, project: Project, options: Options, listing: UnitListing
) -> list[str]:
    """Lists the files with a shader that are no unit's own, and are not under `ignore`."""
    config = project.config
    names = set(_suspects(db, project, options))
    names.update(
        note.file for note in listing.diagnostics if note.code == "unchecked" and note.file
    )
    if config.unchecked or project.registry:
        names.update(_kernel_files(db, project))
    names -= {unit.file for unit in listing.units if not string_of(unit.source)}
    packages = tuple(f"{db.files.display(folder)}/" for folder in listing.packages)
    return [
        name
        for name in sorted(names)
        if not (name.startswith(packages) or is_listed(project, config.ignore, name))
        if _sightings(db, name)
    ]


def look_ahead(db: Database, project: Project, options: Options) -> None:
    """Does the slow part of `unchecked_in_project`, which needs no units: reading host code."""
    for name in _suspects(db, project, options):
        if host_language(name) and not is_listed(project, project.config.ignore, name):
            _sightings(db, name)


def unchecked_in(
    db: Database,
    project: Project,
    files: Iterable[str],
    listing: UnitListing,
    ignore: tuple[str, ...] = (),
) -> list[Unchecked]:
    built = {(unit.file, string_of(unit.source)) for unit in listing.units}
    # The listing's notes know what the config has filled in.
    held = {(d.file, d.variable): d for d in listing.diagnostics if d.code == "unchecked"}
    unchecked = []
    for file in files:
        for seen in _sightings(db, file):
            name = f"{file}#{seen.string}" if seen.string else file
            if note := held.get((file, seen.string)):
                unchecked.append(Unchecked(note, seen.entries))
            elif not ((file, seen.string) in built or is_listed(project, ignore, name)):
                note = seen._replace(obstacle=_obstacle(db, project, file, seen)).note(file)
                unchecked.append(Unchecked(note, seen.entries))
    return unchecked


def nothing_checked(code: str) -> Diagnostic:
    """A run that passed over every shader must not look like one that passed."""
    message = "nothing was checked: no shader here can be built as it stands"
    return Diagnostic("error", code, message, hint="-v lists them all, each with its next step")


@query
def _kernel_files(db: Database, project: Project) -> list[str]:
    found = scan_kernels(project, db.files, with_unchecked=True).files.values()
    return [db.files.display(join(project.kernels, file)) for file in found]


def _suspects(db: Database, project: Project, options: Options) -> tuple[str, ...]:
    # With `--kernels`, the folder that the command runs in may have nothing to do with them.
    if "kernels" in options.paths:
        return ()
    display, cache = db.files.display, db.store.cache
    folders = [project.cache, *(join(project.out, name) for name in OUT_NAMES)]
    skipped = [f"{display(folder)}/" for folder in folders]
    skipped += (display(join(project.digests, name)) for name in DIGEST_FILES)
    lookout = Lookout(db.files.disk, project.root, NOT_OWN, tuple(skipped))
    key = lookout.key(display(cache.folder) if cache.folder else "")
    if cache.folder and not cache.is_new:
        _search_thoroughly(db, key)
    found: tuple[str, ...] = db.files.depend_on(SEARCH, key)
    return found


@query
def _search_thoroughly(db: Database, key: str) -> None:
    """Searches the whole project. This query depends on nothing, so a watcher runs it only once."""
    db.files.trace.search(key, thorough=True)


def _used_files(db: Database, project: Project) -> set[str]:
    """Returns the files that shaders include, and those that generators make shaders from."""
    # Listing the units reads some files that it then leaves out.
    read = db.files.trace.seen[FILE].keys() - list_units.files_read(db, project)
    for generator in project.config.generators:
        read.update(os.path.normpath(word).replace(os.sep, "/") for word in generator.command)
        for pattern in generator.inputs:
            read.update(map(db.files.display, matching_files(db, project, pattern)))
    return read


@stored_query()
def _sightings(db: Database, file: str) -> list[Sighting]:
    from wgslbuild.language.dialects.sightings import shaders_in

    return shaders_in(file, _text(db, file))


def _text(db: Database, file: str) -> str:
    try:
        return rough_text(db.files.depend_on(MARKER, file) or b"")
    except InputError:
        return ""


def _obstacle(db: Database, project: Project, file: str, seen: Sighting) -> Obstacle:
    """Where the shader itself shows none, the config says why it is not built."""
    path, name = project.path(file), f"{file}#{seen.string}" if seen.string else file
    if is_within(path, project.templates) and not host_language(file):
        return Obstacle("no variant uses this template", "name it as a [kernel.NAME]'s 'template'")
    is_unlisted = seen.obstacle in (UNLISTED_FILE, UNLISTED_STRING)
    if is_listed(project, project.config.unchecked, name):
        hint = "give it what its host does, with 'params', 'prepend' or 'replace'"
        listed = Obstacle("the config lists it under 'unchecked'", hint)
        obstacle = listed if is_unlisted else seen.obstacle
        return obstacle._replace(hint=f"{obstacle.hint}; then take it out of 'unchecked'")
    if seen.string and not is_unlisted and not is_bundle(file):
        return seen.obstacle._replace(hint=f"{UNLISTED_STRING.hint}, and {seen.obstacle.hint}")
    if is_unlisted and project.registry and not seen.string and is_within(path, project.kernels):
        return Obstacle("the registry does not name it", "add it there, or list it under 'ignore'")
    return seen.obstacle
