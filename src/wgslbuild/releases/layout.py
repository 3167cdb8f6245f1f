"""What a release's files are called, inside the archive and beside it."""

import json
import re
from dataclasses import dataclass

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.paths import path_fault
from wgslbuild.base.text import decode

RELEASE_FORMAT = 1

DESCRIPTION = "release.json"
FILE_LIST = "FILES.sha256"
DIGESTS_FOLDER = "digests"
SUMS = "SHA256SUMS"

# Not the folder's name or a git tag: those differ between clones of one commit.
DEFAULT_NAME = "kernels"
DEFAULT_VERSION = "0.0.0"

_SCOPED = re.compile(r"@([^/]+)/([^/]+)")
_NOT_IN_FILE_NAMES = re.compile(r'[/<>:"|?*\x7f-\x9f]|^[-.\s]|[.\s]$')
_MAX_LABEL_BYTES = 100


@dataclass(frozen=True)
class Identity:
    name: str
    version: str
    license: str | None = None

    @property
    def stem(self) -> str:
        """The archive's top folder."""
        return f"{unscoped(self.name)}-{self.version}"

    @property
    def archive_file(self) -> str:
        return f"{self.stem}.tar.gz"

    @property
    def npm_file(self) -> str:
        return f"{self.stem}.tgz"

    @property
    def statement_file(self) -> str:
        return f"{self.stem}.intoto.json"

    def description(self) -> bytes:
        licensed = {"license": self.license} if self.license else {}
        return json_bytes(
            {"format": RELEASE_FORMAT, "name": self.name, "version": self.version, **licensed}
        )


def unscoped(name: str) -> str:
    """Turns `@scope/name` into `scope-name`, which is how npm names its own tarballs."""
    return "-".join(scoped.groups()) if (scoped := _SCOPED.fullmatch(name)) else name


def fits_file_names(label: str) -> bool:
    """Whether a name or a version can be part of a file's name on every system."""
    if path_fault(label) or _NOT_IN_FILE_NAMES.search(label):
        return False
    return len(label.encode()) <= _MAX_LABEL_BYTES


def json_bytes(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def read_description(data: bytes, file: str) -> Identity:
    root = Cursor.root(JsonDocument(decode(data, file), file))
    root.format_version(RELEASE_FORMAT)
    name, version = root["name"].text(), root["version"].text()
    if not (name and version and fits_file_names(unscoped(name)) and fits_file_names(version)):
        raise InputError("the release has no usable name and version", file=file)
    return Identity(name, version)
