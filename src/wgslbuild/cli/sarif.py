"""A report as SARIF 2.1.0, the format that code scanning services and editors read."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wgslbuild import __version__
from wgslbuild.base.diagnostics import ConfigError, Diagnostic, Related, UnavailableError
from wgslbuild.base.report import Report
from wgslbuild.cli.annotations import full_message
from wgslbuild.cli.places import repository_path

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_DID_NOT_RUN = (ConfigError.exit_status, UnavailableError.exit_status)


def format_sarif(report: Report, project: str, notes: bool) -> str:
    shown = [*report.diagnostics, *(report.notes if notes else ())]
    # GitHub rejects a whole upload over one result with no location.
    placed = [each for each in shown if each.file]
    rules = sorted({each.code for each in placed})
    invocation = {
        "executionSuccessful": report.exit_status not in _DID_NOT_RUN,
        "exitCode": report.exit_status,
        "toolExecutionNotifications": [
            {"descriptor": {"id": each.code}, **_level_and_message(each)}
            for each in shown
            if not each.file
        ],
    }
    driver = {"name": "wgslbuild", "version": __version__, "rules": [{"id": r} for r in rules]}
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [
            {
                "ruleId": each.code,
                "ruleIndex": rules.index(each.code),
                **_level_and_message(each),
                "locations": [{"physicalLocation": _location(each, project)}],
                **_related(each, project),
            }
            for each in placed
        ],
        "properties": {"engines": report.engines},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _level_and_message(found: Diagnostic) -> dict[str, Any]:
    return {"level": found.severity, "message": _text(full_message(found))}


def _text(message: str) -> dict[str, str]:
    # In SARIF, braces mark placeholders and `[text](target)` is a link.
    return {"text": message.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _related(diagnostic: Diagnostic, project: str) -> dict[str, Any]:
    places = [
        {
            "id": index,
            "physicalLocation": _location(place, project),
            "message": _text(place.message),
        }
        for index, place in enumerate(diagnostic.related)
    ]
    return {"relatedLocations": places} if places else {}


def _location(found: Diagnostic | Related, project: str) -> dict[str, Any]:
    path = repository_path(found.file or "", project)
    uri = Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(path))
    region = {"startLine": found.line or 1}
    if found.line and found.column:
        region["startColumn"] = found.column
        if found.end_line and found.end_column:
            region |= {"endLine": found.end_line, "endColumn": found.end_column}
    return {"artifactLocation": {"uri": uri}, "region": region}
