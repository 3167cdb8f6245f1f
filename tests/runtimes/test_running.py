"""Upload, dispatch and read back: the same calls in Chromium and on wgpu."""

import re

import numpy as np
import pytest

import needs
from support.browser import serve
from support.runtimes_out import entries_of, import_runtime, write_out

SOURCES = {
    "mixed.wgsl": """
struct Totals { calls: atomic<u32>, last: vec2i }
override WIDTH = 4u;
@group(0) @binding(0) var<uniform> step: f32;
@group(0) @binding(1) var<storage, read_write> points: array<vec3f>;
@group(1) @binding(0) var<storage, read_write> totals: Totals;
@group(1) @binding(1) var<storage, read_write> words: array<u32>;
@compute @workgroup_size(WIDTH, 2) fn main(@builtin(global_invocation_id) id: vec3u) {
  atomicAdd(&totals.calls, 1);
  if id.y == 0 && id.x < arrayLength(&points) { points[id.x] += step; }
  if id.y == 0 && id.x < arrayLength(&words) { words[id.x] += 0x80000000; }
}""",
    "half.wgsl": """enable f16;
@group(0) @binding(0) var<storage, read_write> values: array<f16>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
  values[id.x] *= 2;
}""",
}
VALUES = {
    "step": 0.5,
    "points": [[1, 2, 3], [4, 5, 6]],
    "totals": {"calls": 0, "last": [-1, 2]},
    "words": [1, 2, 3],
}
POINTS = [1.5, 2.5, 3.5, 4.5, 5.5, 6.5]
WORDS = [2**31 + 1, 2**31 + 2, 2**31 + 3]
REFUSALS = [
    ({}, "give threads or workgroups"),
    ({"threads": 1, "workgroups": 1}, "give threads or workgroups"),
    ({"threads": []}, "give threads or workgroups"),
    ({"threads": [1, 1.5]}, "give threads or workgroups"),
    ({"threads": 1, "constants": {"WIDTH": 2}}, "list them under overrides"),
    ({"workgroups": 70_000}, "(?s)70000.*65535"),
]

IN_PAGE = """async ([values, refusals]) => {
  const { mixed, half } = await import("/js/kernels.js");
  const w = await import("/js/runtime.js");
  const device = await w.requestDevice(await navigator.gpu.requestAdapter(), [mixed]);
  const shown = (array) => [array.constructor.name, ...array];
  const run = (more, options) => w.runKernel(device, mixed, { ...values, ...more }, options);

  const words = new Uint32Array([0, ...values.words]).subarray(1);
  const first = await run({ words }, { threads: [9, 3] });
  const wide = await run({ words: [] }, { threads: 9, constants: { WIDTH: 16 } });

  const points = w.upload(device, mixed.bindings.points, new Float32Array(6));
  const kept = { points, words: { buffer: w.allocate(device, mixed.bindings.words, 2) } };
  await w.dispatch(device, mixed, { ...values, ...kept, step: 1 }, { workgroups: 1 });
  kept.step = w.allocate(device, mixed.bindings.step);
  const rest = await run(kept, { workgroups: [1, 1, 1] });
  return {
    first: [shown(first.points), shown(first.words), first.totals],
    wide: [wide.totals.calls, shown(wide.words)],
    kept: [Object.keys(rest), shown(await w.readBack(device, mixed.bindings.points, points))],
    half: shown(half.bindings.values.unpackTyped(half.bindings.values.pack([1, 0.5]))),
    refused: await Promise.all(refusals.map((options) => run({}, options).catch(String))),
    misfit: await run({ words: new Float32Array([0.5]) }, { threads: 1 }).catch(String),
  };
}"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    entries = entries_of(SOURCES) | entries_of(
        {"mixed.wgsl": SOURCES["mixed.wgsl"]}, [{"WIDTH": 16}]
    )
    return write_out(tmp_path_factory.mktemp("out"), SOURCES, entries)


def test_in_chromium(out, page):
    with serve(out) as url:
        page.goto(url)
        seen = page.evaluate(IN_PAGE, [VALUES, [options for options, _ in REFUSALS]])
    totals = {"calls": 12 * 4, "last": [-1, 2]}
    assert seen["first"] == [["Float32Array", *POINTS], ["Uint32Array", *WORDS], totals]
    assert seen["wide"] == [32, ["Uint32Array"]]
    assert seen["kept"] == [["totals"], ["Float32Array", *[1] * 6]]
    assert seen["half"] == ["Float32Array", 1, 0.5]
    assert seen["misfit"] == "TypeError: words[0] must be a whole number that fits u32, not 0.5"
    for message, (_, pattern) in zip(seen["refused"], REFUSALS, strict=True):
        assert re.search(pattern, message)


def test_on_wgpu(out):
    needs.adapter()
    import wgpu

    w = import_runtime(out)
    mixed, half = w.KERNELS["mixed.wgsl#main"], w.KERNELS["half.wgsl#main"]
    device = w.request_device(wgpu.gpu.request_adapter_sync(), [mixed, half])

    first = w.run_kernel(device, mixed, VALUES, threads=(np.int64(9), 3))
    assert (first["points"].dtype, first["points"].shape) == (np.float32, (2, 3))
    assert (first["points"].ravel().tolist(), first["words"].tolist()) == (POINTS, WORDS)
    assert first["totals"] == {"calls": 12 * 4, "last": [-1, 2]}
    wide = w.run_kernel(device, mixed, VALUES | {"words": []}, threads=9, constants={"WIDTH": 16})
    assert (wide["totals"]["calls"], wide["words"].size) == (32, 0)
    doubled = w.run_kernel(device, half, {"values": np.float16([1, 2, 3])}, threads=3)["values"]
    assert (doubled.dtype, doubled.tolist()) == (np.float16, [2, 4, 6])

    points = w.upload(device, mixed.bindings["points"], np.zeros(6))
    kept = {"points": points, "words": {"buffer": w.allocate(device, mixed.bindings["words"], 2)}}
    w.dispatch(device, mixed, VALUES | kept | {"step": 1}, workgroups=1)
    kept["step"] = w.allocate(device, mixed.bindings["step"])
    assert list(w.run_kernel(device, mixed, VALUES | kept, workgroups=1)) == ["totals"]
    assert w.read_back(device, mixed.bindings["points"], points).tolist() == [[1, 1, 1]] * 2
    for options, pattern in REFUSALS:
        with pytest.raises((ValueError, wgpu.GPUValidationError), match=pattern):
            w.run_kernel(device, mixed, VALUES, **options)


REFILLED = """async (values) => {
  const { mixed } = await import("/js/kernels.js");
  const w = await import("/js/runtime.js");
  const device = await w.requestDevice(await navigator.gpu.requestAdapter(), [mixed]);
  const points = new Float32Array(3);
  const reused = { ...values, points };
  const options = { threads: [0], constants: {} };
  const calls = [1, 2, 3].map((n) => {
    points.fill(n);
    reused.step = 10 * n;
    reused.words.push(n);
    reused.totals.last[0] = n;
    options.threads[0] = 8 * n;
    options.constants.WIDTH = n === 2 ? 16 : undefined;
    return w.runKernel(device, mixed, reused, options);
  });
  const results = await Promise.all(calls);
  return results.map((r) => [r.points[0], r.words.length, r.totals.last[0], r.totals.calls]);
}"""


def test_overlapping_calls_each_read_their_arguments_when_they_are_made(out, page):
    with serve(out) as url:
        page.goto(url)
        seen = page.evaluate(REFILLED, VALUES)
    assert seen == [[11, 4, 1, 16], [22, 5, 2, 32], [33, 6, 3, 48]]
