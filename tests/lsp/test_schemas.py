"""The JSON Schemas agree with the readers.

If a test here fails because a reader has a new key, add it to the schema in FOLDER. If the key
holds a table, also add one to the example below, so that the reader is seen to read it.
"""

import json
import re
import tomllib

import jsonschema
import pytest

import needs
from support import hub_packages
from wgslbuild.base.cursor import Cursor
from wgslbuild.base.document import JsonDocument
from wgslbuild.cli.commands.schema import SCHEMAS
from wgslbuild.inputs.project.config import parse_config
from wgslbuild.inputs.project.profiles import load_profiles
from wgslbuild.inputs.project.variants import read_variants_file
from wgslbuild.packages.hub import cases
from wgslbuild.packages.hub.manifest.reader import read_manifest

FOLDER = needs.REPOSITORY / "src/wgslbuild/editing/lsp/schemas"

CONFIG = """
variants = ["lists/*.json", { source = "a.wgsl", overrides = { entry = "main", constants = {} } }]
paths.kernels = ["a", "b"]
cache.max_megabytes = 1
wesl = { packages.noise = "noise", constants.N = 4 }
generator.made = { command = ["make"], inputs = "Makefile" }
profile.phone = { features = ["shader-f16"], limits.maxBindGroups = 4 }
references.ai.onnx.Abs = "abs.py"
rules = [{ file = "rules.json", routes.matmul.variant = "matmul" }]
request = [{ operator = "Abs", inputs.x = { shape = [2] }, outputs.y = true }]

[kernel.blur]
template = "blur.wgsl.jinja"
matrix.radius = [1, 2]
exclude = { radius = 1 }
overrides = [{ BLOCK = 64 }]
stages = [{ vertex = "vs", fragment = "fs" }]
requires.limits.maxBindGroups = 8
grid = [{ threads = "len(y)" }, { entry = "sum", workgroups = [1, 2] }]
"""
VARIANT = {"source": "a.wgsl", "params": {"N": 1}, "overrides": [{"entry": "a", "constants": {}}]}
VARIANT["stages"] = {"vertex": "vs", "fragment": "fs"}
REQUIRES = {
    "features": ["shader-f16"],
    "limits": {"maxBindGroups": 4},
    "subgroupMatrixConfigs": [{"componentType": "f16"}],
}
MANIFEST = hub_packages.manifest(
    args={"n": {"kind": "u32"}},
    attributes={"axis": {"default": 0}},
    attributeConstraints={"axis": {"values": [0]}},
    requires=REQUIRES,
    variants=[
        hub_packages.variant(
            step={"dispatch": {"x": 1}, "viewAlias": [{"input": "x", "output": "y"}]},
            intermediates=[{"id": "t", "dtype": "float32", "shape": [1]}],
        ),
        hub_packages.variant("grouped", step={"dispatch": {"workgroups": 1}}),
        {
            "id": "loop",
            "passes": [{"repeat": {"count": 2, "index": "i"}, "passes": [hub_packages.PASS]}],
        },
        {"cases": [{"n": 1}], "variants": [hub_packages.variant("v{n}", priority="{n}")]},
    ],
)
DATA = [
    {"kind": "values", "values": {"$ref": "#/fixtureArrays/one"}},
    {"kind": "constant", "value": 1},
    {"kind": "linspace", "start": 0, "end": 1},
    {"kind": "fillFloat32", "sinStep": 1, "cosStep": 1, "scale": 1, "offset": 0},
]
CASES = {
    "fixtureArrays": {"one": [1]},
    "cases": [
        {
            "name": "all",
            "inputs": {d["kind"]: {"dtype": "float32", "shape": [1], "data": d} for d in DATA},
            "requires": REQUIRES,
            "skipGpu": {"reason": "slow"},
            "bench": {"metrics": [{"type": "gflops", "value": 1}]},
        }
    ],
}


def read_config(text):
    load_profiles(parse_config(text, "wgslbuild.toml").table, read_text=None)


EXAMPLES = {
    "config": ([CONFIG], read_config),
    "variants": (
        [
            json.dumps([VARIANT, {"source": "a.wgsl", "output": None}]),
            json.dumps({"format": 1, "variants": [VARIANT]}),
        ],
        lambda text: read_variants_file(Cursor.root(JsonDocument(text, "list.json"))),
    ),
    "manifest": (
        [json.dumps(MANIFEST)],
        lambda text: read_manifest(JsonDocument(text, "manifest.json"), ()),
    ),
    "cases": ([json.dumps(CASES)], lambda text: cases.read_suite(JsonDocument(text, "test.json"))),
}


