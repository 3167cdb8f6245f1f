"""One file of a project, and the units that read it."""

import os
import zlib
from collections.abc import Callable, Iterator

from wgslbuild.base.diagnostics import WgslbuildError
from wgslbuild.base.spans import SourceMap
from wgslbuild.building.units.loose import host_units, lone_unit
from wgslbuild.building.units.passes import package_units
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace.selection import Reads, candidates
from wgslbuild.editing.lsp.places import text_of
from wgslbuild.editing.lsp.projects import OpenProject
from wgslbuild.inputs.db.files import is_within
from wgslbuild.inputs.project.config import CONFIG_NAME
from wgslbuild.language.dialects.detect import guess_preprocessor
from wgslbuild.language.dialects.hosts import host_language
from wgslbuild.packages.folder import MANIFEST, PackageFolder

_DATA_ENDINGS = (".json", ".toml")


class ProjectFile:
    """A file of the project, which is valid for one run of the workspace."""

    def __init__(self, opened: OpenProject, path: str) -> None:
        self.opened = opened
        self.db = opened.db
        self.path = os.path.normpath(self.db.files.path(path))
        self.name = self.db.files.display(self.path)
        self.is_config = self.name == CONFIG_NAME
        self.is_host = host_language(self.name) is not None
        """Whether it is a program, in which only the shader strings are ours."""
        self.is_code = not (self.is_host or self.name.lower().endswith(_DATA_ENDINGS))
        self.text = text_of(self.db, self.name)
        self.faults = list(opened.faults)
        """Those found before any unit is expanded."""
        self.candidates: list[Unit] = []
        """The units that may read it, in a build's order."""
        self.reads: Callable[[Unit], bool] = lambda _: True
        try:
            self._find_candidates()
        except WgslbuildError as error:
            self.faults += error.diagnostics

    def name_in(self, source_map: SourceMap) -> str:
        """A map may name a file outside the project by a path with `..`."""
        paths = {os.path.normpath(self.db.files.path(name)): name for name in source_map.lines}
        return paths.get(self.path, self.name)

    def spread(self) -> list[Unit]:
        """Lists the units, the file's own variants first.

        They are shuffled, so that a few differ in every parameter.
        """

        def rank(unit: Unit) -> tuple[bool, int]:
            return unit.file != self.name, zlib.crc32(ascii(unit.name).encode())

        return sorted(self.candidates, key=rank)

    def units(self) -> Iterator[Unit]:
        """Yields the units, and expands only as many as are taken."""
        units = filter(self.reads, self.spread())
        if first := next(units, None) or self.alone():
            yield first
        yield from units

    def alone(self) -> Unit | None:
        """What to check if no unit reads it. A template's part means nothing by itself."""
        project = self.opened.project
        if self.opened.is_real:
            if guess_preprocessor([self.text.text]):
                return None
            if project and is_within(self.path, project.templates):
                return None
        return lone_unit(self.db, project, self.path)

    def _find_candidates(self) -> None:
        db, project = self.db, self.opened.project
        if project is None:
            return
        if self.is_host:
            self.candidates, _, notes = host_units(db, project, self.path)
            self.faults += notes
            return
        folder = os.path.dirname(self.path)
        is_listed = self.opened.is_real and is_within(folder, project.kernels)
        if not is_listed and self._is_package(folder):
            package = PackageFolder(db, folder)
            if self.name in package_units.files_read(db, project, package):
                self.candidates, faults, _ = package_units(db, project, package)
                self.faults += faults
                return
        if self.opened.is_real:
            self.candidates, _, faults = candidates(db, project, self.path)
            self.reads = Reads(db, project, self.path)
            self.faults += faults

    def _is_package(self, folder: str) -> bool:
        """A web page's folder may have a manifest too, but no templates."""
        names = [name for name, _, _ in self.db.files.listing(folder)]
        return MANIFEST in names and any(name.endswith(".wgsl.jinja") for name in names)
