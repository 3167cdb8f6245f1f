"""Rendering one template outside a build."""

import dataclasses
import os
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.db.cache import Cache
from wgslbuild.db.files import Files, join
from wgslbuild.db.steps import Steps
from wgslbuild.project.options import Options
from wgslbuild.project.project import load_project


def render_file(
    file: str, context: dict[str, Any], options: Options, dialect: str
) -> tuple[str, list[Diagnostic]]:
    """The text and any warnings. Includes resolve as in a build, or else beside the file."""
    project = load_project(options, Files(os.path.abspath(options.project)), Steps(Cache(None)))
    if dialect == "hub":
        from pathlib import Path

        from wgslbuild.packages.render import render_file as render_hub_file

        return render_hub_file(Path(file), context, project)

    from wgslbuild.dialects.jinja.renderer import Renderer

    path, files = os.path.abspath(file), Files(os.getcwd())
    files.text(path)
    folder = project.templates
    if not path.startswith(os.path.join(folder, "")):
        folder = os.path.dirname(path)
    name = os.path.relpath(path, folder).replace(os.sep, "/")
    try:
        return Renderer().render(name, context, lambda each: files.read(join(folder, each))), []
    except InputError as error:
        (fault,) = error.diagnostics
        shown = files.display(join(folder, fault.file or name))
        raise InputError.of([dataclasses.replace(fault, file=shown)]) from None
