"""Expanding one file outside a build."""

import os
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.db.files import Files, is_within
from wgslbuild.db.query import ByValue
from wgslbuild.units.sources import FileSource, Folder
from wgslbuild.workspace import Workspace


def render_file(
    workspace: Workspace, file: str, context: dict[str, Any], dialect: str
) -> tuple[str, list[Diagnostic]]:
    """The text and any warnings. Includes resolve as in a build, or else beside the file."""
    db, project, path = workspace.db, workspace.begin(), os.path.abspath(file)
    if dialect == "hub":
        from wgslbuild.packages.render import render_template

        rendering = render_template(db, project, path, context)
        return rendering.text, rendering.warnings
    folder = project.templates if is_within(path, project.templates) else os.path.dirname(path)
    name = os.path.relpath(path, folder).replace(os.sep, "/")
    shown = Files(os.getcwd()).display(folder)
    where = Folder(db.files.display(folder), "" if shown == "." else f"{shown}/")
    text, _, warnings = FileSource(where, name, dialect, ByValue(context)).expand(db, file)
    return text or "", list(warnings)
