"""The one table of diagnostic codes agrees with the source and the manual."""

import ast
import json
import subprocess
import sys

import needs
from support.workspace import kernel
from wgslbuild.base.codes import CODES

SEVERITIES = {"error", "warning", "note"}


def codes_in_calls():
    """Each literal given as `code=`, or beside a literal severity."""
    for path in (needs.REPOSITORY / "src").rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(call, ast.Call):
                values = [getattr(argument, "value", None) for argument in call.args]
                for index, value in enumerate(values[:2]):
                    if value in SEVERITIES and isinstance(call.args[index], ast.Constant):
                        is_finding = ast.unparse(call.func).endswith("Finding")
                        yield from values[:1] if is_finding else values[index + 1 : index + 2]
                named = (each.value for each in call.keywords if each.arg == "code")
                yield from (each.value for each in named if isinstance(each, ast.Constant))


def test_every_code_in_the_source_is_in_the_table():
    found = {code for code in codes_in_calls() if isinstance(code, str)} - SEVERITIES
    assert len(found) > 30
    assert found - CODES.keys() == set()


def test_the_manual_has_the_table():
    script = needs.REPOSITORY / "scripts/document-codes"
    assert subprocess.run([sys.executable, script, "--check"]).returncode == 0


def test_accept_keeps_what_it_did_not_check_and_drops_the_rest(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    codes = ["slow-variant", "mismatch", "portability", "of-a-later-release", "limit", "ref-id"]
    accepted = {"format": 1, "accepted": [{"code": code} for code in codes]}
    workspace.write("wgslbuild.accepted.json", json.dumps(accepted))
    assert workspace.run("accept", "--engine", "dawn").status == 0
    kept = workspace.json("wgslbuild.accepted.json")["accepted"]
    assert {finding["code"] for finding in kept} == set(codes[:4])
