"""Expanding one file or variant outside a build."""

import os
from dataclasses import replace
from typing import Any

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, InputError
from wgslbuild.base.paths import is_wesl
from wgslbuild.building.units.shader import expand, shader_of
from wgslbuild.building.units.sources import IncludeFolder, kernel_source
from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.named import find_variant, variants_hint
from wgslbuild.inputs.db.files import Files, is_within, join
from wgslbuild.inputs.project.variants import KernelSettings, flatten_bundles


def render_file(
    workspace: Workspace, file: str, context: dict[str, Any], dialect: str | None
) -> tuple[str, list[Diagnostic]]:
    """The text and any warnings. Includes resolve as in a build, or else beside the file."""
    db, project, path = workspace.db, workspace.begin(), os.path.abspath(file)
    if not db.files.type_of(path):
        unit = find_variant(db, project, file)
        if context:
            raise ConfigError(
                f"'{file}' is a variant, which has its values", hint="give no context"
            )
        return shader_of(db, unit).text, list(expand(db, unit).diagnostics)
    if dialect == "hub":
        from wgslbuild.packages.render import render_template

        rendering = render_template(db, project, path, context)
        return rendering.text, rendering.warnings
    folders = [join(project.kernels, top).rstrip(os.sep) for top in project.kernel_folders]
    inside = [folder for folder in folders if is_within(path, folder)]
    if dialect is None:
        own = project.config.dialect if inside and file[-5:].lower() == ".wgsl" else "wgsl"
        dialect = "wesl" if is_wesl(file) else "jinja" if own == "wgsl" else own
    if dialect == "jinja":
        inside = [project.templates] if is_within(path, project.templates) else []
    folder = max(inside, key=len, default=os.path.dirname(path))
    name = os.path.relpath(path, folder).replace(os.sep, "/")
    shown = Files(os.getcwd()).display(folder)
    where = IncludeFolder(db.files.display(folder), "" if shown == "." else f"{shown}/")
    params = context if dialect == "jinja" else flatten_bundles(context)
    source = kernel_source(db, project, where, name, dialect, KernelSettings(params))
    try:
        text, _, warnings = source.expand(db, file)
    except InputError as error:
        if context or not (hint := variants_hint(db, project, path)):
            raise
        raise error.of(replace(fault, hint=hint) for fault in error.diagnostics) from None
    return text or "", list(warnings)
