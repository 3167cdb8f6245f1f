"""The files of pins that the config names: checking them in a build, and updating them."""

import functools
from collections.abc import Mapping
from dataclasses import replace

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.writing import write_atomically
from wgslbuild.checks.pins import PinFile, check_pins, update_pins
from wgslbuild.workspace.context import Context


def check_pin_files(
    context: Context, digests: Mapping[str, str], as_errors: bool
) -> tuple[dict[str, PinFile], list[Diagnostic]]:
    """The files by path, and what is wrong with them. `digests` is the build's table."""
    config, files = context.project.config, context.files
    paths: set[str] = set()
    found: list[Diagnostic] = []
    for pattern in config.pins:
        paths.update(matched := list(context.glob(pattern)))
        if not matched:
            unchecked = config.table.diagnostic("pins", f"has '{pattern}', which matches no file")
            found.append(replace(unchecked, severity="warning", code="pin-files"))
    documents = {}
    for path in sorted(paths):
        try:
            parse = functools.partial(PinFile, files.text(path), files.display(path))
            documents[path] = context.steps.memo(("pins", path, files.hash(path)), parse)
        except InputError as error:
            found += error.diagnostics
        else:
            found += check_pins(documents[path], digests, "error" if as_errors else "warning")
    return documents, found


def update_pin_files(context: Context, digests: Mapping[str, str]) -> dict[str, int]:
    """Rewrites the stale digests, and says how many there were in each file that had any."""
    updated = {}
    for path, document in check_pin_files(context, digests, False)[0].items():
        if stale := sum(pin.is_stale(digests) for pin in document.pins):
            data = context.files.read(path) or b""
            write_atomically(path, update_pins(data, document.file, digests))
            updated[document.file] = stale
    return updated
