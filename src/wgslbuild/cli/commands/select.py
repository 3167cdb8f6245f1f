"""Show which rule of a list wins for a context, and why each rule before it lost."""

import argparse
import json
import os
from typing import Any

from wgslbuild.base.diagnostics import ConfigError, InputError, suggest
from wgslbuild.base.jsontext import parse_json
from wgslbuild.base.report import Report
from wgslbuild.building.routing.rules import RuleList, RulesFile, parse_rules, route_names
from wgslbuild.building.routing.selection import RuleSelection, explain_selection
from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.routes import load_rules
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("list", metavar="LIST", help="router.topk, or paths.json#router.topk")
    parser.add_argument(
        "values",
        nargs="*",
        default=[],
        metavar="KEY=VALUE",
        help="the context; a value that is not JSON is a string",
    )
    parser.add_argument("--context", metavar="FILE", help="a JSON object, or a file of one")
    parser.add_argument("--rules", metavar="FILE", help="a rules file, in place of the config's")
    flags.add_project(parser, paths=False)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    with Workspace(flags.options_from(args), keep_cache=False) as workspace:
        workspace.begin()
        document, rule_list = _find_list(args.list, _documents(workspace, args.rules))
        values = _context_object(workspace, args.context) | dict(map(_pair, args.values))
    selection = explain_selection(document, rule_list, values)
    faults = []
    if selection["error"]:
        path = rule_list.path if selection["rule"] is None else (*rule_list.path, selection["rule"])
        problem = f"gives no value: {selection['error']}"
        faults.append(document.diagnostic("error", "route", path, problem))
    details = {"selection": {"file": document.file, "operation": rule_list.operation, **selection}}
    return finish(Report(faults, details=details), args, _format(document, rule_list, selection))


def _documents(workspace: Workspace, file: str | None) -> list[RulesFile]:
    if file is not None:
        path = os.path.abspath(file)
        return [parse_rules(workspace.db.files.text(path), workspace.db.files.display(path))]
    documents, faults = load_rules(workspace.db, workspace.project)
    if faults:
        raise (ConfigError if any(x.code == "config" for x in faults) else InputError).of(faults)
    if not documents:
        hint = "add a [[rules]] table to wgslbuild.toml, or pass --rules FILE"
        raise ConfigError("the project has no routing rules", hint=hint)
    return documents


def _find_list(wanted: str, documents: list[RulesFile]) -> tuple[RulesFile, RuleList]:
    routes = route_names(documents)
    names = [
        name
        for name, (document, rule_list) in routes.items()
        if wanted in (name, rule_list.name, f"{document.file}#{rule_list.name}")
    ]
    if len(names) == 1:
        return routes[names[0]]
    if names:
        raise ConfigError(f"several files have a list '{wanted}'", hint=f"name one, as {names[0]}")
    known = routes if "#" in wanted else {rule_list.name for _, rule_list in routes.values()}
    raise ConfigError(f"there is no list of rules '{wanted}'", hint=suggest(wanted, known))


def _context_object(workspace: Workspace, given: str | None) -> dict[str, Any]:
    if given is None:
        return {}
    inline = given.lstrip().startswith("{")
    text, file = (
        (given, "--context") if inline else (workspace.db.files.text(os.path.abspath(given)), given)
    )
    values = parse_json(text, file)
    if not isinstance(values, dict):
        raise InputError("a context must be a JSON object", file=file)
    return values


def _pair(argument: str) -> tuple[str, Any]:
    key, equals, text = argument.partition("=")
    if not equals:
        raise ConfigError(f"'{argument}' is not KEY=VALUE", hint=f"for a flag, write {key}=true")
    try:
        return key, parse_json(text, key)
    except InputError:
        return key, text


def _format(document: RulesFile, rule_list: RuleList, selection: RuleSelection) -> str:
    lines = [
        f"{document.file}:{attempt['line']}: rule [{attempt['rule']}] "
        f"{'wins' if attempt['holds'] else 'loses'}: {'; '.join(attempt['reasons'])}\n"
        for attempt in selection["attempts"]
    ]
    if not selection["error"]:
        value = json.dumps(selection["value"], ensure_ascii=False)
        routed = rule_list.operation is not None and selection["value"] is not None
        lines.append(
            f"{value} of the operation '{rule_list.operation}'\n" if routed else f"{value}\n"
        )
    return "".join(lines)
