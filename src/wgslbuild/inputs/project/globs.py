"""The files that a pattern from the config matches."""

import os
import re
from collections.abc import Callable

from wgslbuild.base.paths import clean_glob, glob_matcher, is_glob
from wgslbuild.inputs.db.files import is_within, join
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.inputs.project.output_names import DIGEST_FILES, OUT_NAMES
from wgslbuild.inputs.project.ownership import output_test
from wgslbuild.inputs.project.project import Project

_SKIPPED_FOLDERS = ("node_modules", "__pycache__")


def literal_glob(path: str) -> str:
    """A glob that matches only this path."""
    return re.sub(r"[*?\[]", r"[\g<0>]", path)


def name_matcher(pattern: str) -> Callable[[str], bool]:
    """Matches as `glob_matcher` does, but `*.json` also matches `A.JSON`."""
    matches = glob_matcher([pattern])

    def is_match(name: str) -> bool:
        stem, extension = os.path.splitext(name)
        return matches(name) or (not extension.islower() and matches(stem + extension.lower()))

    return is_match


@query
def matching_files(db: Database, project: Project, pattern: str) -> list[str]:
    """Lists the absolute paths that match.

    A wildcard skips what a build wrote, caches and `node_modules`.
    """
    files, parts = db.files, clean_glob(pattern).split("/")
    fixed = next((i for i, part in enumerate(parts) if is_glob(part)), len(parts))
    top, rest = project.path("/".join(parts[:fixed])), parts[fixed:]
    if not rest:
        return [top] if files.type_of(top) == "file" else []
    matches = name_matcher("/".join(rest))
    any_depth = any("**" in part for part in rest)
    # A folder that the user chose, such as `public/`, may hold their files too. `out/` is ours.
    skipped = {files.real_path(project.cache)}
    if files.display(project.out) == "out":
        skipped.add(files.real_path(project.out))

    def enter(relative: str) -> bool:
        folder = join(top, relative)
        if not any_depth and relative.count("/") >= len(rest) - 1:
            return False
        name = os.path.basename(folder)
        return name not in _SKIPPED_FOLDERS and files.real_path(folder) not in skipped

    paths = (join(top, relative) for relative in files.walk(top, enter) if matches(relative))
    return _without_outputs(db, project, {path: files.real_path(path) for path in paths})


def _without_outputs(db: Database, project: Project, real_paths: dict[str, str]) -> list[str]:
    files = db.files
    tables = {join(files.real_path(project.digests), name) for name in DIGEST_FILES}
    # Reading the list of outputs makes a first build's trace stale, so only do it if it matters.
    tops = (files.real_path(join(project.out, name)) for name in OUT_NAMES)
    places = {files.real_path(project.out), *tops}
    is_near = any(is_within(real, place) for real in real_paths.values() for place in places)
    is_output = output_test(files, project.out) if is_near else lambda _: False
    return [path for path, real in real_paths.items() if not (real in tables or is_output(real))]
