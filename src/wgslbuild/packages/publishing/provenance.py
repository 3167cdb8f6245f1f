"""The git commit that a package is built from, and whether the sources differ from it."""

from collections.abc import Collection, Iterable
from typing import Any

from wgslbuild.inputs.db import git
from wgslbuild.inputs.db.files import Files
from wgslbuild.inputs.project.project import Project


def git_provenance(
    files: Files, project: Project, inputs: Collection[str], generated: Iterable[str]
) -> dict[str, Any] | None:
    """Returns the provenance, or `None` outside git and before the first commit.

    It is dirty if a tracked file has changed, if the kernels or templates have an untracked one,
    or if an input is not in the commit. What the build writes, which is `generated`, never counts,
    or a second build would differ.
    """
    repository = git.find_repository(files, project.kernels)
    if repository is None or repository.commit is None:
        return None
    names = [git.name_in(files, repository, path) for path in inputs]
    around_inputs = git.input_names(files, repository, inputs)
    excluded = [p for p in generated if git.name_in(files, repository, p) not in around_inputs]
    changes = git.changes(files, repository, excluded)
    if changes is None:
        return None
    sources = {git.name_in(files, repository, p) for p in (project.kernels, project.templates)}
    dirty = None in names or any(
        status == "changed"
        or name in around_inputs
        or (status == "untracked" and not sources.isdisjoint(git.and_above(name)))
        for name, status in changes
    )
    return {"kernel": {"sha": repository.commit, "dirty": dirty}}
