"""Our JavaScript and Python matchers against Doppler's own, under Node."""

import json
import random
import struct

import numpy as np
import pytest

import needs
from support.runtimes_out import node, write_out
from wgslbuild.building.routing.matcher import (
    OPERATORS,
    PLACEHOLDER,
    RoutingError,
    directive,
    js_string,
    matches_rule,
    resolve_rule_value,
    select_by_rules,
)
from wgslbuild.building.routing.rules import parse_rules

AWKWARD = [
    *(None, True, False, 0, 1, -1, 1.0, 1.5, 10, 2**53, 2**53 + 1, 1e21, 1e-7),
    *("", " ", "0", "1", "9", "10", " 10 ", "0x10", "0b1", "1e1", "1_0", "-Infinity", "inf", "nan"),
    *("٣", "true", "null", "f16", "f16_w16", "\uff5e", "\U0001f600", "\ufeff1", "\x1c1"),
    *([], [1], [1, 2], ["f16"], [None], [[10]], {}, {"a": 1}),
]

COMPARE = """
const theirs = await import(given.doppler);
const ours = await import("./js/rule-matcher.js");
const outcome = (f) => { try { return [f()]; } catch { return "error"; } };
return given.lists.map(({ rules, contexts }) => {
  theirs.registerRuleGroup("test", "group", { rules });
  return [
    contexts.map((c) => outcome(() => theirs.selectRuleValue("test", "group", "rules", c))),
    contexts.map((c) => outcome(() => ours.resolveRuleValue(ours.selectByRules(rules, c), c))),
  ];
});
"""


def python_outcome(rules, context):
    try:
        return [resolve_rule_value(select_by_rules(rules, context), context)]
    except RoutingError:
        return "error"


def comparable(value):
    """Tells `true` from 1, and nothing else that JSON numbers do not."""
    return json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)


def agreed_outcomes(folder, lists):
    lists = json.loads(json.dumps(lists))  # no value is then the same object as another
    oracle = (needs.doppler() / "src/rules/rule-registry.js").as_uri()
    results = node(write_out(folder, {}), COMPARE, {"doppler": oracle, "lists": lists})
    for case, (theirs, ours) in zip(lists, results, strict=True):
        for context, wanted, in_js in zip(case["contexts"], theirs, ours, strict=True):
            in_python = python_outcome(case["rules"], context)
            found = comparable(wanted), comparable(in_js), comparable(in_python)
            assert len(set(found)) == 1, (case["rules"], context, found)
    return [outcome for theirs, _ in results for outcome in theirs]


def names_in(value):
    if (name := directive(value, "context")) is not None:
        return [name]
    if (template := directive(value, "template")) is not None:
        return PLACEHOLDER.findall(template)
    children = value.values() if isinstance(value, dict) else value
    return [n for child in children for n in names_in(child)] if type(value) in (dict, list) else []


def nearby_values(condition):
    arguments = condition.values() if isinstance(condition, dict) else [condition]
    values = [each for x in arguments for each in (x if isinstance(x, list) else [x])]
    return values + [x + step for x in values if type(x) is int for step in (-1, 1)]


def contexts_for(rules, rng):
    """Aimed at each rule in turn, with keys dropped or swapped for awkward values."""
    for rule in rules:
        for attempt in range(12):
            context = {name: rng.choice(AWKWARD) for name in names_in(rule["value"])}
            for source in (rng.choice(rules), rule)[attempt % 2 :]:
                for key, condition in (source.get("match") or {}).items():
                    context[key] = rng.choice(nearby_values(condition))
            noise = 0.25 * (attempt >= 4)
            yield {
                key: rng.choice(AWKWARD) if rng.random() < noise else value
                for key, value in context.items()
                if rng.random() >= noise
            }


def test_all_of_dopplers_kernel_rules(tmp_path):
    rng = random.Random(1)
    paths = sorted((needs.doppler() / "src/rules/kernels").glob("*.json"))
    lists = [
        {"rules": found.rules, "contexts": list(contexts_for(found.rules, rng))}
        for path in paths
        for found in parse_rules(path.read_text(encoding="utf-8"), path.name).lists.values()
    ]
    outcomes = agreed_outcomes(tmp_path, lists)
    assert len(paths) == 37
    assert len(outcomes) > 3000
    assert "error" in outcomes
    assert [None] in outcomes
    assert any(str(each).startswith("['prefill_streaming") for each in outcomes)


def test_every_operator_on_every_pair_of_awkward_values(tmp_path):
    contexts = [{}] + [{"k": value} for value in AWKWARD]
    conditions = [*AWKWARD, {"in": AWKWARD}, {"gte": 1, "lt": 10, "neq": 9}]
    for value in AWKWARD:
        conditions += [{name: [value] if name == "in" else value} for name in OPERATORS]
    lists = [
        {"rules": [{"match": {"k": each}, "value": "yes"}, {"value": "no"}], "contexts": contexts}
        for each in conditions
    ]
    outcomes = agreed_outcomes(tmp_path, lists)
    assert min(outcomes.count(["yes"]), outcomes.count(["no"])) > 3000


def test_directives_at_any_depth(tmp_path):
    values = [
        {"template": "<{k}|{k}> {not a name} {} $& {é}"},
        {"context": "k"},
        [1, {"deep": [{"context": "k"}, {"template": "{k}"}]}],
        {"context": "k", "other": 1},
        {"context": 5},
        {"template": {"context": "k"}},
    ]
    contexts = [{}, {"k": {"context": "k"}}] + [{"k": value} for value in AWKWARD]
    lists = [{"rules": [{"value": value}], "contexts": contexts} for value in values]
    assert ["<1e+21|1e+21> {not a name} {} $& {é}"] in agreed_outcomes(tmp_path, lists)


def test_numbers_print_as_in_javascript(tmp_path):
    rng = random.Random(2)
    numbers = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(1000)]
    numbers += [sign * d * 10.0**e for sign in (1, -1) for d in (0, 1, 1.25) for e in range(-9, 24)]
    numbers = [number for number in numbers if np.isfinite(number)]
    assert list(map(js_string, numbers)) == node(tmp_path, "return given.map(String)", numbers)


@pytest.mark.parametrize(
    ("condition", "actual", "expected"),
    [
        (True, 1, False),
        (1, True, False),
        ({"in": [0, 1]}, False, False),
        (True, np.True_, True),
        (32, np.int64(32), True),
        ({"lt": 8}, np.float32(9), False),
        ({"lt": 8}, 10**400, False),
    ],
)
def test_pythons_own_values(condition, actual, expected):
    assert matches_rule({"k": condition}, {"k": actual}) is expected
