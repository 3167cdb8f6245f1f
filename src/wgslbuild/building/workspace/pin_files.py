"""The pin files that the config names: checking them in a build, and updating them."""

from collections.abc import Mapping
from dataclasses import replace

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.writing import refuse_if_edited, write_atomically
from wgslbuild.building.checks.pins import PinFile, check_pins, update_pins
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.inputs.project.globs import matching_files
from wgslbuild.inputs.project.project import Project


def check_pin_files(
    db: Database, project: Project, digests: Mapping[str, str], as_errors: bool
) -> tuple[dict[str, PinFile], list[Diagnostic]]:
    """The files by path, and what is wrong with them. `digests` is the build's table."""
    paths: set[str] = set()
    diagnostics: list[Diagnostic] = []
    for pattern in project.config.pins:
        paths.update(matched := matching_files(db, project, pattern))
        if not matched:
            problem = f"has '{pattern}', which matches no file"
            unchecked = project.config.table.diagnostic("pins", problem)
            diagnostics.append(replace(unchecked, severity="warning", code="pin-files"))
    documents = {}
    for path in sorted(paths):
        try:
            documents[path] = _load(db, path)
        except InputError as error:
            diagnostics += error.diagnostics
        else:
            diagnostics += check_pins(documents[path], digests, "error" if as_errors else "warning")
    return documents, diagnostics


def update_pin_files(db: Database, project: Project, digests: Mapping[str, str]) -> dict[str, int]:
    """Rewrites the stale digests, and says how many there were in each file that had any."""
    updated = {}
    for path, document in check_pin_files(db, project, digests, False)[0].items():
        if stale := sum(pin.is_stale(digests) for pin in document.pins):
            refuse_if_edited(path, document.file, document.text)
            write_atomically(path, update_pins(db.files.read(path) or b"", document.file, digests))
            updated[document.file] = stale
    return updated


@query
def _load(db: Database, path: str) -> PinFile:
    return PinFile(db.files.text(path), db.files.display(path))
