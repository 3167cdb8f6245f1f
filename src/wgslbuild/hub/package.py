"""A package, loaded: its manifest, templates, cases and planner."""

from functools import cached_property
from pathlib import Path

from wgslbuild.base.diagnostics import InputError
from wgslbuild.hub.cases import Suite, read_suite
from wgslbuild.hub.dialect.source import Source
from wgslbuild.hub.dialect.template import Template
from wgslbuild.hub.folder import MANIFEST, METADATA, SUITES, PackageFolder, find_folder
from wgslbuild.hub.manifest.cursor import Cursor
from wgslbuild.hub.manifest.model import MANIFEST_SPEC
from wgslbuild.hub.manifest.reader import read_manifest
from wgslbuild.hub.planning.lint import syntax_faults
from wgslbuild.hub.planning.planner import Planner
from wgslbuild.hub.planning.scopes import RESERVED_NAMES, Formulas
from wgslbuild.project.jsonshape import JsonDocument, describe


def read_metadata(files: PackageFolder) -> JsonDocument | None:
    """The package's `metadata.json`, if it has one. Another manifest spec is refused."""
    document = files.document(METADATA)
    if document is not None:
        root = Cursor.root(document)
        root.is_object()
        spec = root["webgpu"]["manifestSpec"]
        if spec and spec.value != MANIFEST_SPEC:
            spec.fault(
                f'is {describe(spec.value)}, and only manifestSpec "{MANIFEST_SPEC}" is supported',
                "use a revision of the package that has this spec",
            )
        root.faults.raise_faults()
    return document


class Package:
    def __init__(self, files: PackageFolder) -> None:
        self.files = files
        self.folder = Path(files.path)
        self.metadata = read_metadata(files)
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

    @property
    def published(self) -> bool:
        return self.metadata is not None

    def source(self, path: str) -> Source | None:
        file = self.files.template_file(path)
        return file and Source(path, file, self.files.template_file)

    def template(self, path: str) -> Template | None:
        if path not in self._templates:
            source = self.source(path)
            self._templates[path] = Template(source) if source else None
        return self._templates[path]

    def suite(self, name: str) -> Suite:
        document = self.files.document(name)
        return read_suite(document) if document else Suite(self.files.label(name), [], {}, [], None)

    @cached_property
    def tests(self) -> Suite:
        return self.suite(SUITES[0])

    @cached_property
    def benches(self) -> Suite:
        return self.suite(SUITES[1])


def load_package(folder: Path, templates: Path | None = None) -> Package:
    """`templates` is where a source folder's shared templates are."""
    return Package(find_folder(folder, templates))
