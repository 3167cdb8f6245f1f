"""The loaders on real devices: Chromium's, and wgpu's."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import needs
from support.browser import serve
from support.runtimes_out import doppler_corpus, entries_of, import_runtime, write_out

ODD_NAME = "dir é/a #1 100%.wgsl"

SOURCES = {
    ODD_NAME: """
@id(7) override VALUE: u32;
override DOUBLE = false;
override UNREAD = 1;
@group(0) @binding(3) var image: texture_2d<f32>;
@group(2) @binding(0) var<storage, read_write> result: u32;
@compute @workgroup_size(1) fn main() {
  result = select(1u, 2u, DOUBLE) * VALUE + textureDimensions(image).x;
}""",
    "wide.wgsl": """
override N = 8u;
var<workgroup> tile: array<f32, N * 16>;
@compute @workgroup_size(N) fn main() { tile[0] = 1; }""",
    "lanes.wgsl": """// enable subgroups;
enable subgroups;
@group(0) @binding(0) var<storage, read_write> result: u32;
@compute @workgroup_size(1) fn main() { result = subgroupAdd(5u); }""",
    "many.wgsl": "".join(f"@group(0) @binding({n}) var<storage> b{n}: u32;\n" for n in range(9))
    + f"@compute @workgroup_size(1) fn main() {{ _ = {'+'.join(f'b{n}' for n in range(9))}; }}",
    "draw.wgsl": "@fragment fn main() -> @location(0) vec4f { return vec4f(); }",
    "handles.wgsl": """
