"""`test DIR` and `bench DIR`, and a capture as a kernel's cases."""

import shutil

import numpy as np
import pytest

import needs
from support.captures import findings, write_capture
from support.workspace import NO_ADAPTER, kernel

IOTA = np.arange(64, dtype="f4")
TWICE = kernel("data[id.x] * 2.0")
PLUS = kernel("data[id.x] + 1.0")


def twice_then_plus(recorded):
    def calls(host):
        data = host.buffer(IOTA)
        host.dispatch(host.pipeline(TWICE), [data])
        host.dispatch(host.pipeline(PLUS), [data])
        host.read(data, recorded)

    return calls


def test_a_second_check_of_a_copy_comes_from_the_cache(workspace, tmp_path):
    write_capture(workspace.root / "one", twice_then_plus(IOTA * 2 + 1))
    shutil.copytree(workspace.root / "one", workspace.root / "two")
    cache = "--cache", tmp_path / "cache"
    first, second = (workspace.run("test", name, "--json", *cache) for name in ("one", "two"))
    assert [each.report["capture"]["cached"] for each in (first, second)] == [False, True]
    assert (second.status, second.counts["passed"], second.counts["validated"]) == (0, 1, 0)
    assert second.counts["simulated"] == 2


@pytest.mark.parametrize("engine", ["naga", "sim"])
def test_a_replay_that_differs_from_the_recording(workspace, engine):
    needs.adapter()
    write_capture(workspace.root / "c", twice_then_plus(np.where(IOTA == 5, 0, IOTA * 2 + 1)))
    result = workspace.run("test", "c", "--json", "--engine", engine, "--strict")
    (found,) = result.diagnostics
    assert (result.status, found["code"], found["dispatch"]) == (1, "mismatch", 1)
    assert f"`data[5]` is 0.0 on the recorded device, and 11.0 on {engine}" in found["message"]


LARGE = """@group(0) @binding(0) var<storage, read_write> to: array<u32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
  var index = id.x;
  for (var round = 0; round < 600; round++) { index ^= 1; }
  to[id.x] = index;
}"""
SCATTER = """@group(0) @binding(0) var<storage> to: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
  y[to[100000 + i * 512] / 512 % 64] = i;
}"""


def large_then_scatter(host):
    """The scatter would race on the zeros that a sample of the first dispatch leaves."""
    to = host.buffer(4 * (2**20 - 1))
    host.dispatch(host.pipeline(LARGE, "large"), [to], 2**14)
    host.dispatch(host.pipeline(SCATTER, "scatter"), [to, host.buffer(256)])


@pytest.mark.parametrize("has_adapter", [True, False])
def test_a_sampled_dispatch_does_not_spoil_the_next_ones_data(workspace, has_adapter):
    needs.adapter()
    write_capture(workspace.root / "c", large_then_scatter)
    environment = None if has_adapter else NO_ADAPTER
    result = workspace.run("test", "c", "--json", "--engine", "sim", "--no-cache", env=environment)
    (partly,) = result.report["capture"]["partlySimulated"]
    assert partly["workgroups"] < partly["of"] == 2**14
    unchecked = {} if has_adapter else {"scatter": {("note", "skipped")}}
    assert findings(result) == {"large": {("error", "out-of-bounds")}, **unchecked}
    assert result.counts["simulated"] == 1 + has_adapter


def test_every_set_of_uniforms_is_simulated_and_sizes_are_held_to_the_profile(workspace):
    def calls(host):
        code = f"@group(0) @binding(1) var<uniform> n: u32;\n{kernel('1.0')}"
        pipeline = host.pipeline(code.replace("id.x]", "id.x + u32(n == 37)]"), "shift")
        data, uniform = host.buffer(IOTA), host.buffer(4)
        for n in range(50):
            host.write(uniform, 0, np.uint32([n]))
            host.dispatch(pipeline, [data, uniform])
        host.dispatch(host.pipeline(kernel(), "wide"), [host.buffer(512)], 2)

    limits = "maxComputeWorkgroupsPerDimension = 1, maxStorageBufferBindingSize = 256"
    workspace.write("wgslbuild.toml", f"[profile.tiny]\nlimits = {{ {limits} }}")
    write_capture(workspace.root / "c", calls)
    result = workspace.run("test", "c", "--json", "--engine", "sim", "--profile", "tiny")
    found = sorted((each["dispatch"], each["code"]) for each in result.diagnostics)
    assert found == [(37, "out-of-bounds"), (50, "limit"), (50, "limit")]


