"""The accepted-findings file: known warnings that a project sets aside, to use `--strict` now.

A finding is known by what it says and where it applies, never by its line. So it stays accepted
as files are edited, and comes back if one of its values changes.
"""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, InputError, suggest
from wgslbuild.base.jsontext import parse_json
from wgslbuild.project.jsonshape import JsonDocument, ShapeChecker

ACCEPTED_FILE = "wgslbuild.accepted.json"
ACCEPTED_FORMAT = 1

_KEYS = ("code", "variant", "kernel", "entry", "file", "message")


class AcceptedFindings(JsonDocument):
    def __init__(self, text: str, file: str) -> None:
        """Raises a `ConfigError` with every fault."""
        try:
            super().__init__(text, file, parse_json(text, file))
            self._findings = _read(self)
        except InputError as error:
            faults = (replace(fault, code="config") for fault in error.diagnostics)
            raise ConfigError.of(faults) from None

    def sift(self, diagnostics: Iterable[Diagnostic]) -> tuple[list[Diagnostic], int]:
        """The diagnostics that remain, and how many were set aside. Errors always remain."""
        # A finding that leaves a key out matches any value of it.
        tables: dict[tuple[str, ...], set[tuple[str, ...]]] = {}
        for finding in self._findings:
            keys = tuple(key for key in _KEYS if key in finding)
            tables.setdefault(keys, set()).add(tuple(finding[key] for key in keys))
        remaining = []
        accepted = 0
        for diagnostic in diagnostics:
            if diagnostic.severity == "warning" and any(
                tuple(getattr(diagnostic, key) for key in keys) in table
                for keys, table in tables.items()
            ):
                accepted += 1
            else:
                remaining.append(diagnostic)
        return remaining, accepted


def accepted_text(diagnostics: Iterable[Diagnostic]) -> str:
    """A file that accepts exactly these warnings: sorted, one a line, so that it merges well."""
    lines = {
        json.dumps(_finding(diagnostic), ensure_ascii=False)
        for diagnostic in diagnostics
        if diagnostic.severity == "warning"
    }
    body = ",".join(f"\n    {line}" for line in sorted(lines))
    return f'{{\n  "format": {ACCEPTED_FORMAT},\n  "accepted": [{body}\n  ]\n}}\n'


def _finding(diagnostic: Diagnostic) -> dict[str, str]:
    if diagnostic.variant:
        where: tuple[str, ...] = ("variant",)
    else:
        where = ("kernel", "entry") if diagnostic.kernel else ("file",)
    values = ((key, getattr(diagnostic, key)) for key in ("code", *where, "message"))
    return {key: value for key, value in values if value is not None}


def _read(document: JsonDocument) -> list[dict[str, Any]]:
    checker = ShapeChecker(document)
    root = document.data
    findings = []
    if checker.is_a(root, (), "an object"):
        version = checker.required(root, (), "format", "a whole number")
        if version not in (None, ACCEPTED_FORMAT):
            problem = f"is {version}, and this version reads format {ACCEPTED_FORMAT}"
            checker.fault(("format",), problem, "upgrade wgslbuild")
        elif "accepted" not in root:
            checker.missing(root, (), "accepted")
        checker.raise_faults()
        for finding, path in checker.items(root, (), "accepted", "an object"):
            if "code" not in finding:
                checker.missing(finding, path, "code")
            for key, value in finding.items():
                if key in _KEYS:
                    checker.is_a(value, (*path, key), "a string")
                else:
                    checker.fault((*path, key), "is no key of a finding", suggest(key, _KEYS))
            findings.append(finding)
    checker.raise_faults()
    return findings
