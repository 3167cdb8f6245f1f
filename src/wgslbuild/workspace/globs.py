"""The files that a pattern from the config matches, without those that a build wrote."""

import os
from collections.abc import Iterator

from wgslbuild.base.paths import is_glob
from wgslbuild.db.files import is_within, join
from wgslbuild.db.query import Database, query
from wgslbuild.outputs.names import DIGEST_FILES
from wgslbuild.outputs.ownership import written_by_builds
from wgslbuild.project.globs import matching_files
from wgslbuild.project.project import Project


@query
def glob(db: Database, project: Project, pattern: str) -> list[str]:
    """Absolute paths. A wildcard matches the user's files in the output folders, but not ours."""
    paths = matching_files(db, project, pattern)
    return list(_without_outputs(db, project, paths)) if is_glob(pattern) else paths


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
