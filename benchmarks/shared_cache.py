"""A second clone's build with a warm shared cache on nginx, beside a build with no cache."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import timing
from cache_server import cache_server


class SharedCacheSeconds(NamedTuple):
    uncached: float
    warm: float


def time_shared_cache(
    kernels: Path, registry: Path, repeats: int = 3, baselines: int = 3
) -> SharedCacheSeconds:
    """The median seconds of whole `--engine all` processes, each in a new, empty project."""
    sources = ["--kernels", str(kernels.resolve()), "--registry", str(registry.resolve())]
    with tempfile.TemporaryDirectory() as scratch, cache_server(Path(scratch, "server")) as server:
        shared = [*sources, "--remote-cache", server.url]
        uncached = [_build(scratch, shared, validates=True)]
        uncached += (_build(scratch, sources, validates=True) for _ in range(baselines))
        warm = [_build(scratch, shared, validates=False) for _ in range(repeats)]
    return SharedCacheSeconds(statistics.median(uncached[1:] or uncached), statistics.median(warm))


def _build(scratch: str, arguments: list[str], validates: bool) -> float:
    clone = tempfile.mkdtemp(dir=scratch)
    command = [timing.command(), "-C", clone, "--engine", "all", "--json"]
    began = time.perf_counter()
    done = subprocess.run([*command, *arguments], stdout=subprocess.PIPE)
    seconds = time.perf_counter() - began
    counts = json.loads(done.stdout)["counts"]
    expected = counts["entries"] if validates else 0
    if done.returncode or counts["validated"] != expected:
        raise RuntimeError(
            f"exit status {done.returncode}, {counts}; expected {expected} validated"
        )
    return seconds
