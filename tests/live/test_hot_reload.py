"""A page in headless Chromium that keeps computing while its kernel is edited."""

import pytest

from support.browser import chromium, serve
from support.live_watcher import PATIENCE
from support.workspace import kernel

PAGE = """<!doctype html>
<script type="module">
  import { getKernel } from "./js/index.js";
  import { loadHotPipeline } from "./js/hot.js";

  sessionStorage.loads = Number(sessionStorage.loads ?? 0) + 1;
  const server = new URLSearchParams(location.search).get("server") ?? undefined;
  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  const kernel = getKernel("scale.wgsl#main");
  const { STORAGE, UNIFORM, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
  const params = device.createBuffer({ size: 64, usage: UNIFORM | COPY_DST });
  const data = device.createBuffer({ size: 4, usage: STORAGE | COPY_SRC });
  device.queue.writeBuffer(params, 0, kernel.bindings.params.pack({ value: 7 }));
  const [group] = kernel.createBindGroups(device, { params, data });

  window.compute = async ({ pipeline }) => {
    const read = device.createBuffer({ size: 4, usage: MAP_READ | COPY_DST });
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    pass.dispatchWorkgroups(1);
    pass.end();
    encoder.copyBufferToBuffer(data, 0, read, 0, 4);
    device.queue.submit([encoder.finish()]);
    await read.mapAsync(GPUMapMode.READ);
    return (window.result = new Float32Array(read.getMappedRange())[0]);
  };
  window.hot = await loadHotPipeline(device, kernel, { server, onSwap: compute });
  await compute(hot);
</script>
"""


def scale(factor, members="value: f32", size=1):
    return (
        f"struct Params {{ {members} }}\n"
        "@group(0) @binding(0) var<uniform> params: Params;\n"
        "@group(0) @binding(1) var<storage, read_write> data: f32;\n"
        f"@compute @workgroup_size({size})\n"
        f"fn main() {{ data = f32(params.value) * {factor}; }}\n"
    )


@pytest.fixture
def page(project):
    project.write("kernels/scale.wgsl", scale(2))
    project.write("out/app.html", PAGE)
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(PATIENCE * 1000)
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        yield page
        assert faults == []


def loads_when_it_computes(page, result):
    page.wait_for_function("wanted => window.result === wanted", arg=result)
    return int(page.evaluate("sessionStorage.loads"))


def test_an_edit_is_swapped_in_and_an_error_is_shown_over_the_page(project, watch, page):
    watcher = watch("--serve", "0")
    page.goto(watcher.first["url"] + "app.html")
    assert loads_when_it_computes(page, 14) == 1
    project.write("kernels/scale.wgsl", scale(3))
    assert loads_when_it_computes(page, 21) == 1

    project.write("kernels/scale.wgsl", scale("oops /* <img src=x> */"))
    overlay = page.get_by_role("alert")
    shown = overlay.inner_text()
    assert "kernels/scale.wgsl:5" in shown
    assert "unresolved value 'oops'" in shown
    assert "<img src=x>" in shown
    assert page.evaluate("compute(hot)") == 21

    project.write("kernels/a.wgsl", kernel("worse"))
    project.write("kernels/scale.wgsl", scale(4))
    assert loads_when_it_computes(page, 28) == 1
    overlay.get_by_text("'worse'").wait_for()
    page.reload()
    assert loads_when_it_computes(page, 28) == 2
    project.write("kernels/a.wgsl", kernel())
    overlay.wait_for(state="detached")

    # What the host packs or dispatches by has changed: only a reload can follow that.
    project.write("kernels/scale.wgsl", scale(5, "value: u32"))
    assert loads_when_it_computes(page, 35) == 3
    project.write("kernels/scale.wgsl", scale(6, "_pad: u32, value: u32"))
    assert loads_when_it_computes(page, 42) == 4
    project.write("kernels/scale.wgsl", scale(7, "_pad: u32, value: u32", size=2))
    assert loads_when_it_computes(page, 49) == 5

    port = watcher.first["url"].rstrip("/").rpartition(":")[2]
    watcher.stop()
    project.write("kernels/scale.wgsl", scale(8, "_pad: u32, value: u32", size=2))
    watch("--serve", port)
    assert loads_when_it_computes(page, 56) == 5


def test_a_page_from_another_server_follows_too_and_never_reloads_in_a_loop(project, watch, page):
    watcher = watch("--serve", "0")
    # Its scripts are not to be cached from one load to the next.
    page.route("**/*.js", lambda route: route.continue_())
    with serve(project.root / "out") as url:
        page.goto(f"{url}/app.html?server={watcher.first['url']}")
        assert loads_when_it_computes(page, 14) == 1
        project.write("kernels/scale.wgsl", scale(3))
        assert loads_when_it_computes(page, 21) == 1

        # While the build fails, the disk keeps the old layout, and a reload brings that back.
        project.write("kernels/a.wgsl", kernel("oops"))
        watcher.failure()
        project.write("kernels/scale.wgsl", scale(4, "value: u32"))
        page.get_by_text("waits for a build that passes").wait_for()
        assert loads_when_it_computes(page, 21) == 2
        project.write("kernels/a.wgsl", kernel())
        assert loads_when_it_computes(page, 28) == 3
