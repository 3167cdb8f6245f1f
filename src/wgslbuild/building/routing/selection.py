"""Which rule of a list wins for a context, and why each earlier one lost."""

import json
from collections.abc import Iterator
from typing import Any, TypedDict

from wgslbuild.building.routing.matcher import (
    MISSING,
    Context,
    RoutingError,
    holds,
    matches_rule,
    resolve_rule_value,
)
from wgslbuild.building.routing.rules import RuleList, RulesFile


class Attempt(TypedDict):
    rule: int
    line: int
    holds: bool
    reasons: list[str]
    """For a rule that lost, the conditions that failed; for the winner, all of them."""


class RuleSelection(TypedDict):
    rule: int | None
    value: Any
    error: str | None
    attempts: list[Attempt]


def explain_selection(document: RulesFile, rule_list: RuleList, context: Context) -> RuleSelection:
    attempts: list[Attempt] = []
    for index, rule in enumerate(rule_list.rules):
        match = rule.get("match") or {}
        won = matches_rule(match, context)
        reasons = list(_reasons(match, context, won)) or ["it is the fallback"]
        line, _ = document.place((*rule_list.path, index))
        attempts.append(Attempt(rule=index, line=line, holds=won, reasons=reasons))
        if won:
            try:
                value = resolve_rule_value(rule["value"], context)
            except RoutingError as error:
                return RuleSelection(rule=index, value=None, error=str(error), attempts=attempts)
            return RuleSelection(rule=index, value=value, error=None, attempts=attempts)
    return RuleSelection(
        rule=None, value=None, error="no rule matches the context", attempts=attempts
    )


def _reasons(match: dict[str, Any], context: Context, won: bool) -> Iterator[str]:
    for key, condition in match.items():
        actual = context.get(key, MISSING)
        if holds(condition, actual) != won:
            continue
        seen = f"{key} is {'missing' if actual is MISSING else _show(actual)}"
        if isinstance(condition, dict):
            yield f"{seen}, which {'passes' if won else 'fails'} {_show(condition)}"
        else:
            yield seen if won else f"{seen}, not {_show(condition)}"


def _show(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
