"""`capture PAGE`, in Chromium."""
# ruff: noqa: E501 (the hosts are JavaScript)

import json
import socket

import psutil
import pytest

import needs
from support import browser
from support.captures import STREAM_RESULT, findings, page
from support.workspace import Workspace

QUICK = "--json", "--idle", "0.5"
WORKER = """import { open } from "./gpu.js"; import { stream } from "./stream.js";
postMessage(await stream(await open()));"""
EVERYTHING = """import { stream } from "./stream.js"; import { faults } from "./faults.js";
const worker = new Worker("worker.js", { type: "module" });
const fromWorker = new Promise((done) => (worker.onmessage = ({ data }) => done(data)));
console.log(JSON.stringify([await stream(await open()), await fromWorker]));
worker.terminate();
const last = await open(), { queue } = last.device, submit = queue.submit.bind(queue);
queue.submit = (commands) => submit(commands.values());
faults(last);"""


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("pages") / "my sité")
    workspace.write("worker.js", WORKER)
    return workspace.run("capture", page(workspace, EVERYTHING), "--json", "--to", "a b")


def test_the_page_and_its_worker_get_their_results_and_the_replay_gives_the_same(everything):
    assert json.loads(everything.err.splitlines()[0]) == [STREAM_RESULT] * 2
    capture = everything.report["capture"]
    assert capture["readBacks"] == capture["replays"][0]["compared"] == 2
    assert not findings(everything).keys() & {"count", "scale", None}


def test_each_fault_is_found_and_nothing_else(everything):
    assert everything.status == 1
    assert findings(everything) == {
        "past-the-end": {("error", "out-of-bounds")},
        "discarded": {("note", "out-of-bounds")},
        "float-for-integer": {("warning", "host-type")},
        "integer-for-float": {("warning", "host-type")},
        "scatter": {("error", "race")},
        "wraps": {("warning", "integer")},
    }
    messages = [each["message"] for each in everything.diagnostics]
    assert any("the float 10000.0, which the kernel reads as 1176256512" in m for m in messages)


def test_a_finding_gives_its_dispatch_labels_line_and_call_site(everything):
    (found,) = (each for each in everything.diagnostics if each["kernel"] == "past-the-end")
    assert found["file"].startswith("a b/shaders/")
    assert (found["line"], found["occurrences"]) == (3, 4)
    assert found["dispatch"] in (2, 4)  # the worker's log may come first
    assert "module 'past-the-end', pass 'work', `x` is 'values'" in " ".join(found["notes"])
    assert found["related"][0]["file"] == "gpu.js"


def test_repeats_are_sampled_and_counted(everything):
    assert (everything.counts["dispatches"], everything.counts["simulated"]) == (53, 15)
    (left_out,) = everything.report["capture"]["notSimulated"]
    assert (left_out["dispatches"], left_out["reason"].split()[0]) == (38, "repeats")


ADAPTS = """let subgroups;
const gpu = await open(navigator.gpu, (adapter) => ({
  requiredFeatures: (subgroups = adapter.features.has("subgroups")) ? ["subgroups"] : [],
  requiredLimits: { maxBufferSize: adapter.limits.maxBufferSize },
}));
gpu.device.createBuffer({ size: gpu.device.limits.maxBufferSize > 2 ** 28 ? 2 ** 28 + 4 : 4, usage: U.DST });
const code = subgroups ? `enable subgroups; ${X}${MAIN} { x[id.x] = subgroupMax(1.0); }` : `${X}${MAIN} { x[id.x] = 1; }`;
gpu.run(subgroups ? "fast" : "fallback", code, [gpu.buffer(floats(8))]);
const greedy = (await navigator.gpu.requestAdapter()).requestDevice({ requiredFeatures: ["subgroups"] });
console.log(subgroups, await greedy.then(() => "granted", (error) => error.name));"""


