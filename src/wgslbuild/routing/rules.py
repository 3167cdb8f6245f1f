"""A rules file: finding its lists of `{match, value}` and checking their shape."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import suggest
from wgslbuild.base.jsontext import JsonPath, format_path, parse_json
from wgslbuild.project.jsonshape import JsonDocument, ShapeChecker, describe
from wgslbuild.routing.matcher import OPERATORS

BOUNDS = ("gt", "gte", "lt", "lte")
TEXT_OPERATORS = ("contains", "startsWith", "endsWith")
RULE_HINT = 'a rule is {"match": {...}, "value": ...}'


class RuleList(NamedTuple):
    name: str
    """Its dotted path: `router.topk`. Empty if the file is one list."""
    path: JsonPath
    rules: list[dict[str, Any]]
    operation: str | None
    """The operation whose variants its values name, if the config says."""


class RulesFile(JsonDocument):
    def __init__(self, text: str, file: str) -> None:
        super().__init__(text, file, parse_json(text, file))
        self.lists: dict[str, RuleList] = {}


def parse_rules(
    text: str, file: str, routes: Mapping[str, str] | None = None, may_be_empty: bool = False
) -> RulesFile:
    """`routes` maps a list's name to its operation. Raises with every fault of the file."""
    routes = routes or {}
    document = RulesFile(text, file)
    checker = _RuleChecker(document)
    for path, rules in _lists(document.data, (), routes):
        name = _list_name(path)
        if name in document.lists:
            other = format_path(document.lists[name].path)
            checker.fault(path, f"and {other} are both named '{name}'", "rename one of them")
        document.lists[name] = RuleList(name, path, rules, routes.get(name))
        for index, rule in enumerate(rules):
            checker.check_rule(rule, (*path, index))
    if not (document.lists or may_be_empty):
        checker.fault((), "holds no list of rules", RULE_HINT)
    checker.raise_faults()
    return document


def route_names(files: Sequence[RulesFile]) -> dict[str, tuple[RulesFile, RuleList]]:
    """Every list as `<file name>#<list>`. Files that share a name keep their folders."""
    uses = Counter(PurePath(each.file).name for each in files)
    named = {}
    for document in files:
        short = PurePath(document.file).name
        for name, found in document.lists.items():
            named[f"{short if uses[short] == 1 else document.file}#{name}"] = document, found
    return named


def _list_name(path: JsonPath) -> str:
    return ".".join(map(str, path))


def _lists(value: Any, path: JsonPath, routes: Mapping[str, str]) -> Iterator[tuple[JsonPath, Any]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _lists(child, (*path, key), routes)
    elif isinstance(value, list):
        if _list_name(path) in routes or any(map(_looks_like_a_rule, value)):
            yield path, value
        else:
            for index, child in enumerate(value):
                yield from _lists(child, (*path, index), routes)


def _looks_like_a_rule(item: Any) -> bool:
    """A `match` beside other keys, and nothing like a `value`, belongs to some other format."""
    if not isinstance(item, dict) or "value" in item:
        return isinstance(item, dict)
    return "match" in item and (len(item) == 1 or bool(ShapeChecker.misspelling(item, "value")))


class _RuleChecker(ShapeChecker):
    def check_rule(self, rule: Any, path: JsonPath) -> None:
        if not self.is_a(rule, path, "an object"):
            return
        if "value" not in rule:
            self.missing(rule, path, "value")
        # No `match` is a fallback, so a misspelt one would quietly catch everything.
        if "match" not in rule and self.misspelling(rule, "match"):
            self.missing(rule, path, "match")
        for key, condition in (self.optional(rule, path, "match", "an object") or {}).items():
            if isinstance(condition, dict):
                for operator, argument in condition.items():
                    self._check_operator(operator, argument, (*path, "match", key, operator))

    def _check_operator(self, operator: str, argument: Any, path: JsonPath) -> None:
        if operator not in OPERATORS:
            self.fault(path, "is not an operator", suggest(operator, OPERATORS))
        elif operator == "in":
            self.is_a(argument, path, "a list")
        elif operator in BOUNDS and type(argument) not in (int, float, str):
            self.fault(path, f"must be a number or a string, not {describe(argument)}")
        elif operator in TEXT_OPERATORS and isinstance(argument, list):
            for index, pattern in enumerate(argument):
                self.is_a(pattern, (*path, index), "a string")
        elif operator in TEXT_OPERATORS:
            self.is_a(argument, path, "a string")
