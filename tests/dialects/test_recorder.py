"""The recorder in Chromium: on tfjs, and on pipelines with constants."""

import json
import shutil
import subprocess

import pytest

import needs
from support import browser

RECORDER = needs.REPOSITORY / "src/wgslbuild/building/runtimes/assets/js/recorder.js"

TFJS = """async () => {
  const { recordShaders } = await import("/recorder.js");
  const recorder = recordShaders(GPUDevice.prototype);
  tf.env().set("WEBGPU_CPU_FORWARD", false);
  await tf.setBackend("webgpu");
  const x = tf.tensor2d([1, 2, 3, 4], [2, 2]);
  const image = tf.ones([1, 8, 8, 4]);
  const results = [
    tf.matMul(x, x), tf.matMul(x, x), tf.add(x, x), tf.relu(x), tf.softmax(x), tf.sum(x, 1),
    tf.conv2d(image, tf.ones([3, 3, 4, 4]), 1, "same"), tf.maxPool(image, 2, 2, "valid"),
  ];
  return { product: [...(await results[0].data())], files: await recorder.files() };
}"""

TWO_ENTRIES = """override WIDE: u32;
override TALL: u32;
@compute @workgroup_size(WIDE) fn wide() {}
@compute @workgroup_size(1, TALL) fn tall() {}
@compute @workgroup_size(1) fn unused() {}
"""
ONE_ENTRY = "override ON = false;\n@compute @workgroup_size(1) fn main() { _ = ON; }\n"

PIPELINES = """async ([two, one]) => {
  const { recordShaders } = await import("/recorder.js");
  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  const recorder = recordShaders(device);
  const stage = (code, entryPoint, constants) => {
    const module = device.createShaderModule({ code, label: code === two ? "../a b" : "" });
    return { layout: "auto", compute: { module, entryPoint, constants } };
  };
  for (const WIDE of [64, 32, 64]) device.createComputePipeline(stage(two, "wide", { WIDE }));
  await device.createComputePipelineAsync(stage(two, "tall", { TALL: 4 }));
  await device.createComputePipelineAsync(stage(one, undefined, { ON: true }));
  device.createShaderModule({ code: "alias NoEntryPoint = f32;" });
  recorder.stop();
  device.createShaderModule({ code: "@compute @workgroup_size(1) fn too_late() {}" });

  const folder = await navigator.storage.getDirectory();
  await recorder.save(folder);
  const files = {};
  for await (const [name, handle] of folder) files[name] = await (await handle.getFile()).text();
  return { files, restored: !Object.hasOwn(device, "createShaderModule") };
}"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    packages = needs.npm_packages(
        "@tensorflow/tfjs-core@4.22.0", "@tensorflow/tfjs-backend-webgpu@4.22.0"
    )
    tfjs = packages / "node_modules/@tensorflow"
    site = tmp_path_factory.mktemp("site")
    shutil.copy(RECORDER, site)
    (site / "index.html").write_text("<!doctype html><title>recorder</title>")
    with browser.serve(site) as url, browser.chromium() as chromium:
        page = chromium.new_page()
        page.goto(url)
        pipelines = page.evaluate(PIPELINES, [TWO_ENTRIES, ONE_ENTRY])
        page.add_script_tag(path=tfjs / "tfjs-core/dist/tf-core.min.js")
        page.add_script_tag(path=tfjs / "tfjs-backend-webgpu/dist/tf-backend-webgpu.min.js")
        return {"pipelines": pipelines, "tfjs": page.evaluate(TFJS)}


def build(workspace, files):
    workspace.write("wgslbuild.toml", 'variants = ["kernels/recorded/variants.json"]')
    for name, text in files.items():
        workspace.write(f"kernels/recorded/{name}", text)
    result = workspace.build()
    assert (result.status, result.diagnostics) == (0, [])
    return result


def test_the_shaders_of_tfjs_are_recorded_once_each_and_build(recorded, workspace):
    assert recorded["tfjs"]["product"] == [7, 10, 15, 22]
    files = recorded["tfjs"]["files"]
    shaders = [name for name in files if name.endswith(".wgsl")]
    assert len(shaders) == len({files[name] for name in shaders}) >= 7
    assert [variant["source"] for variant in json.loads(files["variants.json"])] == sorted(shaders)
    assert build(workspace, files).counts["entries"] == len(shaders)


def test_constants_are_recorded_with_their_entry(recorded, workspace):
    assert recorded["pipelines"]["restored"]
    files = recorded["pipelines"]["files"]
    two, one = json.loads(files["variants.json"])
    assert (files[two["source"]], files[one["source"]], len(files)) == (TWO_ENTRIES, ONE_ENTRY, 3)
    assert two["source"].startswith("_a_b_")
    assert two["entries"] == ["tall", "wide"]
    assert two["overrides"] == [
        {"entry": "tall", "constants": {"TALL": 4}},
        {"entry": "wide", "constants": {"WIDE": 32}},
        {"entry": "wide", "constants": {"WIDE": 64}},
    ]
    assert one["overrides"] == [{"ON": 1}]
    assert build(workspace, files).counts["entries"] == 3


@pytest.mark.parametrize(
    ("code", "is_kept"),
    [
        ("// no @compute function\nconst a = 1;", False),
        ("/* a /* nested */ @compute */ const a = 1;", False),
        ("// /*\n@ /* */ compute @workgroup_size(1) fn main() {}", True),
    ],
)
def test_an_entry_point_in_a_comment_is_none(tmp_path, code, is_kept):
    shutil.copy(RECORDER, tmp_path / "recorder.mjs")
    script = """import { recordShaders } from "./recorder.mjs";
    const device = { createShaderModule: () => ({}) }, recorder = recordShaders(device);
    device.createShaderModule({ code: process.argv[1] });
    console.log(Object.keys(await recorder.files()).length);"""
    command = [needs.program("node", "nodejs"), "--input-type=module", "-e", script, code]
    assert int(subprocess.check_output(command, cwd=tmp_path)) == 1 + is_kept
