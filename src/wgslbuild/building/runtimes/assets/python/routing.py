"""This build's lists of routing rules, each named `<file name>#<list>`."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from ._data import table
from .matcher import resolve_rule_value, select_by_rules


class Route(TypedDict):
    operation: str | None
    rules: Sequence[Mapping[str, Any]]


def get_route(name: str) -> Route:
    routes: dict[str, Route] = table("routes")["lists"]
    if name not in routes:
        names = ", ".join(routes) or "none"
        raise KeyError(f"this build has no list of rules {name!r}; it has {names}")
    return routes[name]


def select_route(name: str, context: Mapping[str, Any]) -> Any:
    """The winning rule's value, with its directives filled in."""
    return resolve_rule_value(select_by_rules(get_route(name)["rules"], context), context)
