"""Reading rules files, and the four kinds of finding."""

import itertools
import json
import random

import pytest

import needs
from support.runtimes_out import doppler_corpus
from wgslbuild.base.diagnostics import InputError
from wgslbuild.building.routing.earlier import EarlierRules
from wgslbuild.building.routing.lint import lint_rules
from wgslbuild.building.routing.matcher import matches_rule
from wgslbuild.building.routing.rules import parse_rules, route_names
from wgslbuild.building.runtimes.derived import variant_features

OPERATIONS = {
    "op": {
        "plain": set(),
        "tile_8": set(),
        "half_8": {"shader-f16"},
        "half_16": {"shader-f16", "subgroups"},
    }
}
FALLBACK = ({}, "plain")


def lint(*rules):
    """Rule n is on line n + 2."""
    lines = ",\n".join(json.dumps({"match": match, "value": value}) for match, value in rules)
    document = parse_rules(f'{{"a": {{"b": [\n{lines}]}}}}', "r.json", {"a.b": "op"})
    return lint_rules(document, OPERATIONS)


def codes(*rules):
    return [(found.code, found.line) for found in lint(*rules)]


def test_a_value_that_names_no_variant():
    [found] = lint(({"a": 1}, "tile8"), FALLBACK)
    assert (found.code, found.severity, found.line) == ("route-variant", "warning", 2)
    assert found.message == """$.a.b[0].value gives "tile8", which names no variant of 'op'"""
    assert found.hint == "did you mean 'tile_8'?"


@pytest.mark.parametrize(
    ("match", "value", "faults"),
    [
        ({"a": 1}, None, 0),
        ({"a": 1}, 5, 1),
        ({"a": 1}, {"context": "v"}, 0),
        ({"v": "plain"}, {"context": "v"}, 0),
        ({"v": {"in": ["plain", "x", "y"]}}, {"context": "v"}, 2),
        ({"a": 1}, {"template": "tile_{n}"}, 0),
        ({"a": 1}, {"template": "{base}{suffix}"}, 0),
        ({"a": 1}, {"template": "tile.{n}"}, 1),
        ({"n": {"in": [8.0, 4]}}, {"template": "tile_{n}"}, 1),
        ({"a": 1}, {"variant": "plain", "label": "x"}, 0),
        ({"a": 1}, {"variant": {"template": "nope{n}"}}, 1),
    ],
)
def test_values_and_directives(match, value, faults):
    assert codes((match, value), FALLBACK) == [("route-variant", 2)] * faults


@pytest.mark.parametrize(
    ("earlier", "later", "unreachable"),
    [
        ({"a": 1}, {"a": 1, "b": 2}, True),
        ({"a": 1, "b": 2}, {"a": 1}, False),
        ({"a": 1}, {"a": True}, False),
        ({"a": {"in": [1, 2]}}, {"a": {"eq": 2}}, True),
        ({"a": {"gt": 5}}, {"a": {"gte": 6}}, True),
        ({"a": {"gt": 5}}, {"a": {"gte": 5}}, False),
        ({"a": {"lte": 8}}, {"a": {"lt": 8}}, True),
        ({"a": {"lte": 4}}, {"a": {"lte": 8}}, False),
        ({"a": {"neq": 3}}, {"a": {"gt": 5}}, True),
        ({"a": {"startsWith": "q"}}, {"a": {"startsWith": ["q4", "q8"]}}, True),
        ({"a": {"contains": "f16"}}, {"a": {"endsWith": "_f16"}}, True),
        ({"a": {"startsWith": "f16"}}, {"a": {"contains": "f16"}}, False),
        ({"a": 1}, {"b": [1, 2]}, True),
    ],
)
def test_unreachable_rules(earlier, later, unreachable):
    found = codes((earlier, "plain"), (later, "plain"), FALLBACK)
    assert found == [("route-unreachable", 3)] * unreachable


def test_earlier_rules_can_share_the_blame():
    [found] = lint(({"a": 1}, None), ({"a": 2}, None), ({"a": {"in": [2, 1]}}, None), FALLBACK)
    assert found.message.endswith("goes to rule [0] and rule [1]")
    assert found.hint == "move it above the rule on line 2, or remove it"


def test_fallbacks():
    assert codes(({"a": True}, "plain"), ({"a": False}, "plain")) == [("route-fallback", 1)]
    assert codes() == [("route-fallback", 1)]
    assert codes(FALLBACK, ({"a": 1}, "half_8")) == [("route-unreachable", 3)]


