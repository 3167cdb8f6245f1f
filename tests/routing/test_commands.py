"""Rules and pins in a real build, and the `select` and `pins` commands."""

import json

import pytest

from support.runtimes_out import node
from support.workspace import kernel

RULES = """{"router": {"pick": [
  {"match": {"hasF16": true, "n": {"lte": 64}}, "value": "small"},
  {"match": {"mode": "named"}, "value": {"template": "{name}"}},
  {"value": "default"}
]}}"""
CONFIG = '[[rules]]\nfile = "rules/*.json"\nroutes = { router.pick = "k" }\n'


@pytest.fixture
def routed(workspace):
    workspace.write("kernels/k.wgsl", kernel() + "@compute @workgroup_size(1) fn small() {}")
    workspace.write("rules/paths.json", RULES)
    workspace.write("wgslbuild.toml", CONFIG)
    return workspace


def test_rules_are_inputs_of_the_build(routed):
    assert routed.build("--strict").status == 0
    body = (
        'return (await import("./out/js/index.js")).selectRoute("paths.json#router.pick", given);'
    )
    assert node(routed.root, body, {"hasF16": True, "n": 8}) == "small"

    routed.write("rules/paths.json", RULES.replace('"small"', '"smal"').encode("utf-16"))
    routed.write("rules/more.json", '{"other": [{"match": {"a": 1}, "value": 1}]}')
    result = routed.build()
    assert [(each["code"], each["file"], each["line"]) for each in result.diagnostics] == [
        ("route-fallback", "rules/more.json", 1),
        ("route-variant", "rules/paths.json", 2),
    ]
    assert (result.status, routed.build("--strict").status) == (0, 1)

    before = routed.outputs()
    routed.write("rules/paths.json", RULES.replace("lte", "lteq"))
    result = routed.build()
    assert (result.status, routed.outputs()) == (1, before)
    assert result.diagnostics[-1]["message"] == "$.router.pick[0].match.n.lteq is not an operator"


def test_a_glob_may_catch_a_file_of_another_format(routed):
    routed.write("rules/policy.json", '{"steps": [{"match": {"a": 1}, "transforms": ["x"]}]}')
    result = routed.build()
    assert (result.status, result.codes) == (0, ["route-file"])
    assert routed.run("select", "router.pick").status == 0
    routed.write("wgslbuild.toml", CONFIG + '[[rules]]\nfile = "rules/policy.json"')
    result = routed.build()
    assert (result.status, result.codes) == (1, ["input"])


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("rules/*", "rule/*", 2, "'rules[0].file' 'rule/*.json' matches no file"),
        ("router.pick", "router.pik", 3, "names 'router.pik', which is no list of rules"),
        ('"k"', '"kk"', 3, "sends 'router.pick' to 'kk', which is no operation"),
    ],
)
def test_a_config_that_names_nothing(routed, old, new, line, message):
    routed.write("wgslbuild.toml", CONFIG.replace(old, new))
    result = routed.build()
    [found] = result.diagnostics
    assert (result.status, found["file"], found["line"]) == (2, "wgslbuild.toml", line)
    assert message in found["message"]


def test_select(routed):
    result = routed.run("select", "router.pick", "hasF16=true", "n=65", "mode=named", "name=small")
    assert (result.status, result.out.splitlines()) == (
        0,
        [
            'rules/paths.json:2: rule [0] loses: n is 65, which fails {"lte": 64}',
            'rules/paths.json:3: rule [1] wins: mode is "named"',
            "\"small\" of the operation 'k'",
        ],
    )
    routed.write("context.json", '{"hasF16": true}')
    result = routed.run("select", "paths.json#router.pick", "--context", "context.json", "--json")
    [attempt] = result.report["selection"]["attempts"]
    assert attempt["reasons"] == ["hasF16 is true", 'n is missing, which passes {"lte": 64}']

    result = routed.run("select", "router.pick", "--context", '{"mode": "named"}')
    assert result.status == 1
    assert "needs 'name', which the context lacks" in result.err
    result = routed.run("select", "router.pik", "--rules", "rules/paths.json")
    assert result.status == 2
    assert "did you mean 'router.pick'?" in result.err


def test_pins(workspace):
    pins = [
        {"kernel": "k.wgsl", "entry": "main", "digest": "sha256:old"},
        {"kernel": "gone.wgsl", "entry": "main", "digest": "sha256:other"},
    ]
    original = json.dumps(pins, indent=1).replace("\n", "\r\n")
    workspace.write("models/a/m.json", original)
    workspace.write("kernels/k.wgsl", kernel("oops"))
    assert workspace.run("pins").status == 2
    workspace.write("wgslbuild.toml", 'pins = ["models/**/*.json"]')
    assert workspace.run("pins", "--update").status == 1
    assert workspace.read("models/a/m.json") == original

    workspace.write("kernels/k.wgsl", kernel())
    built = workspace.build()
    assert [(each["code"], each["line"]) for each in built.diagnostics] == [("pin", 5), ("pin", 10)]
    assert (built.status, workspace.build("--check").status) == (0, 1)
    listed = workspace.run("pins", "--check")
    assert (listed.status, listed.out) == (1, "2 pins in 1 file: 1 stale, 1 of unknown entries\n")

    updated = workspace.run("pins", "--update", "--json")
    assert [updated.counts[name] for name in ("updated", "stale", "unknown")] == [1, 0, 1]
    digest = workspace.json("digests/kernel-ref-digests.json")["k.wgsl#main"]
    assert workspace.read("models/a/m.json") == original.replace("old", digest)


def test_a_pattern_of_pins_that_matches_nothing_is_no_pass(workspace):
    workspace.write("kernels/k.wgsl", kernel())
    workspace.write("wgslbuild.toml", 'pins = ["modles/*.json"]')
    assert workspace.build().codes == ["pin-files"]
