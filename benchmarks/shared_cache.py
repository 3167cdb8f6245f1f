"""A second clone's build with a warm shared cache on nginx, beside a build with no cache."""

import contextlib
import json
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import timing

_SERVE = Path(__file__).resolve().parent.parent / "contrib" / "cache-server" / "serve"
_START_SECONDS = 30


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


class CacheServer(NamedTuple):
    url: str
    entries: Path
    process: subprocess.Popen[bytes]


@contextlib.contextmanager
def cache_server(folder: Path, env: dict[str, str] | None = None) -> Iterator[CacheServer]:
    """The server that contrib/ ships, on a free loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = ["sh", str(_SERVE), str(folder), address]
    with subprocess.Popen(command, env=os.environ | (env or {})) as process:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not (folder / "nginx.pid").exists():  # written once it listens
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("nginx did not start")
                time.sleep(0.01)
            yield CacheServer(f"http://{address}", folder / "entries", process)
        finally:
            process.terminate()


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
