"""`bench` on ordinary kernels, and the runtimes' use of its winners."""

import json
from xml.etree import ElementTree

import pytest

from support.device_operators import shared_gpu
from support.kernel_cases import CASES, CONFIG, TEMPLATE, write_kernel
from support.runtimes_out import entries_of, import_runtime, node, write_out
from support.workspace import kernel

QUICK = ("--seconds", "0.01")


def winners(workspace):
    (adapter,) = [a for a in workspace.json("tuning.json")["adapters"] if a["name"] != "other"]
    return {winner["params"]["factor"]: winner for winner in adapter["winners"]}


def test_the_fastest_rival_that_passes_wins(workspace, on_device):
    # The size 16 has a race, 32 fails a test, and 64 is wrong only at the benchmark's size.
    faults = (
        "  {% if size == 16 %} last = id.x; {% endif %}\n"
        "  {% if size == 32 %} if id.x == 3 { return; } {% endif %}\n"
        "  {% if size == 64 %} if id.x == 1000 { return; } {% endif %}\n"
    )
    template = TEMPLATE.replace("  for (", faults + "  for (") + "var<workgroup> last: u32;\n"
    config = CONFIG.replace("[4, 8]", "[4, 8, 16, 32, 64]").replace(", { STEP = 2 }", "")
    write_kernel(workspace, template=template, config=config)
    other = dict.fromkeys(("vendor", "architecture", "name", "engine", "profile"), "other")
    other["winners"] = [dict.fromkeys(("group", "case", "variant", "digest", "result"), "kept")]
    workspace.write("tuning.json", json.dumps({"format": 1, "adapters": [other]}))

    result = on_device("bench", "--tune", "--plot", "a <b>.svg", *QUICK)
    assert (result.counts["measured"], result.counts["failed"]) == (4, 2)
    rejected = [d["message"] for d in result.diagnostics if d["code"] == "rejected"]
    assert sorted(("_16." in said, "race" in said) for said in rejected) == [
        *[(False, False)] * 2,
        *[(True, True)] * 2,
    ]
    first = winners(workspace)
    for factor in (2, 3):
        rivals = [b for b in result.report["benchmarks"] if b["tunables"]["factor"] == factor]
        fastest = min(rivals, key=lambda timed: timed["medianMs"])
        assert [timed for timed in rivals if timed["chosen"]] == [fastest]
        assert (first[factor]["variant"], first[factor]["constants"]) == (
            fastest["variant"],
            {"STEP": 1},
        )
        assert fastest["metrics"][0]["value"] == pytest.approx(4096 / fastest["medianMs"] / 1e6)
    chart = ElementTree.fromstring(workspace.read("a <b>.svg"))
    assert len(chart.findall("{*}rect")) == 1 + 4 and "chosen" in "".join(chart.itertext())

    document = workspace.json("tuning.json") | {"mine": 1}
    for adapter in (a for a in document["adapters"] if a["name"] != "other"):
        adapter |= {"mine": 2, "winners": [winner | {"mine": 3} for winner in adapter["winners"]]}
    workspace.write("tuning.json", json.dumps(document))
    first = winners(workspace)
    assert on_device("bench", "--tune", "--variant", first[2]["variant"], *QUICK).status == 0
    assert workspace.read("tuning.json").count('"mine"') == 4

    loser = 12 - first[2]["params"]["size"]
    assert on_device("bench", "--tune", "--set=factor=2", f"--set=size={loser}", *QUICK).status == 0
    assert winners(workspace)[2]["params"]["size"] == loser and winners(workspace)[3] == first[3]
    assert other in workspace.json("tuning.json")["adapters"]

    workspace.write("templates/times.wgsl.jinja", TEMPLATE)
    workspace.write("cases/times.py", CASES.replace("4096", "64"))
    assert on_device("bench", "--tune", "--variant", "*_4.wgsl", *QUICK).status == 0
    assert workspace.build().status == 0
    runtime, tuning = import_runtime(workspace.root / "out"), workspace.json("tuning.json")
    info = {"device": shared_gpu(None).open()["name"]}
    picked = runtime.pick_tuned(tuning, info, "times", {"factor": 3})
    assert runtime.get_kernel(picked.key).kernel == "times_3_4.wgsl"


