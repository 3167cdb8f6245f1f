"""The files that a pattern from the config matches."""

import os
from collections.abc import Iterator

from wgslbuild.base.paths import clean_glob, glob_matcher
from wgslbuild.db.files import is_within, join
from wgslbuild.db.query import Database, query
from wgslbuild.outputs.names import DIGEST_FILES
from wgslbuild.outputs.ownership import written_by_builds
from wgslbuild.project.project import Project


@query
def glob(db: Database, project: Project, pattern: str) -> list[str]:
    """Absolute paths. A wildcard matches the user's files in the output folders, but not ours."""
    files, parts = db.files, clean_glob(pattern).split("/")
    fixed = next((i for i, part in enumerate(parts) if set(part) & set("*?[")), len(parts))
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

    paths = [join(top, relative) for relative in files.walk(top, enter) if matches(relative)]
    return list(_without_outputs(db, project, paths))


def _without_outputs(db: Database, project: Project, paths: list[str]) -> Iterator[str]:
    files = db.files
    out = files.real_path(project.out)
    tables = {join(files.real_path(project.digests), name) for name in DIGEST_FILES}
    ours = None
    for path in paths:
        real = files.real_path(path)
        if is_within(real, out):
            ours = written_by_builds(files, project.out) if ours is None else ours
            if os.path.relpath(real, out).replace(os.sep, "/") in ours:
                continue
        if real not in tables:
            yield path
