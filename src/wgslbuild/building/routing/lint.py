"""Faults in routing rules that would otherwise show only at run time, on some device."""

import fnmatch
import glob
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import cache
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, Suggester
from wgslbuild.base.document import describe
from wgslbuild.base.jsontext import JsonPath
from wgslbuild.building.routing.earlier import EarlierRules
from wgslbuild.building.routing.implication import Match, always_holds, cases
from wgslbuild.building.routing.matcher import PLACEHOLDER, directive, holds, js_string
from wgslbuild.building.routing.rules import RULE_HINT, RuleList, RulesFile

Variants = Mapping[str, Set[str]]
"""The features that each variant of one operation needs."""


def lint_rules(document: RulesFile, operations: Mapping[str, Variants]) -> list[Diagnostic]:
    """Values are checked in the lists that are routed to one of `operations`."""
    if not document.lists:
        problem = "holds no list of rules, so nothing in it is checked"
        return [document.diagnostic("warning", "route-file", (), problem, RULE_HINT)]
    names = cache(lambda operation: _VariantNames(operations[operation]))
    return [
        diagnostic
        for rules in document.lists.values()
        for diagnostic in _ListLinter(document, rules).lint(
            names(rules.operation) if rules.operation in operations else None
        )
    ]


def capability_flag(feature: str) -> str:
    """The context key that says a device has a feature: `hasF16`, `hasSubgroups`."""
    return "has" + "".join(word.capitalize() for word in feature.removeprefix("shader-").split("-"))


class _VariantNames:
    """One operation's variants, for a lookup by each of its rules."""

    def __init__(self, variants: Variants) -> None:
        self.features = variants
        self.nearest = Suggester(variants)
        self.matching: Callable[[str], list[str]] = cache(
            lambda pattern: [name for name in variants if fnmatch.fnmatchcase(name, pattern)]
        )

    def named(self, value: Any) -> list[str]:
        return [value] if isinstance(value, str) and value in self.features else []


class _ListLinter:
    def __init__(self, document: RulesFile, rules: RuleList) -> None:
        self._document = document
        self._list = rules
        self._matches: list[Match] = [rule.get("match") or {} for rule in rules.rules]
        self._earlier = EarlierRules(self._matches)

    def lint(self, variants: _VariantNames | None) -> Iterator[Diagnostic]:
        path = self._list.path
        for index, match in enumerate(self._matches):
            takers = self._earlier.covering(match, index)
            if takers is not None:
                yield self._unreachable(index, takers)
            if variants:
                yield from self._lint_value(index, variants, takers is None)
        if not any(map(always_holds, self._matches)):
            problem = "has no fallback, so a context that no rule matches is an error"
            hint = "end the list with a rule whose match is {}; its value may be null"
            yield self._warning("route-fallback", path, problem, hint)

    def _warning(self, code: str, path: JsonPath, problem: str, hint: str | None) -> Diagnostic:
        return self._document.diagnostic("warning", code, path, problem, hint)

    def _unreachable(self, index: int, takers: Sequence[int]) -> Diagnostic:
        path = self._list.path
        if takers:
            rules = " and ".join(f"rule [{taker}]" for taker in takers)
            line, _ = self._document.place((*path, takers[0]))
            problem = f"is unreachable: every context that it matches goes to {rules}"
            hint = f"move it above the rule on line {line}, or remove it"
        else:
            problem = "is unreachable: no context meets its match"
            hint = 'a list or an object equals no value; for one of several, write {"in": [...]}'
        return self._warning("route-unreachable", (*path, index), problem, hint)

    def _lint_value(
        self, index: int, variants: _VariantNames, reachable: bool
    ) -> Iterator[Diagnostic]:
        value, path = self._list.rules[index]["value"], (*self._list.path, index, "value")
        if isinstance(value, dict) and "variant" in value:
            value, path = value["variant"], (*path, "variant")
        for text, names in _outcomes(value, self._matches[index], variants).items():
            if not names:
                problem = f"gives {text}, which names no variant of '{self._list.operation}'"
                yield self._warning(
                    "route-variant", path, problem, variants.nearest.hint(text[1:-1])
                )
            elif reachable:
                # Of several candidates the context picks one, so only what all need is certain.
                needed = set.intersection(*(set(variants.features[name]) for name in names))
                if unmet := [need for need in sorted(needed) if not self._guarantees(index, need)]:
                    flags = ", ".join(f'"{capability_flag(need)}": true' for need in unmet)
                    problem = (
                        f"can pick {text} of '{self._list.operation}' on a device without "
                        f"{' and '.join(unmet)}, which that variant needs"
                    )
                    yield self._warning("route-feature", path, problem, f"add {flags} to its match")

    def _guarantees(self, index: int, feature: str) -> bool:
        """Whether a device that lacks the feature fails this rule, or stops at an earlier one."""
        flag, match = capability_flag(feature), self._matches[index]
        if not holds(match.get(flag, {}), False):
            return True
        return self._earlier.covering({**match, flag: False}, index) is not None


def _outcomes(value: Any, match: Match, variants: _VariantNames) -> dict[str, list[str]]:
    """What a value can resolve to, as printed, with the variants that each could name.

    A directive is filled in as far as `match` fixes its keys. `null` means "no kernel".
    """
    if (key := directive(value, "context")) is not None:
        values = [case[key] for case in cases(match, [key]) if case]
    elif (template := directive(value, "template")) is not None:
        filled = (_fill(template, case) for case in cases(match, PLACEHOLDER.findall(template)))
        return {
            describe(text, whole=True): variants.matching(pattern)
            if pattern
            else variants.named(text)
            for text, pattern in filled
        }
    else:
        values = [value]
    return {describe(item, whole=True): variants.named(item) for item in values if item is not None}


def _fill(template: str, known: Mapping[str, Any]) -> tuple[str, str | None]:
    """A template with the known keys filled in and, if keys remain, a glob for what it can be."""
    text = pattern = ""
    is_open = False
    for index, part in enumerate(PLACEHOLDER.split(template)):
        if index % 2 and part not in known:
            text, pattern, is_open = f"{text}{{{part}}}", f"{pattern}*", True
        else:
            literal = js_string(known[part]) if index % 2 else part
            text, pattern = text + literal, pattern + glob.escape(literal)
    return text, pattern if is_open else None
