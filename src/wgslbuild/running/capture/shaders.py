"""The shader of each recorded module."""

import os
from collections.abc import Mapping
from functools import cached_property

from wgslbuild.base.diagnostics import WgslbuildError
from wgslbuild.building.units.listing import list_units
from wgslbuild.building.units.shader import Shader, expand, shader_of
from wgslbuild.building.units.sources import FileSource, IncludeFolder
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.project.config import CONFIG_NAME
from wgslbuild.running.capture.folder import Folder


class Shaders:
    """Gives a recorded module the source of the project's kernel with its text, if there is one."""

    def __init__(
        self, workspace: Workspace, folder: Folder, replacements: Mapping[str, Shader] | None = None
    ) -> None:
        """`replacements` take the place of the modules with those texts."""
        self._replacements = replacements or {}
        self._workspace = workspace
        self._folder = IncludeFolder(workspace.db.files.display(folder.path), folder.show(""))
        self._names: set[str] = set()

    @cached_property
    def project_units(self) -> dict[str | None, Unit]:
        """By their text."""
        db, project = self._workspace.db, self._workspace.project
        if not any(map(db.files.type_of, (CONFIG_NAME, project.kernels))):
            return {}
        try:
            return {expand(db, unit).text: unit for unit in reversed(list_units(db, project).units)}
        except WgslbuildError:  # a build reports that
            return {}

    def __call__(self, file: str, label: str) -> Shader:
        db, stem = self._workspace.db, os.path.basename(file).removesuffix(".wgsl")
        name = f"{label} {stem}".strip() if not label or label in self._names else label
        self._names.add(name)
        unit = Unit(name, "loose", FileSource(self._folder, file), ())
        if (text := expand(db, unit).text or "") in self._replacements:
            return self._replacements[text]
        if own := self.project_units.get(text):
            unit = Unit(own.name, own.origin, own.source, (), own.group, requires=own.requires)
        return shader_of(db, unit)
