"""What git says about a project: its commit, and what differs from that commit."""

import os
import re
from typing import NamedTuple

from wgslbuild.inputs.db import git
from wgslbuild.inputs.db.files import Files
from wgslbuild.inputs.project.project import Project
from wgslbuild.releases.layout import SUMS

_RELEASE_FILE = re.compile(rf"{SUMS}(\.\w+)?|.+\.(tar\.gz|tgz|intoto\.json)")


class Checkout(NamedTuple):
    commit: str | None
    """`None` before the first commit, or if git cannot read the repository."""
    seconds: int
    changes: list[str]
    """Empty only if the project is known to be exactly the commit."""


def inspect_checkout(files: Files, project: Project, destination: str) -> Checkout | None:
    """Inspects the checkout, or returns `None` outside git.

    `files` holds the build's inputs, and `destination` gets the release.
    """
    if not git.folder_with_git(files, os.path.realpath(project.root)):
        return None
    repository = git.find_repository(files, project.root)
    changes = git.changes(files, repository) if repository else None
    if repository is None or changes is None:
        return Checkout(None, 0, ["'git status' fails here, or git is not installed"])

    def names(*paths: str) -> set[str]:
        return {name for path in paths if (name := git.name_in(files, repository, path))}

    def around(names: set[str]) -> set[str]:
        return {above for name in names for above in git.and_above(name)}

    if any(status == "ignored" and name in around(names(project.root)) for name, status in changes):
        return None  # a scratch project inside a repository that knows nothing of it
    if repository.commit is None:
        return Checkout(None, 0, ["there is no commit yet"])

    inputs = git.input_names(files, repository, files.contents())
    sources = names(project.root, project.kernels, project.templates, project.digests)
    # A folder that holds sources, as with `--to .`, is not set apart.
    built = names(project.out, project.cache) - around(sources)
    released = names(project.releases, destination) - around(sources)

    def counts(name: str, status: str) -> bool:
        """A tracked change counts anywhere in the repository, as for a package's provenance."""
        above = git.and_above(name)
        if name in inputs:
            return True
        if status == "ignored" or not built.isdisjoint(above):
            return False
        if status == "changed":
            return True
        folder, last = os.path.split(os.path.join(repository.top, name))
        if _RELEASE_FILE.fullmatch(last) and files.type_of(os.path.join(folder, SUMS)):
            return False
        return not sources.isdisjoint(above) and released.isdisjoint(above)

    differing = [name for name, status in changes if counts(name, status)]
    differing += (
        f"{name} is outside the repository" for name in files.contents() if not names(name)
    )
    return Checkout(repository.commit, git.commit_time(files, repository), differing)
