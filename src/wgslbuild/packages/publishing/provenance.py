"""The git commit that a package is built from, and whether the sources differ from it."""

import os
from pathlib import Path
from typing import Any

from wgslbuild.db.files import Files
from wgslbuild.project.project import Project


def git_provenance(project: Project, files: Files) -> dict[str, Any] | None:
    """`None` outside git, and before the first commit.

    Dirty means that a tracked file has changed, or that the kernels or templates have an
    untracked one. What the build itself writes never counts, or a second build would differ.
    """
    found = files.command("git", "-C", project.kernels, "rev-parse", "--show-toplevel", "HEAD")
    if found is None:
        return None
    top, sha = os.fsdecode(found).rstrip("\n").rsplit("\n", 1)

    def within(*folders: str) -> list[str]:
        paths = (Path(os.path.realpath(folder)) for folder in folders)
        return [path.relative_to(top).as_posix() for path in paths if path.is_relative_to(top)]

    generated = within(project.out, project.digests, project.cache)
    status = files.command(
        *("git", "--no-optional-locks", "-C", top, "status", "--porcelain", "-z"),
        *("--untracked-files=all", "--no-renames", "--", "."),
        *(f":(exclude,literal){path}" for path in generated if path != "."),
    )
    if status is None:
        return None
    sources = within(project.kernels, project.templates)
    dirty = any(
        not change.startswith("??") or any(map(Path(change[3:]).is_relative_to, sources))
        for change in filter(None, os.fsdecode(status).split("\0"))
    )
    return {"kernel": {"sha": sha, "dirty": dirty}}
