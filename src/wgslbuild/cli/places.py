"""A diagnostic's file as a code host names it: from the top of the repository."""

import os
from pathlib import Path


def repository_path(file: str, project: str) -> str:
    """Outside a repository it is from the working folder, and absolute if it is not under that."""
    path = Path(os.path.abspath(os.path.join(project, file)))
    # Files given on the command line are named from the working folder, not from the project.
    if not os.path.exists(path) and os.path.exists(file):
        path = Path(os.path.abspath(file))
    top = next((each for each in path.parents if os.path.exists(each / ".git")), Path.cwd())
    return (path.relative_to(top) if path.is_relative_to(top) else path).as_posix()
