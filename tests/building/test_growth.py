"""Large inputs take work in proportion. Steps are counted, since times are not repeatable."""

import json
import random
import re
import sys
import tempfile
from pathlib import Path

import pytest

from wgslbuild.base.diagnostics import Suggester, WgslbuildError
from wgslbuild.base.paths import glob_matcher
from wgslbuild.building.checks.pins import PinFile, check_pins
from wgslbuild.building.routing import earlier
from wgslbuild.building.routing.implication import cases, implies
from wgslbuild.building.routing.lint import lint_rules
from wgslbuild.building.routing.rules import parse_rules
from wgslbuild.inputs.project.config import parse_config
from wgslbuild.inputs.project.survey import propose_config
from wgslbuild.language.dialects import find_dialect
from wgslbuild.language.dialects.sightings import shaders_in
from wgslbuild.language.wgsl.reflection import reflect_module

TEMPLATE = '[kernel.t]\ntemplate = "t"\n'


def calls(work, size):
    """How many functions, Python's and C's, `work(size)` calls."""
    count = 0

    def note(*_):
        nonlocal count
        count += 1

    sys.setprofile(note)
    try:
        work(size)
    finally:
        sys.setprofile(None)
    return count


def config_faults(text):
    with pytest.raises(WgslbuildError) as raised:
        parse_config(text, "wgslbuild.toml")
    return raised.value.diagnostics


def faulty_tables(n):
    faults = config_faults("".join(f"[kernel.t{i}]\nsource = {i}\n" for i in range(n)))
    assert [fault.line for fault in faults] == list(range(2, 2 * n + 1, 2))


def excluding(n, values):
    tables = ", ".join(f"{{ n = {value} }}" for value in values)
    return f"{TEMPLATE}matrix = {{ n = {list(range(n))} }}\nexclude = [{tables}]"


def exclusions(n):
    (kernel,) = parse_config(excluding(n, range(1, n)), "wgslbuild.toml").kernels
    assert list(kernel.variants) == ["t_0.wgsl"]


def wrong_exclusions(n):
    assert len(config_faults(excluding(n, range(n, 2 * n)))) == n


def wrong_pins(n):
    pins = [{"kernel": f"kernle{i}.wgsl", "digest": "0"} for i in range(n)]
    digests = {f"kernel{i}.wgsl#main": "0" for i in range(n)}
    assert len(check_pins(PinFile(json.dumps(pins), "pins.json"), digests)) == n


def rules(match, value=lambda i: f"v{i}", warnings=0):
    def lint(n):
        listed = [{"match": match(i), "value": value(i)} for i in range(n)] + [{"value": None}]
        document = parse_rules(json.dumps({"l": listed}), "rules.json", {"l": "op"})
        variants = {f"v{i}": set() for i in range(n)}
        assert len(lint_rules(document, {"op": variants})) == warnings * n

    return lint


def shader_folders(n):
    with tempfile.TemporaryDirectory() as root:
        for folder in (Path(root, f"e{i}") for i in range(n)):
            folder.mkdir()
            (folder / "a.wgsl").write_text('#include "c.wgsl"\n@vertex fn main() {}')
            (folder / "c.wgsl").write_text("const c = 1;")
        assert propose_config(root).findings == [
            f"found {2 * n} shaders in {n} folders: dialect ggml"
        ]


def host_strings(n):
    assert len(shaders_in("a.js", "k = `${a} @vertex fn main() {}`;" * n)) == n


