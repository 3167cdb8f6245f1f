"""The folder that a recording goes into. An earlier capture stays until a new one has a shader."""

import contextlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wgslbuild.base.diagnostics import ConfigError, InputError
from wgslbuild.base.writing import cannot_write, write_atomically
from wgslbuild.running.capture import HEADER
from wgslbuild.running.capture.folder import FORMAT, KIND, SUBFOLDERS, Folder, log_hash

_RECORDED_FILE = re.compile(r"[0-9a-f-]{12,}(\.wgsl|\.part|(\.[a-z-]+)?\.jsonl)?")


@contextlib.contextmanager
def new_capture(path: str, shown_as: str | None) -> Iterator[str]:
    """Gives the folder to record into. What is there when the block ends, however, is kept."""
    header: dict[str, Any] = {"format": FORMAT, "kind": KIND, "as": shown_as}
    target, existed = Path(path).absolute(), os.path.exists(path)
    try:
        is_taken = existed and any(target.iterdir())
        if is_taken:
            _require_capture(path)
        folder = Path(tempfile.mkdtemp(prefix=".new-", dir=target)) if is_taken else target
        for name in SUBFOLDERS:
            (folder / name).mkdir(parents=True)
    except OSError as error:
        raise cannot_write(path, error) from None
    try:
        write_atomically(folder / HEADER, json.dumps(header).encode())
        yield str(folder)
    finally:
        if has_shaders(str(folder)):
            _finish(folder, header)
            if is_taken:
                _remove(target)
                for name in (*SUBFOLDERS, HEADER):
                    (folder / name).rename(target / name)
        else:
            _remove(folder)
        if is_taken or not existed:
            with contextlib.suppress(OSError):  # it holds the capture
                folder.rmdir()


def has_shaders(folder: str) -> bool:
    return bool(os.listdir(os.path.join(folder, "shaders")))


def _require_capture(path: str) -> None:
    try:
        Folder(path)
    except InputError:
        problem = "the folder is not empty, and holds no capture that this wgslbuild can read"
        raise ConfigError(problem, file=path, hint="name another with --to") from None
    for file in (file for name in SUBFOLDERS for file in Path(path, name).glob("[!.]*")):
        if not _RECORDED_FILE.fullmatch(file.name):
            problem = "this is no part of the capture, and a new recording would delete it"
            raise ConfigError(problem, file=str(file), hint="move it, or name another with --to")


def _finish(folder: Path, header: dict[str, Any]) -> None:
    for part in (folder / "calls").glob("*.part"):
        part.unlink()
    logs = {log.name: log_hash(log.read_bytes()) for log in sorted((folder / "calls").iterdir())}
    with contextlib.suppress(InputError):  # on a full disk, it can be read without the hashes
        write_atomically(folder / HEADER, f"{json.dumps(header | {'logs': logs})}\n".encode())


def _remove(folder: Path) -> None:
    for name in SUBFOLDERS:
        shutil.rmtree(folder / name, ignore_errors=True)
    (folder / HEADER).unlink(missing_ok=True)
