"""Assembling a release's files from a build's outputs, and writing them."""

import contextlib
import os
import re
from collections.abc import Mapping
from typing import Any

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import ConfigError
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.writing import cannot_write, folder_lock, write_atomically
from wgslbuild.building.workspace.products import Products
from wgslbuild.inputs.db.files import Files
from wgslbuild.inputs.project.project import Project
from wgslbuild.releases.checkout import Checkout
from wgslbuild.releases.checksums import format_sums, hash_all, sha256
from wgslbuild.releases.layout import DESCRIPTION, DIGESTS_FOLDER, FILE_LIST, SUMS, Identity
from wgslbuild.releases.npm import NPM_TOP, npm_files
from wgslbuild.releases.packing import pack
from wgslbuild.releases.signing import TOOLS
from wgslbuild.releases.statement import make_statement

_LEGAL_FILE = re.compile(r"(LICEN[CS]E|COPYING|NOTICE)(-\w+)?(\.md|\.txt)?", re.IGNORECASE)
_TUNING = "tuning.json"
_LATEST_TAR_TIME = 8**11 - 1


def source_date() -> int | None:
    """Reads `SOURCE_DATE_EPOCH`: https://reproducible-builds.org/specs/source-date-epoch/"""
    given = os.environ.get("SOURCE_DATE_EPOCH", "").strip()
    if given and not (re.fullmatch("[0-9]{1,10}", given) and int(given) <= _LATEST_TAR_TIME):
        hint = "it is the seconds since 1970, as `git log -1 --format=%ct` prints them"
        raise ConfigError(f"SOURCE_DATE_EPOCH is '{given}', which is no time", hint=hint)
    return int(given) if given else None


def project_files(project: Project, files: Files) -> dict[str, bytes]:
    """The licence, the notice and the tuning results, with LF line ends in any checkout."""
    legal = {
        name: (files.read(project.path(name)) or b"").replace(b"\r\n", b"\n")
        for name, is_folder, _ in files.listing(project.root)
        if not is_folder and _LEGAL_FILE.fullmatch(name)
    }
    if files.type_of(path := project.path(_TUNING)) != "file":
        return legal
    text = files.text(path)
    root = Cursor.root(JsonDocument(text, files.display(path)))
    # The name is a common one, and the file may be another tool's.
    return legal | {_TUNING: text.encode()} if root["format"] and root["adapters"] else legal


def assemble(
    identity: Identity,
    products: Products,
    copied: Mapping[str, bytes],
    seconds: int,
    checkout: Checkout | None,
    checks: Mapping[str, Any],
) -> dict[str, bytes]:
    """The files by name, SHA256SUMS last. `checkout` and `checks` affect only the statement."""
    members = {
        **products.out,
        **{f"{DIGESTS_FOLDER}/{name}": data for name, data in products.digests.items()},
        **copied,
        DESCRIPTION: identity.description(),
    }
    members[FILE_LIST] = format_sums(hash_all(members))
    made = {
        identity.archive_file: pack(identity.stem, members, seconds),
        identity.npm_file: pack(NPM_TOP, {**npm_files(identity, products.out), **copied}, seconds),
    }
    made[identity.statement_file] = make_statement(
        identity, hash_all(made), sha256(members[FILE_LIST]), checkout, checks
    )
    return made | {SUMS: format_sums(hash_all(made))}


def write_release(folder: str, made: Mapping[str, bytes]) -> None:
    """An older signature is removed, unless it is still that of SHA256SUMS."""
    try:
        os.makedirs(folder, exist_ok=True)
        with folder_lock(folder):
            outdated = not _holds(os.path.join(folder, SUMS), made[SUMS])
            for name, data in made.items():
                write_atomically(os.path.join(folder, name), data)
            for name in {SUMS + tool.suffix for tool in TOOLS if outdated} - made.keys():
                with contextlib.suppress(FileNotFoundError):
                    os.remove(os.path.join(folder, name))
    except OSError as error:
        raise cannot_write(error.filename or folder, error) from None


def _holds(path: str, data: bytes) -> bool:
    try:
        with open(path, "rb") as stream:
            return stream.read(len(data) + 1) == data
    except OSError:
        return False
