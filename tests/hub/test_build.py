"""Packages in a project's build."""

import json
import subprocess

import pytest

import needs
from support.hub_packages import (
    SHADER,
    case,
    copy_of_identity,
    manifest,
    variant,
    write_files,
    write_package,
)
from support.workspace import kernel, tree
from wgslbuild.building.engines.pool import Pool
from wgslbuild.packages.hub.dialect.template import Template

OUT = "out/packages/com.example.Double"
METADATA = f"{OUT}/build/webgpu/metadata.json"


@pytest.fixture
def project(workspace):
    """Two variants: one with its own template, one with a shared one that includes another."""
    variants = [variant("own"), variant("shared", {"shader": "lib/shared.wgsl.jinja"})]
    write_package(workspace.root / "kernels/double", {"notes.txt": "private"}, variants=variants)
    workspace.write("templates/lib/shared.wgsl.jinja", '{% include "./head.jinja" %}\n' + SHADER)
    workspace.write("templates/lib/head.jinja", "const A = 1;\n")
    workspace.write("kernels/plain.wgsl", kernel())
    return workspace


def work(result):
    assert result.status == 0, result.out
    return result.counts["rendered"], result.counts["validated"]


def test_a_built_package_stands_alone(project):
    assert work(project.build()) == (2, 3)
    built = tree(project.root / OUT)
    assert set(built) == {"README.md"} | {
        f"build/webgpu/{name}"
        for name in (
            "manifest.json",
            "metadata.json",
            "test.json",
            "double.wgsl.jinja",
            "lib/shared.wgsl.jinja",
        )
    }
    assert built["build/webgpu/lib/shared.wgsl.jinja"].decode() == "const A = 1;\n" + SHADER
    assert built["README.md"].startswith(b"---\nlibrary_name: kernels\nlicense: apache-2.0\n")
    assert "provenance" not in project.json(METADATA)
    assert project.run("package", "check", OUT, "--engine", "dawn", "--strict").status == 0
    for folder in (OUT, "kernels/double"):
        assert project.run("package", "metadata", folder).out == project.read(METADATA)


def test_pypi_kernels_hashes_a_built_package_to_the_same_digests(project):
    try:
        from kernels import Metadata
        from kernels._rust import Digest, DigestAlgorithm
    except ImportError:
        needs.missing("needs PyPI's kernels: pip install kernels==0.19.3")
    assert project.build().status == 0
    metadata = project.json(METADATA)
    actual = Digest.hash_variant(DigestAlgorithm.SHA256, str((project.root / METADATA).parent))
    assert actual.files == metadata["digest"]["files"]
    # It reads only the metadata of Python kernels, which have these keys.
    disguised = {**metadata, "name": "any-name", "python-depends": []}
    Metadata.from_bytes(json.dumps(disguised).encode()).digest.validate(actual)


def test_identity_rebuilds_from_reformatted_and_shared_sources(workspace):
    folder = copy_of_identity(workspace.root / "kernels/identity")
    published = tree(folder)
    for name, data in published.items():
        (folder / name).unlink()
        if name.endswith(".jinja"):
            workspace.write(
                f"templates/{name}", data.decode().replace("\n", "\r\n").encode("utf-16")
            )
        elif name != "metadata.json":
            write_files(folder, {name: json.loads(data)})
    assert workspace.build("--strict").status == 0
    lines = published["metadata.json"].splitlines(keepends=True)
    published["metadata.json"] = b"".join(line for line in lines if b'"provenance"' not in line)
    assert tree(workspace.root / "out/packages/ai.onnx.Identity/build/webgpu") == published


def test_an_edit_redoes_only_what_it_changes(project):
    project.build()
    assert work(project.build()) == (0, 0)
    project.write("kernels/plain.wgsl", kernel("2.0"))
    result = project.build("--explain")
    assert work(result) == (0, 1)
    assert {each["subject"] for each in result.report["explain"]} == {"plain.wgsl"}

    project.write("templates/lib/head.jinja", "const A = 2;\n")
    assert "stale" in project.build("--check").codes
    project.write("templates/lib/head.jinja", "const A = 3;\n")
    assert work(project.build()) == (1, 1)
    project.write("templates/lib/head.jinja", "{# same text #}\nconst A = 3;\n")
    assert work(project.build()) == (1, 0)
    project.write("kernels/double/lib/head.jinja", "const A = 4;\n")
    assert work(project.build()) == (1, 1)
    assert project.outputs() == project.clean_outputs()


def test_a_warm_workspace_sees_edits_and_keeps_the_last_good_package(project):
    with project.open() as warm:
        assert warm.build().report.ok
        good = project.outputs()
        for line in (2, 3):
            project.write("templates/lib/head.jinja", "\n" * (line - 1) + "const A = nope;\n")
            for _ in range(2):
                (found,) = warm.build().report.diagnostics
                assert (found.file, found.line) == ("templates/lib/head.jinja", line)
        assert project.outputs() == good
        write_files(project.root, {"kernels/double/test.json": {"cases": [case(dtype="int32")]}})
        project.write("templates/lib/head.jinja", "const A = 5;\n")
        report = warm.build().report
    assert (report.ok, report.counts["validated"]) == (True, 2)
    assert project.outputs() == project.clean_outputs()


