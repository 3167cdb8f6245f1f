"""The accepted-findings file: known warnings that `--strict` does not fail on.

A finding is identified by what it says and where it applies, not by its line number. So it stays
accepted as files are edited, and comes back if one of its values changes. The simulator's findings
are identified by their variable and the text of their line. They can be accepted even if they are
errors, and also by a comment.
"""

import json
import re
from collections.abc import Callable, Iterable

from wgslbuild.base.codes import SIMULATOR_CODES
from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import ConfigError, Diagnostic, WgslbuildError
from wgslbuild.base.document import JsonDocument
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.inputs.project.project import Project

ACCEPTED_FILE = "wgslbuild.accepted.json"
ACCEPTED_FORMAT = 1
SIMULATOR = "sim"

_KEYS = ("code", "variant", "kernel", "entry", "file", "message", "variable", "excerpt")
_COMMENT = re.compile(r"wgslbuild:\s*accept\b([\w\s,-]*)")

Finding = dict[str, str]
_Identity = tuple[tuple[str, str], ...]


def accepted_path(project: Project) -> str:
    return project.path(project.config.accepted or ACCEPTED_FILE)


@query
def load_accepted(db: Database, path: str) -> list[Finding]:
    """Reads the accepted findings, if the file exists.

    It raises a `ConfigError` with every fault.
    """
    if db.files.read(path) is None:
        return []
    return _read(
        Cursor.root(JsonDocument(db.files.text(path), db.files.display(path), ConfigError))
    )


def set_aside_accepted(
    db: Database, project: Project, diagnostics: list[Diagnostic]
) -> tuple[list[Diagnostic], int]:
    """The diagnostics that remain, and how many were set aside."""
    try:
        findings = load_accepted(db, accepted_path(project))
    except WgslbuildError as error:
        return [*diagnostics, *error.diagnostics], 0
    remaining = _match(findings, diagnostics)[0] if findings else diagnostics
    remaining = [fault for fault in remaining if not accepted_by_comment(db, fault)]
    return remaining, len(diagnostics) - len(remaining)


def accepted_by_comment(db: Database, fault: Diagnostic) -> bool:
    """Whether `// wgslbuild: accept race` is on its line, or on a race's other line."""
    if fault.code not in SIMULATOR_CODES:
        return False
    comments = (_COMMENT.search(source_line(db, *place)) for place in lines_at_fault(fault))
    return any(fault.code in re.split(r"[\s,]+", comment[1]) for comment in comments if comment)


def lines_at_fault(fault: Diagnostic) -> frozenset[tuple[str | None, int | None]]:
    others = fault.related[:1] if fault.code == "race" else ()
    return frozenset([(fault.file, fault.line), *((side.file, side.line) for side in others)])


def source_line(db: Database, file: str | None, line: int | None) -> str:
    """Returns a line of a file, or an empty text if there is no such line."""
    if not file or not line or db.files.type_of(file) != "file":
        return ""
    return "".join(db.files.text(file).split("\n")[line - 1 : line])


def _can_be_accepted(fault: Diagnostic) -> bool:
    return fault.severity == "warning" or fault.code in SIMULATOR_CODES


def updated_findings(
    old: list[Finding], diagnostics: Iterable[Diagnostic], is_unchecked: Callable[[Finding], bool]
) -> list[Finding]:
    """Returns findings that accept these warnings.

    Old ones stay if they match or were not checked.
    """
    remaining, matched = _match(old, diagnostics)
    kept = [item for item in old if _identity(item) in matched or is_unchecked(item)]
    new = [_finding(fault) for fault in remaining if _can_be_accepted(fault)]
    return list({_identity(finding): finding for finding in (*kept, *new)}.values())


def accepted_text(findings: Iterable[Finding]) -> str:
    """Writes the findings in order, one a line, so that the file merges well."""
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
        if _can_be_accepted(diagnostic) and not views.isdisjoint(identities):
            matched |= views & identities
        else:
            remaining.append(diagnostic)
    return remaining, matched


def _finding(diagnostic: Diagnostic) -> Finding:
    if diagnostic.code in SIMULATOR_CODES:
        # A template's fault is accepted for all its variants, and a package's for that package.
        keys: tuple[str, ...] = ("file", "variable", "excerpt")
        keys = ("kernel", *keys) if diagnostic.variant else keys
    elif diagnostic.variant:
        keys = ("variant", "message")
    else:
        keys = ("kernel", "entry", "message") if diagnostic.kernel else ("file", "message")
    values = ((key, getattr(diagnostic, key)) for key in ("code", *keys))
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
