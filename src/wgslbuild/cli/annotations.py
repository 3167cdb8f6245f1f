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
    return "".join(_annotation(diagnostic, project) for diagnostic in shown)


def full_message(diagnostic: Diagnostic) -> str:
    """The message, then the variant, the notes and the fix on lines of their own."""
    return "\n".join(
        [diagnostic.message, *(f"{name}: {text}" for name, text in remarks(diagnostic))]
    )


def _annotation(diagnostic: Diagnostic, project: str) -> str:
    properties = {
        "file": diagnostic.file and repository_path(diagnostic.file, project),
        "line": diagnostic.file and diagnostic.line,
        "col": diagnostic.file and diagnostic.line and diagnostic.column,
        "title": f"wgslbuild {diagnostic.code}",
    }
    listed = ",".join(
        f"{name}={str(value).translate(_PROPERTY_ESCAPES)}"
        for name, value in properties.items()
        if value
    )
    message = full_message(diagnostic).translate(_MESSAGE_ESCAPES)
    return f"::{_COMMANDS[diagnostic.severity]} {listed}::{message}\n"