def test_provenance_follows_git_and_stays_out_of_the_digests(project):
    def git(*arguments):
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
        command = [needs.program("git", "git"), *identity, "-c", "commit.gpgsign=false", *arguments]
        done = subprocess.run(command, cwd=project.root, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def provenance():
        assert project.build().status == 0
        return project.json(METADATA).get("provenance", {}).get("kernel")

    git("init")
    assert provenance() is None
    git("add", "kernels", "templates", "digests")
    git("commit", "-m", "first")
    digests = tree(project.root / "digests")
    assert provenance() == provenance() == {"sha": git("rev-parse", "HEAD"), "dirty": False}
    git("commit", "--allow-empty", "-m", "second")
    assert provenance() == {"sha": git("rev-parse", "HEAD"), "dirty": False}
    assert tree(project.root / "digests") == digests

    project.write("kernels/double/README.md", "# My words\n")
    assert provenance()["dirty"]
    assert "---\n\n# My words\n\n## Inputs\n" in project.read(f"{OUT}/README.md")
    git("add", "kernels")
    git("commit", "-m", "third")
    assert not provenance()["dirty"]
    project.write("kernels/plain.wgsl", kernel("2.0"))
    assert provenance()["dirty"]


def test_a_no_op_in_git_does_not_import_subprocess(project):
    git = needs.program("git", "git"), "-c", "user.name=Test", "-c", "user.email=test@example.com"
    for arguments in (("init",), ("add", "."), ("commit", "--no-gpg-sign", "-m", "first")):
        subprocess.run([*git, *arguments], cwd=project.root, check=True, capture_output=True)
    assert project.build().status == 0
    assert project.json(METADATA)["provenance"]["kernel"]["dirty"] is False
    imports = project.build(env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "wgslbuild.inputs.db.trace" in imports
    assert "subprocess" not in imports


def test_without_git_a_package_has_no_provenance(project):
    assert project.build(env={"PATH": ""}).status == 0
    assert "provenance" not in project.json(METADATA)


def test_the_engines_start_on_a_variant_before_the_next_is_rendered(project, monkeypatch):
    (project.root / "kernels/plain.wgsl").unlink()
    events = []

    def watch(owner, name):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: events.append(name) or method(*a, **k))

    watch(Template, "render")
    watch(Pool, "submit")
    with project.open() as workspace:
        assert workspace.update().counts["validated"] == 2
    assert events == ["render", "submit", "render", "submit"]


def test_a_download_under_kernels_does_not_reach_the_projects_templates(project):
    files = {"double.wgsl.jinja": '{% include "lib/head.jinja" %}'}
    write_package(project.root / "kernels/theirs/build/webgpu", files, name="Theirs")
    (found,) = project.build().diagnostics
    assert "'lib/head.jinja' does not exist" in found["message"]


def test_version_and_licence_come_from_the_sources(project):
    project.write("wgslbuild.toml", 'license = "MIT"\n')
    project.write("kernels/double/metadata.json", '{"version": 2}')
    assert project.build().status == 0
    assert [project.json(METADATA)[key] for key in ("version", "license")] == [2, "MIT"]


@pytest.mark.parametrize(
    ("name", "words"), [("double", "also the operator"), ("a/../..", "folder")]
)
def test_a_name_that_cannot_have_its_own_folder(project, name, words):
    write_package(project.root / "kernels/other", {"manifest.json": manifest(name=name)})
    result = project.build()
    (found,) = result.diagnostics
    assert (result.status, found["file"]) == (1, "kernels/other/manifest.json")
    assert words in found["message"]
    assert not (project.root / "out").exists()


@pytest.mark.parametrize("how", ["in the digests folder", "ignored", "link", "outside"])
def test_provenance_is_dirty_if_an_input_is_not_as_committed(workspace, tmp_path, how):
    def git(*arguments):
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
        command = [needs.program("git", "git"), *identity, *arguments]
        subprocess.run(command, cwd=workspace.root, check=True, capture_output=True)

    def dirty():
        assert workspace.build().status == 0
        return workspace.json(METADATA)["provenance"]["kernel"]["dirty"]

    write_package(workspace.root / "src/kernels/double")
    workspace.write("wgslbuild.toml", '[paths]\nkernels = "src/kernels"\ndigests = "src"\n')
    workspace.write(".gitignore", "out\nprivate\n")
    workspace.write("spare/a.wgsl", kernel())
    workspace.build()
    for arguments in (["init"], ["add", "-A"], ["commit", "-m", "first"]):
        git(*arguments)
    assert not dirty()
    if how == "in the digests folder":
        workspace.write("src/kernels/double/double.wgsl.jinja", SHADER + "// edit")
    elif how == "ignored":
        workspace.write("src/kernels/private/a.wgsl", kernel())
    elif how == "link":  # an ignored one, to committed files
        (workspace.root / "src/kernels/private").symlink_to("../../spare")
    else:
        (tmp_path / "a.wgsl").write_text(kernel())
        (workspace.root / "src/kernels/a.wgsl").symlink_to(tmp_path / "a.wgsl")
        git("add", "src/kernels")
        git("commit", "-m", "second")
    assert dirty()


def test_both_engines_can_pass_a_package_with_a_variant_for_chromium(workspace):
    needs.adapter()
    shader = "enable chromium_experimental_subgroup_matrix;\n" + SHADER
    write_package(workspace.root / "kernels/double", {"double.wgsl.jinja": shader})
    result = workspace.run("build", "--json", "--engine", "all")
    assert result.status == 0
    assert (result.report["engines"][1]["checked"], result.report["engines"][1]["unchecked"]) == (
        0,
        1,
    )
    assert workspace.run("build", "--engine", "naga").status == 3
    workspace.write("kernels/a.wgsl", "enable chromium_experimental_subgroup_matrix;\n" + kernel())
    assert workspace.run("build", "--engine", "all").status == 3
