"""Rendering one loose template in the Hub's dialect."""

import os
from pathlib import Path
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.db.files import Files
from wgslbuild.hub.dialect.budget import Budget
from wgslbuild.hub.dialect.faults import Fault
from wgslbuild.hub.dialect.template import Template
from wgslbuild.hub.dialect.values import imported
from wgslbuild.hub.planning.functions import FUNCTIONS
from wgslbuild.packages.folder import PackageFolder
from wgslbuild.project.project import Project


def render_file(
    path: Path, context: dict[str, Any], project: Project | None = None
) -> tuple[str, list[Diagnostic]]:
    """The text with nothing added, and warnings.

    Includes stay within the file's folder and, for a file of the project, its templates.
    """
    path, files = path.resolve(), Files(os.getcwd())
    folder = PackageFolder(str(path.parent), files)
    if project and path.is_relative_to(templates := Path(project.templates).resolve()):
        folder = PackageFolder(str(templates), files, str(templates))
    elif project:
        folder = folder.in_project(project, files)
    source = folder.source(path.relative_to(folder.path).as_posix())
    if source is None:
        raise InputError("no such file", file=files.display(str(path)))
    try:
        with Budget():
            scope = {**FUNCTIONS, **imported(context)}
    except Fault as fault:
        raise InputError(f"the context cannot be used: {fault.message}") from None
    rendering = Template(source).render(scope)
    return rendering.text, rendering.warnings
