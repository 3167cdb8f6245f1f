"""Applications built by Vite, webpack and esbuild, from out/ and the npm tarball, in Chromium."""

import functools
import shutil
import subprocess
from pathlib import Path

import pytest

import needs
from support.browser import serve
from support.bundlers import node_modules, typescript_errors, vite_dev
from support.runtimes_out import node
from support.workspace import Workspace, tree

EXPECTED = [12, 24, 36, 48, 50]
SAXPY = (needs.REPOSITORY / "examples/kernels/saxpy.wgsl").read_text(encoding="utf-8")
BUNDLERS = ("vite", "webpack", "esbuild")
ORIGINS = {
    "out": lambda module: f"../out/js/{module or 'index'}.js",
    "npm": lambda module: f"demo/{module}".rstrip("/"),
}

RUN = """
window.result = (async () => {
  %s
  const device = await requestDevice(await navigator.gpu.requestAdapter(), [saxpy]);
  const x = new Float32Array([1, 2, 3, 4, 5]);
  const values = { params: { count: 5, a: 2, bounds: [0, 50] }, x, y: x.map((n) => 10 * n) };
  return [...(await runKernel(device, saxpy, values, { threads: 5 })).y];
})().catch(String);
"""
BY_KEY = """
  const base = new URLSearchParams(location.search).get("base");
  if (base) {
    setKernelBaseUrl(`${base}/wgsl`);
    setRegistryUrl(`${base}/registry.json`);
    await getRegistry();
  }
  const saxpy = getKernel("saxpy.wgsl#main");
"""


def applications(module):
    names = "getKernel, getRegistry, requestDevice, runKernel, setKernelBaseUrl, setRegistryUrl"
    by_key = f'import {{ {names} }} from "{module("")}";\n' + RUN % BY_KEY
    return {
        "one": f'import {{ saxpy }} from "{module("kernels")}";\n'
        f'import {{ requestDevice, runKernel }} from "{module("runtime")}";\n' + RUN % "",
        "keyed": by_key,
        "all": f'import "{module("all-wgsl")}";\n{by_key}',
    }


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """An application's folder, in a project of 100 kernels whose release it has installed."""
    project = Workspace(tmp_path_factory.mktemp("bundlers") / "my projéct")
    project.write("kernels/saxpy.wgsl", SAXPY)
    project.write("templates/other.wgsl.jinja", "// unwanted {{ n }}\n" + SAXPY)
    table = f'[kernel.other]\ntemplate = "other.wgsl.jinja"\nmatrix = {{ n = {list(range(99))} }}'
    project.write("wgslbuild.toml", f'name = "demo"\n{table}\n')
    assert project.build().status == 0
    assert project.run("release", "--engine", "dawn", "--to", "made").status == 0

    app = Workspace(project.root / "app")
    app.write("package.json", '{"type": "module"}')
    install = [needs.program("npm", "npm"), "install", "--offline", "--no-audit"]
    tarball = project.root / "made/demo-0.0.0.tgz"
    subprocess.run([*install, tarball, "--cache", project.root / "npm"], cwd=app.root, check=True)
    for origin, module in ORIGINS.items():
        for name, text in applications(module).items():
            app.write(f"{origin}-{name}.js", text)
            script = f'<script type="module" src="./{origin}-{name}.js"></script>'
            app.write(f"{origin}-{name}.html", f"<!doctype html>{script}")
    return app


@pytest.fixture(scope="module")
def site(app):
    with serve(app.root.parent) as url:
        yield url


@functools.cache
def bundled(app, bundler):
    names = sorted(path.stem for path in app.root.glob("*-*.js"))
    script = Path(__file__).with_name("bundle.mjs")
    command = [needs.program("node", "nodejs"), script, node_modules(), bundler, *names]
    done = subprocess.run(command, cwd=app.root, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return f"app/dist/{bundler}"


def result_at(page, url):
    page.goto(url)
    return page.wait_for_function("window.result").json_value()


@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize("bundler", BUNDLERS)
def test_one_imported_kernel_runs_and_pays_for_no_other(app, site, page, bundler, origin):
    folder = f"{bundled(app, bundler)}/{origin}-one"
    assert result_at(page, f"{site}/{folder}/") == EXPECTED
    files = tree(app.root.parent / folder)
    del files["index.html"]
    (script,) = files.values()
    assert b"unwanted" not in script
    assert len(script) < 19_000 + len(SAXPY)


@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize("bundler", BUNDLERS)
def test_kernels_by_key_load_from_a_url_or_from_chunks(app, site, page, bundler, origin):
    folder = f"{site}/{bundled(app, bundler)}/{origin}"
    assert result_at(page, f"{folder}-keyed/?base=/out") == EXPECTED
    assert result_at(page, f"{folder}-all/") == EXPECTED


def test_vites_dev_server_with_no_plugin(app, page):
    app.write("index.html", "<!doctype html>")
    with vite_dev(app.root) as vite:
        for origin in ORIGINS:
            assert result_at(page, f"{vite.url}{origin}-one.html") == EXPECTED
            assert result_at(page, f"{vite.url}{origin}-all.html") == EXPECTED
        # Vite has moved the package's modules away from its WGSL, and answers with index.html.
        for query, file in [("", "saxpy.wgsl"), ("?base=/nowhere", "registry.json")]:
            message = result_at(page, f"{vite.url}npm-keyed.html{query}")
            assert f"{file}: the server sent an HTML page in its place. In a bundle," in message
            assert "digest" not in message


def test_paths_into_the_package_still_resolve(app):
    paths = ["js/registry.js", "js/registry", "js/registry.json", "js", "wgsl/saxpy.wgsl"]
    paths += ["manifest.json", "package.json", "hot"]
    body = """const { existsSync } = await import("node:fs");
    return given.filter((path) => !existsSync(new URL(import.meta.resolve(`demo/${path}`))));"""
    assert node(app.root, body, paths) == []


def test_typescript_finds_the_packages_types(app, tmp_path):
    shutil.copytree(app.root / "node_modules", tmp_path / "node_modules")
    (tmp_path / "app.mts").write_text(
        'import { saxpy } from "demo/kernels";\n'
        'import { upload } from "demo/runtime";\n'
        "upload(null, saxpy.bindings.params, { count: 1, a: 2, bounds: [0, 1] });\n"
        "upload(null, saxpy.bindings.params, { count: 1, b: 2, bounds: [0, 1] });\n"
    )
    assert typescript_errors(tmp_path) == ["app.mts(4"]
