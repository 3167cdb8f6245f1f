"""tsc and mypy accept an application, and refuse each marked mistake on its line and no other."""

import json
import re
import shutil
import subprocess
import sys

import pytest

import needs
from support.runtimes_out import doppler_corpus, entries_of, node, write_out
from wgslbuild.building.routing.rules import parse_rules

SOURCE = """
struct Item { direction: vec3f, id: i32 }
struct Params { n: u32, _pad: u32, turn: mat2x2f, größe: f32 }
override TILE: u32 = 8;
override FAST = true;
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> items: array<Item>;
@group(1) @binding(0) var image: texture_2d<f32>;
@compute @workgroup_size(TILE) fn main() { _ = params; _ = &items; _ = image; _ = FAST; }
@group(0) @binding(2) var<storage, read_write> sums: array<vec2i>;
@compute @workgroup_size(1) fn idle() { _ = &sums; }
"""
RULES = {"pick": [{"match": {"hasF16": True}, "value": "idle"}, {"value": "default"}]}

TYPESCRIPT = """
import * as w from "./js/index.js";
import { getRegistry, resolveKernelConfig } from "./js/registry.js";
import { buildKernelRefFromKernelEntry, type KernelRef } from "./js/kernel-ref.js";
import { k, k__idle } from "./js/kernels.js";
import * as runtime from "./js/runtime.js";

export const kernel = w.getKernel("k.wgsl#main");
const good: w.Struct<"k.wgsl#main", "Params"> = { n: 1, turn: [[1, 0], [0, 1]], größe: 2 };
const { Params } = kernel.structs;
const bytes: ArrayBuffer = Params.pack(good);
Params.pack({ ...good, _pad: 0, turn: new Float32Array(4) });
kernel.bindings.items.pack([{ direction: [1, 2, 3], id: Params.offsets.turn }]);
const id: number = kernel.bindings.items.unpack(bytes)[0].direction[2];
const ref: KernelRef = buildKernelRefFromKernelEntry("k.wgsl");
const variant: "idle" | "default" = w.selectRoute("r.json#pick", { hasF16: true });
for (const key of w.getKernelKeys()) w.getKernel(key).digest;
w.getKernel(String(ref.id)).bindings.anything.pack(id);
const erased: w.Kernel = kernel;

Params.pack({ m: 1, turn: good.turn, größe: 2 }); // wrong
Params.pack({ n: 1, turn: good.turn, größe: 2, extra: 1 }); // wrong
Params.pack({ turn: good.turn, größe: 2 }); // wrong
Params.pack({ ...good, n: "1" }); // wrong
Params.pack({ ...good, turn: [[1, 0, 0], [0, 1, 0]] }); // wrong
kernel.bindings.items.pack([{ direction: [1, 2], id: 1 }]); // wrong
kernel.bindings.items.pack(new Float32Array(4)); // wrong
kernel.bindings.image.pack; // wrong
kernel.structs.Prams; // wrong
w.getKernel("k.wgsl#mian"); // wrong
w.selectRoute("r.json#pik", {}); // wrong

export async function run(device: Parameters<typeof w.checkDevice>[0]) {
  await getRegistry();
  resolveKernelConfig("k", variant)?.bindings[0].index;
  await w.loadPipeline(device, kernel, { constants: { TILE: 4, FAST: false } });
  const { operation } = w.getRoute("r.json#pick");
  const chosen = await w.loadVariant(device, operation, variant, { constants: { TILE: 4 } });
  await w.loadPipeline(device, chosen.kernel);
  await w.loadPipeline(device, kernel, { constants: { TLIE: 4 } }); // wrong
  await w.loadPipeline(device, kernel, { constants: { TILE: 4, TLIE: 4 } }); // wrong
  await w.loadPipeline(device, kernel, { constants: { TILE: true } }); // wrong
  await w.loadPipeline(device, w.getKernel("k.wgsl#idle"), { constants: { TILE: 4 } }); // wrong
  kernel.createBindGroups(device, {}); // wrong

  const values = { params: good, items: [], image: device.createTexture(null as any).createView() };
  const { items } = await runtime.runKernel(device, k, values, { threads: [8, 2] });
  const first: number = items[0].direction[2];
  const options = { workgroups: 1, constants: {} };
  const sums = await runtime.runKernel(device, k__idle, { sums: new Int32Array(4) }, options);
  const typed: Int32Array = sums.sums;
  const buffer = w.upload(device, k__idle.bindings.sums, [[1, 2]]);
  await w.dispatch(device, k__idle, { sums: buffer }, { threads: 1 });
  (await w.readBack(device, k__idle.bindings.sums, buffer)).byteLength;
  (await w.runKernel(device, chosen, { any: [1] }, { threads: 1 })).any.length;
  const floats: Float32Array = sums.sums; // wrong
  await w.runKernel(device, k, { ...values, params: { n: 1 } }, { threads: 1 }); // wrong
  await w.runKernel(device, k__idle, {}, { threads: 1 }); // wrong
  await w.runKernel(device, k, values, { threads: 1, workgroups: 1 }); // wrong
  await w.runKernel(device, k__idle, { sums: new DataView(new ArrayBuffer(16)) });
  await w.runKernel(device, k, values, { threads: 1, constants: { TLIE: 1 } }); // wrong
  (await w.runKernel(device, k, values, { threads: 1 })).params; // wrong
  w.upload(device, k__idle.bindings.sums, [[1, 2, 3]]); // wrong
}
"""