def test_only_tuning_writes_and_another_file_of_that_name_is_kept(workspace, on_device):
    write_kernel(workspace, config=CONFIG.replace("[4, 8]", "[4]"))
    workspace.write("tuning.json", '{"mine": 1}')
    assert on_device("bench", "--save", "base.json", *QUICK).counts["measured"] == 4
    again = on_device("bench", "--baseline", "base.json", "--variant", "times_2_4.wgsl", *QUICK)
    assert [timed["speedup"] > 0 for timed in again.report["benchmarks"]] == [True, True]
    config = workspace.read("wgslbuild.toml")
    over = "--baseline", "base.json", "--save", "base.json", "--plot", "wgslbuild.toml"
    again = on_device("bench", *over, "--variant", "times_2_4.wgsl", *QUICK)
    (refusal,) = (d for d in again.diagnostics if d["severity"] == "error")
    assert (refusal["file"], workspace.read("wgslbuild.toml")) == ("wgslbuild.toml", config)
    assert "no variant matches --set size=7" in on_device("bench", "--set", "size=7").out
    assert "did you mean 'times'" in on_device("bench", "tmies").out
    refused = on_device("bench", "--tune", *QUICK)
    assert refused.status == 1 and "not a file of tuning results" in refused.out
    assert workspace.read("tuning.json") == '{"mine": 1}'


def test_both_runtimes_pick_alike(tmp_path):
    sources = {f"{name}.wgsl": kernel(f"{number}.0") for number, name in enumerate("abcde")}
    entries = entries_of(sources)
    out = write_out(tmp_path, sources, entries)

    def winner(name, op, case="small", **changes):
        key = f"{name}.wgsl#main"
        listed = {"group": "g", "case": case, "variant": name, "key": key, "constants": {}}
        params = {"op": {"name": op, "symbol": "?"}, "tile": [1, 2]}
        return listed | {"digest": entries[key]["digest"], "params": params} | changes

    def adapter(name, architecture, *listed):
        return {"vendor": "acme", "architecture": architecture, "name": name, "winners": listed}

    stale = winner("e", "sub", digest="0")
    first = winner("a", "add"), winner("b", "mul"), stale, winner("c", "add", "large")
    adapters = [adapter("One", "old", *first), adapter("Two", "new", winner("d", "add"))]
    tuning = json.loads(json.dumps({"format": 1, "adapters": adapters}))
    add, one = {"op": {"name": "add"}}, {"description": "One"}
    asked = [
        ("a", one, "g", add),
        ("a", one, "g", add | {"tile": [1, 2]}),
        ("c", one, "g", add, "large"),
        ("d", {"device": "Two", "vendor": "acme"}, "g", add),
        ("d", {"vendor": "ACME", "architecture": "new"}, "g", {}),
        ("b", {"vendor": "acme"}, "g", {"op": {"name": "mul"}}),
        (None, {"vendor": "acme", "architecture": "newer"}, "g", add),
        (None, {"vendor": "other"}, "g", add),
        (None, {}, "g", add),
        (None, one, "h", add),
        (None, one, "g", add | {"tile": [1]}),
        (None, one, "g", {"op": {"name": "sub"}}),
    ]
    expected = [name and f"{name}.wgsl#main" for name, *_ in asked]
    runtime = import_runtime(out)
    picked = [runtime.pick_tuned(tuning, *arguments) for _, *arguments in asked]
    assert [choice and choice.key for choice in picked] == expected
    with pytest.raises(ValueError, match="a, b, e compute different things"):
        runtime.pick_tuned(tuning, one, "g")
    with pytest.raises(ValueError, match="format 1"):
        runtime.pick_tuned({"format": 2}, one, "g")

    script = """
      const { pickTuned } = await import("./js/index.js");
      const keys = given.asked.map(([, ...rest]) => pickTuned(given.tuning, ...rest)?.key ?? null);
      return [keys, await attempt(() => pickTuned(given.tuning, { device: "One" }, "g"))];
    """
    keys, ambiguous = node(out, script, {"tuning": tuning, "asked": asked})
    assert keys == expected and "a, b, e compute different things" in ambiguous["error"]