TEMPLATE = "{# two lines #}\n{# of comment #}\n" + kernel("data[id.x] * {{ by }}")
CONFIG = """[kernel.scale]
template = "scale.wgsl.jinja"
matrix = { by = ["2.0", "3.0"] }
cases = "c"
"""


def test_a_projects_module_is_placed_in_its_template(workspace):
    workspace.write("wgslbuild.toml", CONFIG)
    workspace.write("templates/scale.wgsl.jinja", TEMPLATE)
    assert workspace.build().status == 0
    text = min((workspace.root / "out/wgsl").iterdir()).read_text()
    write_capture(workspace.root / "c", lambda h: h.dispatch(h.pipeline(text), [h.buffer(8)]))
    assert workspace.build().counts["unchecked"] == 0
    result = workspace.run("test", "c", "--json", "--engine", "sim")
    assert {(d["file"], d["line"]) for d in result.diagnostics} == {
        ("templates/scale.wgsl.jinja", 6)
    }


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        (kernel("data[id.x] + data[id.x]"), 0),
        (kernel("data[id.x] * 2.01"), 1),
        (TWICE.replace("binding(0)", "binding(1)"), 1),
    ],
    ids=["rewritten", "wrong", "other bindings"],
)
def test_a_kernels_present_text_replaces_the_recorded_one(workspace, text, failed):
    workspace.write("wgslbuild.toml", '[kernel.twice]\nsource = "twice.wgsl"\ncases = "c"')
    workspace.write("kernels/twice.wgsl", text)
    workspace.write("kernels/plus.wgsl", PLUS)
    write_capture(workspace.root / "c", twice_then_plus(IOTA * 2 + 1))
    result = workspace.run("test", "--json")
    assert (result.status, result.counts["failed"], result.counts["passed"]) == (
        failed,
        failed,
        1 - failed,
    )


BOTH = """@group(0) @binding(0) var<storage, read_write> a: array<f32>;
@group(0) @binding(1) var<storage, read_write> b: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
  a[id.x] *= 2;
  b[id.x] = 1;
}"""


@pytest.mark.parametrize("is_read_back", [True, False])
def test_no_output_of_an_edited_kernel_goes_uncompared(workspace, is_read_back):
    def calls(host):
        a, b = host.buffer(IOTA), host.buffer(256)
        host.dispatch(host.pipeline(BOTH), [a, b])
        if is_read_back:
            host.read(a, IOTA[:32] * 2)
            host.call("read", 128, on=a, data=(IOTA[32:] * 2).tobytes())
            host.read(b, np.ones(64, "f4"))

    edits = {
        "same": ("*= 2", "+= a[id.x]"),
        "late": ("*= 2", "*= select(2.0, 3.0, id.x == 63)"),
        "dropped": ("b[id.x] = 1;", ""),
    }
    for name, edit in edits.items():
        workspace.write(f"kernels/{name}.wgsl", BOTH.replace(*edit))
    tables = (f'[kernel.{name}]\nsource = "{name}.wgsl"\ncases = "c"\n' for name in edits)
    workspace.write("wgslbuild.toml", "".join(tables))
    write_capture(workspace.root / "c", calls)
    result = workspace.run("test", "--json", "--engine", "sim")
    assert (result.counts["passed"], result.counts["failed"]) == (1, 2)
    messages = " ".join(each["message"] for each in result.diagnostics)
    assert "[63] is 189.0, expected 126.0" in messages and "no longer uses `b`" in messages


def test_an_entry_that_is_never_read_back_is_compared_beside_one_that_is(workspace):
    code = TWICE + "@compute @workgroup_size(1) fn other() { data[0] = 7; }"

    def calls(host):
        module, data = host.call("createShaderModule", {}, data=code.encode()), host.buffer(IOTA)
        for entry, bound in (("main", data), ("other", host.buffer(4))):
            stage = {"module": module, "entryPoint": entry}
            host.dispatch(host.call("createComputePipeline", {"compute": stage}), [bound])
        host.read(data, IOTA * 2)

    workspace.write("wgslbuild.toml", '[kernel.twice]\nsource = "twice.wgsl"\ncases = "c"')
    workspace.write("kernels/twice.wgsl", code.replace("= 7", "= 8"))
    write_capture(workspace.root / "c", calls)
    (found,) = workspace.run("test", "--json", "--engine", "sim").diagnostics
    assert "is 8.0, expected 7.0" in found["message"]


