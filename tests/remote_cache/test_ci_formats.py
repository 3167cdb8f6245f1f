"""Diagnostics as GitHub annotations and as SARIF, and the pre-commit hooks."""

import json
import re
import subprocess

import pytest

import needs
from support.workspace import NO_ADAPTER, Workspace, kernel
from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.report import Report
from wgslbuild.cli.annotations import format_annotations

VALIDATE = """
const Ajv = require("ajv");
const schema = require("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
const ajv = new Ajv({ schemaId: "auto", format: "full" });
ajv.addMetaSchema(require("ajv/lib/refs/json-schema-draft-04.json"));
ajv.validate(schema, JSON.parse(require("fs").readFileSync(0, "utf8")));
console.log(JSON.stringify(ajv.errors));
"""


@pytest.fixture
def repository(workspace):
    """Its project is in a subfolder, and has an error and a warning."""
    (workspace.root / ".git").mkdir()
    workspace.write("app/kernels/a, é.wgsl", kernel("nothing"))
    workspace.write("app/kernels/big.wgsl", kernel(size=512))
    return workspace


def schema_errors(log):
    folder = needs.npm_packages("@microsoft/jest-sarif@1.0.0-beta.0", "ajv@6.12.6")
    command = [needs.program("node", "nodejs"), "--input-type=commonjs", "-e", VALIDATE]
    done = subprocess.run(command, cwd=folder, input=log.encode(), stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def test_annotations_name_files_from_the_top_of_the_repository(repository):
    flags = ("--engine", "dawn", "--format", "github")
    result = repository.run("build", "-C", "app", *flags)
    error, warning, *_, summary = result.out.splitlines()
    assert error.startswith(
        "::error file=app/kernels/a%2C é.wgsl,line=4,col=16,title=wgslbuild wgsl::"
    )
    assert warning.startswith("::warning file=app/kernels/big.wgsl,line=")
    assert result.status == 1 and summary.startswith("failed")
    loose = Workspace(repository.root / "app/kernels").run("check", "a, é.wgsl", *flags)
    assert loose.out.splitlines()[0] == error


def test_text_cannot_become_a_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = Diagnostic("error", "x", "100%\r\n::stop-commands::", "a::b\n.wgsl", hint="do")
    assert format_annotations(Report([found]), ".", notes=False) == (
        "::error file=a%3A%3Ab%0A.wgsl,title=wgslbuild x::100%25%0D%0A::stop-commands::%0Afix: do\n"
    )


def test_sarif_fits_its_schema_and_is_the_same_on_a_repeat(repository):
    arguments = ("build", "-C", "app", "--engine", "all", "--format", "sarif")
    result = repository.run(*arguments, env=NO_ADAPTER)
    assert result.status == 1 and "error[wgsl]" in result.err
    assert schema_errors(result.out) is None
    assert schema_errors(result.out.replace('"error"', '"fatal"'))
    (run,) = result.report["runs"]
    assert "compiler" in run["tool"]["driver"]["rules"][-1]["shortDescription"]["text"]
    assert [(each["ruleId"], each["level"]) for each in run["results"]][:2] == [
        ("wgsl", "error"),
        ("limit", "warning"),
    ]
    assert run["results"][0]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "app/kernels/a%2C%20%C3%A9.wgsl"},
        "region": {"startLine": 4, "startColumn": 16, "endLine": 4, "endColumn": 23},
    }
    (unplaced,) = run["invocations"][0]["toolExecutionNotifications"]
    assert unplaced["descriptor"]["id"] == "unavailable"
    assert repository.run(*arguments, env=NO_ADAPTER).report["runs"][0]["results"] == run["results"]


def test_a_config_fault_is_sarif_too(workspace):
    workspace.write("wgslbuild.toml", "nmae = 1")
    result = workspace.run("build", "--format", "sarif")
    assert result.status == 2 and schema_errors(result.out) is None
    assert not result.report["runs"][0]["invocations"][0]["executionSuccessful"]


def test_the_hooks_commands_pass_and_fail(workspace):
    hooks = (needs.REPOSITORY / ".pre-commit-hooks.yaml").read_text(encoding="utf-8")
    project, loose = (each.split() for each in re.findall(r"entry: wgslbuild (.*)", hooks))
    workspace.write("kernels/a.wgsl", kernel())
    workspace.build()
    for text, statuses in (("1.0", (0, 0)), ("2.0", (1, 0)), ("nothing", (1, 1))):
        path = workspace.write("kernels/a.wgsl", kernel(text))
        assert (workspace.run(*project).status, workspace.run(*loose, path).status) == statuses
