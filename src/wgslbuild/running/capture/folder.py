"""A capture on disk: `capture.json`, logs under `calls/`, and what they name by hash.

One from someone else is untrusted: only plain files directly in its own folders are opened, and
each is checked against its hash.
"""

import hashlib
import json
import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wgslbuild.base.bounds import MAX_FILE_BYTES
from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.hashing import content_hash
from wgslbuild.base.text import decode
from wgslbuild.running.capture import HEADER
from wgslbuild.running.capture.recording.hooks.writer import data_path

FORMAT = 1
KIND = "wgslbuild capture"
SUBFOLDERS = ("calls", "data", "shaders")
MAX_BYTES = 8 * 2**30
"""Of one log's data."""
MAX_LOG_BYTES = 128 * 2**20

_HASH = re.compile("[0-9a-f]{64}")
_RECORD_AGAIN = "copy the capture again, or record a new one"
_CUT = {
    "unwritable": "the disk was full or could not be written, so recording stopped early",
    "too-large": f"recording stopped at its limit of {MAX_BYTES >> 30} GiB of data "
    f"or {MAX_LOG_BYTES >> 20} MiB of calls",
}


class Folder(Mapping[str, bytes]):
    """As a mapping, it is the data of its programs. Raises `InputError` for any damage."""

    def __init__(self, path: str, shown: str | None = None) -> None:
        self.shown = shown or os.path.normpath(path).replace(os.sep, "/")
        self.path = os.path.realpath(path)
        self._sizes: dict[str, int] = {}
        self._gathered: dict[str, tuple[str, Sequence[tuple[int, int]]]] = {}
        file = self.show(HEADER)
        root = Cursor.root(JsonDocument(decode(self._read(HEADER, MAX_FILE_BYTES), file), file))
        root.format_version(FORMAT)
        root.required("kind").choice([KIND])
        self.shown_as = root.optional("as").text()
        """The name of the profile that the application was shown."""
        self._logs = {name: at.text() for name, at in root["logs"].entries().items()}
        self.is_finished = bool(root["logs"])
        """If not, the recording was killed, and a log may end in the middle of a line."""
        root.faults.raise_faults()

    def show(self, name: str) -> str:
        return f"{self.shown}/{name}"

    def damaged(self, name: str, problem: str, line: int | None = None) -> InputError:
        message = f"the capture is damaged: {problem}"
        return InputError(message, file=self.show(name), line=line, hint=_RECORD_AGAIN)

    def log_names(self) -> list[str]:
        calls = os.path.join(self.path, "calls")
        found = os.listdir(calls) if os.path.isdir(calls) else []
        names = self._logs if self.is_finished else [n for n in found if n.endswith(".jsonl")]
        for name in names:
            if name not in found:
                raise self.damaged(HEADER, f"its log '{name}' is missing")
        return [f"calls/{name}" for name in sorted(names)]

    def calls(self, log: str) -> Iterator[dict[str, Any]]:
        data = self._read(log, 2 * MAX_LOG_BYTES)
        # git may have changed the line ends.
        data = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
        if self.is_finished and log_hash(data) != self._logs[os.path.basename(log)]:
            raise self.damaged(log, "this log has been changed or cut short")
        for number, line in enumerate(data.split(b"\n")[:-1], 1):
            try:
                members = json.loads(line)
                if not isinstance(members["call"], str):
                    raise TypeError
            except (ValueError, TypeError, KeyError, RecursionError):
                raise self.damaged(log, "this line is no call", number) from None
            if "data" in members and not _HASH.fullmatch(str(members["data"])):
                raise self.damaged(log, "this line's data is no hash", number)
            yield members

    def shader_file(self, call: dict[str, Any]) -> str:
        """Its name within the capture."""
        data = self._read(name := data_path(call), MAX_FILE_BYTES)
        spellings = data, (bare := data.replace(b"\r\n", b"\n")), bare.replace(b"\n", b"\r\n")
        if all(hashlib.sha256(text).hexdigest() != call["data"] for text in spellings):
            raise self.damaged(name, "this shader has been changed")
        return name

    def size_of(self, key: str) -> int:
        """The first call for a key checks its data."""
        if key not in self._sizes:
            with self._open(name := f"data/{key}", MAX_BYTES) as stream:
                if hashlib.file_digest(stream, "sha256").hexdigest() != key:
                    raise self.damaged(name, "this data does not have its hash")
                self._sizes[key] = stream.tell()
        return self._sizes[key]

    def gather(self, key: str, spans: Sequence[tuple[int, int]]) -> str:
        """A key for the parts of some data, each an offset and a size, joined together."""
        if any(offset + size > self.size_of(key) for offset, size in spans):
            raise ValueError
        if spans == [(0, self.size_of(key))]:
            return key
        self._gathered[joined := content_hash(repr((key, spans)).encode())] = key, spans
        self._sizes[joined] = sum(size for _, size in spans)
        return joined

    def part(self, key: str, offset: int, size: int) -> bytes:
        if key in self._gathered:
            whole, spans = self._gathered[key]
            view = memoryview(self[whole])
            return b"".join(view[at : at + length] for at, length in spans)[offset : offset + size]
        with self._open(f"data/{key}", MAX_BYTES) as stream:
            stream.seek(offset)
            data: bytes = stream.read(size)
            return data

    def __getitem__(self, key: str) -> bytes:
        return self.part(key, 0, self._sizes[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._sizes)

    def __len__(self) -> int:
        return len(self._sizes)

    def _read(self, name: str, most: int) -> bytes:
        with self._open(name, most) as stream:
            data: bytes = stream.read()
            return data

    def _open(self, name: str, most: int) -> Any:
        path = os.path.join(self.path, *name.split("/"))
        try:
            status = os.lstat(path)
            if not stat.S_ISREG(status.st_mode) or os.path.realpath(path) != path:
                raise self.damaged(name, "this is a link or a device, not a plain file")
            if status.st_size > most:
                problem = f"the file has {status.st_size:,} bytes, and the limit is {most:,}"
                raise InputError(problem, file=self.show(name), hint="record a shorter run")
            return open(path, "rb")
        except OSError as error:
            raise self.damaged(name, f"cannot read it: {error.strerror}") from None


def why_cut(logs: Sequence[str]) -> list[str]:
    """A recorder that has to stop puts the cause into its log's name."""
    return [why for word, why in _CUT.items() if any(f".{word}." in log for log in logs)]


def log_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
