"""`package verify`, `package metadata` and `package plan`, on real and on damaged packages."""

import json

import pytest

import needs
from support.hub_packages import SHADER, copy_of_identity, real_package, write_files, write_package

TEMPLATE = "datamove-flat-copy.wgsl.jinja"


@pytest.fixture
def identity(workspace):
    return copy_of_identity(workspace.root / "pkg/build/webgpu")


def verify(workspace, folder="pkg"):
    return workspace.run("package", "verify", folder, "--json")


def edit_metadata(folder, change):
    metadata = json.loads((folder / "metadata.json").read_bytes())
    change(metadata)
    write_files(folder, {"metadata.json": metadata})


def test_identity_verifies_and_gives_back_its_metadata(workspace, identity):
    published = (identity / "metadata.json").read_bytes().decode()
    for folder in ("pkg", "pkg/build/webgpu"):
        assert verify(workspace, folder).status == 0
        assert workspace.run("package", "metadata", folder).out == published


@pytest.mark.parametrize(
    ("name", "absent", "variants_match"),
    [
        ("Abs", 2, True),
        ("ConvInteger", 5, True),
        ("GRU", 14, True),
        ("LSTM", 14, None),
        ("ConvTranspose", 18, None),
    ],
)
def test_partial_packages_reproduce_their_id_and_name_what_is_absent(
    workspace, name, absent, variants_match
):
    folder = real_package(name) / "build/webgpu"
    published = json.loads((folder / "metadata.json").read_bytes())
    result = verify(workspace, folder)
    summary = result.report["package"]
    assert (result.status, summary["id"]) == (1, published["id"])
    assert summary["missing"] == [
        f for f in published["digest"]["files"] if not (folder / f).exists()
    ]
    assert result.codes == ["digest"] * absent
    assert summary["variantsMatch"] is variants_match
    if variants_match:
        derived = workspace.run("package", "metadata", folder).report["webgpu"]["variants"]
        assert list(derived.items()) == list(published["webgpu"]["variants"].items())


def test_missing_changed_and_unlisted_files_are_all_named(workspace, identity):
    (identity / "bench.json").unlink()
    crlf = (identity / TEMPLATE).read_bytes().replace(b"\n", b"\r\n")
    write_files(identity, {TEMPLATE: crlf, "sub/.extra": "x"})
    result = verify(workspace)
    summary = result.report["package"]
    assert result.status == 1
    assert [summary[state] for state in ("missing", "changed", "unlisted")] == [
        ["bench.json"],
        [TEMPLATE],
        ["sub/.extra"],
    ]
    assert "line ends" in result.diagnostics[1]["hint"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: m.update(id="_ai_onnx_identity_webgpu_0000000"), "7b34ffa"),
        (lambda m: m.update(name="ai.onnx.identity"), "not the manifest's"),
        (lambda m: m["webgpu"]["variants"].pop("copy"), "lacks the manifest's variant 'copy'"),
        (lambda m: m["webgpu"]["variants"].update(extra=[TEMPLATE]), "no variant of the manifest"),
        (lambda m: m["webgpu"]["variants"].update(copy=[TEMPLATE]), "lacks datamove-elementwise"),
        (lambda m: m["webgpu"]["variants"].update(copy=["test.json"]), "that has a digest"),
        (lambda m: m["webgpu"].update(manifestSpec="2.0"), '"2.0"'),
        (lambda m: m["digest"]["files"].update({"../../x": "a"}), "no '..'"),
        (lambda m: m["digest"].update(algorithm="md5"), "sha256"),
        (lambda m: m["digest"]["files"].pop("manifest.json"), "no 'manifest.json'"),
        (lambda m: m.update(backend=None), "an object"),
    ],
)
def test_wrong_metadata(workspace, identity, change, words):
    edit_metadata(identity, change)
    result = verify(workspace)
    (found,) = result.diagnostics
    assert result.status == 1
    assert words in found["message"]
    assert found["file"] == "pkg/build/webgpu/metadata.json"


