"""The host's side of a build: what it pins and routes, and the runtimes that it imports."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.project.registry import Registry
from wgslbuild.runtimes.generate import Generator
from wgslbuild.wgsl.facts import ManifestEntry
from wgslbuild.workspace.context import Context

if TYPE_CHECKING:
    from wgslbuild.routing.rules import RulesFile


def build_host_side(
    context: Context,
    registry: Registry | None,
    entries: Mapping[str, ManifestEntry],
    sources: Mapping[str, str],
) -> tuple[dict[str, bytes], list[Diagnostic]]:
    """The files for `out/`, and what is wrong with the host's own."""
    config = context.project.config
    rules: Sequence[RulesFile] = ()
    found: list[Diagnostic] = []
    if config.rules:
        from wgslbuild.workspace.routes import check_routes, load_rules

        rules, found = load_rules(context)
        found += check_routes(context, rules, registry, entries)
    if config.pins:
        from wgslbuild.workspace.pins import check_pin_files

        digests = {key: entry["digest"] for key, entry in entries.items()}
        found += check_pin_files(context, digests, context.options.check)[1]
    generator = context.steps.memo("runtimes", Generator)
    return generator.generate(entries, sources, registry, rules, context.steps.sheet), found
