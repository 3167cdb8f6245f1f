"""Cases from the Hub's own packages, on every variant of ours."""

import json
import shutil

import pytest

import needs


@pytest.mark.parametrize("suite", needs.shared_files("hub/published-cases", "*.test.json"))
def test_published_cases_pass_on_every_variant(workspace, suite):
    needs.adapter()
    package = f"kernels/ai.onnx.{suite.name.partition('-')[0]}"
    for folder in (package, "templates"):
        shutil.copytree(needs.REPOSITORY / folder, workspace.root / folder)
    shutil.copy(suite, workspace.root / package / "test.json")
    result = workspace.run("test", package, "--json", "--engine", "naga")
    assert (result.status, result.counts["failed"], result.counts["skipped"]) == (0, 0, 0)
    assert result.counts["passed"] >= 4 * len(json.loads(suite.read_bytes())["cases"])
