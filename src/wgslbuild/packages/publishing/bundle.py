"""Turning a package's source folder into the files to upload."""

import html
import json
import re
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.text import decode
from wgslbuild.inputs.db.query import ByValue, Database, query, stored_query
from wgslbuild.packages.folder import MANIFEST, METADATA, PUBLISHED_FOLDER, PackageFolder
from wgslbuild.packages.hub.jsonlayout import format_json
from wgslbuild.packages.publishing.metadata import kept_fields, make_metadata

CARD = "README.md"


class Bundle(NamedTuple):
    metadata: dict[str, Any]
    files: dict[str, bytes]
    """By path within the package's repository."""


class PackageContents(NamedTuple):
    """What a package publishes, apart from its metadata."""

    name: str
    files: dict[str, bytes]
    variants: dict[str, list[str]]
    prose: str
    """The author's README, or else a title and the manifest's description."""
    tables: str


@stored_query()
def read_contents(db: Database, folder: PackageFolder) -> PackageContents:
    from wgslbuild.packages.package import open_package
    from wgslbuild.packages.publishing.card import contract_tables
    from wgslbuild.packages.publishing.contents import source_files

    package = open_package(db, folder)
    if not re.fullmatch(r"[A-Za-z0-9._-]{0,200}[A-Za-z0-9_]", package.name) or ".." in package.name:
        raise InputError(
            f"the operator's id, '{package.name}', cannot name a folder or a Hub repository",
            file=folder.label(MANIFEST),
            hint="use ASCII letters, digits, '_', '-' and '.' in 'name'",
        )
    prose = decode(folder.read(CARD) or b"", folder.label(CARD))
    if not prose.strip():
        description = package.manifest.description or "A WebGPU kernel."
        prose = f"# {package.name}\n\n{html.escape(description, quote=False)}"
    return PackageContents(
        package.name, *source_files(package), prose, contract_tables(package.manifest)
    )


@query
def bundle(
    db: Database, folder: PackageFolder, license: str | None, provenance: ByValue[Any]
) -> Bundle:
    contents = read_contents(db, folder)
    fields = {"license": license, **kept_fields(folder), "provenance": provenance.value}
    metadata = make_metadata(contents.name, contents.files, contents.variants, fields)
    files = contents.files | {METADATA: format_json(metadata).encode()}
    published = {f"{PUBLISHED_FOLDER}/{name}": data for name, data in files.items()}
    return Bundle(metadata, {CARD: _card(contents, metadata["license"]).encode(), **published})


def _card(contents: PackageContents, license: str) -> str:
    """A README with front matter is the whole card."""
    if contents.prose.startswith("---\n"):
        return contents.prose
    is_plain = re.fullmatch(r"[A-Za-z][\w.+-]*", license)
    return (
        "---\nlibrary_name: kernels\n"
        f"license: {license.lower() if is_plain else json.dumps(license.lower())}\n"
        f"tags:\n- kernel\n- webgpu\n- wgsl\n---\n\n{contents.prose.strip()}\n\n{contents.tables}"
    )
