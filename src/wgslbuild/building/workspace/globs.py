"""The files that a pattern from the config matches, without those that a build wrote."""

from wgslbuild.base.paths import is_glob
from wgslbuild.building.outputs.ownership import output_test
from wgslbuild.inputs.db.files import is_within, join
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.inputs.project.globs import matching_files
from wgslbuild.inputs.project.output_names import OUT_NAMES
from wgslbuild.inputs.project.project import Project


@query
def glob(db: Database, project: Project, pattern: str) -> list[str]:
    """Absolute paths. A wildcard matches the user's files in the output folders, but not ours."""
    files, paths = db.files, matching_files(db, project, pattern)
    if not is_glob(pattern):
        return paths
    # Reading the list of outputs makes a first build's trace stale, so only do it if it matters.
    tops = (files.real_path(join(project.out, name)) for name in OUT_NAMES)
    places = {files.real_path(project.out), *tops}
    real = {path: files.real_path(path) for path in paths}
    is_near = any(is_within(path, place) for path in real.values() for place in places)
    is_output = output_test(files, project.out) if is_near else lambda _: False
    return [path for path in paths if not is_output(real[path])]