def test_a_tested_feature_is_no_fault_but_a_buffer_over_the_limit_is(workspace):
    result = workspace.run(
        "capture", page(workspace, ADAPTS), *QUICK, "--profile", "webgpu-default"
    )
    assert result.err == "true granted\n"
    assert findings(result) == {"fast": {("note", "feature")}, None: {("error", "limit")}}
    assert "--as webgpu-default" in result.report["notes"][0]["hint"]
    assert (result.diagnostics[0]["file"], result.diagnostics[0]["line"]) == ("index.html", 7)


def test_as_a_profile_the_fallback_runs(workspace):
    result = workspace.run("capture", page(workspace, ADAPTS), *QUICK, "--as", "webgpu-default")
    assert result.err == "false TypeError\n"
    assert (result.status, result.counts["simulated"]) == (0, 1)
    (shader,) = (workspace.root / "wgslbuild-capture/shaders").iterdir()
    assert "subgroups" not in shader.read_text()


DRAWS = """const { device, buffer, submit, run, read } = await open();
const code = `@group(0) @binding(0) var<storage, read_write> x: array<f32>;
@vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
  return vec4f(f32(i & 1) * 4 - 1, f32(i & 2) * 2 - 1, 0, 1);
}
@fragment fn shade(@builtin(position) at: vec4f) -> @location(0) vec4f {
  x[u32(at.x)] = at.x;
  return vec4f(at.x / 8, 0, 0, 1);
}`;
const module = device.createShaderModule({ label: "draw", code });
const describe = (format) => ({ layout: "auto", vertex: { module }, fragment: { module, targets: [{ format }] } });
const pipeline = device.createRenderPipeline(describe("rgba8unorm"));
await device.createRenderPipelineAsync(describe("r32uint")).catch(() => {});
const texture = device.createTexture({ size: [8, 1], format: "rgba8unorm", usage: 4 | 16 });
const [drawn, y] = [buffer(floats(8), U.STORAGE), buffer(floats(8))];
run("first", `${X}${MAIN} { x[id.x] = 0; }`, [y]);
submit((encoder) => {
  const pass = encoder.beginRenderPass({ colorAttachments: [{ view: texture.createView(), loadOp: "clear", storeOp: "store" }] });
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries: [{ binding: 0, resource: { buffer: drawn } }] }));
  pass.draw(3);
  pass.end();
});
run("stored", `${X}@group(0) @binding(1) var<storage, read_write> drawn: array<f32>;
  ${MAIN} { drawn[id.x] *= 2; x[id.x] = drawn[id.x]; }`, [y, drawn]);
console.log(drawn.usage, texture.usage, (await read(y)).join());
run("attachment", `${X}@group(0) @binding(1) var t: texture_2d<f32>;
  ${MAIN} { x[id.x] = textureLoad(t, id.xy, 0).r; }`, [y, texture.createView()]);
await read(y);
submit((encoder) => encoder.copyBufferToBuffer(drawn, 0, y, 0, 4));"""


def test_what_a_render_pass_leaves_is_kept_and_the_devices_errors_are_reported(workspace):
    result = workspace.run("capture", page(workspace, DRAWS), *QUICK)
    assert result.err.splitlines()[0] == "136 20 1,3,5,7,9,11,13,15"
    assert result.counts["simulated"] == result.counts["dispatches"]
    capture = result.report["capture"]
    assert capture["readBacks"] == capture["replays"][0]["compared"] == 2
    assert findings(result) == {
        "draw": {("error", "pipeline")},
        None: {("warning", "device"), ("error", "device")},
    }
    assert any("CopySrc" in each["message"] for each in result.diagnostics)


