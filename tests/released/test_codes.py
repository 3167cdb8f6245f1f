"""The code and exit status that each kind of fault is reported with."""

import json
import shutil

import pytest

import needs
from released.surface import HERE
from support.release_projects import commit
from support.sharing_server import scripted
from support.workspace import NO_ADAPTER, kernel

FAULTS = {
    "config": (2, {"wgslbuild.toml": "colour = 1"}),
    "input": (1, {"kernels/a.wgsl": "fn helper() {}"}),
    "template": (
        1,
        {"wgslbuild.toml": '[kernel.t]\ntemplate = "t.jinja"', "templates/t.jinja": "{{ absent }}"},
    ),
    "wgsl": (1, {"kernels/a.wgsl": kernel("absent")}),
    "pipeline": (
        1,
        {"wgslbuild.toml": '[kernel.a]\nsource = "a.wgsl"\noverrides = { ABSENT = 1 }'},
    ),
    "output": (1, {"out": "a file where a folder belongs"}),
    "limit": (0, {"kernels/a.wgsl": kernel(size=512)}),
    "feature": (
        1,
        {
            "wgslbuild.toml": 'targets = ["webgpu-default"]',
            "kernels/a.wgsl": "enable f16;\n" + kernel("f32(1h)"),
        },
    ),
    "override": (0, {"kernels/a.wgsl": "override X: f32;\n" + kernel("X")}),
    "ref-id": (0, {"kernels/a-b.wgsl": kernel("2.0"), "kernels/a_b.wgsl": kernel("3.0")}),
    "duplicate": (0, {"kernels/b.wgsl": kernel()}),
}


def codes(result):
    return {diagnostic["code"] for diagnostic in result.diagnostics + result.report["notes"]}


@pytest.mark.parametrize("code", FAULTS)
def test_a_builds_fault(workspace, code):
    status, files = FAULTS[code]
    for name, content in ({"kernels/a.wgsl": kernel()} | files).items():
        workspace.write(name, content)
    result = workspace.build()
    assert result.status == status and code in codes(result)


def test_an_engine_that_cannot_run(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    result = workspace.build(engine="naga", env=NO_ADAPTER)
    assert result.status == 3 and "unavailable" in codes(result)


def test_stale_digests_and_pins(project):
    project.write("kernels/add.wgsl", project.read("kernels/add.wgsl") + "// edited\n")
    result = project.build("--check")
    assert result.status == 1 and codes(result) >= {"stale", "pin"}


def test_a_registry_and_rules_that_disagree_with_the_kernels(project):
    def variant(**members):
        return {"wgsl": "add.wgsl", "workgroup": [64, 1, 1], **members}

    bindings = [{"index": 0, "type": "uniform"}, {"index": 1, "type": "storage"}]
    fields = [{"name": "count", "type": "f32", "offset": 0}]
    variants = {
        "bound": variant(bindingsOverride=bindings, workgroup=[8, 1, 1]),
        "filled": variant(uniformsOverride={"size": 4, "fields": fields}),
        "half": variant(wgsl="scale/f16_64.wgsl"),
        "declared": variant(wgsl="scale/f16_64.wgsl", requires=["shader-f16"]),
    }
    rules = [{"match": {"n": 1}, "value": value} for value in ("declared", "absent")]
    project.write("registry.json", json.dumps({"operations": {"op": {"variants": variants}}}))
    project.write("rules.json", json.dumps({"size": rules}))
    project.write("rules-other.json", "{}")
    config = project.read("wgslbuild.toml").replace("pins.json", "absent.json")
    config = config.replace('"rules.json"', '"rules*.json"\nroutes = { size = "op" }')
    project.write("wgslbuild.toml", config)
    result = project.build("--registry", "registry.json")
    assert result.status == 0
    assert codes(result) >= {
        *("binding-type", "binding-missing", "uniform-size", "uniform-field", "workgroup-size"),
        *("feature-undeclared", "unlisted", "pin-files"),
        *("route-variant", "route-feature", "route-unreachable", "route-fallback", "route-file"),
    }


def test_a_package_with_faults(project):
    needs.adapter()
    folder = "kernels/demo.Times"
    manifest, tests = project.json(f"{folder}/manifest.json"), project.json(f"{folder}/test.json")
    manifest["variants"].append({**manifest["variants"][0], "id": "never", "when": ["false"]})
    (case,) = tests["cases"]
    case["outputs"]["y"]["data"]["values"][0] += 1
    tests["cases"].append({**case, "name": "set aside", "skipGpu": True})
    project.write(f"{folder}/manifest.json", json.dumps(manifest))
    project.write(f"{folder}/test.json", json.dumps(tests))
    assert codes(project.build()) >= {"unreached", "unchosen"}
    result = project.run("test", "--json", "--engine", "naga")
    assert result.status == 1 and codes(result) >= {"test", "skipped", "untested"}


def test_releases_that_are_dirty_damaged_unsigned_or_breaking(project, tmp_path):
    def refused(*arguments):
        result = project.run(*arguments, "--json")
        assert result.status == 1
        return codes(result)

    commit(project)
    project.write("reference.py", "# edited")
    assert "dirty" in refused("release", "--engine", "dawn", "--no-test")
    release = shutil.copytree(HERE / "stored/release", tmp_path / "release")
    archive = release / "stored-1.0.0.tar.gz"
    (project.root / "kernels/unset.wgsl").unlink()
    assert "breaking" in refused("diff", archive, "--fail-on-breaking")
    (release / "SHA256SUMS.sig").unlink()
    needs.program("ssh-keygen", "openssh-client")
    assert "signature" in refused("verify", archive, "--key", HERE / "stored/release-key.pub")
    (release / "stored-1.0.0.tgz").write_bytes(b"changed")
    assert "digest" in refused("verify", archive)


def test_a_shared_cache_that_refuses(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    with scripted(lambda request: request.reply(403)) as url:
        result = workspace.build("--strict", "--remote-cache", url)
    assert (result.status, result.codes) == (0, ["remote-cache"])
