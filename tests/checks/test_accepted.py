import json

import pytest

from support.workspace import kernel

FILE = "wgslbuild.accepted.json"
DAWN = ("--engine", "dawn")


def accepting(*findings):
    return json.dumps({"format": 1, "accepted": findings})


def test_strict_passes_on_accepted_warnings_until_one_changes(workspace):
    workspace.write("kernels/a.wgsl", kernel(size="32, 16"))
    assert workspace.build("--strict").status == 1
    assert workspace.run("accept", *DAWN).out == f"{FILE}: 1 finding, 1 added, 0 removed\n"
    assert not (workspace.root / "out").exists()

    workspace.write("kernels/a.wgsl", "// moved down\n" + kernel(size="32, 16"))
    result = workspace.build("--strict")
    assert (result.status, result.codes, result.counts["accepted"]) == (0, [], 1)
    assert workspace.build("--profile", "webgpu-default").status == 1

    workspace.write("kernels/a.wgsl", kernel(size="32, 32"))
    assert workspace.build("--strict").codes == ["limit"]
    workspace.write("kernels/a.wgsl", kernel())
    assert workspace.run("accept", *DAWN).out == f"{FILE}: 0 findings, 0 added, 1 removed\n"
    assert workspace.json(FILE) == {"format": 1, "accepted": []}


def test_accept_keeps_broad_findings_and_those_of_checks_that_did_not_run(workspace):
    workspace.write("kernels/a.wgsl", kernel(size=512))
    text = accepting(
        {"kernel": "a.wgsl", "code": "limit"},
        {"code": "portability", "kernel": "a.wgsl"},
        {"code": "binding-type", "variant": "op/v"},
    )
    workspace.write(FILE, text)
    assert workspace.build("--strict").counts["accepted"] == 2
    assert workspace.run("accept", *DAWN).status == 0
    assert workspace.read(FILE) == text


def test_a_build_with_errors_leaves_the_file_alone(workspace):
    workspace.write("kernels/a.wgsl", kernel("nothing"))
    workspace.write(FILE, accepting({"code": "wgsl"}))
    result = workspace.run("accept", *DAWN, "--json")
    assert (result.status, result.codes) == (1, ["wgsl"])
    assert workspace.read(FILE) == accepting({"code": "wgsl"})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"format": 2, "accepted": []}', "upgrade"),
        ('{"format": 1}', "has no 'accepted'"),
        (accepting({"kernel": "a.wgsl"}), "has no 'code'"),
        (accepting({"code": "limit", "kernal": "a.wgsl"}), "did you mean 'kernel'"),
        (accepting({"code": ["limit"]}), "must be a string"),
        ("<<<<<<< HEAD", "not valid JSON"),
    ],
)
def test_a_faulty_file_is_refused_and_never_overwritten(workspace, text, said):
    workspace.write("kernels/a.wgsl", kernel(size=512))
    workspace.write(FILE, text)
    result = workspace.run("accept", *DAWN)
    assert (result.status, workspace.read(FILE)) == (2, text)
    assert f"{FILE}:1" in result.err
    assert said in result.err
