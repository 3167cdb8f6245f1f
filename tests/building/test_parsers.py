"""Seeded properties of the small readers: table order, refs, globs, text and JSON places."""

import json
import random
import subprocess

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

import needs
from wgslbuild.base.diagnostics import InputError, WgslbuildError
from wgslbuild.base.jsontext import JsonPlaces, parse_json
from wgslbuild.base.order import sorted_keys
from wgslbuild.base.paths import glob_matcher
from wgslbuild.base.refs import ref_id
from wgslbuild.base.text import decode, line_and_column
from wgslbuild.building.outputs.entries import _lock_section
from wgslbuild.inputs.project.config import parse_config

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

ASCII = "".join(map(chr, range(32, 127)))


@pytest.mark.parametrize(
    "alphabet",
    [ASCII, "aAbB_-./#01", "aAeEoOsSzZ_.éÉèêëäÄåöÖøßæçñłšž", "a_.αβγάΑΒабвгеёжийЖЯ行列1🧮"],
)
def test_order_is_javascripts(alphabet):
    chance = random.Random(1)
    keys = sorted({"".join(chance.choices(alphabet, k=chance.randint(1, 5))) for _ in range(4000)})
    script = (
        "const keys = JSON.parse(require('fs').readFileSync(0));"
        "console.log(JSON.stringify(keys.sort((a, b) => a.localeCompare(b, 'en'))))"
    )
    node = needs.program("node", "nodejs")
    done = subprocess.run(
        [node, "-e", script], input=json.dumps(keys).encode(), capture_output=True
    )
    assert sorted_keys(keys) == json.loads(done.stdout)


def test_ref_ids_match_the_published_vectors():
    for vector in json.loads(needs.shared("doppler/legacy-refs.json").read_bytes()):
        entry = (vector["entry"] or "").strip() or "main"
        assert ref_id(vector["kernel"], entry) == vector["legacyRef"]["id"]


@pytest.mark.parametrize(
    ("pattern", "matches", "misses"),
    [
        ("*.wgsl", "a.wgsl", "d/a.wgsl"),
        ("**/*.wgsl", "a.wgsl", "a.wgsl.bak"),
        ("d/**", "d/e/f.wgsl", "dd/f.wgsl"),
        (".\\d\\?.wgsl", "d/a.wgsl", "d/ab.wgsl"),
        ("[!a-c]+(x)", "d+(x)", "b+(x)"),
    ],
)
def test_globs(pattern, matches, misses):
    assert glob_matcher([pattern])(matches) and not glob_matcher([pattern])(misses)


@seeded
@given(st.binary(max_size=40), st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"]))
def test_any_bytes_give_normal_text_or_a_placed_error(body, mark):
    try:
        text = decode(mark + body, "f")
    except InputError as error:
        assert error.diagnostics[0].line >= 1
    else:
        assert "\r" not in text and "\0" not in text


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=6),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner, max_size=4)
    ),
    max_leaves=12,
)


@seeded
@given(json_values, st.sampled_from([None, 1]), st.booleans())
def test_each_span_holds_the_value_at_its_path(value, indent, escape):
    text = json.dumps(value, indent=indent, ensure_ascii=escape)
    assert parse_json(text, "f") == value
    places, waiting = JsonPlaces(text), [((), value)]
    for path, expected in waiting:
        start, exists = places.start(path)
        assert exists and json.loads(text[start : places.end(start)]) == expected
        assert places.of((*path, "absent key")) == line_and_column(text, start)
        if isinstance(expected, dict | list):
            keys = expected if isinstance(expected, dict) else range(len(expected))
            waiting += [((*path, key), expected[key]) for key in keys]


def test_any_config_is_read_or_refused_with_a_line():
    chance = random.Random(2)
    values = [
        '"a"',
        '""',
        "1",
        "true",
        "[]",
        "[1, 2]",
        '["a"]',
        "{}",
        "{ n = 1 }",
        "{ n = [1, 2] }",
    ]
    values += ["[{ n = 1 }]", "[[1], [2]]", "{ n = { m = [1] } }", '"{n}"', '"{n.m}/{"', "07:32:00"]
    tables = {
        "": ["ignore", "pins", "name", "kernel", "paths", "rules", "references", "cache", "format"],
        '[kernel.k]\ntemplate = "t"': [
            "params",
            "matrix",
            "exclude",
            "output",
            "overrides",
            "requires",
        ],
        "[[rules]]": ["file", "routes"],
    }
    outcomes = set()
    for _ in range(3000):
        head = chance.choice(list(tables))
        keys = chance.sample(tables[head], 2)
        text = "\n".join([head, *(f"{key} = {chance.choice(values)}" for key in keys)])
        try:
            parse_config(text, "f")
            outcomes.add("read")
        except WgslbuildError as error:
            assert all(each.line for each in error.diagnostics), text
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_a_lock_section_is_what_a_toml_writer_gives():
    rng = random.Random(0)

    def word():
        return "".join(rng.choices("ab_-/.#é \"'\\\t\x7f[]=", k=rng.randint(1, 6)))

    for _ in range(200):
        key, inputs = word(), {word(): "0f" * 32 for _ in range(rng.randint(0, 3))}
        params = rng.choice(({}, {"params": {word(): word(), "t": {word(): [1, 2.0]}, "b": True}}))
        locked = {"digest": "a1" * 32, "inputs": inputs, **params}
        assert _lock_section(key, locked, inputs) == tomli_w.dumps({"entries": {key: locked}})
