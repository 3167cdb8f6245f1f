"""The plugin in real Vite, on a copy of the shipped example."""

import contextlib
import shutil

import psutil
import pytest

from support.browser import serve
from support.bundlers import node_modules, vite_build, vite_dev, vite_running
from support.example import EXPECTED, copy_example, edit_saxpy, expect_output
from support.live_watcher import PATIENCE, eventually
from support.runtimes_out import node
from support.workspace import COMMAND

PAGES = {
    # Nothing here knows of hot reloading.
    "loop": """
import { saxpy } from "../out/js/kernels.js";
import { requestDevice, runKernel } from "../out/js/runtime.js";
const device = await requestDevice(await navigator.gpu.requestAdapter(), [saxpy]);
const values = { params: { count: 1, a: 2, bounds: [0, 50] }, x: [1], y: [10] };
window.compute = async () => (await runKernel(device, saxpy, values, { threads: 1 })).y[0];
""",
    # It keeps the pipeline itself, as all programs did before there was a plugin.
    "held": """
import * as w from "../out/js/index.js";
const kernel = w.getKernel("saxpy.wgsl#main");
const device = await w.requestDevice(await navigator.gpu.requestAdapter(), [kernel]);
const held = { kernel, pipeline: await w.loadPipeline(device, kernel) };
const values = { params: { count: 1, a: 2, bounds: [0, 50] }, x: [1], y: [10] };
const { y } = await w.runKernel(device, held, values, { threads: 1 });
document.querySelector("output").textContent = y[0];
""",
    "spawn": """
const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
worker.onmessage = ({ data }) => (document.querySelector("output").textContent = data);
""",
    "worker": """
import { getKernel, loadSource } from "../out/js/index.js";
loadSource(getKernel("saxpy.wgsl#main")).then((text) => postMessage(text.split("\\n")[0]));
""",
}
CONFIG = """
import wgslbuild from "./out/js/vite.js";
const input = %s.map((name) => `browser/${name}.html`);
const plugins = [wgslbuild({ args: ["--engine", "dawn"], %s })];
export default { root: "browser", plugins, build: { rollupOptions: { input } } };
"""


@pytest.fixture
def example(tmp_path):
    example = copy_example(tmp_path / "my projéct")
    for name, script in PAGES.items():
        example.write(f"browser/{name}.js", script)
        html = f'<!doctype html><output></output><script type="module" src="{name}.js"></script>'
        example.write(f"browser/{name}.html", html)
    return example


def count_loads(page):
    loads = []
    page.on("domcontentloaded", lambda _: loads.append(1))
    return loads


def test_the_example_follows_each_save_in_the_dev_server(example, page):
    overlay, loads = page.locator("vite-error-overlay"), count_loads(page)
    edit_saxpy(example, "oops")
    with vite_dev(example.root) as vite:
        watchers = psutil.Process(vite.pid).children()
        page.goto(vite.url)
        assert "unresolved value 'oops'" in overlay.locator(".message").inner_text()
        assert overlay.locator(".file").inner_text().endswith("kernels/saxpy.wgsl:19:18")
        expect_output(page, EXPECTED)

        edit_saxpy(example, "3")
        expect_output(page, "13, 26, 39, 50, 50")
        overlay.wait_for(state="detached")
        edit_saxpy(example, "worse /* <img src=x> */")
        assert "<img src=x>" in overlay.locator(".frame").inner_text()
        edit_saxpy(example, "1")
        expect_output(page, "11, 22, 33, 44, 50")
        overlay.wait_for(state="detached")
        assert len(loads) == 1

        # The page's packer is for the old layout, so only a reload can follow this.
        edit_saxpy(example, "0", before="struct Params {", after="struct Params { _pad: vec4u,")
        expect_output(page, "10, 20, 30, 40, 50")
        assert len(loads) == 2

        page.goto(f"{vite.url}loop.html")
        page.wait_for_function("'compute' in window")
        assert page.evaluate("compute()") == 10
        edit_saxpy(example, "5", before="struct Params {", after="struct Params { _pad: vec4u,")
        page.evaluate("async () => { while (await compute() !== 15); }")
        assert len(loads) == 3

        page.goto(f"{vite.url}held.html")
        expect_output(page, "15")
        edit_saxpy(example, "6", before="struct Params {", after="struct Params { _pad: vec4u,")
        expect_output(page, "16")
        assert "the status page is at http://127.0.0.1:" in vite.log()
        assert "error[wgsl]: unresolved value 'worse'" in vite.log()
    assert watchers
    assert psutil.wait_procs(watchers, timeout=30)[1] == []


def test_a_kernel_saved_before_its_first_use_is_not_stale(example, page):
    overlay = page.locator("vite-error-overlay")
    with vite_dev(example.root) as vite:
        page.goto(f"{vite.url}loop.html")
        page.wait_for_function("'compute' in window")
        # The overlay's coming and going shows that the page has heard of each build.
        edit_saxpy(example, "oops")
        overlay.wait_for(state="attached")
        edit_saxpy(example, "5")
        overlay.wait_for(state="detached")
        assert page.evaluate("compute()") == 15


def test_vite_build_watch_bundles_again_after_each_save(example):
    def is_bundled(text):
        with contextlib.suppress(FileNotFoundError):  # Vite empties the folder each time
            return any(
                text in path.read_text() for path in example.root.glob("browser/dist/*/*.js")
            )

    edit_saxpy(example, "101")
    with vite_running(example.root, "build", "--watch") as vite:
        eventually(lambda: is_bundled("101 * x[i]"))
        watchers = psutil.Process(vite.pid).children()
        edit_saxpy(example, "102")
        eventually(lambda: is_bundled("102 * x[i]"))
        edit_saxpy(example, "oops")
        eventually(lambda: "unresolved value 'oops'" in vite.log())
        edit_saxpy(example, "103")
        eventually(lambda: is_bundled("103 * x[i]"))
    assert len(watchers) == 1
    assert psutil.wait_procs(watchers, timeout=30)[1] == []


