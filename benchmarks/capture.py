"""Recording and checking transformers.js, as it runs Xenova/all-MiniLM-L6-v2 on one sentence.

The model and the library are downloaded once, and served from loopback.
"""

import argparse
import functools
import http.server
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
from huggingface_hub import snapshot_download

from wgslbuild.running.capture.recording.browser import find_browser, start_browser

SITE = Path(__file__).resolve().parent.parent / ".downloads/transformers-js"
LIBRARY = "@huggingface/transformers@4.3.2"
MODEL = "Xenova/all-MiniLM-L6-v2"
PAGE = f"""<script type="module">
import {{ env, pipeline }} from "./node_modules/@huggingface/transformers/dist/transformers.js";
Object.assign(env, {{ allowLocalModels: true, allowRemoteModels: false, useBrowserCache: false }});
env.backends.onnx.wasm.wasmPaths = new URL("RUNTIME/", location).href;
const embed = await pipeline("feature-extraction", "{MODEL}", {{ device: "webgpu", dtype: "fp32" }});
const {{ data }} = await embed("A capture is a regression test for every kernel.", {{ pooling: "mean" }});
console.log(`done ${{performance.now()}} ${{data.reduce((sum, x) => sum + x)}}`);
</script>"""  # noqa: E501
DONE = re.compile(r"done (\S+) (\S+)")
COMMAND = [sys.executable, "-m", "wgslbuild"]


def prepare() -> None:
    if not (SITE / "index.html").exists():
        SITE.mkdir(parents=True, exist_ok=True)
        (SITE / "package.json").write_text("{}")
        npm = [shutil.which("npm") or "npm", "install", "--ignore-scripts", "--silent", LIBRARY]
        subprocess.run(npm, cwd=SITE, check=True)
        wanted = ["*.json", "onnx/model.onnx"]
        snapshot_download(MODEL, allow_patterns=wanted, local_dir=SITE / "models" / MODEL)
        runtime = next(SITE.glob("**/onnxruntime-web/dist")).relative_to(SITE).as_posix()
        (SITE / "index.html").write_text(PAGE.replace("RUNTIME", runtime))


def unrecorded() -> tuple[float, str]:
    """The page's seconds and result, in the same browser with no recorder."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=SITE)
    http.server.SimpleHTTPRequestHandler.log_message = lambda *_: None
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        start_browser(find_browser(None), show=False) as browser,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser.send(
            "Target.setAutoAttach", autoAttach=True, waitForDebuggerOnStart=False, flatten=True
        )
        while not (
            done := DONE.search(json.dumps(message := browser.receive(1)).replace('"', " "))
        ):
            if message.get("params", {}).get("targetInfo", {}).get("type") == "page":
                session = message["params"]["sessionId"]
                browser.send("Runtime.enable", session)
                browser.send("Page.navigate", session, url=f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    return float(done[1]) / 1e3, done[2]


def check(*arguments: str) -> tuple[str, dict]:
    """Its time, with the CPU time and peak memory of all its processes, and its report."""
    start, peak, cpu = time.perf_counter(), 0, {}
    with tempfile.TemporaryFile() as out:
        process = psutil.Popen([*COMMAND, "test", *arguments, "--json"], stdout=out, cwd=SITE)
        while process.poll() is None:
            try:
                tree = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in tree))
                cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in tree}
            except psutil.Error:
                pass
            time.sleep(0.05)
        out.seek(0)
        seconds = f"{time.perf_counter() - start:.1f} s ({sum(cpu.values()):.1f} s of CPU)"
        return f"{seconds}, {peak / 2**20:.0f} MiB", json.load(out)


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    prepare()
    os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
    with tempfile.TemporaryDirectory() as scratch:
        capture, ratios = Path(scratch, "capture"), []
        record = [*COMMAND, "capture", "index.html", "--to", capture, "--cache", f"{scratch}/a"]
        for _ in range(rounds):
            plain, result = unrecorded()
            done = DONE.search(
                subprocess.run(record, cwd=SITE, capture_output=True, text=True).stdout
            )
            assert done and done[2] == result, "the page's result changed under recording"
            ratios.append(float(done[1]) / 1e3 / plain)
            print(f"page: {plain:.1f} s, and {float(done[1]) / 1e3:.1f} s recorded")
        print(f"recording: {statistics.median(ratios):.2f} times the page's time (at most 2)")
        total, distinct = size(capture), size(capture / "data")
        print(f"size: {total / 1e6:.1f} MB, {total / distinct:.3f} times the data (at most 1.2)")
        for name in ("first check (at most 30 s and 2 GB)", "second check"):
            figures, report = check(str(capture), "--cache", f"{scratch}/b")
            print(f"{name}: {figures}")
        counts = report["counts"]
        print(f"simulated {counts['simulated']} of {counts['dispatches']}; ok: {report['ok']}")
        print(json.dumps(report["capture"]["replays"] + report["capture"]["notSimulated"]))


if __name__ == "__main__":
    main()
