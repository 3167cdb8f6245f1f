"""A package's files. Nothing outside the package, or the project's templates, can be reached."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.document import JsonDocument, describe
from wgslbuild.base.paths import path_fault
from wgslbuild.base.text import decode, decode_verbatim
from wgslbuild.inputs.db.files import is_within, join
from wgslbuild.inputs.db.query import Database
from wgslbuild.packages.hub.dialect.source import SourceFile, TemplateSource
from wgslbuild.packages.hub.manifest.model import MANIFEST_SPEC
from wgslbuild.packages.hub.manifest.sharing import USE, expand_uses

if TYPE_CHECKING:
    from wgslbuild.inputs.project.project import Project

MANIFEST = "manifest.json"
METADATA = "metadata.json"
SUITES = TESTS, BENCHES = "test.json", "bench.json"
PUBLISHED_FOLDER = "build/webgpu"


class PackageFolder:
    """`path` holds the manifest. A template that is not there is looked for in `templates`.

    A source folder's text is normalised as the build will write it. A published package's is
    taken as it is, because the Hub's loader does.
    """

    def __init__(self, db: Database, path: str, templates: str | None = None) -> None:
        self.db = db
        self.files = db.files
        self.path = path
        self._is_built = Path(path).match(PUBLISHED_FOLDER)
        self.templates = None if self._is_built else templates
        self.key = ascii([folder and db.files.display(folder) for folder in (path, self.templates)])

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PackageFolder) and self.key == other.key

    def __repr__(self) -> str:
        return self.key

    def in_project(self, project: "Project") -> "PackageFolder":
        """Only a folder under the project's kernels can use its templates."""
        own = is_within(*map(self.files.real_path, (self.path, project.kernels)))
        return PackageFolder(self.db, self.path, project.templates if own else None)

    @property
    def hint_if_missing(self) -> str | None:
        """Returns the hint for a template that is not found."""
        if self.templates or self._is_built:
            return None
        return "if it is one of a project's shared templates, name that project with -C DIR"

    def label(self, name: str) -> str:
        return self.files.display(join(self.path, name))

    def read(self, name: str, base: str | None = None) -> bytes | None:
        base = base or self.path
        path = join(base, name)
        if path_fault(name):
            return None
        if not is_within(*map(self.files.real_path, (path, base))):
            raise InputError(
                "this is a link to a file outside the package",
                file=self.files.display(path),
                hint="replace it with the file itself; `hf download --local-dir` makes no links",
            )
        return self.files.read(path)

    def document(self, name: str) -> JsonDocument | None:
        data = self.read(name)
        if data is None:
            return None
        document = json_document(data, self.label(name))
        if name == MANIFEST and USE in document.text and not self.is_published():
            return expand_uses(document, self._shared_document, self.hint_if_missing)
        return document

    def _shared_document(self, name: str) -> JsonDocument | None:
        file = self._template_file(name)
        return file and json_document(file.text.encode(), file.label)

    def source(self, name: str) -> TemplateSource | None:
        """A template with its includes pasted in."""
        file = self._template_file(name)
        return (
            TemplateSource(name, file, self._template_file, self.hint_if_missing) if file else None
        )

    def names(self) -> list[str]:
        """Lists every file under the folder but `metadata.json`, as it would be uploaded."""

        def under(prefix: str) -> Iterator[str]:
            for name, is_folder, is_link in self.files.listing(
                join(self.path, prefix).rstrip(os.sep)
            ):
                yield from (
                    under(f"{prefix}{name}/") if is_folder and not is_link else [prefix + name]
                )

        return sorted(name for name in under("") if name != METADATA)

    def metadata(self) -> JsonDocument | None:
        """Reads `metadata.json`, if there is one. Another manifest spec is refused."""
        # `package metadata DIR > metadata.json` empties the file before we start.
        document = self.document(METADATA) if self.read(METADATA) else None
        if document is not None:
            root = Cursor.root(document)
            root.is_object()
            spec = root["webgpu"]["manifestSpec"]
            if spec and spec.value != MANIFEST_SPEC:
                spec.fault(
                    f'is {describe(spec.value)}; only manifestSpec "{MANIFEST_SPEC}" is supported',
                    "use a revision of the package that has this spec",
                )
            root.faults.raise_faults()
        return document

    def is_published(self) -> bool:
        """Whether it was built or downloaded, as opposed to a source folder with no digests."""
        document = self.metadata()
        return self._is_built or (document is not None and "digest" in document.data)

    def _template_file(self, name: str) -> SourceFile | None:
        for base in filter(None, (self.path, self.templates)):
            if (data := self.read(name, base)) is not None:
                label = self.files.display(join(base, name))
                return SourceFile(
                    label, (decode if self.templates else decode_verbatim)(data, label)
                )
        return None


def json_document(data: bytes, label: str) -> JsonDocument:
    text = decode(data, label)
    return JsonDocument(text, label)


def find_folder(db: Database, directory: str | Path) -> PackageFolder:
    """`directory` holds `build/webgpu/`, is that folder, or is a package's source folder.

    It is looked for from the working folder, then from the project's.
    """
    files, top = db.files, os.path.abspath(directory)
    if not files.type_of(top):
        top = os.path.normpath(os.path.join(files.root, directory))
    if files.type_of(top) == "folder":
        for path in (join(top, PUBLISHED_FOLDER), top):
            if any(name in (MANIFEST, METADATA) for name, _, _ in files.listing(path)):
                if not is_within(*map(files.real_path, (path, top))):
                    problem = "this is a link that leaves the package"
                    raise InputError(problem, file=files.display(path))
                return PackageFolder(db, path)
        problem = f"there is no {MANIFEST} here or in {PUBLISHED_FOLDER}/"
    else:
        problem = "this is not a folder" if files.type_of(top) else "no such folder"
    hint = f"give the folder that holds {PUBLISHED_FOLDER}/, or that folder itself"
    raise InputError(problem, file=str(directory), hint=hint)