@group(0) @binding(0) var smooth_: sampler;
@group(0) @binding(1) var source: texture_2d_array<f32>;
@group(0) @binding(2) var result: texture_storage_3d<rgba8unorm, write>;
@compute @workgroup_size(1) fn main() {
  textureStore(result, vec3u(), textureSampleLevel(source, smooth_, vec2f(), 0, 0));
}""",
}
SETS = {ODD_NAME: [{"VALUE": 20, "UNREAD": 2}], "wide.wgsl": [{"N": 16}, {"N": 4096}]}

REFUSALS = {
    "feature": r"lanes.wgsl#main cannot run on this device: it needs the feature subgroups",
    "limit": r"it needs maxStorageBuffersPerShaderStage of 9, where the limit is 8\.",
    "listed set": r"PerWorkgroup of 4096, where .*SizeX of 4096, where .*StorageSize of 262144,",
    "unlisted set": r"(?i)this device refuses wide.wgsl#main: \w",
    "adapter": r"wide.wgsl#main cannot run on this adapter: it needs maxCompute",
    "no value": r"needs a value for the override VALUE",
    "typo": r"uses no override .VALEU.; it uses VALUE, DOUBLE",
    "stage": r"is a fragment entry point",
    "no resource": r"needs a resource for .result.",
    "stray resource": r"uses no binding .x.; it uses result",
    "given source": r"(?i)refusing wide.wgsl#main: the given source has the digest \w{64}, not",
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    entries = {}
    for kernel, text in SOURCES.items():
        entries |= entries_of({kernel: text}, SETS.get(kernel, ()))
    folder = write_out(tmp_path_factory.mktemp("out"), SOURCES, entries)
    (folder / "entry.json").write_text(json.dumps(entries[f"{ODD_NAME}#main"]))
    for name, text in [("edited", "// edit\n"), ("windows", "\ufeff")]:
        (folder / name).mkdir()
        changed = text + SOURCES["wide.wgsl"].replace("\n", "\r\n")
        (folder / name / "wide.wgsl").write_bytes(changed.encode())
    return folder


def test_in_chromium(out, page):
    script = Path(__file__).with_name("loader_in_page.js").read_text(encoding="utf-8")
    with serve(out) as url:
        page.goto(url)
        seen = page.evaluate(script, SOURCES[ODD_NAME])
    assert seen["results"] == [13, 23, 4, 5]
    assert seen["cached"] == [True, False, False]
    assert seen["subgroups"] == [True, False]
    assert re.match(r"Refusing wide.wgsl#main: \S+/edited/wide.wgsl has the digest", seen["edited"])
    assert seen["absent"].endswith("/nowhere/wide.wgsl: HTTP status 404")
    for case, pattern in REFUSALS.items():
        assert re.search(pattern, seen[case]), case


def test_on_wgpu(out):
    needs.adapter()
    import wgpu

    w, adapter = import_runtime(out), wgpu.gpu.request_adapter_sync()
    odd, wide, lanes, many, draw, handles = (w.KERNELS[f"{name}#main"] for name in SOURCES)
    device = w.request_device(adapter, [odd, lanes, many])
    limits = {"maxStorageBuffersPerShaderStage": 8}
    plain = w.request_device(adapter, [], required_limits=limits)
    texture = device.create_texture(size=(3, 1, 1), format="rgba8unorm", usage="TEXTURE_BINDING")
    image = texture.create_view()
    # As in wgpu-py 0.29, which takes no `immediate_size`.
    create_layout = plain.create_pipeline_layout
    plain.create_pipeline_layout = lambda bind_group_layouts: create_layout(
        bind_group_layouts=bind_group_layouts
    )

    def run(kernel, pipeline, **resources):
        result = device.create_buffer(size=4, usage="STORAGE|COPY_SRC")
        encoder = device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        for group in enumerate(kernel.create_bind_groups(device, {"result": result, **resources})):
            compute.set_bind_group(*group)
        compute.dispatch_workgroups(1)
        compute.end()
        device.queue.submit([encoder.finish()])
        return kernel.bindings["result"].unpack(device.queue.read_buffer(result))

    def load(constants, on=device):
        return w.load_pipeline(on, odd, constants=constants)

    first = load({"VALUE": np.uint32(5), "DOUBLE": True})
    assert run(odd, first, image=image) == 13
    assert run(*w.load_variant(device, ODD_NAME[:-5], "default"), image=image) == 23
    assert run(lanes, w.load_pipeline(device, lanes)) == 5
    assert load({"DOUBLE": 1, "7": 5}) is first
    assert first not in (load({"VALUE": 5}), load({"VALUE": 5, "DOUBLE": True}, plain))
    assert [w.get_capabilities(each)["hasSubgroups"] for each in (device, plain)] == [True, False]
    w.load_pipeline(device, many)
    w.load_pipeline(device, handles)
    w.load_shader_module(device, draw)

    w.set_kernel_folder(out / "edited")
    with pytest.raises(w.DigestError, match=r"wide\.wgsl has the digest"):
        w.load_pipeline(plain, wide)
    w.set_kernel_folder(out / "windows")
    w.load_pipeline(plain, wide, constants={"N": 16})
    w.set_kernel_folder(None)

    attempts = {
        "feature": lambda: w.load_pipeline(plain, lanes),
        "limit": lambda: w.load_pipeline(plain, many),
        "listed set": lambda: w.load_pipeline(plain, wide, constants={"N": 4096}),
        "unlisted set": lambda: w.load_pipeline(plain, wide, constants={"N": -1}),
        "adapter": lambda: w.request_device(adapter, [wide]),
        "no value": lambda: load({}),
        "typo": lambda: load({"VALEU": 1}),
        "stage": lambda: w.load_pipeline(device, draw),
        "no resource": lambda: lanes.create_bind_groups(device, {}),
        "stray resource": lambda: lanes.create_bind_groups(device, {"x": image}),
        "given source": lambda: w.load_pipeline(plain, wide, source=""),
    }
    for case, pattern in REFUSALS.items():
        with pytest.raises((ValueError, w.DeviceError, w.DigestError), match=pattern):
            attempts[case]()


LANGUAGE_IN_PAGE = """async () => {
  const w = await import("/js/index.js");
  const adapter = () => navigator.gpu.requestAdapter();
  const [future, packed] = ["future.wgsl#main", "packed.wgsl#main"].map(w.getKernel);
  const device = await w.requestDevice(await adapter(), [packed]);
  await w.loadPipeline(device, packed);
  const another = await adapter();
  const refusals = [w.loadPipeline(device, future), w.requestDevice(another, [future])];
  return (await Promise.allSettled(refusals)).map((result) => result.reason?.message);
}"""
LACKS_LANGUAGE = "future.wgsl#main cannot run here: it needs the WGSL language feature goto."


@pytest.fixture(scope="module")
def language_out(tmp_path_factory):
    main = "@compute @workgroup_size(1) fn main("
    sources = {
        "future.wgsl": f"requires goto; {main}) {{ }}",
        "packed.wgsl": f"{main}) {{ _ = dot4U8Packed(1u, 2u); }}",
        "ids.wgsl": f"enable subgroups; {main}@builtin(subgroup_id) id: u32) {{ }}",
    }
    return write_out(tmp_path_factory.mktemp("language"), sources)


def test_language_features_in_chromium(language_out, page):
    with serve(language_out) as url:
        page.goto(url)
        refusals = page.evaluate(LANGUAGE_IN_PAGE)
    assert [message[: len(LACKS_LANGUAGE)] for message in refusals] == [LACKS_LANGUAGE] * 2


def test_language_features_on_wgpu(language_out):
    needs.adapter()
    import wgpu

    w, adapter = import_runtime(language_out), wgpu.gpu.request_adapter_sync()
    future, *others = (w.KERNELS[f"{name}.wgsl#main"] for name in ("future", "packed", "ids"))
    device = w.request_device(adapter, iter(others))
    for kernel in others:
        assert kernel.required_language_features
        w.load_pipeline(device, kernel)
    with pytest.raises(w.DeviceError, match=LACKS_LANGUAGE):
        w.load_pipeline(device, future)
    with pytest.raises(w.DeviceError, match=LACKS_LANGUAGE):
        w.request_device(adapter, iter([future]))


LOAD_EVERY_VARIANT = """
import wgpudawn, wgsl_kernels as w
adapter = wgpudawn.gpu.request_adapter_sync()
device = w.request_device(adapter, [], required_features=["shader-f16", "subgroups"])
for operation in w.get_registry()["operations"]:
    for variant in w.get_variant_names(operation):
        try:
            print("loaded", w.load_variant(device, operation, variant)[0].key)
        except w.DeviceError as error:
            print("refused", error)