WITH_WEBGPU_TYPES = """
export async function typed(buffer: GPUBuffer, image: GPUTextureView, pass: GPUComputePassEncoder) {
  const device: GPUDevice = await w.requestDevice(await navigator.gpu.requestAdapter(), [kernel]);
  pass.setPipeline(await w.loadPipeline(device, kernel));
  const groups = kernel.createBindGroups(device, { params: buffer, items: { buffer }, image });
  pass.setBindGroup(0, groups[0]);
  device.queue.writeBuffer(buffer, 0, Params.pack(good));
  device.createBindGroupLayout(kernel.bindGroupLayouts![0]);
  kernel.createBindGroups(device, { params: image, items: buffer, image }); // wrong
  (await w.runKernel(device, k__idle, { sums: buffer }, { threads: 1 })).sums; // wrong
  pass.setPipeline(await w.loadShaderModule(device, kernel)); // wrong
}
"""

PYTHON = """
import numpy as np
import wgsl_kernels as w

kernel = w.KERNELS["k.wgsl#main"]
params, items = kernel.structs["Params"], kernel.bindings["items"]
data: bytes = params.pack({"n": 1, "turn": [[1, 0], [0, 1]], "größe": 2.5})
params.pack({"n": 1, "_pad": 0, "turn": np.eye(2), "größe": 2})
first: int = items.unpack(items.pack([{"direction": (1, 2, 3), "id": 1}]))[0]["id"]
np.zeros(1, items.dtype(4))
device = w.request_device(object(), [kernel, w.get_kernel(str(first))])
w.load_pipeline(device, kernel, constants={"TILE": 4, "FAST": False})
kernel.create_bind_groups(device, {"params": 1, "items": 2, "image": 3})
buffer = w.upload(device, items, [{"direction": (1, 2, 3), "id": 1}])
w.run_kernel(device, kernel, {"items": buffer}, threads=(8, 2))["items"]

params.pack({"m": 1, "turn": [[1, 0], [0, 1]], "größe": 2})  # wrong
params.pack({"n": 1.5, "turn": [[1, 0], [0, 1]], "größe": 2})  # wrong
params.pack({"n": 1, "turn": [1, 0, 0, 1], "größe": 2})  # wrong
items.pack([{"direction": "xyz", "id": 1}])  # wrong
kernel.bindings["image"].pack  # wrong
w.KERNELS["k.wgsl#mian"]  # wrong
w.load_pipeline(device, kernel, constants={"TILE": "4"})  # wrong
kernel.create_bind_groups(device, {"params": 1})  # wrong
w.upload(device, kernel.bindings["image"], 1)  # wrong
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Doppler's kernels are there too, so that their types must be sound as well."""
    sources = {**doppler_corpus()[1], "k.wgsl": SOURCE}
    entries = entries_of({**sources, "\"a\\b'\u2028𐐀.wgsl": SOURCE})
    odd = {'__proto__"': [{"value": {"a-b": [-1.5, None, {"context": "x"}], "__proto__": {}}}]}
    rules = parse_rules(json.dumps(RULES | odd), "r.json", {"pick": "k"})
    return write_out(tmp_path_factory.mktemp("out"), sources, entries, None, [rules])


def assert_only_marked_lines_fail(source, output, pattern):
    marked = {n for n, line in enumerate(source.split("\n"), 1) if line.endswith(" wrong")}
    errors = [re.match(pattern, line) for line in output.splitlines() if " error" in line]
    assert all(errors), output
    assert {int(found[1]) for found in errors} == marked, output


@pytest.mark.parametrize("webgpu_types", [False, True])
def test_tsc(out, tmp_path, webgpu_types):
    modules = needs.npm_packages(*needs.TYPESCRIPT) / "node_modules"
    source = TYPESCRIPT + WITH_WEBGPU_TYPES * webgpu_types
    shutil.copytree(out / "js", tmp_path / "js")
    (tmp_path / "app.mts").write_text(source, encoding="utf-8")
    options = "--strict --declaration --skipDefaultLibCheck --module nodenext --target es2022 --lib"
    extra = (
        ["es2022,dom", modules / "@webgpu/types/dist/index.d.ts"] if webgpu_types else ["es2022"]
    )
    command = [needs.program("node", "nodejs"), modules / "typescript/bin/tsc", *options.split()]
    result = subprocess.run(
        [*command, *extra, "app.mts"], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert_only_marked_lines_fail(source, result.stdout, r"app\.mts\((\d+),")


def test_each_module_declares_what_it_exports(out):
    names = sorted(path.name.removesuffix(".d.ts") for path in (out / "js").glob("*.d.ts"))
    names = [name for name in names if name not in ("index", "runtime", "descriptions", "routes")]
    body = "return Promise.all(given.map(async (n) => Object.keys(await import(`./js/${n}.js`))));"
    for name, exported in zip(names, node(out, body, names), strict=True):
        text = (out / f"js/{name}.d.ts").read_text(encoding="utf-8")
        declared = re.findall(r"export (?:function|const|class) ([\w$]+)|export (default)", text)
        assert set(map("".join, declared)) == set(exported)


def test_mypy(out):
    (out / "python/app.py").write_text(PYTHON, encoding="utf-8")
    command = [sys.executable, "-X", "utf8", "-m", "mypy", "--strict", "--no-error-summary", "."]
    result = subprocess.run(command, cwd=out / "python", capture_output=True, encoding="utf-8")
    assert_only_marked_lines_fail(PYTHON, result.stdout, r"app\.py:(\d+):")
