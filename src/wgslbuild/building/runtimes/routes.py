"""The config's lists of routing rules, as data and types for the runtimes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from wgslbuild.building.runtimes.rendering import (
    PYTHON_PACKAGE,
    json_block,
    render,
    render_js,
    to_json,
)

if TYPE_CHECKING:
    from wgslbuild.building.routing.rules import RuleList, RulesFile


def route_files(documents: Sequence["RulesFile"]) -> dict[str, str]:
    lists: dict[str, RuleList] = {}
    if documents:
        from wgslbuild.building.routing.rules import route_names

        lists = {
            to_json(name): rule_list for name, (_, rule_list) in route_names(documents).items()
        }
    items = [
        f'{name}: {{"operation": {to_json(rule_list.operation)}, '
        f'"rules": {json_block([to_json(rule) for rule in rule_list.rules], "    ")}}}'
        for name, rule_list in lists.items()
    ]
    json = json_block(['"format": 1', f'"lists": {json_block(items, "  ", "{}")}'], "", "{}")
    types = [
        f"  {name}: {{ operation: {to_json(rule_list.operation)}; value: {_union(rule_list)} }};"
        for name, rule_list in lists.items()
    ]
    return {
        "js/routes.js": render_js("routes.js", json),
        "js/routes.d.ts": render("routes.d.ts", routes="\n".join(types)),
        f"{PYTHON_PACKAGE}/routes.json": json + "\n",
    }


def _union(rule_list: "RuleList") -> str:
    return (
        " | ".join(dict.fromkeys(_value_type(rule["value"]) for rule in rule_list.rules)) or "never"
    )


def _value_type(value: Any) -> str:
    from wgslbuild.building.routing.matcher import directive

    if directive(value, "context") is not None:
        return "unknown"
    if directive(value, "template") is not None:
        return "string"
    if isinstance(value, dict):
        members = [f"{to_json(key)}: {_value_type(item)}" for key, item in value.items()]
        return f"{{ {'; '.join(members)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value_type, value))}]"
    return "number" if type(value) in (int, float) else to_json(value)
