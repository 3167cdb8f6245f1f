"""Whether one `match` object implies another. When in doubt, the answer is "cannot tell"."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wgslbuild.building.routing.matcher import OPERATORS, holds, patterns
from wgslbuild.building.routing.rules import BOUNDS, TEXT_OPERATORS

Match = Mapping[str, Any]

MAX_CASES = 256
"""A match is split into the combinations of its `in` lists only up to this many."""


def allowed_values(condition: Any) -> list[Any] | None:
    """All the values that meet a condition, or `None` if they cannot be listed."""
    operators = _operators(condition)
    candidates = [operators["eq"]] if "eq" in operators else operators.get("in")
    if candidates is None:
        return None
    return [value for value in candidates if is_literal(value) and holds(operators, value)]


def always_holds(match: Match) -> bool:
    return all(condition == {} for condition in match.values())


def cases(match: Match, keys: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Each combination of values that `match` allows for those of `keys` that it enumerates."""
    listed = {key: allowed_values(match[key]) for key in keys if key in match}
    choices = {key: values for key, values in listed.items() if values is not None}
    if math.prod(map(len, choices.values())) > MAX_CASES:
        choices = {}
    for values in itertools.product(*choices.values()):
        yield dict(zip(choices, values, strict=True))


def is_literal(condition: Any) -> bool:
    return not isinstance(condition, list | dict)


def _operators(condition: Any) -> Mapping[str, Any]:
    return condition if isinstance(condition, dict) else {"eq": condition}


def implies(narrow: Match, wide: Match) -> bool:
    return all(_condition_implies(narrow.get(key, {}), wanted) for key, wanted in wide.items())


def _condition_implies(narrow: Any, wide: Any) -> bool:
    if not isinstance(narrow, dict):
        return holds(wide, narrow)
    if (values := allowed_values(narrow)) is not None:
        return all(holds(wide, value) for value in values)
    return all(_operator_follows(narrow, *condition) for condition in _operators(wide).items())


def _operator_follows(narrow: Mapping[str, Any], operator: str, argument: Any) -> bool:
    if operator == "neq":
        return not holds(narrow, argument)
    if operator in BOUNDS:
        return any(
            _bound_follows(known, narrow[known], operator, argument)
            for known in BOUNDS
            if known in narrow and known[0] == operator[0]
        )
    if operator in TEXT_OPERATORS:
        stronger = TEXT_OPERATORS if operator == "contains" else (operator,)
        return any(
            all(OPERATORS[operator](text, argument) for text in patterns(narrow[known]))
            for known in stronger
            if known in narrow
        )
    return False


def _bound_follows(known: str, known_bound: Any, operator: str, bound: Any) -> bool:
    if known_bound == bound:
        return known == operator or operator in ("gte", "lte")
    # Text bounds order text one way and numbers another, so only equal ones are compared.
    numeric = not isinstance(known_bound, str) and not isinstance(bound, str)
    return numeric and OPERATORS[operator](known_bound, bound)
