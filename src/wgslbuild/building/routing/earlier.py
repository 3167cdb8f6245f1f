"""Finding the earlier rules that shadow a rule, without comparing every pair of rules."""

import bisect
import functools
import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from wgslbuild.building.routing.implication import Match, allowed_values, cases, implies, is_literal
from wgslbuild.building.routing.matcher import patterns
from wgslbuild.building.routing.rules import TEXT_OPERATORS

# An index's memory grows with the square of its rules, so a long list gets several.
_RULES_PER_INDEX = 4096


class EarlierRules:
    def __init__(self, matches: Sequence[Match]) -> None:
        self._matches = matches
        self._indexes = {
            start: _RuleIndex(matches[start : start + _RULES_PER_INDEX])
            for start in range(0, len(matches), _RULES_PER_INDEX)
        }

    def covering(self, match: Match, before: int) -> list[int] | None:
        """Which of the first `before` rules together match every context that `match` does."""
        takers = set()
        for case in cases(match, list(match)):
            narrowed = {**match, **case}
            candidates = itertools.takewhile(before.__gt__, self._candidates(narrowed, before))
            taker = next((i for i in candidates if implies(narrowed, self._matches[i])), None)
            if taker is None:
                return None
            takers.add(taker)
        return sorted(takers)

    def _candidates(self, match: Match, before: int) -> Iterator[int]:
        for start in range(0, before, _RULES_PER_INDEX):
            rules = self._indexes[start].candidates(match)
            while rules:
                yield start + (rules & -rules).bit_length() - 1
                rules &= rules - 1


class _RuleIndex:
    """Quickly excludes rules that a match cannot imply. Sets of rules are bit masks."""

    def __init__(self, matches: Sequence[Match]) -> None:
        conditions: dict[str, dict[int, Any]] = defaultdict(dict)
        for number, match in enumerate(matches):
            for key, condition in match.items():
                if condition != {}:
                    conditions[key][1 << number] = condition
        self._keys = {key: _KeyIndex(by_rule) for key, by_rule in conditions.items()}
        # A match that lacks one of a rule's keys cannot imply it. The rarest key says the most.
        self._by_rarest_key: dict[str | None, int] = defaultdict(int)
        for number, match in enumerate(matches):
            keys = (key for key in match if match[key] != {})
            rarest = min(keys, key=lambda key: len(conditions[key]), default=None)
            self._by_rarest_key[rarest] |= 1 << number

    def candidates(self, match: Match) -> int:
        rules = sum(self._by_rarest_key.get(key, 0) for key in (None, *match))
        for key, condition in match.items():
            if key in self._keys:
                rules &= self._keys[key].candidates(condition)
        return rules


class _KeyIndex:
    """The conditions that rules set on one key: by listed value, by text and by numeric bound."""

    def __init__(self, conditions: Mapping[int, Any]) -> None:
        self._unconditional = ~sum(conditions)
        self._by_value: dict[Any, int] = defaultdict(int)
        self._by_text: dict[str, int] = defaultdict(int)
        ranges = {}
        for rule, condition in conditions.items():
            if (values := allowed_values(condition)) is not None:
                for value in values:
                    self._by_value[value] |= rule
            elif texts := _texts(condition):
                for text in texts:
                    self._by_text[text] |= rule
            else:
                ranges[rule] = _range(condition)
        self._text_lengths = set(map(len, self._by_text))
        self._lows = _running_sets((low, rule) for rule, (low, _) in ranges.items())
        self._highs = _running_sets((-high, rule) for rule, (_, high) in ranges.items())

    def candidates(self, condition: Any) -> int:
        values = [condition] if is_literal(condition) else allowed_values(condition)
        if values == []:  # nothing meets it, so it implies anything
            return -1
        rules = self._unconditional
        if values is None:
            (low, high), texts = _range(condition), _texts(condition)
            if condition.keys() & TEXT_OPERATORS and (len(condition) > 1 or not texts):
                rules |= functools.reduce(operator.or_, self._by_text.values(), 0)
        else:
            value = values[0]
            rules |= self._by_value.get(value, 0)
            # JavaScript turns other values into numbers, or finds them within any bound.
            low, high = (value, value) if type(value) in (int, float) else (math.inf, -math.inf)
            texts = [value] if type(value) is str else []
        for text, length in itertools.product(texts[:1], self._text_lengths):
            for start in range(len(text) - length + 1):
                rules |= self._by_text.get(text[start : start + length], 0)
        return rules | _set_up_to(self._lows, low) & _set_up_to(self._highs, -high)


def _texts(condition: Mapping[str, Any]) -> Sequence[str]:
    """Returns substrings, one of which a value must contain to meet the condition."""
    return next((patterns(condition[name]) for name in TEXT_OPERATORS if name in condition), [])


def _range(condition: Mapping[str, Any]) -> tuple[float, float]:
    numbers = {name: bound for name, bound in condition.items() if type(bound) in (int, float)}
    low = max(numbers.get("gt", -math.inf), numbers.get("gte", -math.inf))
    return low, min(numbers.get("lt", math.inf), numbers.get("lte", math.inf))


def _running_sets(bounds: Iterable[tuple[float, int]]) -> tuple[list[float], list[int]]:
    """The bounds in order, and the set of the rules that have the first 0, 1, 2... of them."""
    ordered = sorted(bounds)
    sets = itertools.accumulate((rule for _, rule in ordered), initial=0)
    return [bound for bound, _ in ordered], list(sets)


def _set_up_to(running: tuple[list[float], list[int]], bound: float) -> int:
    return running[1][bisect.bisect_right(running[0], bound)]
