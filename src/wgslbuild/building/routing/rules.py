"""A rules file: finding its lists of `{match, value}` and checking their shape."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from wgslbuild.base.cursor import Cursor, misspelling
from wgslbuild.base.diagnostics import suggest
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.jsontext import JsonPath, format_path
from wgslbuild.building.routing.matcher import OPERATORS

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
        super().__init__(text, file)
        self.lists: dict[str, RuleList] = {}


def parse_rules(
    text: str, file: str, routes: Mapping[str, str] | None = None, may_be_empty: bool = False
) -> RulesFile:
    """`routes` maps a list's name to its operation. Raises with every fault of the file."""
    routes = routes or {}
    document = RulesFile(text, file)
    root = Cursor.root(document)
    for path, rules in _lists(document.data, (), routes):
        name, at = _list_name(path), Cursor(rules, path, root.faults)
        if name in document.lists:
            other = format_path(document.lists[name].path)
            at.fault(f"and {other} are both named '{name}'", "rename one of them")
        document.lists[name] = RuleList(name, path, rules, routes.get(name))
        for rule in at.items(may_be_empty=True):
            _check_rule(rule)
    if not (document.lists or may_be_empty):
        root.fault("holds no list of rules", RULE_HINT)
    root.faults.raise_faults()
    return document


def route_names(files: Sequence[RulesFile]) -> dict[str, tuple[RulesFile, RuleList]]:
    """Every list as `<file name>#<list>`. Files that share a name keep their folders."""
    uses = Counter(PurePath(document.file).name for document in files)
    named = {}
    for document in files:
        short = PurePath(document.file).name
        for name, rule_list in document.lists.items():
            named[f"{short if uses[short] == 1 else document.file}#{name}"] = document, rule_list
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
    return "match" in item and (len(item) == 1 or bool(misspelling(item, "value")))


def _check_rule(rule: Cursor) -> None:
    if not rule.is_object():
        return
    rule.required("value")
    # No `match` is a fallback, so a misspelt one would quietly catch everything.
    if not rule["match"] and misspelling(rule.value, "match"):
        rule.required("match")
    for condition in rule.optional("match").entries().values():
        if isinstance(condition.value, dict):
            for operator, argument in condition.entries().items():
                _check_operator(operator, argument)


def _check_operator(operator: str, argument: Cursor) -> None:
    if operator not in OPERATORS:
        argument.fault("is not an operator", suggest(operator, OPERATORS))
    elif operator == "in":
        argument.items(may_be_empty=True)
    elif operator in BOUNDS:
        argument.check(type(argument.value) in (int, float, str), "a number or a string")
    elif operator in TEXT_OPERATORS:
        argument.texts()
