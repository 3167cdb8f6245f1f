"""Git's state, as an input."""

import os
import re
from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple

from wgslbuild.inputs.db.files import Files, is_within, join
from wgslbuild.inputs.db.trace import MARKER


class Repository(NamedTuple):
    top: str
    """Its working tree."""
    commit: str | None
    """`None` before the first commit."""


class GitChange(NamedTuple):
    name: str
    """From the top of the repository. It is a folder if git ignores all of it, or a submodule."""
    status: str
    """`changed`, `untracked` or `ignored`. An edit that git was told to overlook is `ignored`."""


def folder_with_git(files: Files, folder: str) -> str | None:
    """The nearest, from `folder` up, that holds `.git`."""
    while not files.type_of(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def find_repository(files: Files, folder: str) -> Repository | None:
    """Returns the repository that holds a folder, or `None` outside git or if git fails."""
    folder = files.real_path(folder)
    folder_with_git(files, folder)  # so that a watcher sees a repository that appears later
    asked = "--show-cdup", "--absolute-git-dir", "--revs-only", "HEAD"
    answer = os.fsdecode(files.git(folder, "rev-parse", *asked) or b"")
    if not (lines := re.fullmatch(r"(?s)(.*?)\n(.*?)\n(?:([0-9a-f]{40,})\n)?", answer)):
        return None
    up, git_folder, commit = lines.groups()
    # A watcher does not run git again until a commit, a reset or a checkout writes one of these.
    for marker in ("HEAD", "logs/HEAD"):
        files.depend_on(MARKER, files.display(os.path.normpath(join(git_folder, marker))))
    top = os.path.normpath(os.path.join(folder, up))
    if not is_within(top, files.root):
        top = os.path.normpath(os.path.join(os.path.realpath(folder), up))
    return Repository(top, commit)


def commit_time(files: Files, repository: Repository) -> int:
    """Returns the commit's time in seconds, or 0 if git fails."""
    return int(files.git(repository.top, "log", "-1", "--no-show-signature", "--format=%ct") or 0)


def changes(
    files: Files, repository: Repository, excluded: Iterable[str] = ()
) -> list[GitChange] | None:
    """How the working tree differs from the commit, or `None` if git fails."""
    names = (name_in(files, repository, path) for path in excluded)
    # No dependency, so that a no-op build runs no third command: if a flag in the index starts or
    # stops hiding an edit, the status changes too.
    index = files.disk.start_git(repository.top, ("ls-files", "-z", "-v", "--stage"))
    status = files.git(
        repository.top,
        *("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=none"),
        *("--untracked-files=all", "--ignored=matching", "--", "."),
        *(f":(exclude,literal){name}" for name in names if name not in (None, ".")),
    )
    hidden = _hidden_edits(files, repository, index() or b"")
    if status is None:
        return None
    words = {"??": "untracked", "!!": "ignored"}
    return [GitChange(name, "ignored") for name in hidden] + [
        GitChange(line[3:].rstrip("/"), words.get(line[:2], "changed"))
        for line in filter(None, os.fsdecode(status).split("\0"))
    ]


def _hidden_edits(files: Files, repository: Repository, index: bytes) -> list[str]:
    """The edited inputs that are marked `assume-unchanged` or `skip-worktree`."""
    marked = re.findall(rb"\0[a-zS] \d+ (\w+) \d\t([^\0]+)", b"\0" + index)
    if not marked:
        return []
    blobs = {os.fsdecode(name): blob for blob, name in marked}
    inputs = {name_in(files, repository, path) for path in files.contents()}
    names = [name for name in blobs if name in inputs]
    now = files.disk.start_git(repository.top, ("hash-object", "--", *names))() or b""
    return [name for name, blob in zip_longest(names, now.split()) if blob != blobs[name]]


def input_names(files: Files, repository: Repository, paths: Iterable[str]) -> set[str]:
    """All that a commit needs to give these inputs: each file, and the links and folders to it."""
    names = []
    for path in paths:
        names.append(name_in(files, repository, path))
        for link in files.links_to(path):
            if folder := name_in(files, repository, os.path.dirname(link)):
                names.append(f"{folder}/{os.path.basename(link)}".removeprefix("./"))
    return {above for name in names if name for above in and_above(name)}


def name_in(files: Files, repository: Repository, path: str) -> str | None:
    """A path's name from the top of the repository, links followed. `None` if it is outside."""
    real = files.real_path(path)
    if is_within(real, files.root) and not is_within(repository.top, files.root):
        real = os.path.realpath(files.root) + real[len(files.root) :]
    if not is_within(real, repository.top):
        return None
    return os.path.relpath(real, repository.top).replace(os.sep, "/")


def and_above(name: str) -> list[str]:
    """A name in a repository, and every folder that it is in."""
    parts = name.split("/")
    return [".", *("/".join(parts[: end + 1]) for end in range(len(parts)))]
