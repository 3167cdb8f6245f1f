"""How the engines' results for one trial combine, for every combination of them."""

import itertools
from dataclasses import replace

import pytest

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.running.cases.case import Case
from wgslbuild.running.testing.judge import Rules, count, judge, judge_all
from wgslbuild.running.testing.outcomes import diagnose
from wgslbuild.running.testing.results import Result

CASE = Case("suite", "case", "cases.py", 1)
ERROR = Diagnostic("error", "test", "no", "k.wgsl", 2)
RACE = Diagnostic("error", "race", "a race", "k.wgsl", 3, engine="sim", variable="tile")
FAILED = {"status": "failed", "message": "no"}
STATES = {
    "pass": {},
    "wrong": FAILED | {"failure": "numbers"},
    "error": FAILED | {"failure": "error", "errors": [ERROR]},
    "skip": {"status": "skipped", "message": "too large"},
    "loop": FAILED | {"failure": "step-limit", "errors": [ERROR]},
    "crash": FAILED | {"failure": "crash", "errors": [ERROR]},
}
ON_ADAPTER = "none", "pass", "wrong", "error", "skip"

# A row is what the adapters gave, and a column what the simulator gave. A cell has the status, then
# what is reported: E an error, M a mismatch, W a warning, S a skip's warning, n a skip's note.
TABLE = """
             none      pass      wrong     error     skip      loop      crash
none         -         pass      fail:E    fail:E    skip:S    fail:E    fail:E
pass         pass      pass      pass:M    pass:W    pass:n    pass:n    fail:E
wrong        fail:E    fail:EM   fail:E    fail:E    fail:E    fail:E    fail:E
error        fail:E    fail:E    fail:E    fail:E    fail:E    fail:E    fail:E
skip         skip:S    pass:S    fail:ES   fail:ES   skip:S    fail:ES   fail:ES
pass+wrong   fail:EM   fail:EM   fail:EM   fail:EM   fail:EM   fail:EM   fail:EM
error+pass   fail:E    fail:E    fail:EM   fail:E    fail:E    fail:E    fail:E
pass+skip    pass:S    pass:S    pass:MS   pass:SW   pass:S    pass:S    fail:ES
error+wrong  fail:E    fail:EM   fail:E    fail:E    fail:E    fail:E    fail:E
skip+wrong   fail:ES   fail:EMS  fail:ES   fail:ES   fail:ES   fail:ES   fail:ES
error+skip   fail:ES   fail:ES   fail:ES   fail:ES   fail:ES   fail:ES   fail:ES
"""
COLUMNS, *ROWS = (line.split() for line in TABLE.strip().splitlines())
CELLS = {row[0]: dict(zip(COLUMNS, row[1:], strict=True)) for row in ROWS}
LETTERS = {
    ("error", "test"): "E",
    ("warning", "mismatch"): "M",
    ("warning", "test"): "W",
    ("warning", "skipped"): "S",
    ("note", "skipped"): "n",
}


def result(engine, state, variant="v", **changes):
    adapter = {"engine": engine, "name": engine, "profile": None}
    return Result(CASE, adapter, variant, **STATES[state] | changes)


def combinations():
    for dawn, naga, sim in itertools.product(ON_ADAPTER, ON_ADAPTER, COLUMNS):
        states = {"dawn": dawn, "naga": naga, "sim": sim}
        row = "+".join(sorted({dawn, naga} - {"none"})) or "none"
        if results := [result(*pair) for pair in states.items() if pair[1] != "none"]:
            yield states, results, CELLS[row][sim], row != "none"


@pytest.mark.parametrize("findings_fail", [False, True])
def test_every_combination(findings_fail):
    wrong, total = {}, 0
    for states, results, cell, has_adapter in combinations():
        outcome = judge(results, Rules(findings_fail, has_adapter))
        letters = "".join(sorted({LETTERS[d.severity, d.code] for d in diagnose([outcome])}))
        if (found := f"{outcome.status[:4]}:{letters}".rstrip(":")) != cell:
            wrong[str(states)] = found, cell
        total += 1
    assert (wrong, total) == ({}, 5 * 5 * 7 - 1)


@pytest.mark.parametrize("findings_fail", [False, True])
@pytest.mark.parametrize("is_accepted", [False, True])
def test_a_race_fails_any_combination_if_the_rules_say_so(findings_fail, is_accepted):
    for states, results, cell, has_adapter in combinations():
        if states["sim"] in ("pass", "wrong", "skip"):
            results[-1] = replace(results[-1], findings=[RACE], faults=["race"] * (not is_accepted))
            outcome = judge(results, Rules(findings_fail, has_adapter))
            assert outcome.status[:4] == ("fail" if findings_fail and not is_accepted else cell[:4])
            assert [d.severity for d in outcome.findings] == [
                "error" if findings_fail else "warning"
            ]


def test_a_race_that_is_accepted_in_one_variant_is_reported_for_the_other():
    results = [
        result("sim", "pass", variant, findings=[replace(RACE, variant=variant)], faults=faults)
        for variant, faults in [("accepted", []), ("other", ["race"])]
    ]
    assert [d.variant for d in diagnose(judge_all(results, Rules(True, False)))] == ["other"]


def test_variants_that_share_a_wrong_number_share_one_error():
    def wrong(variant, engine, number, tail):
        message = f"worst index [0] is {number}, expected 1, tolerance {tail} wrong"
        return result(engine, "wrong", variant, message=message)

    results = [
        wrong(variant, engine, number, tail)
        for variant, number, tail in [
            ("a", 7, "0; 1 of 4"),
            ("b", 7, "1; 2 of 4"),
            ("c", 8, "0; 1 of 4"),
        ]
        for engine in ("dawn", "naga", "sim")
    ]
    outcomes = judge_all(results, Rules(False, True))
    shared, own = diagnose(outcomes)
    assert (shared.kernels, own.variant, count(outcomes)["failed"]) == (("a", "b"), "c", 3)
    assert "variant a, on dawn and naga: worst index [0] is 7" in shared.message


def test_a_case_that_only_the_simulator_can_plan_counts_by_its_variants():
    results = [
        result("naga", "skip", None),
        result("sim", "pass", "a"),
        result("sim", "wrong", "b"),
    ]
    assert count(judge_all(results, Rules(False, True))) == {"passed": 1, "failed": 1, "skipped": 0}