def test_what_could_hide_a_fault_is_run_or_warned_of(workspace):
    def calls(host):
        scatter = host.pipeline(SCATTER.replace("100000 + i * 512] / 512 % 64", "i]"), "scatter")
        to, y = host.buffer(1024), host.buffer(256)
        for turn in range(5):  # only the host's indices tell these apart
            host.write(to, 0, np.arange(64, dtype="u4") + (turn == 2))
            host.dispatch(scatter, [to, y])
        host.dispatch(host.pipeline(BOTH, "aliased"), [y, y])
        host.dispatch(scatter, [to, {"$": 999}])
        for n in (64, 32):  # one helper of the host's writes both
            code = f"@group(0) @binding(1) var<uniform> n: u32;\n{kernel(f'f32(n / {n})')}"
            host.dispatch(host.pipeline(code, f"by {n}"), [y, host.buffer(np.float32([n]))])

    write_capture(workspace.root / "c", calls)
    assert findings(workspace.run("test", "c", "--json", "--engine", "sim")) == {
        "scatter": {("error", "out-of-bounds")},
        "aliased": {("warning", "portability")},
        None: {("warning", "skipped")},
        "by 64": {("warning", "host-type")},
        "by 32": {("warning", "host-type")},
    }


STAGES = """@group(0) @binding(0) var t: texture_2d<f32>;
@group(0) @binding(1) var s: sampler;
@vertex fn v(@location(0) at: vec4f) -> @builtin(position) vec4f {
  return at + textureLoad(t, vec2u(), 0);
}
@fragment fn f() -> @location(1) vec4f { return textureSample(t, s, vec2f()); }"""


def test_a_render_pipeline_is_created_with_its_own_layout_and_unused_slots(workspace):
    def calls(host):
        module = host.call("createShaderModule", {}, data=STAGES.encode())
        for label, visibility, format_ in [
            ("fine", 3, "float32x4"),
            ("unknown to wgpu-py", 3, "unorm10-10-10-2"),
            ("unseen by the vertex stage", 2, "float32x4"),
        ]:
            entries = [
                {"binding": n, "visibility": visibility, kind: {}}
                for n, kind in enumerate(["texture", "sampler"])
            ]
            group = host.call("createBindGroupLayout", {"entries": entries})
            attributes = [{"shaderLocation": 0, "offset": 0, "format": format_}]
            buffers = [None, {"arrayStride": 16, "attributes": attributes}]
            descriptor = {
                "label": label,
                "layout": host.call("createPipelineLayout", {"bindGroupLayouts": [group, None]}),
                "vertex": {"module": module, "buffers": buffers},
                "fragment": {"module": module, "targets": [None, {"format": "rgba8unorm"}]},
            }
            host.call("createRenderPipeline", descriptor)

    needs.adapter()
    write_capture(workspace.root / "c", calls)
    result = workspace.run("test", "c")
    assert "submitted no dispatch" in result.out and "failed: 1 error\n" in result.out
    assert "dawn refuses the render pipeline 'unseen by the vertex stage'" in result.err
    assert workspace.run("bench", "c").status == 3


def test_bench_lists_the_costliest_first(workspace):
    def calls(host):
        twice_then_plus(IOTA)(host)
        large, to = host.pipeline(LARGE, "large"), host.buffer(2**22)
        for _ in range(20):
            host.dispatch(large, [to], 2**10)

    needs.adapter()
    write_capture(workspace.root / "c", calls)
    result = workspace.run("bench", "c", "--json", "--seconds", "0.01", "--save", "base.json")
    first, *others = result.report["benchmarks"]
    assert (first["variant"], first["dispatch"], first["dispatches"]) == ("large#main", 2, 20)
    assert (result.status, len(others), (workspace.root / "base.json").exists()) == (0, 2, True)
