"""Writes one log of a capture. Recorded programs run this too, so it imports none of ours."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from typing import Any


def data_path(call: dict[str, Any]) -> str:
    digest = call["data"]
    is_shader = call["call"] == "createShaderModule"
    return f"shaders/{digest[:12]}.wgsl" if is_shader else f"data/{digest}"


class Log:
    """After a full disk or a limit it ignores further calls, and its file's name says why."""

    def __init__(self, folder: str, max_bytes: int, max_log_bytes: int) -> None:
        self._folder = folder
        self._room = {"data": max_bytes, "log": max_log_bytes}
        self._stem = os.path.join(folder, "calls", f"{time.time_ns()}-{os.getpid()}")
        # Unbuffered, so that a program that crashes loses nothing.
        self._file = open(f"{self._stem}.jsonl", "ab", buffering=0)  # noqa: SIM115

    @property
    def is_cut(self) -> bool:
        return self._file.closed

    def write(self, call: dict[str, Any], data: bytes | memoryview | None = None) -> None:
        if self.is_cut:
            return
        try:
            if data is not None:
                call["data"] = hashlib.sha256(data).hexdigest()
                self._store(os.path.join(self._folder, data_path(call)), data)
            line = f"{json.dumps(call, separators=(',', ':'))}\n".encode()
            self._spend("log", len(line))
            if self._file.write(line) != len(line):
                raise OSError
        except (OSError, OverflowError) as error:
            self.close()
            why = "unwritable" if isinstance(error, OSError) else "too-large"
            with contextlib.suppress(OSError):
                os.remove(f"{self._stem}.part")
            with contextlib.suppress(OSError):
                os.rename(f"{self._stem}.jsonl", f"{self._stem}.{why}.jsonl")

    def close(self) -> None:
        self._file.close()

    def _store(self, path: str, data: bytes | memoryview) -> None:
        if not os.path.exists(path):
            self._spend("data", len(data))
            with open(f"{self._stem}.part", "wb") as stream:
                stream.write(data)
            os.replace(f"{self._stem}.part", path)

    def _spend(self, kind: str, size: int) -> None:
        self._room[kind] -= size
        if self._room[kind] < 0:
            raise OverflowError
