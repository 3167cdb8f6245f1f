"""The host's side of a build: what it pins and routes, and the runtimes that it imports."""

import functools
from collections.abc import Mapping

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.graph.context import Context
from wgslbuild.project.registry import Registry
from wgslbuild.wgsl.facts import ManifestEntry


def build_host_side(
    context: Context, registry: Registry | None, entries: Mapping[str, ManifestEntry]
) -> tuple[dict[str, bytes], list[Diagnostic]]:
    """The files for `out/`, and what is wrong with the host's own."""
    return {}, _check_pins(context, entries)


def _check_pins(context: Context, entries: Mapping[str, ManifestEntry]) -> list[Diagnostic]:
    if not context.project.config.pins:
        return []
    from wgslbuild.checks.pins import PinFile, check_pins

    files = context.files
    digests = {key: entry["digest"] for key, entry in entries.items()}
    found: list[Diagnostic] = []
    paths = {path for pattern in context.project.config.pins for path in context.glob(pattern)}
    for path in sorted(paths):
        try:
            parse = functools.partial(PinFile, files.text(path), files.display(path))
            document = context.steps.memo(("pins", path, files.hash(path)), parse)
        except InputError as error:
            found += error.diagnostics
        else:
            found += check_pins(document, digests, "error" if context.options.check else "warning")
    return found
