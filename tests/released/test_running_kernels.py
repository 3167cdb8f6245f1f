"""What 8a121ed added: variant lists, case files, `run`, tuning files, plans and `load_operator`."""

import json
import shutil
import sys

import numpy as np

import needs
import wgslbuild
from released import surface
from support.browser import chromium, serve


def test_a_variant_list_gives_the_same_digests(second):
    result = second.build("--check", "--strict")
    assert (result.status, result.counts["entries"]) == (0, 3)


def test_python_cases_and_a_packages_cases_pass(second):
    result = second.run("test", "--engine", "sim", "--json")
    counts = [result.counts[name] for name in ("passed", "failed", "skipped")]
    assert (result.status, counts) == (0, [5, 0, 0])
    one = second.run("test", "shift", "--variant", "shift.wgsl#main,SIZE=8", "--json")
    assert (one.status, one.counts["passed"]) == (0, 1)


def test_run_takes_a_json_case(second):
    flags = ("--case", "cases/shift.json", "--engine", "sim", "--json")
    result = second.run("run", "kernels/shift.wgsl", *flags)
    assert (result.status, result.report["outputs"]) == (0, {"y": [0.5, 1.5, 2.5]})


def test_both_runtimes_read_the_tuning_file(second):
    assert second.build().status == 0
    python = """
import json, wgsl_kernels
tuning = json.load(open("../../tuning.json"))
tuned = wgsl_kernels.pick_tuned(tuning, {"vendor": "mesa"}, "shift", {}, "test_ten")
key, constants, params = tuned
print(json.dumps([key, constants, params]))
"""
    javascript = """
        import { readFileSync } from "node:fs";
        import { pickTuned } from "./tuning.js";
        const tuning = JSON.parse(readFileSync("../../tuning.json"));
        const tuned = pickTuned(tuning, { vendor: "mesa" }, "shift", {}, "test_ten");
        console.log(JSON.stringify([tuned.key, tuned.constants, tuned.params]));
    """
    node, out = needs.program("node", "nodejs"), second.root / "out"
    for printed in (
        surface.run(sys.executable, "-c", python, cwd=out / "python"),
        surface.run(node, "--input-type=module", "-e", javascript, cwd=out / "js"),
    ):
        assert json.loads(printed) == ["shift.wgsl#main", {"SIZE": 8}, {"SIZE": 8}]


def test_tuning_again_keeps_the_other_adapters_and_cases(second):
    needs.adapter()
    tuning = second.json("tuning.json")
    other = {**tuning["adapters"][0], "vendor": "other", "name": "another adapter"}
    second.write("tuning.json", json.dumps({**tuning, "adapters": [other]}))
    flags = ("--tune", "--engine", "naga", "--seconds", "0.01")
    assert second.run("bench", "shift", *flags).status == 0
    adapters = second.json("tuning.json")["adapters"]
    assert (len(adapters), other in adapters) == (2, True)


def test_a_stored_plan_runs_in_a_browser(second):
    assert second.build().status == 0
    shutil.copy(surface.HERE / "stored/second-plans.json", second.root / "out/plans.json")
    call = """async () => {
      const { Operator, runOperator, uploadTensor, readTensor } = await import("/js/operator.js");
      const stored = new Operator(await (await fetch("/plans.json")).json());
      const { demo_Times } = await import("/js/operators.js");
      const device = await (await navigator.gpu.requestAdapter()).requestDevice();
      const x = { data: new Float32Array([1, 2, 3, 4, 5]), shape: [5] };
      const onHost = await runOperator(device, stored, { x });
      const inputs = { x: uploadTensor(device, x) };
      const onDevice = await runOperator(device, demo_Times, inputs, { output: "gpu" });
      const results = [onHost.y, await readTensor(device, onDevice.y)];
      return results.map(({ data, shape, dtype }) => [[...data], shape, dtype]);
    }"""
    with serve(second.root / "out") as url, chromium() as browser:
        page = browser.new_page()
        page.goto(url)
        assert page.evaluate(call) == [[[2, 4, 6, 8, 10], [5], "float32"]] * 2


def test_load_operator(second):
    needs.adapter()
    times = wgslbuild.load_operator(second.root / "kernels/demo.Times", engine="naga")
    x = np.arange(3, dtype=np.float32)
    assert times({"x": x})["y"].tolist() == [0, 2, 4]
    y = times({"x": times.upload(x)}, {"times": 3}, output="gpu")["y"]
    assert isinstance(times, wgslbuild.Operator) and isinstance(y, wgslbuild.GpuTensor)
    assert (y.shape, y.dtype, y.numpy().tolist()) == ((3,), np.float32, [0, 3, 6])
