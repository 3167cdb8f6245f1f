"""Times `wgslbuild watch` from a save to its printed verdict, and weighs it over many saves.

    python benchmarks/watch_latency.py KERNELS REGISTRY [--saves N]

The clock starts before the file is opened and stops when the verdict's line has been read from the
real process, so the debounce, the compile and the writing of outputs are all in it. Each save adds
a function that no build has seen, to the next kernel in turn; every other one is by rename.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import timing

EARLY_SAVES = 100
IDLE_SECONDS = 10.0
# People do not save again while the watcher is still tidying up after the last verdict.
PAUSE_SECONDS = 0.02


@dataclass(frozen=True)
class WatchFigures:
    latencies: list[float]
    """In seconds, one a save."""
    early_rss: int
    """Bytes resident in the watcher and its engines after `EARLY_SAVES`, and after the last."""
    final_rss: int
    idle_cpu: float
    """The share of one core that they take while nothing changes."""

    @property
    def median(self) -> float:
        return statistics.median(self.latencies)

    @property
    def p95(self) -> float:
        return statistics.quantiles(self.latencies, n=20)[-1]

    def describe(self) -> str:
        saves = len(self.latencies)
        return (
            f"save to verdict, {saves} saves: median {self.median * 1000:.1f} ms, "
            f"95th percentile {self.p95 * 1000:.1f} ms, most {max(self.latencies) * 1000:.1f} ms\n"
            f"memory: {self.early_rss / 2**20:.1f} MiB after {min(EARLY_SAVES, saves)} saves, "
            f"{self.final_rss / 2**20:.1f} MiB after {saves}\n"
            f"idle: {self.idle_cpu:.2%} of a core"
        )


def measure_watch(kernels: Path, registry: Path, saves: int = 1000) -> WatchFigures:
    """`kernels` is edited, so give it a scratch copy. `saves` is at least 2."""
    with tempfile.TemporaryDirectory() as project:
        command = [timing.command(), "watch", "--engine", "dawn", "-C", project]
        command += ["--kernels", str(kernels.resolve()), "--registry", str(registry.resolve())]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as watcher:
            try:
                return _measure(watcher, Path(project), kernels, saves)
            finally:
                watcher.terminate()


def _measure(
    watcher: "subprocess.Popen[bytes]", project: Path, kernels: Path, saves: int
) -> WatchFigures:
    _verdict(watcher)
    entries = json.loads((project / "out" / "manifest.json").read_bytes())["entries"]
    names = sorted({entry["kernel"] for entry in entries.values()})
    originals = {name: (kernels / name).read_bytes() for name in names}
    latencies, early_rss = [], 0
    for save in range(saves):
        name = names[save % len(names)]
        addition = f"\nfn saved_{save}(x: u32) -> u32 {{ return x + {save}u; }}\n".encode()
        path = kernels / name
        scratch = path.with_name(f"{path.name}.tmp")
        by_rename = (save + save // len(names)) % 2
        time.sleep(PAUSE_SECONDS)
        started = time.perf_counter()
        (scratch if by_rename else path).write_bytes(originals[name] + addition)
        if by_rename:
            scratch.replace(path)
        verdict = _verdict(watcher)
        latencies.append(time.perf_counter() - started)
        emitted = (project / "out" / "wgsl" / name).read_bytes()
        if "validated" not in verdict or not emitted.endswith(addition):
            raise RuntimeError(f"the verdict is not for the save of {name}: {verdict}")
        if save < EARLY_SAVES:
            early_rss = _rss(watcher.pid)
    return WatchFigures(latencies, early_rss, _rss(watcher.pid), _idle_cpu(watcher.pid))


def _verdict(watcher: "subprocess.Popen[bytes]") -> str:
    assert watcher.stdout
    for line in watcher.stdout:
        if line.rstrip().endswith(b" ms)"):
            if b" ok " not in line:
                raise RuntimeError(f"the build failed: {line.decode()}")
            return str(line.decode())
    raise RuntimeError("the watcher ended")


def _family(pid: int) -> list[psutil.Process]:
    watcher = psutil.Process(pid)
    return [watcher, *watcher.children(recursive=True)]


def _rss(pid: int) -> int:
    return sum(each.memory_info().rss for each in _family(pid))


def _idle_cpu(pid: int) -> float:
    def used() -> float:
        return float(sum(sum(each.cpu_times()[:2]) for each in _family(pid)))

    time.sleep(1)
    before = used()
    time.sleep(IDLE_SECONDS)
    return (used() - before) / IDLE_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", type=Path, help="a folder of kernels, which is copied first")
    parser.add_argument("registry", type=Path)
    parser.add_argument("--saves", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        kernels = shutil.copytree(options.kernels, Path(scratch, "kernels"))
        print(measure_watch(kernels, options.registry, options.saves).describe())


if __name__ == "__main__":
    main()
