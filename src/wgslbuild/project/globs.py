"""The files that a pattern from the config matches."""

import os

from wgslbuild.base.paths import clean_glob, glob_matcher, is_glob
from wgslbuild.db.files import join
from wgslbuild.db.query import Database, query
from wgslbuild.project.project import Project


@query
def matching_files(db: Database, project: Project, pattern: str) -> list[str]:
    """Absolute paths. A wildcard does not enter `out/`, the cache or `node_modules`.

    `*.json` also matches `A.JSON`.
    """
    files, parts = db.files, clean_glob(pattern).split("/")
    fixed = next((i for i, part in enumerate(parts) if is_glob(part)), len(parts))
    top, rest = project.path("/".join(parts[:fixed])), parts[fixed:]
    if not rest:
        return [top] if files.type_of(top) == "file" else []
    matches = glob_matcher(["/".join(rest)])
    any_depth = any("**" in part for part in rest)
    # A folder that the user chose, such as `public/`, may hold their files too. `out/` is ours.
    skipped = {files.real_path(project.cache)}
    if files.display(project.out) == "out":
        skipped.add(files.real_path(project.out))

    def enter(relative: str) -> bool:
        folder = join(top, relative)
        if not any_depth and relative.count("/") >= len(rest) - 1:
            return False
        return os.path.basename(folder) != "node_modules" and files.real_path(folder) not in skipped

    def is_wanted(relative: str) -> bool:
        stem, extension = os.path.splitext(relative)
        return matches(relative) or (not extension.islower() and matches(stem + extension.lower()))

    return [join(top, relative) for relative in files.walk(top, enter) if is_wanted(relative)]
