"""A report as SARIF 2.1.0, the format that code scanning services and editors read."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wgslbuild import __version__
from wgslbuild.base.codes import CODES
from wgslbuild.base.diagnostics import ConfigError, Diagnostic, Related, UnavailableError
from wgslbuild.base.report import Report
from wgslbuild.cli.annotations import full_message
from wgslbuild.cli.places import repository_path

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_DID_NOT_RUN = (ConfigError.exit_status, UnavailableError.exit_status)


def format_sarif(report: Report, project: str, notes: bool) -> str:
    shown = [*report.diagnostics, *(report.notes if notes else ())]
    # GitHub rejects a whole upload over one result with no location.
    placed = [diagnostic for diagnostic in shown if diagnostic.file]
    rules = sorted({diagnostic.code for diagnostic in placed})
    invocation = {
        "executionSuccessful": report.exit_status not in _DID_NOT_RUN,
        "exitCode": report.exit_status,
        "toolExecutionNotifications": [
            {"descriptor": {"id": diagnostic.code}, **_level_and_message(diagnostic)}
            for diagnostic in shown
            if not diagnostic.file
        ],
    }
    driver = {"name": "wgslbuild", "version": __version__, "rules": list(map(_rule, rules))}
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [
            {
                "ruleId": diagnostic.code,
                "ruleIndex": rules.index(diagnostic.code),
                **_level_and_message(diagnostic),
                "locations": [{"physicalLocation": _location(diagnostic, project)}],
                **_related(diagnostic, project),
            }
            for diagnostic in placed
        ],
        "properties": {"engines": report.engines},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(code: str) -> dict[str, Any]:
    return {"id": code, "shortDescription": _text(CODES[code].summary)}


def _level_and_message(diagnostic: Diagnostic) -> dict[str, Any]:
    return {"level": diagnostic.severity, "message": _text(full_message(diagnostic))}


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


def _location(place: Diagnostic | Related, project: str) -> dict[str, Any]:
    path = repository_path(place.file or "", project)
    uri = Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(path))
    region = {"startLine": place.line or 1}
    if place.line and place.column:
        region["startColumn"] = place.column
        if place.end_line and place.end_column:
            region |= {"endLine": place.end_line, "endColumn": place.end_column}
    return {"artifactLocation": {"uri": uri}, "region": region}
