"""Kernels that are strings in host files. Each is named from the project, as `src/app.js#blur`."""

import os

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.units.sources import FileSource
from wgslbuild.inputs.db.query import Database, stored_query
from wgslbuild.inputs.project.globs import literal_glob, matching_files
from wgslbuild.inputs.project.project import Project
from wgslbuild.language.dialects.hosts import host_language


def host_files(db: Database, project: Project, pattern: str, is_source: bool) -> list[str]:
    """Lists the host files that a pattern matches.

    A `source` is tried from the kernels folder first.
    """
    kernels = literal_glob(_from_project(project, project.kernels))
    first = [f"{kernels}/{pattern}"] if is_source else []
    for glob in (*first, pattern, literal_glob(pattern)):
        if paths := matching_files(db, project, glob):
            return [_from_project(project, path) for path in paths if host_language(path)]
    return []


def strings_of(db: Database, file: str) -> list[str]:
    """Lists a file's strings that have an entry point.

    It raises `InputError` if the file cannot be read.
    """
    return [f"{file}#{name}" for name in _string_names(db, file)]


def _from_project(project: Project, path: str) -> str:
    return os.path.relpath(path, project.root).replace(os.sep, "/")


@stored_query()
def _string_names(db: Database, file: str) -> list[str]:
    from wgslbuild.language.dialects.hosts.strings import read_host

    strings = read_host(db.files.text(file), host_language(file) or "").strings
    return [name for name, string in strings.items() if string.entries]


@stored_query()
def unchecked_note(db: Database, source: FileSource) -> Diagnostic | None:
    """Returns a note if a string is no whole shader, even with what the config gives it."""
    from wgslbuild.language.dialects.hosts.strings import read_host
    from wgslbuild.language.dialects.obstacles import Sighting
    from wgslbuild.language.dialects.sightings import string_obstacle

    text, name = db.files.text(source.path(db)), source.joining.string
    string = read_host(text, host_language(source.template) or "").strings[name]
    is_completed = source.dialect != "wgsl" or bool(source.joining.prepend)
    obstacle = string_obstacle(string, dict(source.joining.replace), is_completed)
    return obstacle and Sighting(name, string.line, string.entries, obstacle).note(source.file)
