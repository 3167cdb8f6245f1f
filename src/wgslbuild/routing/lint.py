"""Faults in routing rules that would otherwise show only at run time, on some device."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, suggest
from wgslbuild.base.document import describe
from wgslbuild.base.jsontext import JsonPath
from wgslbuild.routing.implication import EarlierRules, Match, always_holds, cases
from wgslbuild.routing.matcher import PLACEHOLDER, directive, holds, js_string
from wgslbuild.routing.rules import RULE_HINT, RuleList, RulesFile

Variants = Mapping[str, Set[str]]
"""The features that each variant of one operation needs."""


def lint_rules(document: RulesFile, operations: Mapping[str, Variants]) -> list[Diagnostic]:
    """Values are checked in the lists that are routed to one of `operations`."""
    if not document.lists:
        problem = "holds no list of rules, so nothing in it is checked"
        return [document.diagnostic("warning", "route-file", (), problem, RULE_HINT)]
    return [
        diagnostic
        for found in document.lists.values()
        for diagnostic in _ListLinter(document, found).lint(operations)
    ]


def capability_flag(feature: str) -> str:
    """The context key that says a device has a feature: `hasF16`, `hasSubgroups`."""
    return "has" + "".join(word.capitalize() for word in feature.removeprefix("shader-").split("-"))


class _ListLinter:
    def __init__(self, document: RulesFile, found: RuleList) -> None:
        self._document = document
        self._list = found
        self._matches: list[Match] = [rule.get("match") or {} for rule in found.rules]
        self._earlier = EarlierRules()

    def lint(self, operations: Mapping[str, Variants]) -> Iterator[Diagnostic]:
        path, operation = self._list.path, self._list.operation
        for index, match in enumerate(self._matches):
            takers = self._earlier.covering(match)
            if takers is not None:
                yield self._unreachable(index, takers)
            if operation is not None and operation in operations:
                yield from self._lint_value(index, operations[operation], takers is None)
            self._earlier.add(match)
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

    def _lint_value(self, index: int, variants: Variants, reachable: bool) -> Iterator[Diagnostic]:
        value, path = self._list.rules[index]["value"], (*self._list.path, index, "value")
        if isinstance(value, dict) and "variant" in value:
            value, path = value["variant"], (*path, "variant")
        for text, names in _outcomes(value, self._matches[index], variants).items():
            if not names:
                problem = f"gives {text}, which names no variant of '{self._list.operation}'"
                yield self._warning("route-variant", path, problem, suggest(text[1:-1], variants))
            elif reachable:
                # Of several candidates the context picks one, so only what all need is certain.
                needed = set.intersection(*(set(variants[name]) for name in names))
                if unmet := [each for each in sorted(needed) if not self._guarantees(index, each)]:
                    flags = ", ".join(f'"{capability_flag(each)}": true' for each in unmet)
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
        return self._earlier.covering({**match, flag: False}) is not None


def _outcomes(value: Any, match: Match, variants: Variants) -> dict[str, list[str]]:
    """What a value can turn into, as messages print it, and the variants that each could name.

    A directive is filled in as far as `match` fixes its keys. `null` means "no kernel".
    """
    if (key := directive(value, "context")) is not None:
        values = [case[key] for case in cases(match, [key]) if case]
    elif (template := directive(value, "template")) is not None:
        filled = (_fill(template, case) for case in cases(match, PLACEHOLDER.findall(template)))
        return {
            describe(text, whole=True): [name for name in variants if pattern.fullmatch(name)]
            for text, pattern in filled
        }
    else:
        values = [value]
    return {
        describe(each, whole=True): [each] if isinstance(each, str) and each in variants else []
        for each in values
        if each is not None
    }


def _fill(template: str, known: Mapping[str, Any]) -> tuple[str, re.Pattern[str]]:
    """A template with the known keys filled in, and a pattern for what it can still become."""
    text = pattern = ""
    for index, part in enumerate(PLACEHOLDER.split(template)):
        if index % 2 and part not in known:
            text += f"{{{part}}}"
            pattern += "" if pattern.endswith(".*") else ".*"
        else:
            literal = js_string(known[part]) if index % 2 else part
            text += literal
            pattern += re.escape(literal)
    return text, re.compile(pattern, re.DOTALL)
