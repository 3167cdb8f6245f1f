"""The files that a pattern from the config matches."""

import os
from collections.abc import Callable

from wgslbuild.base.paths import clean_glob, glob_matcher, is_glob
from wgslbuild.inputs.db.files import join
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.inputs.project.output_names import DIGEST_FILES
from wgslbuild.inputs.project.project import Project

_SKIPPED_FOLDERS = ("node_modules", "__pycache__")


def name_matcher(pattern: str) -> Callable[[str], bool]:
    """As `glob_matcher`, but `*.json` also matches `A.JSON`."""
    matches = glob_matcher([pattern])

    def is_match(name: str) -> bool:
        stem, extension = os.path.splitext(name)
        return matches(name) or (not extension.islower() and matches(stem + extension.lower()))

    return is_match


@query
def matching_files(db: Database, project: Project, pattern: str) -> list[str]:
    """Absolute paths. A wildcard skips `out/`, the digest tables, caches and `node_modules`."""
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

    tables = {join(files.real_path(project.digests), name) for name in DIGEST_FILES}
    paths = (join(top, relative) for relative in files.walk(top, enter) if matches(relative))
    return [path for path in paths if files.real_path(path) not in tables]
