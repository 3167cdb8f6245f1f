"""`wgslbuild bench`. Where speeds are compared, they differ many times over."""

import json

import pytest

from support.device_packages import bench_case, case, write_package
from support.workspace import NO_ADAPTER

QUICK = ("--seconds", "0.02")


def by_variant(result):
    return {each["variant"]: each for each in result.report["benchmarks"]}


def test_it_times_each_variant_and_says_when_the_chosen_one_is_slower(workspace, on_device):
    def prefer_repeated(manifest):
        manifest["variants"][1]["priority"] = 2

    cases = [bench_case(times=400, preset="smoke"), bench_case("other")]
    write_package(workspace, benches={"cases": cases}, edit=prefer_repeated)
    result = on_device("bench", *QUICK, "--preset", "smoke")
    assert (result.status, result.codes) == (0, ["slow-variant"])
    direct, repeated = by_variant(result)["direct"], by_variant(result)["repeated"]
    assert (direct["chosen"], repeated["chosen"], direct["clock"]) == (False, True, "timestamp")
    assert repeated["samples"] >= 3 and repeated["spread"] >= 0
    # All 401 passes are inside the timestamps.
    assert repeated["minMs"] > 20 * direct["minMs"]
    assert [(each["unit"], each["value"]) for each in direct["metrics"]] == [
        ("GB/s", pytest.approx(4096 * 8 / direct["medianMs"] / 1e6)),
        ("GFLOP/s", pytest.approx(4096 / direct["medianMs"] / 1e6)),
    ]


def test_results_are_saved_and_compared_with_a_baseline(workspace, on_device):
    write_package(workspace)
    text = on_device("bench", *QUICK, "--save", "saved/base.json", json=False).out
    assert "spread" in text and "GB/s" in text and "2 measured" in text
    saved = workspace.json("saved/base.json")
    direct, repeated = saved["benchmarks"]
    direct |= {"medianMs": direct["medianMs"] / 1e6, "spread": 0}
    repeated |= {"medianMs": repeated["medianMs"] * 1e6, "adapter": "an abacus"}
    workspace.write("saved/base.json", json.dumps(saved))

    result = on_device("bench", *QUICK, "--baseline", "saved/base.json", "--strict")
    found = {each["code"]: each["message"] for each in result.diagnostics}
    assert result.status == 1 and result.codes.count("regression") == 1
    assert "variant direct" in found["regression"] and "an abacus" in found["baseline"]
    assert by_variant(result)["direct"]["speedup"] < 1 < by_variant(result)["repeated"]["speedup"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        ("[]", "not a file of benchmark results"),
        ('{"format": 2, "benchmarks": []}', "has format 2"),
        ('{"format": 1, "benchmarks": [{"medianMs": "fast"}]}', "$.benchmarks[0]"),
    ],
)
def test_a_bad_baseline_is_refused_before_anything_is_timed(workspace, content, message):
    write_package(workspace)
    if content:
        workspace.write("base.json", content)
    result = workspace.run("bench", "--json", "--baseline", "base.json", env=NO_ADAPTER)
    assert result.status == 1 and message in result.diagnostics[0]["message"]


def test_tuning_keeps_only_settings_that_pass_the_tests(workspace, on_device):
    def edit(manifest):
        manifest["tunables"] |= {"ROUNDS": {"default": 300}, "UNUSED": {"default": 0}}
        passes = manifest["variants"][1]["passes"]
        filler = {"id": "filler", "repeat": {"count": "tunables.ROUNDS", "index": "r"}}
        passes.append({**filler, "passes": [passes.pop()]})

    # With no rounds the output is never written, which is fastest and wrong.
    space = {"ROUNDS": [0, 100, 4000, -1], "UNUSED": [0, 1]}
    benches = {"tunableSpace": space, "cases": [bench_case(times=1, count=64)]}
    write_package(workspace, benches=benches, edit=edit)
    tuning = by_variant(on_device("bench", *QUICK, "--tune"))["repeated"]["tuning"]
    assert tuning["best"]["tunables"] == {"ROUNDS": 100, "UNUSED": 0}
    assert len(tuning["timed"]) == 3
    rejected = {each["tunables"]["ROUNDS"]: each["reason"] for each in tuning["rejected"]}
    assert rejected.keys() == {0, -1} and "never written" in rejected[0]


def test_tuning_keeps_nothing_that_no_test_checks(workspace, on_device):
    benches = {"tunableSpace": {"WG": [32, 64]}, "cases": [bench_case()]}
    write_package(workspace, [case(expected=False)], benches)
    result = on_device("bench", *QUICK, "--tune", "--variant", "direct", json=False)
    assert result.out.count("no test with expected values reaches") == 2
    assert "no setting was kept" in result.out


def test_a_case_that_cannot_be_timed_leaves_the_others(workspace, on_device):
    wrong = bench_case("wrong") | {"bench": {"metrics": [{"type": "gflops", "value": "args.nope"}]}}
    cases = [bench_case("huge", 2**40), bench_case("empty", 0), wrong, bench_case()]
    write_package(workspace, benches={"cases": cases})
    result = on_device("bench", *QUICK, "--variant", "direct", "--set", "WG=32")
    assert [result.counts[name] for name in ("measured", "failed", "skipped")] == [1, 1, 2]
    assert by_variant(result)["direct"]["tunables"] == {"WG": 32}


def test_the_counts_are_there_when_nothing_was_measured(workspace):
    write_package(workspace, benches={"cases": []})
    counts = workspace.run("bench", "--json").counts
    assert [counts[name] for name in ("measured", "failed", "skipped")] == [0, 0, 0]


def test_a_misspelt_tunable_is_pointed_out(workspace, on_device):
    write_package(workspace)
    result = on_device("bench", *QUICK, "--variant", "direct", "--set", "WGG=32")
    assert (result.status, result.codes) == (0, ["config"])
    assert result.diagnostics[0]["hint"] == "did you mean 'WG'?"
