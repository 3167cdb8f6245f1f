"""Times `wgslbuild lsp` from an edit to its diagnostics, over the protocol."""

import json
import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import corpus
import psutil
from timing import Paired, print_row

OPEN_FILES = 5
EDITS_PER_FILE = 4
# Nobody types again while the server is still tidying up after its last answer.
PAUSE_SECONDS = 0.02


def measure(doppler: corpus.Corpus, runs: int) -> None:
    baselines = [doppler.naive() for _ in range(runs)]
    latencies, memory = edit_each_kernel(doppler.root, doppler.registry)
    naive = statistics.median([*baselines, *(doppler.naive() for _ in range(runs))])
    median, p95 = statistics.median(latencies), statistics.quantiles(latencies, n=20)[-1]
    print_row("lsp: edit to diagnostics, median", Paired(median, naive, median / naive), 0.05)
    print(f"  {len(latencies)} edits: 95th percentile {p95 * 1000:.0f} ms")
    print(f"  memory: {memory[100]:.0f} MiB after 100 edits, {memory[-1]:.0f} MiB after all")


def edit_each_kernel(root: Path, registry: Path) -> tuple[list[float], list[float]]:
    """Each edit adds a function that the server has not seen. Every other one has an error."""
    from support.lsp_client import Editor

    operations = json.loads(registry.read_bytes())["operations"].values()
    variants = (variant for operation in operations for variant in operation["variants"].values())
    names = sorted({f"kernels/{variant['wgsl']}" for variant in variants})
    latencies: list[float] = []
    memory: list[float] = []
    with Editor(root, "-C", root, "--registry", registry) as editor:
        server = psutil.Process(editor.process.pid)
        for index, name in enumerate(names):
            editor.edit(name, original := (root / name).read_text(encoding="utf-8"))
            if index >= OPEN_FILES:
                editor.close(names[index - OPEN_FILES])
            for edit in range(EDITS_PER_FILE):
                value = f"{len(latencies)}u" if edit % 2 else "missing"
                text = f"{original}\nfn typed_{len(latencies)}() -> u32 {{ return {value}; }}\n"
                seconds, shown = _timed(lambda: editor.edit(name, text))  # noqa: B023
                if any("'missing'" in item["message"] for item in shown) != (value == "missing"):
                    raise RuntimeError(f"the diagnostics are not for the edit of {name}: {shown}")
                latencies.append(seconds)
                family = [server, *server.children()]
                memory.append(sum(process.memory_info().rss for process in family) / 2**20)
    return latencies, memory


def measure_shared_include(shaders: Path, variants: Path, root: Path, runs: int) -> None:
    """How long an error in llama.cpp's most shared file takes to show, and then to be counted."""
    from support.lsp_client import Editor

    shutil.copytree(shaders, root / "kernels")
    shutil.copy(variants, root / "variants.json")
    (root / "wgslbuild.toml").write_text('dialect = "ggml"\nvariants = "variants.json"')
    name, firsts, totals = "kernels/common_decls.tmpl", [], []
    original = (root / name).read_text(encoding="utf-8")
    with Editor(root) as editor:

        def seconds_until(start: float, *words: str) -> float:
            editor.until(name, lambda shown: any(_says(item, words) for item in shown))
            return time.perf_counter() - start

        for run in range(runs + 1):
            start = time.perf_counter()
            editor.type(name, f"{original}\nconst typed = missing{run};\n")
            firsts.append(seconds_until(start, f"'missing{run}'"))
            totals.append(seconds_until(start, f"'missing{run}'", " variants: "))
    first, total = statistics.median(firsts[1:]), statistics.median(totals[1:])
    print(f"  llama.cpp's include: first error in {first * 1000:.0f} ms, all in {total:.1f} s")


def _says(diagnostic: dict[str, str], words: tuple[str, ...]) -> bool:
    return all(word in diagnostic["message"] for word in words)


def _timed(edit: Callable[[], list[dict[str, str]]]) -> tuple[float, list[dict[str, str]]]:
    time.sleep(PAUSE_SECONDS)
    start = time.perf_counter()
    shown = edit()
    return time.perf_counter() - start, shown
