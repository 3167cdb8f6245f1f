"""A diagnostic's path relative to the repository's root, as GitHub and similar hosts expect."""

import os
from pathlib import Path

from wgslbuild.inputs.db.files import Files
from wgslbuild.inputs.db.git import folder_with_git


def repository_path(file: str, project: str) -> str:
    """Names a file from its repository's root.

    Outside one, the path is from the working folder, or else absolute.
    """
    files, path = Files(os.getcwd()), Path(os.path.abspath(os.path.join(project, file)))
    # Files given on the command line are named from the working folder, not from the project.
    if not files.type_of(str(path)) and files.type_of(file):
        path = Path(os.path.abspath(file))
    top = folder_with_git(files, str(path.parent)) or files.root
    return (path.relative_to(top) if path.is_relative_to(top) else path).as_posix()