WORK = {
    "shader folders": shader_folders,
    "host strings": host_strings,
    "faulty tables": faulty_tables,
    "exclusions": exclusions,
    "wrong exclusions": wrong_exclusions,
    "wrong pins": wrong_pins,
    "ranges": rules(lambda i: {"a": {"gte": 2 * i, "lte": 2 * i + 1}}),
    "thresholds": rules(lambda i: {"a": {"lt": i}, "b": {"gt": 0}}),
    "a grid": rules(lambda i: {"a": {"lte": i // 10}, "b": {"lte": i % 10}}),
    "lists": rules(lambda i: {"a": {"in": [2 * i, 2 * i + 1]}}),
    "prefixes": rules(lambda i: {"a": {"startsWith": f"p{i}-"}}),
    "many keys": rules(lambda i: {f"a{i}": True, "b": 1}),
    "templates": rules(lambda i: {"a": i}, lambda _: {"template": "v{a}"}),
    "wrong variants": rules(lambda i: {"a": i}, lambda i: f"w{i}", warnings=1),
}


@pytest.mark.parametrize("name", WORK)
def test_four_times_the_input_is_about_four_times_the_work(name):
    WORK[name](40)  # imports and caches
    assert calls(WORK[name], 200) < 6 * calls(WORK[name], 50)


def test_the_index_of_rules_finds_what_comparing_every_pair_finds(monkeypatch):
    monkeypatch.setattr(earlier, "_RULES_PER_INDEX", 7)
    chance = random.Random(3)
    values = [0, 1, 2, 2.5, True, None, "", "1", "a", "ab", "ba"]
    texts = ["", "a", "b", "ab", ["a", "ba"], []]
    arguments = {"eq": values, "neq": values, "in": [[], [1, "a"], [0, 1, 2], ["ab", True]]}
    arguments |= dict.fromkeys(("gt", "gte", "lt", "lte"), (0, 1, 2, "1"))
    arguments |= dict.fromkeys(("contains", "startsWith", "endsWith"), texts)

    def condition():
        names = chance.sample(list(arguments), chance.choice([0, 1, 1, 1, 2]))
        operators = {name: chance.choice(arguments[name]) for name in names}
        return chance.choice([operators, operators, operators, chance.choice([*values, [1]])])

    def taker(match, matches):
        return next((i for i, wide in enumerate(matches) if implies(match, wide)), None)

    for _ in range(300):
        keys = [chance.sample("xy", chance.randint(1, 2)) for _ in range(12)]
        matches = [{key: condition() for key in some} for some in keys]
        index = earlier.EarlierRules(matches)
        for at, match in enumerate(matches):
            takers = {taker(match | case, matches[:at]) for case in cases(match, list(match))}
            assert index.covering(match, at) == (None if None in takers else sorted(takers))


def test_one_typo_among_thousands_of_names_is_still_found():
    words = ("attention", "matmul", "softmax", "gather")
    names = [f"{word}_{size}.wgsl" for word in words for size in range(1000)]
    nearest = Suggester(names)
    for typo in ("amtmul_512.wgsl", "matmul_512.wgls", "Matmul_512.wgsl", "matnul_512.wgsl"):
        assert nearest.hint(typo) == "did you mean 'matmul_512.wgsl'?"
    assert nearest.hint("?") is None


@pytest.mark.parametrize("piece", ["*a", "**a", "**/a*", "*?", "*[a-c]", "["])
def test_a_glob_with_many_wildcards_does_not_backtrack(piece):
    matches = glob_matcher([piece * 300 + "b"])
    assert not matches("a" * 250) and not matches("a/" * 100 + "a")


def test_globs_match_what_their_regular_expressions_match():
    chance = random.Random(4)
    pieces = {"a": "a", "b/": "b/", "?": "[^/]", "*a": "[^/]*a", "**b": ".*b", "[!a]": "[^/a]"}
    pieces["**/"] = "(?:[^/]+/)*"
    for _ in range(300):
        globs = [[*chance.choices(list(pieces), k=chance.randint(0, 4)), "a"] for _ in range(2)]
        matches = glob_matcher(map("".join, globs))
        expression = "|".join("".join(map(pieces.get, glob)) for glob in globs)
        for _ in range(30):
            path = "".join(chance.choices("aab/", k=chance.randint(0, 7)))
            assert matches(path) == bool(re.fullmatch(expression, path)), (globs, path)


@pytest.mark.parametrize(
    ("dialect", "line", "library"),
    [
        ("wesl", "import package::m::cN; const aN = cN;", "const cN = 1;"),
        ("wesl", "import package::m::absentN;", "const cN = 1;"),
        ("wesl", "import package::m::*; const aN = cN;", "const cN = 1;"),
        ("wesl", "const aN = package::m::rN;", "public import super::k::aN as rN;"),
        ("ggml", "#if A // N\n#endif", ""),
        ("gpp", "#ifdef A // N\n#endif // N", ""),
    ],
)
def test_expanding_grows_in_proportion(dialect, line, library):
    def work(n):
        root, module = (
            "\n".join(t.replace("N", str(i)) for i in range(n)) for t in (line, library)
        )
        if "public" in library:
            root = root.replace("const", "public const")
        find_dialect(dialect).expand("k.wesl", {}, {"k.wesl": root, "m.wesl": module}.get)

    work(1)
    assert 4.5 * calls(work, 100) > calls(work, 400)


def test_suspect_functions_that_share_a_table_are_typed_in_proportion():
    def work(n):
        table = f"const T{n} = array<u32, {n}>({'1, ' * n});"
        helpers = "".join(f"fn h{i}(i: u32) {{ _ = T{n}[i] < 0; }}" for i in range(n))
        calls_to_all = "".join(f"h{i}(0);" for i in range(n))
        main = f"@compute @workgroup_size(1) fn main() {{ {calls_to_all} }}"
        assert len(reflect_module(table + helpers + main, {})["hazards"]) == n

    work(1)
    assert 4.5 * calls(work, 50) > calls(work, 200)
