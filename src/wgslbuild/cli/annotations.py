"""Diagnostics as GitHub Actions workflow commands, which show on the lines of a pull request."""

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.report import Report
from wgslbuild.cli.places import repository_path
from wgslbuild.cli.text import remarks

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def format_annotations(report: Report, project: str, notes: bool) -> str:
    shown = [*report.diagnostics, *(report.notes if notes else ())]
    return "".join(_annotation(each, project) for each in shown)


def full_message(found: Diagnostic) -> str:
    """The message, then the variant, the notes and the fix on lines of their own."""
    return "\n".join([found.message, *(f"{name}: {text}" for name, text in remarks(found))])


def _annotation(found: Diagnostic, project: str) -> str:
    properties = {
        "file": found.file and repository_path(found.file, project),
        "line": found.file and found.line,
        "col": found.file and found.line and found.column,
        "title": f"wgslbuild {found.code}",
    }
    listed = ",".join(
        f"{name}={str(value).translate(_PROPERTY_ESCAPES)}"
        for name, value in properties.items()
        if value
    )
    message = full_message(found).translate(_MESSAGE_ESCAPES)
    return f"::{_COMMANDS[found.severity]} {listed}::{message}\n"
