"""A package, loaded: its manifest, templates, cases and planner."""

import os
from pathlib import Path

from wgslbuild.base.diagnostics import InputError
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.packages.folder import BENCHES, MANIFEST, TESTS, PackageFolder, find_folder
from wgslbuild.packages.hub.cases import HubSuite, read_suite
from wgslbuild.packages.hub.dialect.template import Template
from wgslbuild.packages.hub.manifest.reader import read_manifest
from wgslbuild.packages.hub.planning.lint import syntax_faults
from wgslbuild.packages.hub.planning.planner import Planner
from wgslbuild.packages.hub.planning.scopes import RESERVED_NAMES, Formulas


class Package:
    """Making one reads only the manifest. Templates and cases are read when they are used."""

    def __init__(self, files: PackageFolder) -> None:
        self.files = files
        self.folder = Path(files.path)
        self.published = files.is_published()
        document = files.document(MANIFEST)
        if document is None:
            raise InputError("no such file", file=files.label(MANIFEST))
        self.manifest = read_manifest(document, RESERVED_NAMES)
        self.formulas = Formulas(document)
        if faults := syntax_faults(self.manifest, self.formulas):
            raise InputError.of(faults)
        self.name = self.manifest.op_id
        self.planner = Planner(self.manifest, self.formulas, self.template)

    def template(self, path: str) -> Template | None:
        return _template(self.files.db, self.files, path)

    def suite(self, name: str) -> HubSuite:
        return load_suite(self.files.db, self.files, name)

    @property
    def tests(self) -> HubSuite:
        return self.suite(TESTS)

    @property
    def benches(self) -> HubSuite:
        return self.suite(BENCHES)


@query
def open_package(db: Database, folder: PackageFolder) -> Package:
    return Package(folder)


@query
def load_suite(db: Database, folder: PackageFolder, name: str) -> HubSuite:
    document = folder.document(name)
    return read_suite(document) if document else HubSuite(folder.label(name), [], [], "")


@query
def _template(db: Database, folder: PackageFolder, path: str) -> Template | None:
    source = folder.source(path)
    return Template(source) if source else None


def load_package(folder: Path, templates: Path | None = None) -> Package:
    """Load a package outside any workspace. `templates` is the folder of shared templates."""
    db = Database(os.getcwd())
    shared = os.path.abspath(templates) if templates else None
    return Package(PackageFolder(db, find_folder(db, folder).path, shared))
