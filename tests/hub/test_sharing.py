"""`$use`: source manifests share parts, and what is published stays plain."""

import json

import pytest

from support.hub_packages import MANIFEST, PASS, write_files, write_package
from wgslbuild.base.diagnostics import InputError
from wgslbuild.packages.folder import json_document
from wgslbuild.packages.hub.manifest.sharing import expand_uses
from wgslbuild.packages.package import load_package

SHARED = {
    "pair": {"b": 2, "c": 3},
    "list": [2, {"$use": "#/more"}],
    "more": [3, {"$use": "#/pair"}],
    "loop": {"again": {"$use": "#/loop"}},
    "ring": [{"$use": "#/ring"}],
    **{f"twice{n}": [{"$use": f"#/twice{n + 1}"}] * 2 for n in range(40)},
    "twice40": [],
}


def expanded(data):
    def document(value, name):
        return json_document(json.dumps(value, indent=1).encode(), name)

    files = {"s.json": document(SHARED, "s.json")}
    return expand_uses(document(data, "manifest.json"), files.get)


def test_members_and_items_are_spliced_in_where_the_use_stands():
    document = expanded(
        {"a": [1, {"$use": "s.json#/list"}, 4], "$use": "s.json#/pair", "d": "$use"}
    )
    assert document.text == json.dumps(
        {"a": [1, 2, 3, {"b": 2, "c": 3}, 4], "b": 2, "c": 3, "d": "$use"}
    )


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"$use": 1}, "must be a string"),
        ({"$use": "t.json"}, "not found"),
        ({"$use": "../s.json"}, "no '..'"),
        ({"$use": "s.json#/pairs"}, "did you mean 'pair'"),
        ({"$use": "s.json#/list"}, "must name an object"),
        ({"$use": "s.json#/pair", "b": 1}, "also given"),
        ({"$use": "s.json#/loop"}, "lead to itself"),
        ([{"$use": "s.json#/ring"}], "lead to itself"),
        ({"$use": ""}, "lead to itself"),
        ([{"$use": "s.json#/twice0"}], "past the limit"),
    ],
    ids=str,
)
def test_a_faulty_use_is_refused(data, words, monkeypatch):
    monkeypatch.setattr("wgslbuild.packages.hub.manifest.sharing.MAX_EXPANDED_VALUES", 1000)
    with pytest.raises(InputError) as caught:
        expanded(data)
    (fault,) = caught.value.diagnostics
    assert words in f"{fault.message} {fault.hint}"


def write_project(root, step):
    write_package(root / "kernels/double", variants=[{"passes": [{"$use": "parts.json#/step"}]}])
    write_files(root, {"templates/parts.json": {"step": step}})


def test_a_build_publishes_a_plain_manifest_and_follows_the_shared_file(workspace):
    published = workspace.root / "out/packages/com.example.Double/build/webgpu"
    for step in PASS, {**PASS, "id": "renamed"}:
        write_project(workspace.root, step)
        assert workspace.run("build", "--engine", "dawn").status == 0
        manifest = json.loads((published / "manifest.json").read_text())
        assert manifest == {**MANIFEST, "variants": [{"passes": [step]}]}
    assert not (published / "parts.json").exists()


def test_a_fault_in_a_shared_part_is_placed_in_its_file(tmp_path):
    write_project(tmp_path, {**PASS, "submitAfter": "yes"})
    with pytest.raises(InputError) as caught:
        load_package(tmp_path / "kernels/double", tmp_path / "templates")
    (fault,) = caught.value.diagnostics
    assert fault.file.endswith("parts.json")
    assert fault.message.startswith("$.step.submitAfter must be")
    lines = (tmp_path / "templates/parts.json").read_text().split("\n")
    assert "submitAfter" in lines[fault.line - 1]


def test_a_missing_template_is_placed_at_the_shared_pass_that_names_it(workspace):
    write_project(workspace.root, {**PASS, "shader": "gone.wgsl"})
    result = workspace.run("build", "--json", "--engine", "dawn")
    (error,) = (item for item in result.diagnostics if item["severity"] == "error")
    assert error["file"] == "templates/parts.json"
    assert "gone.wgsl" in workspace.read(error["file"]).split("\n")[error["line"] - 1]


def test_a_published_manifest_may_not_share(tmp_path):
    files = {"parts.json": {"size": 4}}
    write_package(tmp_path / "build/webgpu", files, derive={"$use": "parts.json"})
    with pytest.raises(InputError, match="not expanded"):
        load_package(tmp_path)