"""


def test_dawn_takes_the_layouts_of_all_of_dopplers_variants(tmp_path):
    registry, sources, _ = doppler_corpus()
    write_out(tmp_path, sources, None, registry)
    result = subprocess.run(
        [sys.executable, "-c", LOAD_EVERY_VARIANT],
        cwd=tmp_path / "python",
        env={**os.environ, "WGPU_BACKEND_TYPE": "Null"},
        capture_output=True,
        text=True,
    )
    lines = [line for line in result.stdout.splitlines() if line.startswith(("loaded", "refused"))]
    assert len(lines) == 302, result.stderr
    refused = [line for line in lines if line.startswith("refused")]
    assert all("cannot run on this device: it needs max" in line for line in refused), refused
    assert len({line.split()[1] for line in refused}) == 18


def test_immediate_data_on_wgpu(tmp_path):
    needs.adapter()
    import wgpu

    source = """var<immediate> given: u32;
@group(0) @binding(0) var<storage, read_write> result: u32;
@compute @workgroup_size(1) fn main() { result = given; }"""
    w = import_runtime(write_out(tmp_path, {"immediate.wgsl": source}))
    kernel = w.KERNELS["immediate.wgsl#main"]
    device = w.request_device(wgpu.gpu.request_adapter_sync(), [kernel])
    result = w.allocate(device, kernel.bindings["result"], 1)
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(w.load_pipeline(device, kernel))
    compute.set_bind_group(0, *kernel.create_bind_groups(device, {"result": result}))
    compute.set_immediates(0, np.array([7], np.uint32), 0, kernel.immediate_bytes)
    compute.dispatch_workgroups(1)
    compute.end()
    device.queue.submit([encoder.finish()])
    assert w.read_back(device, kernel.bindings["result"], result) == 7