TEXTURES = """const { device, buffer, submit, run, read } = await open();
const make = (format, size, more) => device.createTexture({ format, size, usage: 1 | 2 | 4, ...more });
const bytes = (length) => Uint8Array.from({ length }, (_, i) => i * 7);
async function load(label, type, value, ...resources) {
  const x = buffer(floats(8));
  const sampler = resources[1] ? "@group(0) @binding(2) var s: sampler;" : "";
  run(label, `${X}@group(0) @binding(1) var t: ${type};${sampler}${MAIN} { x[id.x] = ${value}; }`, [x, ...resources]);
  await read(x);
}

const layered = make("rgba8unorm", [16, 4, 3], { mipLevelCount: 2 });
const region = { texture: layered, mipLevel: 1, origin: { x: 1, z: 1 } };
device.queue.writeTexture(region, bytes(400), { offset: 8, bytesPerRow: 40, rowsPerImage: 3 }, [6, 2, 2]);
const part = layered.createView({ dimension: "2d", baseMipLevel: 1, baseArrayLayer: 2 });
const sampler = device.createSampler({ addressModeU: "mirror-repeat" });
await load("sampled", "texture_2d<f32>", "textureSampleLevel(t, s, vec2f(f32(id.x) / 4 + 0.06, 0.7), 0).g", part, sampler);

const narrow = make("r8unorm", [5, 3]);
submit((encoder) => encoder.copyBufferToTexture({ buffer: buffer(bytes(1024)), bytesPerRow: 256 }, { texture: narrow }, [5, 3]));
await load("narrow", "texture_2d<f32>", "textureLoad(t, vec2u(id.x % 5, 2), 0).r", narrow.createView());

const image = make("rgba8unorm", [8, 1], { usage: 2 | 4 | 16 });
const source = await createImageBitmap(new ImageData(new Uint8ClampedArray(32).fill(255), 8));
device.queue.copyExternalImageToTexture({ source }, { texture: image }, [8, 1]);
await load("image", "texture_2d<f32>", "textureLoad(t, id.xy, 0).b", image.createView());

const [stored, copy, out] = [make("r32float", [8, 2], { usage: 1 | 8 }), make("r32float", [8, 8]), buffer(floats(128))];
run("store", `@group(0) @binding(0) var t: texture_storage_2d<r32float, write>;
  ${MAIN} { textureStore(t, vec2u(id.x, id.x % 2), vec4f(f32(id.x))); }`, [stored.createView()]);
submit((encoder) => {
  encoder.copyTextureToTexture({ texture: stored, origin: [2] }, { texture: copy, origin: [1, 3] }, [6, 2]);
  encoder.copyTextureToBuffer({ texture: copy, origin: [0, 3] }, { buffer: out, bytesPerRow: 256 }, [8, 2]);
});
await read(out);

await load("past-the-edge", "texture_2d<f32>", "textureLoad(t, vec2u(id.x + 1, 3), 0).r", copy.createView());
const cube = make("rgba8unorm", [1, 1, 6]).createView({ dimension: "cube" });
await load("cube", "texture_cube<f32>", "textureSampleLevel(t, s, vec3f(1), 0).r", cube, sampler);"""


def test_textures_are_replayed_and_what_cannot_be_is_named(workspace):
    result = workspace.run("capture", page(workspace, TEXTURES), *QUICK)
    assert findings(result) == {
        "past-the-edge": {("error", "out-of-bounds")},
        None: {("note", "skipped")},
    }
    capture = result.report["capture"]
    assert capture["notSimulated"] == [{"reason": "using a cube texture", "dispatches": 1}]
    assert sum(replay["compared"] for replay in capture["replays"]) >= 4


LARGE = """const { buffer, run, read } = await open();
async function large(step) {
  const x = buffer(floats(2 ** 20, (i) => i * step));
  run("large", `${X}${MAIN} { x[id.x] = x[1048575 - id.x]; }`, [x]);
  await read(x);
}
await large(1);
const policy = { httpEquiv: "Content-Security-Policy", content: "connect-src 'none'" };
document.head.append(Object.assign(document.createElement("meta"), policy));
await large(2);"""


