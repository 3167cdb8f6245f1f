"""The accepted-findings file: known warnings that a project sets aside, to use `--strict` now.

A finding is known by what it says and where it applies, never by its line. So it stays accepted
as files are edited, and comes back if one of its values changes.
"""

import json
from collections.abc import Container, Iterable

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import ConfigError, Diagnostic, WgslbuildError
from wgslbuild.base.document import JsonDocument
from wgslbuild.db.query import Database, query
from wgslbuild.project.project import Project

ACCEPTED_FILE = "wgslbuild.accepted.json"
ACCEPTED_FORMAT = 1

_KEYS = ("code", "variant", "kernel", "entry", "file", "message")

Finding = dict[str, str]
_Identity = tuple[tuple[str, str], ...]


def accepted_path(project: Project) -> str:
    return project.path(project.config.accepted or ACCEPTED_FILE)


@query
def load_accepted(db: Database, path: str) -> list[Finding]:
    """Empty if there is no such file. Raises a `ConfigError` with every fault."""
    if db.files.read(path) is None:
        return []
    return _read(
        Cursor.root(JsonDocument(db.files.text(path), db.files.display(path), ConfigError))
    )


def set_aside_accepted(
    db: Database, project: Project, diagnostics: list[Diagnostic]
) -> tuple[list[Diagnostic], int]:
    """The diagnostics that remain, and how many were set aside. Errors always remain."""
    try:
        findings = load_accepted(db, accepted_path(project))
    except WgslbuildError as error:
        return [*diagnostics, *error.diagnostics], 0
    remaining = _match(findings, diagnostics)[0] if findings else diagnostics
    return remaining, len(diagnostics) - len(remaining)


def updated_findings(
    old: list[Finding], diagnostics: Iterable[Diagnostic], unchecked_codes: Container[str]
) -> list[Finding]:
    """What accepts these warnings. Old findings stay if they match, or their check did not run."""
    remaining, matched = _match(old, diagnostics)
    kept = [item for item in old if _identity(item) in matched or item["code"] in unchecked_codes]
    new = [_finding(warning) for warning in remaining if warning.severity == "warning"]
    return list({_identity(finding): finding for finding in (*kept, *new)}.values())


def accepted_text(findings: Iterable[Finding]) -> str:
    """Sorted, one a line, so that the file merges well."""
    lines = sorted(json.dumps(finding, ensure_ascii=False) for finding in findings)
    body = ",".join(f"\n    {line}" for line in lines)
    return f'{{\n  "format": {ACCEPTED_FORMAT},\n  "accepted": [{body}\n  ]\n}}\n'


def _identity(finding: Finding) -> _Identity:
    return tuple((key, finding[key]) for key in _KEYS if key in finding)


def _match(
    findings: list[Finding], diagnostics: Iterable[Diagnostic]
) -> tuple[list[Diagnostic], set[_Identity]]:
    """The diagnostics that no finding accepts, and the findings that accept some."""
    identities = set(map(_identity, findings))
    # A finding that leaves a key out matches any value of it.
    key_sets = {tuple(key for key, _ in identity) for identity in identities}
    remaining = []
    matched: set[_Identity] = set()
    for diagnostic in diagnostics:
        views = {tuple((key, getattr(diagnostic, key)) for key in keys) for keys in key_sets}
        if diagnostic.severity == "warning" and not views.isdisjoint(identities):
            matched |= views & identities
        else:
            remaining.append(diagnostic)
    return remaining, matched


def _finding(diagnostic: Diagnostic) -> Finding:
    if diagnostic.variant:
        where: tuple[str, ...] = ("variant",)
    else:
        where = ("kernel", "entry") if diagnostic.kernel else ("file",)
    values = ((key, getattr(diagnostic, key)) for key in ("code", *where, "message"))
    return {key: value for key, value in values if value is not None}


def _read(root: Cursor) -> list[Finding]:
    root.format_version(ACCEPTED_FORMAT)
    root.required("accepted")
    findings = root.optional("accepted").items(may_be_empty=True)
    for finding in findings:
        finding.required("code")
        finding.is_object(_KEYS, what="key of a finding")
        for key in _KEYS:
            finding[key].text()
    root.faults.raise_faults()
    return [finding.value for finding in findings]
