"""Running a project's own command, and collecting the files that it writes."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from wgslbuild.base.bounds import MAX_FILE_BYTES
from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.process_tree import process_tree
from wgslbuild.base.writing import write_atomically
from wgslbuild.inputs.db import records

OUT_PLACEHOLDER = "{out}"

_RECORDER = Path(__file__).parents[2] / "building/runtimes/assets/js/recorder.js"
_KEPT_LOG_BYTES = 2000
_KEPT_LOG_LINES = 12


class CommandFailed(Exception):
    def __init__(self, problem: str, log: Sequence[str] = ()) -> None:
        super().__init__(problem)
        self.log = tuple(log)
        """The last lines that it printed."""


def run_generator(command: Sequence[str], root: str, timeout: float) -> dict[str, bytes]:
    """The `.wgsl` and `.json` files that it wrote into a new folder, by their paths there."""
    with (
        tempfile.TemporaryDirectory(prefix="wgslbuild-", ignore_cleanup_errors=True) as out,
        # A pipe would stay open for as long as any process that the command left behind.
        tempfile.TemporaryFile() as log,
    ):
        program, *arguments = (word.replace(OUT_PLACEHOLDER, out) for word in command)
        # On Windows, only `which` knows that `npm` is `npm.cmd`.
        executable = program if os.path.dirname(program) else shutil.which(program) or program
        try:
            with process_tree(
                [executable, *arguments],
                cwd=root,
                env={**os.environ, "WGSLBUILD_OUT": out, "WGSLBUILD_RECORDER": str(_RECORDER)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            ) as process:
                status = process.wait(timeout)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise CommandFailed(f"cannot start '{program}': {reason}") from None
        except subprocess.TimeoutExpired:
            raise CommandFailed(f"did not finish in {timeout:g} s", _last_lines(log)) from None
        if status:
            how = f"exit status {status}" if status > 0 else f"signal {-status}"
            raise CommandFailed(f"failed with {how}", _last_lines(log))
        return _collect(Path(out))


def _last_lines(log: IO[bytes]) -> list[str]:
    log.seek(max(0, log.seek(0, os.SEEK_END) - _KEPT_LOG_BYTES))
    lines = log.read(_KEPT_LOG_BYTES).decode(errors="replace").splitlines()
    return [line for line in lines if line.strip()][-_KEPT_LOG_LINES:]


def _collect(folder: Path) -> dict[str, bytes]:
    files = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if "/." in f"/{name}":  # hidden, as in the kernels folder
            continue
        try:
            if path.suffix.lower() in (".wgsl", ".json") and path.is_file():
                if path.stat().st_size > MAX_FILE_BYTES:
                    raise OSError(0, f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB")
                files[name] = path.read_bytes()
        except OSError as error:
            raise CommandFailed(f"wrote '{name}', which cannot be read: {error.strerror}") from None
    return files


def copies_folder(root: str, cache: str, generator: str) -> str:
    """Anything in it may be deleted, and a cache that was moved may hold the user's folders too."""
    is_default = cache == os.path.join(root, records.DEFAULT_CACHE)
    return os.path.join(cache, "generated" if is_default else "wgslbuild-generated", generator)


def keep_copies(cache: str, folder: str, files: Mapping[str, bytes]) -> None:
    """Makes a folder in the cache hold these files, so that a message's line can be looked up."""
    with contextlib.suppress(OSError, InputError):  # the build needs only the stored result
        records.make_cache_folder(cache)
        top = Path(folder)
        # A cache can come with a cloned project, and a link in it could lead to the user's files.
        if not top.resolve().is_relative_to(Path(cache).resolve() / top.relative_to(cache)):
            return
        for path in list(top.rglob("*")):
            wanted = files.get(path.relative_to(top).as_posix())
            if path.is_symlink() or (path.is_file() and path.read_bytes() != wanted):
                path.unlink()
        for name, data in files.items():
            if not (top / name).exists():
                write_atomically(top / name, data)