def test_metadata_is_rewritten_with_includes_listed_and_its_own_fields_kept(workspace):
    kept = {"version": 3, "license": "MIT", "provenance": {"kernel": {"sha": "a", "dirty": True}}}
    files = {"double.wgsl.jinja": '{% include "body.wgsl" %}', "body.wgsl": SHADER}
    folder = write_package(workspace.root / "pkg/build/webgpu", {**files, "metadata.json": kept})
    assert workspace.run("package", "metadata", "pkg", "--write").status == 0
    metadata = json.loads((folder / "metadata.json").read_bytes())
    assert {key: metadata[key] for key in kept} == kept
    assert metadata["webgpu"]["variants"] == {"general": ["body.wgsl", "double.wgsl.jinja"]}
    assert verify(workspace).status == 0


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [("é.txt", b"", "name"), ("a.txt", b"\xff", "UTF-8"), ("a.txt", b"\xef\xbb\xbf", "mark")],
)
def test_no_metadata_for_files_that_the_loader_rejects(workspace, identity, name, content, words):
    write_files(identity, {name: content})
    result = workspace.run("package", "metadata", "pkg")
    assert (result.status, result.out) == (1, "")
    assert words in result.err


@pytest.mark.parametrize("action", ["verify", "check", "metadata", "plan"])
def test_a_link_out_of_the_package_is_never_read(workspace, identity, action):
    outside = workspace.write("outside.txt", "private words")
    (identity / TEMPLATE).unlink()
    try:
        (identity / TEMPLATE).symlink_to(outside)
    except OSError:
        pytest.skip("this system allows no symbolic links")
    write_files(workspace.root, {"r.json": {"tensors": {"x": {"dtype": "int32", "shape": [4]}}}})
    extra = {"plan": ["--request", "r.json"], "check": ["--engine", "dawn"]}.get(action, [])
    result = workspace.run("package", action, "pkg", *extra)
    assert result.status == 1
    assert "link to a file outside the package" in result.err
    assert "private" not in result.out + result.err


def test_a_linked_folder_does_not_lead_out_either(workspace):
    outside = workspace.write("outside/private.wgsl", SHADER).parent
    folder = write_package(
        workspace.root / "pkg", {"double.wgsl.jinja": '{% include "lib/private.wgsl" %}'}
    )
    try:
        (folder / "lib").symlink_to(outside, target_is_directory=True)
    except OSError:
        pytest.skip("this system allows no symbolic links")
    result = workspace.run("package", "check", "pkg", "--engine", "dawn")
    assert result.status == 1
    assert "link to a file outside the package" in result.err


def test_a_downloaded_package_cannot_include_the_projects_templates(workspace):
    workspace.write("templates/private.wgsl", SHADER)
    include = {"double.wgsl.jinja": '{% include "private.wgsl" %}'}
    write_files(workspace.root, {"r.json": {"tensors": {"x": {"dtype": "int32", "shape": [4]}}}})
    for folder, status in (("download", 1), ("kernels/ours", 0)):
        write_package(workspace.root / folder, include)
        assert workspace.run("package", "plan", folder, "--request", "r.json").status == status


def test_a_folder_that_is_no_package(workspace):
    for folder, words in (
        (".", "no manifest.json"),
        ("gone", "no such folder"),
        (__file__, "not a folder"),
    ):
        result = workspace.run("package", "verify", folder)
        assert result.status == 1
        assert words in result.err


def test_plan_prints_the_golden_result_or_why_it_refuses(workspace):
    golden = json.loads(needs.shared("hub/golden/plans.json").read_bytes())
    served = next(each for each in golden["plans"] if each["op"] == "ai.onnx.GRU")
    refused = next(each for each in golden["plans"] if each.get("error") == "no variant")
    for entry, keys in ((served, ("variant", "eligible", "passes")), (refused, ("error",))):
        inputs = {"r.json": entry["request"], "d.json": golden["devices"][entry["device"]]}
        write_files(workspace.root, inputs)
        folder = needs.shared(f"hub/packages/{entry['op']}")
        result = workspace.run(
            "package", "plan", folder, "--request", "r.json", "--device", "d.json"
        )
        assert result.status == ("error" in entry)
        assert all(result.report[key] == entry[key] for key in keys)
        assert result.report["rejected"]
    assert "`f16Ok(dtypes.T)` is false" in result.err


def test_plan_places_the_faults_of_a_request(workspace, identity):
    workspace.write("r.json", '{"tensors":\n {"x": {"dtype": "int32", "shape": [-1]}}}')
    result = workspace.run("package", "plan", "pkg", "--request", "r.json")
    assert result.status == 1
    assert result.err.startswith("r.json:2:37: error[input]: $.tensors.x.shape[0] must be")
