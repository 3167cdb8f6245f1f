"""Each faulty kernel in ../shared/runs is told from its corrected twin."""

import json

import pytest

import needs
from support.simulation import case_buffers, run

NOT_REQUIRED = ("spin-wait", "subnormal")
WARNINGS = ("non-finite", "atomic-order", "race-same-value", "out-of-bounds-select-arm")


@pytest.mark.parametrize("folder", needs.shared_files("runs", "*-*"))
def test_pair(folder):
    case = json.loads((folder / "case.json").read_text())
    bad, good = (
        run((folder / name).read_text(), case_buffers(case), case["dispatch"]).findings
        for name in ("bad.wgsl", "good.wgsl")
    )
    assert good == []
    if case["kind"] in NOT_REQUIRED:
        return
    findings = [finding for finding in bad if finding.code == case["kind"]]
    severity = "warning" if folder.name.startswith(WARNINGS) else "error"
    assert {finding.severity for finding in findings} == {severity}
    lines = {finding.site.line for finding in findings}
    if case["kind"] in ("race", "atomic-order"):
        assert lines | {finding.related[0][0].line for finding in findings} == set(case["line"])
    elif case["kind"] != "subgroup-size":
        assert lines == set(case["line"])
