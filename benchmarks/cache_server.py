"""The cache server that contrib/ ships, for the benchmark and the tests."""

import contextlib
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_SERVE = Path(__file__).resolve().parent.parent / "contrib" / "cache-server" / "serve"
_START_SECONDS = 30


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
