"""The accepted-findings file: known warnings that a project sets aside, to use `--strict` now.

A finding is known by what it says and where it applies, never by its line. So it stays accepted
as files are edited, and comes back if one of its values changes.
"""

import json
from collections.abc import Container, Iterable

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import ConfigError, Diagnostic
from wgslbuild.base.document import JsonDocument

ACCEPTED_FILE = "wgslbuild.accepted.json"
ACCEPTED_FORMAT = 1

_KEYS = ("code", "variant", "kernel", "entry", "file", "message")

Finding = dict[str, str]
_Identity = tuple[tuple[str, str], ...]


class AcceptedFindings(JsonDocument):
    def __init__(self, text: str, file: str) -> None:
        """Raises a `ConfigError` with every fault."""
        super().__init__(text, file, ConfigError)
        self.findings = _read(Cursor.root(self))

    def sift(self, diagnostics: Iterable[Diagnostic]) -> tuple[list[Diagnostic], int]:
        """The diagnostics that remain, and how many were set aside. Errors always remain."""
        found = list(diagnostics)
        remaining, _ = _match(self.findings, found)
        return remaining, len(found) - len(remaining)


def updated_findings(
    old: list[Finding], diagnostics: Iterable[Diagnostic], unchecked_codes: Container[str]
) -> list[Finding]:
    """What accepts these warnings. Old findings stay if they match, or their check did not run."""
    remaining, matched = _match(old, diagnostics)
    kept = [each for each in old if _identity(each) in matched or each["code"] in unchecked_codes]
    new = [_finding(each) for each in remaining if each.severity == "warning"]
    return list({_identity(each): each for each in (*kept, *new)}.values())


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