def test_features_that_a_match_does_not_guarantee():
    [found] = lint(({"hasF16": True}, "half_16"), FALLBACK)
    assert (found.code, found.hint) == ("route-feature", 'add "hasSubgroups": true to its match')
    assert codes(({"hasF16": {"eq": True}}, "half_8"), FALLBACK) == []
    assert codes(({"hasF16": False}, "half_8"), FALLBACK) == [("route-feature", 2)]
    assert codes(({"hasF16": False}, "plain"), ({}, "half_8")) == []
    assert codes(({"hasF16": False, "a": 1}, "plain"), ({}, "half_8")) == [("route-feature", 3)]
    assert codes(({}, {"template": "half_{n}"})) == [("route-feature", 2)]
    assert codes(({}, {"template": "{kind}_8"})) == []


def test_a_rule_called_unreachable_never_wins():
    rng = random.Random(3)
    values = [None, True, False, 0, 1, 2, 3, "", "2", "10", "a", "ab", "ba"]

    def condition():
        operators = {
            **{name: rng.choice(values) for name in ("eq", "neq")},
            **{name: rng.choice([0, 1, 2, 3, "2", "10"]) for name in ("gt", "gte", "lt", "lte")},
            **{name: rng.choice(["a", "ab", ["a", "b"]]) for name in ("contains", "startsWith")},
            "in": rng.sample(values, 3),
        }
        chosen = dict(rng.sample(sorted(operators.items()), rng.randint(1, 2)))
        return chosen if rng.random() < 0.8 else rng.choice(values)

    pool = [*values, 0.5, 1.5, 2.5, 9, -1, "3", "aba", [2], ...]
    contexts = [
        {key: value for key, value in zip("xy", pair, strict=True) if value is not ...}
        for pair in itertools.product(pool, repeat=2)
    ]
    blamed = 0
    for _ in range(600):
        *earlier, last = (
            {key: condition() for key in rng.sample("xy", rng.randint(1, 2))} for _ in range(4)
        )
        index = EarlierRules(earlier)
        if (takers := index.covering(last, len(earlier))) is not None:
            blamed += bool(takers)
            for context in contexts:
                if matches_rule(last, context):
                    assert any(matches_rule(earlier[i], context) for i in takers), (earlier, last)
    assert blamed > 50


def test_gpt_oss_paths_against_dopplers_registry():
    text = needs.shared("doppler/gpt-oss.paths.json").read_text(encoding="utf-8")
    routes = {"router.topk": "topk", "dequant.mxfp4Expert": "dequant"}
    operations = variant_features({}, doppler_corpus()[0])
    found = lint_rules(parse_rules(text, "paths.json", routes), operations)
    assert [(each.code, each.message.split()[0]) for each in found] == [
        ("route-feature", "$.router.topk[2].value")
    ]


def test_a_malformed_file_gets_every_fault_with_its_path():
    text = """{"list": [
      {"match": {"a": {"ne": 1}}, "value": 1},
      {"match": {"a b": {"in": "xy", "gt": null, "contains": [5]}}, "value": 1},
      {"match": [], "vaule": 1},
      {"macth": {"a": 1}, "value": 1},
      "text"
    ]}"""
    with pytest.raises(InputError) as caught:
        parse_rules(text, "r.json")
    assert [(each.line, each.message, each.hint) for each in caught.value.diagnostics] == [
        (2, "$.list[0].match.a.ne is not an operator", "did you mean 'neq'?"),
        (3, '$.list[1].match["a b"].in must be a list, not "xy"', "put it in [ ]"),
        (3, '$.list[1].match["a b"].gt must be a number or a string, not null', None),
        (3, '$.list[1].match["a b"].contains[0] must be a string, not 5', None),
        (4, "$.list[2] has no 'value'", "rename 'vaule' to 'value'"),
        (4, "$.list[2].match must be an object, not a list", None),
        (5, "$.list[3] has no 'match'", "rename 'macth' to 'match'"),
        (6, '$.list[4] must be an object, not "text"', None),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5", "holds no list of rules"),
        ('{"a": [1]}', "holds no list of rules"),
        ('{"a": [{"match": {}}]}', "has no 'value'"),
        ('{"a": [{"match": {}, "vaule": 1}]}', "has no 'value'"),
        ('{"a": [{"value": 1},]}', "not valid JSON"),
        ('{"a.b": [{"value": 1}], "a": {"b": [{"value": 1}]}}', "both named 'a.b'"),
    ],
)
def test_files_that_cannot_be_used(text, message):
    with pytest.raises(InputError, match=message):
        parse_rules(text, "r.json")


def test_files_that_share_a_name_keep_their_folders():
    files = [parse_rules('{"v": [{"value": 1}]}', f) for f in ("a/r.json", "b/r.json", "a/s.json")]
    assert list(route_names(files)) == ["a/r.json#v", "b/r.json#v", "s.json#v"]