def test_large_data_is_stored_once_even_if_the_page_may_not_post_it(workspace):
    result = workspace.run("capture", page(workspace, LARGE), "--json", "--strict")
    assert (result.status, result.report["capture"]["replays"][0]["compared"]) == (0, 2)
    stored = (workspace.root / "wgslbuild-capture/data").iterdir()
    assert [path.stat().st_size for path in stored] == [2**22] * 4


def test_a_page_that_never_idles_and_throws_is_stopped_and_still_checked(workspace):
    script = """const gpu = await open(), x = gpu.buffer(floats(8));
    window.start = () => {
      setInterval(() => gpu.run("again", `${X}${MAIN} { x[id.x] = 1; }`, [x]), 100);
      throw new Error("oh no");
    };"""
    click = "while (!window.start) await new Promise((done) => setTimeout(done, 20)); start()"
    arguments = page(workspace, script), "--json", "--seconds", "6", "--eval", click
    result = workspace.run("capture", *arguments)
    assert (result.status, result.codes) == (1, ["application"])
    assert "the page threw Error: oh no" in result.diagnostics[0]["message"]
    assert "still busy after" in result.report["notes"][0]["message"]
    assert result.counts["dispatches"] > result.counts["simulated"] > 0


def test_a_page_with_no_shader_exits_3_and_leaves_nothing_behind(workspace, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("t")
    name = page(workspace, "nothing();")
    result = workspace.run("capture", name, *QUICK, env={"TMPDIR": str(scratch)})
    assert (result.status, result.codes) == (3, ["application", "unavailable"])
    assert not (workspace.root / "wgslbuild-capture").exists()
    assert list(scratch.iterdir()) == []
    commands = (" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
    assert not [command for command in commands if str(scratch) in command]


def test_a_server_that_is_not_there(workspace):
    needs.program("chromium", "chromium")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = workspace.run("capture", f"http://127.0.0.1:{closed.getsockname()[1]}/")
    assert result.status == 1
    assert "cannot open http://127.0.0.1" in result.err


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ((), 2, "name either a page, or a command"),
        (("absent.html",), 2, "there is no file 'absent.html'"),
        (("app.py",), 2, "wgslbuild capture -- python app.py"),
        (("--", "no-such-program"), 2, "there is no program"),
        (("index.html", "--as", "nokia"), 2, "there is no profile 'nokia'"),
        (("index.html", "--browser", "netscape"), 3, "apt install chromium"),
        (("index.html", "--to", "."), 2, "the folder is not empty"),
    ],
)
def test_wrong_usage(workspace, arguments, status, words):
    workspace.write("index.html", "")
    workspace.write("app.py", "")
    result = workspace.run("capture", *arguments)
    assert (result.status, words in result.err) == (status, True), result.err
    assert sorted(path.name for path in workspace.root.iterdir()) == ["app.py", "index.html"]


def test_the_recorder_can_be_imported(workspace):
    recorder = needs.REPOSITORY / "src/wgslbuild/building/runtimes/assets/js/recorder.js"
    workspace.write("recorder.js", recorder.read_bytes())
    page(workspace, "")
    script = """async () => {
      const recorder = (await import("/recorder.js")).recordCapture();
      await (await import("/stream.js")).stream(await (await import("/gpu.js")).open());
      const files = Object.entries(await recorder.files());
      recorder.stop();
      const isNative = String(GPUQueue.prototype.submit).includes("native code");
      return [isNative, files.map(([name, data]) => [name, data.trim ? data : [...data]])];
    }"""
    with browser.serve(workspace.root) as url, browser.chromium() as chromium:
        (tab := chromium.new_page()).goto(url)
        is_restored, files = tab.evaluate(script)
    for name, data in files:
        workspace.write(f"saved/{name}", data if isinstance(data, str) else bytes(data))
    result = workspace.run("test", "saved", "--json", "--engine", "sim")
    assert (is_restored, result.status, result.counts["simulated"]) == (True, 0, 2)
    assert result.report["capture"]["replays"][0]["compared"] == 1
