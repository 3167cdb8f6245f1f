"""What git says about a project: its commit, and what differs from that commit."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from wgslbuild.db.probe import command_output
from wgslbuild.project.project import Project
from wgslbuild.releases.layout import DEFAULT_FOLDER, SUMS

_RELEASE_FILE = re.compile(rf"{SUMS}(\.\w+)?|.+\.(tar\.gz|tgz|intoto\.json)")
_UNTRACKED = b"??"


class Checkout(NamedTuple):
    commit: str | None
    """`None` before the first commit, or if git cannot read the repository."""
    seconds: int
    changes: list[str]
    """Empty only if the project is known to be exactly the commit."""


def inspect_checkout(project: Project, inputs: Iterable[str], destination: str) -> Checkout | None:
    """`None` outside git. The build read `inputs`, and the release goes to `destination`."""
    root = Path(project.root).resolve()

    def git(*arguments: str) -> bytes | None:
        return command_output(("git", "--no-optional-locks", "-C", str(root), *arguments))

    if not any(os.path.exists(folder / ".git") for folder in (root, *root.parents)):
        return None
    top = git("rev-parse", "--show-toplevel")
    status = git("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
    if top is None or status is None:
        return Checkout(None, 0, ["'git status' fails here, or git is not installed"])
    top_folder = Path(os.fsdecode(top.rstrip(b"\r\n"))).resolve()
    if top_folder != root and git("check-ignore", "--quiet", ".") is not None:
        return None  # a scratch project inside a repository that knows nothing of it

    head = git("log", "-1", "--no-show-signature", "--format=%H %ct")
    if head is None:
        return Checkout(None, 0, ["there is no commit yet"])
    scope = _Scope(project, inputs, destination)
    changes = [
        os.fsdecode(line[3:])
        for line in filter(None, status.split(b"\0"))
        if scope.counts(top_folder / os.fsdecode(line[3:]), line.startswith(_UNTRACKED))
    ]
    commit, seconds = head.decode().split()
    return Checkout(commit, int(seconds), changes)


class _Scope:
    """A tracked change counts anywhere in the repository, as it does for a package's provenance."""

    def __init__(self, project: Project, inputs: Iterable[str], destination: str) -> None:
        sources = (project.root, project.kernels, project.templates, project.digests)
        self._sources = {Path(each).resolve() for each in sources}
        self._inputs = {Path(each).resolve() for each in inputs}
        self._built = self._apart(project.out, project.cache)
        self._released = self._apart(project.path(DEFAULT_FOLDER), destination)

    def counts(self, path: Path, untracked: bool) -> bool:
        if path in self._inputs:
            return True
        if _under(path, self._built):
            return False
        if not untracked:
            return True
        is_release_file = _RELEASE_FILE.fullmatch(path.name) and path.with_name(SUMS).exists()
        return _under(path, self._sources) and not (is_release_file or _under(path, self._released))

    def _apart(self, *folders: str) -> set[Path]:
        """Those of the folders that hold no sources, as `--to .` does."""
        resolved = (Path(each).resolve() for each in folders)
        return {f for f in resolved if not any(s.is_relative_to(f) for s in self._sources)}


def _under(path: Path, folders: Collection[Path]) -> bool:
    return any(each in folders for each in (path, *path.parents))