def test_the_watcher_ends_when_vite_is_killed(example):
    with vite_dev(example.root) as vite:
        watchers = psutil.Process(vite.pid).children(recursive=True)
        vite.kill()
    assert watchers
    # Nothing may be left to collect an orphan's exit status.
    eventually(lambda: not any(map(is_alive, watchers)))


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_a_restart_with_the_same_plugin_object_stops_the_old_watcher(example):
    vite = (node_modules() / "vite/dist/node/index.js").as_uri()
    body = """const { createServer, createLogger } = await import(given.vite);
    const { default: wgslbuild } = await import("./out/js/vite.js");
    const urls = [];
    const info = (line) => urls.push(...(/status page is at (\\S+)/.exec(line)?.slice(1) ?? []));
    const answering = () => Promise.all(urls.map((url) => fetch(url).then(Boolean, () => false)));
    const server = await createServer({
      root: given.root,
      configFile: false,
      customLogger: { ...createLogger("silent"), info },
      plugins: [wgslbuild({ command: given.command, args: ["--engine", "dawn"] })],
      server: { middlewareMode: true, ws: false },
    });
    await server.restart();
    const afterRestart = await answering();
    await server.close();
    return [afterRestart, await answering()];"""
    given = {"vite": vite, "root": str(example.root), "command": list(map(str, COMMAND))}
    assert node(example.root, body, given) == [[False, True], [False, False]]


def test_the_page_follows_a_grid_that_changes_while_the_wgsl_does_not(example, page):
    config = example.read("wgslbuild.toml")
    with vite_dev(example.root) as vite:
        page.goto(vite.url)
        expect_output(page, EXPECTED)
        example.write("wgslbuild.toml", config.replace("params.count", "0"))
        expect_output(page, "10, 20, 30, 40, 50")
        example.write("wgslbuild.toml", config)
        expect_output(page, EXPECTED)


def test_the_page_outlasts_the_loss_of_out(example, page):
    with vite_dev(example.root) as vite:
        page.goto(vite.url)
        expect_output(page, EXPECTED)
        with page.expect_event("load"):
            shutil.rmtree(example.root / "out")
        expect_output(page, EXPECTED)
        edit_saxpy(example, "3")
        expect_output(page, "13, 26, 39, 50, 50")
        edit_saxpy(example, "0", before="struct Params {", after="struct Params { _pad: vec4u,")
        expect_output(page, "10, 20, 30, 40, 50")
        assert "restart" not in vite.log()


def test_a_fresh_clone_with_a_broken_kernel_starts_with_the_overlay(example, browser):
    for folder in ("out", ".wgslbuild"):
        shutil.rmtree(example.root / folder)
    edit_saxpy(example, "oops")
    assert example.build().status == 1
    assert not (example.root / "out/manifest.json").exists()
    with vite_dev(example.root) as vite, browser.new_page() as page:
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(vite.url)
        assert "unresolved value 'oops'" in page.inner_text("vite-error-overlay .message")
        edit_saxpy(example, "3")
        expect_output(page, "13, 26, 39, 50, 50")

        # The same again, when out/ goes while a kernel is broken.
        edit_saxpy(example, "worse")
        assert "unresolved value 'worse'" in page.inner_text("vite-error-overlay .message")
        with page.expect_event("load"):
            shutil.rmtree(example.root / "out")
        assert "unresolved value 'worse'" in page.inner_text("vite-error-overlay .message")
        edit_saxpy(example, "1")
        expect_output(page, "11, 22, 33, 44, 50")
        assert "Failed to resolve" not in vite.log()


def test_vite_build_builds_the_kernels_and_ships_their_wgsl(example, page):
    example.write("vite.config.js", CONFIG % (["index", "held"], ""))
    edit_saxpy(example, "3")
    done = vite_build(example.root)
    assert done.returncode == 0, done.stdout
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with serve(example.root / "browser/dist") as url:
        page.goto(url)
        expect_output(page, "13, 26, 39, 50, 50")
        page.goto(f"{url}/held.html")
        expect_output(page, "13")
    assert f"{url}/wgsl/saxpy.wgsl" in requests
    assert f"{url}/events" not in requests


def test_a_workers_bundle_gets_the_wgsl_too(example, page):
    example.write("vite.config.js", CONFIG % (["spawn"], ""))
    done = vite_build(example.root)
    assert done.returncode == 0, done.stdout
    with serve(example.root / "browser/dist") as url:
        page.goto(f"{url}/spawn.html")
        expect_output(page, "// y = a * x + y, clamped to a range.")


def test_vite_build_fails_on_a_broken_kernel_or_a_missing_command(example):
    edit_saxpy(example, "oops")
    done = vite_build(example.root)
    assert done.returncode == 1
    assert "kernels/saxpy.wgsl:19:18: error[wgsl]: unresolved value 'oops'" in done.stdout
    assert not (example.root / "browser/dist").exists()

    example.write("vite.config.js", CONFIG % (["index"], 'command: "./not-here"'))
    done = vite_build(example.root)
    assert (done.returncode, "Cannot run ./not-here: ENOENT" in done.stdout) == (1, True)
