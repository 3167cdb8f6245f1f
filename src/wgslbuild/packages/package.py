"""A package, loaded: its manifest, templates, cases and planner."""

from pathlib import Path

from wgslbuild.base.diagnostics import InputError
from wgslbuild.hub.cases import Suite, read_suite
from wgslbuild.hub.dialect.template import Template
from wgslbuild.hub.manifest.reader import read_manifest
from wgslbuild.hub.planning.lint import syntax_faults
from wgslbuild.hub.planning.planner import Planner
from wgslbuild.hub.planning.scopes import RESERVED_NAMES, Formulas
from wgslbuild.packages.folder import BENCHES, MANIFEST, TESTS, PackageFolder, find_folder


class Package:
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
        self._templates: dict[str, Template | None] = {}
        self._suites: dict[str, Suite] = {}

    def template(self, path: str) -> Template | None:
        if path not in self._templates:
            source = self.files.source(path)
            self._templates[path] = Template(source) if source else None
        return self._templates[path]

    def forget_templates(self) -> None:
        """Read them again when next they are needed."""
        self._templates.clear()

    def suite(self, name: str) -> Suite:
        if name not in self._suites:
            document = self.files.document(name)
            empty = Suite(self.files.label(name), [], [], "")
            self._suites[name] = read_suite(document) if document else empty
        return self._suites[name]

    @property
    def tests(self) -> Suite:
        return self.suite(TESTS)

    @property
    def benches(self) -> Suite:
        return self.suite(BENCHES)


def load_package(folder: Path, templates: Path | None = None) -> Package:
    """`templates` is where a source folder's shared templates are."""
    found = find_folder(folder)
    shared = str(templates.resolve()) if templates else None
    return Package(PackageFolder(found.path, found.files, shared))
