"""A package's files. Nothing outside the package, or the project's templates, can be reached."""

import os
from collections.abc import Callable
from pathlib import Path

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.jsontext import parse_json
from wgslbuild.base.text import decode, decode_verbatim
from wgslbuild.hub.dialect.source import SourceFile
from wgslbuild.project.jsonshape import JsonDocument
from wgslbuild.store.files import Files, join

MANIFEST = "manifest.json"
METADATA = "metadata.json"
SUITES = ("test.json", "bench.json")
PUBLISHED_FOLDER = "build/webgpu"


class PackageFolder:
    """`path` holds the manifest. A template that is not there is looked for in `templates`.

    A source folder's text is normalised as the build will write it. A published package's is
    taken as it is, because the Hub's loader does.
    """

    def __init__(
        self,
        path: str,
        files: Files,
        templates: str | None = None,
        read: Callable[[str], bytes | None] | None = None,
    ) -> None:
        self.path = path
        self.files = files
        self.templates = templates
        self._read = read or files.read

    def label(self, name: str) -> str:
        return self.files.display(join(self.path, name))

    def read(self, name: str, base: str | None = None) -> bytes | None:
        base = base or self.path
        path = join(base, name)
        if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(base)):
            raise InputError(
                "this is a link to a file outside the package",
                file=self.files.display(path),
                hint="replace it with the file itself; `hf download --local-dir` makes no links",
            )
        return self._read(path)

    def document(self, name: str) -> JsonDocument | None:
        data = self.read(name)
        return None if data is None else json_document(data, self.label(name))

    def template_file(self, name: str) -> SourceFile | None:
        for base in filter(None, (self.path, self.templates)):
            if (data := self.read(name, base)) is not None:
                label = self.files.display(join(base, name))
                return SourceFile(
                    label, (decode if self.templates else decode_verbatim)(data, label)
                )
        return None


def json_document(data: bytes, label: str) -> JsonDocument:
    text = decode(data, label)
    return JsonDocument(text, label, parse_json(text, label))


def find_folder(directory: Path, templates: Path | None = None) -> PackageFolder:
    """`directory` holds `build/webgpu/`, is that folder, or is a package's source folder."""
    files, top = Files(os.getcwd()), os.path.abspath(directory)
    for path in (top, join(top, PUBLISHED_FOLDER)):
        if any(os.path.lexists(join(path, name)) for name in (MANIFEST, METADATA)):
            if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(top)):
                raise InputError("this is a link that leaves the package", file=files.display(path))
            is_published = Path(path).match(PUBLISHED_FOLDER)
            shared = None if is_published or not templates else os.path.abspath(templates)
            return PackageFolder(path, files, shared)
    raise InputError(
        f"there is no {MANIFEST} here or in {PUBLISHED_FOLDER}/"
        if os.path.isdir(top)
        else "no such folder",
        file=str(directory),
        hint=f"give the folder that holds {PUBLISHED_FOLDER}/, or that folder itself",
    )
