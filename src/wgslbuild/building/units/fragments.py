"""Fragments: files with no entry point, which other files include or import."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.paths import is_wesl
from wgslbuild.building.units.scan import kernel_name
from wgslbuild.building.units.sources import IncludeFolder, kernel_source
from wgslbuild.inputs.db.files import join
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.inputs.project.project import Project
from wgslbuild.inputs.project.variants import NO_SETTINGS
from wgslbuild.language.dialects.detect import included_files, path_segments
from wgslbuild.language.wgsl.entry_points import find_entry_points


class _Outline(NamedTuple):
    has_entry: bool
    includes: frozenset[str]
    segments: frozenset[str]
    """Of WESL's paths."""
    re_exports: bool = False


class Fragments(NamedTuple):
    files: set[str]
    unused: list[str]
    """Those among them that nothing imports. A WESL library may be there for other projects."""


def find_fragments(
    db: Database,
    project: Project,
    candidates: Collection[str],
    sources: Iterable[str],
    prepended: Collection[str],
) -> Fragments:
    """Finds which of `candidates` are fragments. All files are paths under the kernels folder.

    Conditions are not evaluated: a file is used if any variant could use it.
    """

    def outline(file: str) -> _Outline:
        return _outline(db, join(project.kernels, file))

    without_entry = [
        file
        for file in candidates
        if not outline(file).has_entry
        and not (outline(file).re_exports and is_wesl(file) and _links_an_entry(db, project, file))
    ]
    if not without_entry:
        return Fragments(set(), [])
    included = set(prepended)
    segments: set[str] = set()
    waiting = list({*sources, *candidates, *prepended})
    while waiting:
        file = waiting.pop()
        folder = project.folder_of(file)
        names = {posixpath.normpath(folder + name) for name in outline(file).includes}
        waiting += names - included
        included |= names
        segments |= outline(file).segments
    included = set(map(kernel_name, included))
    used = {
        file
        for file in without_entry
        if kernel_name(file) in included
        or kernel_name(file[:-5]) + file[-5:].lower() in included
        or posixpath.splitext(posixpath.basename(file))[0] in segments
        # A package's own module is imported by the package's name.
        or posixpath.basename(file) in ("package.wesl", "lib.wesl")
    }
    unused = [file for file in without_entry if is_wesl(file) and file not in used]
    return Fragments({*used, *unused}, unused)


def _links_an_entry(db: Database, project: Project, file: str) -> bool:
    """Whether a `public import` gives it one, under no flags."""
    top = project.folder_of(file)
    folder = IncludeFolder.of(db, join(project.kernels, top).rstrip(os.sep))
    source = kernel_source(db, project, folder, file[len(top) :], "wesl", NO_SETTINGS)
    try:
        return bool(find_entry_points(source.expand(db, file).text or ""))
    except InputError:  # building the file reports it
        return True


@query
def _outline(db: Database, path: str) -> _Outline:
    try:
        text = db.files.text(path)
    except InputError:  # building the file reports it
        return _Outline(True, frozenset(), frozenset())
    has_entry, re_exports = find_entry_points(text), re.search(r"\bpublic\s+import\b", text)
    return _Outline(bool(has_entry), included_files(text), path_segments(text), bool(re_exports))