def load(name):
    return json.loads((FOLDER / f"{name}.schema.json").read_bytes())


def faults(name, data):
    return [error.message for error in jsonschema.Draft7Validator(load(name)).iter_errors(data)]


def asked_by_reader(name, monkeypatch):
    """Each key that the reader looks up or allows, and each set of choices, with its path."""
    keys, choices = set(), set()

    def spy(owner, method, note):
        original = getattr(owner, method)

        def spying(*arguments, **options):
            note(*arguments, **options)
            return original(*arguments, **options)

        monkeypatch.setattr(owner, method, spying)

    def note_known(at, known=None, *_, **__):
        keys.update((at.path, key) for key in known or ())

    spy(Cursor, "__getitem__", lambda at, key: note_known(at, [key]))
    spy(Cursor, "is_object", note_known)
    spy(Cursor, "choice", lambda at, words, *_: choices.add((at.path, frozenset(words))))
    spy(cases._SuiteReader, "_object", lambda _, at, known, *__: note_known(at, known))
    spy(
        cases._SuiteReader,
        "_known",
        lambda _, at, __, words: choices.add((at.path, frozenset(words))),
    )
    texts, read = EXAMPLES[name]
    for text in texts:
        read(text)
    return keys, choices


def alternatives(root, schema):
    if "$ref" in schema:
        schema = root["definitions"][schema["$ref"].rpartition("/")[2]]
    yield schema
    for option in (*schema.get("anyOf", ()), *schema.get("allOf", ())):
        yield from alternatives(root, option)


def schemas_at(root, path):
    """All that may describe the value at a path."""
    schemas = list(alternatives(root, root))
    for step in path:
        inner = (
            schema.get("items")
            if type(step) is int
            else schema.get("properties", {}).get(step, schema.get("additionalProperties"))
            for schema in schemas
        )
        schemas = [s for part in inner if type(part) is dict for s in alternatives(root, part)]
    return schemas


def tables(schema):
    if type(schema) is dict and schema.get("type") == "object" and "properties" in schema:
        yield schema
    if type(schema) in (dict, list):
        for part in schema.values() if type(schema) is dict else schema:
            yield from tables(part)


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_has_exactly_the_readers_keys_and_choices(name, monkeypatch):
    root, (keys, choices) = load(name), asked_by_reader(name, monkeypatch)
    assert {(path, key) for path, key in keys if not schemas_at(root, (*path, key))} == set()

    read = {(id(schema), key) for path, key in keys for schema in schemas_at(root, path)}
    unread = [key for t in tables(root) for key in t["properties"] if (id(t), key) not in read]
    assert unread == []

    for path, words in choices:
        for schema in schemas_at(root, path):
            assert set(schema.get("enum", words)) == words, path


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_command_prints_a_schema_that_accepts_the_examples(workspace, name):
    printed = workspace.run("schema", name).report
    assert printed == load(name)
    jsonschema.Draft7Validator.check_schema(printed)
    for text in EXAMPLES[name][0]:
        assert faults(name, tomllib.loads(text) if name == "config" else json.loads(text)) == []


def test_mistakes_are_refused():
    assert faults("config", {"kernel": {"a": {"source": "a.wgsl", "matirx": {}}}})
    assert faults("config", {"kernel": {"a": {}}})
    assert faults("variants", [{"source": "a.wgsl", "params": {"N": [1]}}])
    assert faults("manifest", hub_packages.manifest(variants=[{"id": "no_passes"}]))
    assert faults("cases", {"cases": [{"name": "a", "inputs": {"x": {"shape": [1]}}}]})


def test_the_manuals_configs_are_valid():
    pages = "".join(page.read_text("utf-8") for page in (needs.REPOSITORY / "docs").rglob("*.md"))
    configs = map(tomllib.loads, re.findall(r"```toml\n(.*?)```", pages, re.S))
    ours = [config for config in configs if "language-server" not in config]
    assert len(ours) > 5
    for config in ours:
        # An example may be just the lines to add to a kernel's table.
        in_table = {"kernel": {"a": {"source": "a.wgsl", **config}}}
        assert faults("config", config) == [] or faults("config", in_table) == [], config


@pytest.mark.parametrize("source", ["ours", "published"])
def test_real_packages_are_valid(source):
    folder = needs.REPOSITORY / "kernels" if source == "ours" else needs.shared("hub/packages")
    names = {"manifest.json": "manifest", "test.json": "cases", "bench.json": "cases"}
    paths = [path for path in folder.rglob("*.json") if path.name in names]
    assert paths
    for path in paths:
        assert faults(names[path.name], json.loads(path.read_bytes())) == [], path
