"""Rendering one template in the Hub's language, outside any plan."""

import os
from typing import Any

from wgslbuild.base.diagnostics import InputError
from wgslbuild.inputs.db.files import is_within
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.project.project import Project
from wgslbuild.packages.folder import PackageFolder
from wgslbuild.packages.hub.dialect.budget import Budget
from wgslbuild.packages.hub.dialect.faults import Fault
from wgslbuild.packages.hub.dialect.template import Rendering, Template
from wgslbuild.packages.hub.dialect.values import imported
from wgslbuild.packages.hub.planning.functions import FUNCTIONS


def render_template(
    db: Database, project: Project, path: str, context: dict[str, Any]
) -> Rendering:
    """Includes stay within the file's folder and, for a file of the project, its templates."""
    path, templates = map(db.files.real_path, (path, project.templates))
    if is_within(path, templates):
        folder = PackageFolder(db, templates, templates)
    else:
        folder = PackageFolder(db, os.path.dirname(path)).in_project(project)
    source = folder.source(os.path.relpath(path, folder.path).replace(os.sep, "/"))
    if source is None:
        raise InputError("no such file", file=db.files.display(path))
    try:
        with Budget():
            scope = {**FUNCTIONS, **imported(context)}
    except Fault as fault:
        raise InputError(f"the context cannot be used: {fault.message}") from None
    return Template(source).render(scope)
