"""The rules files that the config names, as inputs of a build."""

from collections.abc import Iterator, Mapping, Sequence

from wgslbuild.base.diagnostics import Diagnostic, InputError, Suggester, suggest
from wgslbuild.building.routing.lint import lint_rules
from wgslbuild.building.routing.rules import RulesFile, parse_rules
from wgslbuild.building.runtimes.derived import variant_features
from wgslbuild.inputs.db.query import ByValue, Database, query
from wgslbuild.inputs.project.globs import matching_files
from wgslbuild.inputs.project.project import Project
from wgslbuild.inputs.project.registry import Registry
from wgslbuild.language.wgsl.facts import ManifestEntry


def load_rules(db: Database, project: Project) -> tuple[list[RulesFile], list[Diagnostic]]:
    """The files that could be read, and the faults of the rest. Tables may name a file twice."""
    matched = [
        (config, matching_files(db, project, config.file)) for config in project.config.rules
    ]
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
            documents[path] = _load(db, path, ByValue(routes), path not in named_alone)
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
    db: Database,
    project: Project,
    documents: Sequence[RulesFile],
    registry: Registry | None,
    entries: Mapping[str, ManifestEntry],
) -> Iterator[Diagnostic]:
    config = project.config
    operations = variant_features(entries, registry)
    # A kernel whose template failed has no entries. Do not blame the route for that.
    known = {*operations, *(kernel.name for kernel in config.kernels if registry is None)}
    hints = Suggester(known)
    for rules in config.rules:
        for name, operation in rules.routes.items():
            if operation not in known:
                problem = f"sends '{name}' to '{operation}', which is no operation"
                yield rules.table.diagnostic("routes", problem, hints.hint(operation))
    for document in documents:
        names = {rules.operation for rules in document.lists.values()}
        routed = {name: variants for name, variants in operations.items() if name in names}
        yield from _lint(db, document, ByValue(routed))


@query
def _load(
    db: Database, path: str, routes: ByValue[dict[str, str]], may_be_empty: bool
) -> RulesFile:
    return parse_rules(db.files.text(path), db.files.display(path), routes.value, may_be_empty)


@query
def _lint(
    db: Database, document: RulesFile, operations: ByValue[dict[str, dict[str, set[str]]]]
) -> list[Diagnostic]:
    return lint_rules(document, operations.value)
