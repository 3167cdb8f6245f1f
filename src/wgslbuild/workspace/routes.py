"""The rules files that the config names, as inputs of a build."""

import functools
from collections.abc import Iterator, Mapping, Sequence

from wgslbuild.base.diagnostics import Diagnostic, InputError, suggest
from wgslbuild.project.registry import Registry
from wgslbuild.routing.lint import lint_rules
from wgslbuild.routing.rules import RulesFile, parse_rules
from wgslbuild.runtimes.derived import variant_features
from wgslbuild.wgsl.facts import ManifestEntry
from wgslbuild.workspace.context import Context


def load_rules(context: Context) -> tuple[list[RulesFile], list[Diagnostic]]:
    """The files that could be read, and the faults of the rest. Tables may name a file twice."""
    files = context.files
    matched = [(each, list(context.glob(each.file))) for each in context.project.config.rules]
    routes_by_path: dict[str, dict[str, str]] = {}
    for config, paths in matched:
        for path in paths:
            routes_by_path.setdefault(path, {}).update(config.routes)

    # A pattern may also catch a file of some other format.
    named_alone = {paths[0] for _, paths in matched if len(paths) == 1}
    documents: dict[str, RulesFile] = {}
    faults: list[Diagnostic] = []
    for path, routes in routes_by_path.items():
        try:
            text, may_be_empty = files.text(path), path not in named_alone
            parse = functools.partial(parse_rules, text, files.display(path), routes, may_be_empty)
            key = ("rules", path, files.hash(path), may_be_empty, *routes.items())
            documents[path] = context.steps.memo(key, parse)
        except InputError as error:
            faults += error.diagnostics

    for config, paths in matched:
        if not paths:
            faults.append(config.table.diagnostic("file", f"'{config.file}' matches no file"))
        elif all(path in documents for path in paths):
            lists = {name for path in paths for name in documents[path].lists}
            for name in sorted(config.routes.keys() - lists):
                problem = f"names '{name}', which is no list of rules in {config.file}"
                faults.append(config.table.diagnostic("routes", problem, suggest(name, lists)))
    return list(documents.values()), faults


def check_routes(
    context: Context,
    documents: Sequence[RulesFile],
    registry: Registry | None,
    entries: Mapping[str, ManifestEntry],
) -> Iterator[Diagnostic]:
    config = context.project.config
    operations = variant_features(entries, registry)
    # A kernel whose template failed has no entries. That is its fault, not the route's.
    known = {*operations, *(each.name for each in config.kernels if registry is None)}
    for rules in config.rules:
        for name, operation in rules.routes.items():
            if operation not in known:
                problem = f"sends '{name}' to '{operation}', which is no operation"
                yield rules.table.diagnostic("routes", problem, suggest(operation, known))
    for document in documents:
        routed = [operations.get(each.operation or "") for each in document.lists.values()]
        lint = functools.partial(lint_rules, document, operations)
        yield from context.steps.memo(("lint", document, repr(routed)), lint)
