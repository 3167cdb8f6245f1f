"""`wgslbuild verify`: from a signature to SHA256SUMS, to the archive, to each file and digest."""

import os
from dataclasses import dataclass, field
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.report import Report
from wgslbuild.releases.checksums import parse_sums, sha256
from wgslbuild.releases.integrity import check_contents
from wgslbuild.releases.layout import FILE_LIST, SUMS, Identity
from wgslbuild.releases.reading import ReleaseContents, read_file, read_release
from wgslbuild.releases.signing import PublicKey
from wgslbuild.releases.statement import file_list_hash

NOT_CHECKED = "not checked"


def verify_release(path: str, key: str | None = None, sums: str | None = None) -> Report:
    """`sums` is the path of SHA256SUMS, if it is not beside the release."""
    public_key = None if key is None else PublicKey(key)
    details: dict[str, Any] = {"checksums": NOT_CHECKED, "signature": NOT_CHECKED}
    try:
        contents = read_release(path)
        identity, entries = check_contents(contents)
    except InputError as error:
        return Report(error.diagnostics, details=details)
    details["release"] = {"name": identity.name, "version": identity.version}
    counts = {"entries": len(entries), "files": len(contents.files)}

    demanded = public_key is not None or sums is not None
    sums = _beside(contents.path, SUMS) if sums is None else sums
    outer = _OuterCheck(contents, identity, sums, demanded)
    try:
        if demanded or os.path.exists(sums):
            outer.run(public_key)
    except InputError as error:
        outer.diagnostics += error.diagnostics
    failed = any(diagnostic.severity == "error" for diagnostic in outer.diagnostics)
    if outer.compared:
        details["checksums"] = "invalid" if failed else "valid"
    if outer.signature_checked:
        # A good signature of other bytes is not a good signature of this release.
        details["signature"] = "invalid" if failed else "valid"
    return Report(outer.diagnostics, counts=counts, details=details)


def _beside(path: str, name: str) -> str:
    return os.path.normpath(os.path.join(path, os.pardir, name))


@dataclass
class _OuterCheck:
    """Compares the release with the SHA256SUMS that was published beside it."""

    contents: ReleaseContents
    identity: Identity
    sums_path: str
    demanded: bool
    """The user asked for this check, so being unable to make it is an error."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    compared: bool = False
    signature_checked: bool = False

    def run(self, key: PublicKey | None) -> None:
        if not os.path.exists(self.sums_path):
            hint = f"put {SUMS} and its signature beside the release, or name it with --sums"
            raise InputError("no such file", file=self.sums_path, hint=hint)
        sums = read_file(self.sums_path)
        if key:
            self.signature_checked = True
            key.check(sums, self.sums_path)
        listed = parse_sums(sums, self.sums_path)
        companions = {
            name: read_file(path)
            for name in (self.identity.npm_file, self.identity.statement_file)
            if name in listed and os.path.exists(path := _beside(self.sums_path, name))
        }
        for name, data in companions.items():
            self._compare(data, listed[name], _beside(self.sums_path, name), SUMS)
        if self.contents.archive is None:
            self._check_folder(companions.get(self.identity.statement_file))
        else:
            self._check_archive(self.contents.archive, listed)

    def _check_archive(self, archive: bytes, listed: dict[str, str]) -> None:
        names = (os.path.basename(self.contents.path), self.identity.archive_file)
        if expected := listed.get(names[0]) or listed.get(names[1]):
            self._compare(archive, expected, self.contents.path, SUMS)
            self.compared = True
        else:
            self._cannot_compare(f"it does not list {self.identity.archive_file}")

    def _check_folder(self, statement: bytes | None) -> None:
        """SHA256SUMS covers the statement, which holds the hash of the folder's own list."""
        name = self.identity.statement_file
        if statement is None:
            self._cannot_compare(f"checking a folder needs {name}, listed in it and beside it")
        else:
            expected = file_list_hash(statement, _beside(self.sums_path, name))
            file = self.contents.display(FILE_LIST)
            self._compare(self.contents.files[FILE_LIST], expected, file, name)
            self.compared = True

    def _compare(self, data: bytes, expected: str, file: str, source: str) -> None:
        if sha256(data) != expected:
            problem = f"the file does not match its sha256 in {source}"
            self.diagnostics.append(Diagnostic("error", "digest", problem, file))

    def _cannot_compare(self, why: str) -> None:
        self.diagnostics.append(
            Diagnostic("error" if self.demanded else "warning", "digest", why, self.sums_path)
        )
