"""An untrusted release, read into memory. Nothing is ever extracted to the disk."""

import io
import os
import stat
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.paths import path_fault
from wgslbuild.releases.layout import FILE_LIST
from wgslbuild.releases.packing import MAX_RELEASE_BYTES, MAX_RELEASE_FILES, too_large

GZIP_MAGIC = b"\x1f\x8b"

_GZIP_WINDOW = 16 + zlib.MAX_WBITS
_TAR_END = bytes(2 * tarfile.BLOCKSIZE)
_FETCH_AGAIN = "download it again"


@dataclass(frozen=True)
class ReleaseContents:
    path: str
    files: dict[str, bytes]
    """By their paths under the top folder."""
    archive: bytes | None = None
    top: str | None = None
    """The archive's one folder."""

    def display(self, name: str) -> str:
        return f"{self.path}/{name}"


def read_file(path: str) -> bytes:
    if not os.path.isfile(path):
        problem = "this is not a regular file" if os.path.exists(path) else "no such file or folder"
        raise InputError(problem, file=path)
    try:
        if os.path.getsize(path) > MAX_RELEASE_BYTES:
            raise too_large(path)
        with open(path, "rb") as stream:
            return stream.read()
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=path) from None


def read_release(path: str) -> ReleaseContents:
    """An archive, its top folder, or a folder that holds only that."""
    if not os.path.isdir(path):
        return read_archive(read_file(path), path)
    folder = unpacked_folder(path)
    if folder is None:
        hint = "name a release's .tar.gz, or the folder that it unpacks to"
        raise InputError(f"this is not a release: it has no {FILE_LIST}", file=path, hint=hint)
    return read_folder(folder)


def unpacked_folder(path: str) -> str | None:
    path = os.path.normpath(path)
    try:
        names = os.listdir(path)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=path) from None
    candidates = [path, *(os.path.join(path, name) for name in names if len(names) == 1)]
    return next(
        (candidate for candidate in candidates if os.path.lexists(f"{candidate}/{FILE_LIST}")), None
    )


def read_folder(path: str) -> ReleaseContents:
    files: dict[str, bytes] = {}
    waiting, size, count = [""], 0, 0
    while waiting:
        prefix = waiting.pop()
        for name, status in _list_folder(os.path.join(path, prefix)):
            size, count = size + status.st_size, count + 1
            if size > MAX_RELEASE_BYTES or count > MAX_RELEASE_FILES:
                raise too_large(path)
            is_junction = getattr(status, "st_reparse_tag", 0)
            if is_junction or not (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)):
                raise _not_a_file(prefix + name, path)
            if stat.S_ISDIR(status.st_mode):
                waiting.append(f"{prefix}{name}/")
            else:
                files[prefix + name] = read_file(os.path.join(path, prefix, name))
    return ReleaseContents(path, files)


def read_archive(archive: bytes, path: str) -> ReleaseContents:
    files: dict[str, bytes] = {}
    tops: set[str] = set()
    for name, data in _members(_decompress(archive, path), path):
        if fault := path_fault(name):
            raise InputError(f"the member {name!r} {fault}", file=path)
        top, _, inside = name.partition("/")
        tops.add(top)
        if len(tops) > 1 or (data is not None and not inside):
            raise InputError(f"the member {name!r} is outside the one top folder", file=path)
        if inside in files:
            raise InputError(f"the member {name!r} is there twice", file=path)
        if data is not None:
            files[inside] = data
    return ReleaseContents(path, files, archive, next(iter(tops), None))


def _list_folder(path: str) -> list[tuple[str, os.stat_result]]:
    try:
        with os.scandir(path) as entries:
            return [(entry.name, entry.stat(follow_symlinks=False)) for entry in entries]
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=path) from None


def _decompress(archive: bytes, path: str) -> bytes:
    if not GZIP_MAGIC.startswith(archive[:2]):
        raise InputError("this is not a release: it is no .tar.gz", file=path)
    stream = zlib.decompressobj(_GZIP_WINDOW)
    try:
        plain = stream.decompress(archive, MAX_RELEASE_BYTES + 1)
    except zlib.error:
        raise InputError("the archive is damaged", file=path, hint=_FETCH_AGAIN) from None
    if len(plain) > MAX_RELEASE_BYTES:
        raise too_large(path)
    if not stream.eof:
        raise InputError("the archive is truncated", file=path, hint=_FETCH_AGAIN)
    if stream.unused_data:
        raise InputError("the archive has more data after its end", file=path)
    return plain


def _members(plain: bytes, path: str) -> Iterator[tuple[str, bytes | None]]:
    """Each name with its bytes, or with `None` for a folder."""
    damaged = InputError("the archive is truncated or damaged", file=path, hint=_FETCH_AGAIN)
    try:
        with tarfile.open(fileobj=io.BytesIO(plain), mode="r:", encoding="utf-8") as tar:
            for count, member in enumerate(tar, 1):
                if count > MAX_RELEASE_FILES or member.size > MAX_RELEASE_BYTES:
                    raise too_large(path)
                name = member.name.removeprefix("./")
                if member.isdir() and not member.size:
                    yield from [] if name == "." else [(name, None)]
                elif member.isreg() and not member.issparse() and member.size >= 0:
                    yield name, plain[member.offset_data : member.offset_data + member.size]
                else:
                    raise _not_a_file(name, path)
            end = tar.offset
    except (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError):
        raise damaged from None
    # tarfile takes a bad header for the end, where another tar would skip it and extract more.
    if not plain.startswith(_TAR_END, end) or plain[end:].strip(b"\0"):
        raise damaged


def _not_a_file(name: str, path: str) -> InputError:
    return InputError(f"{name!r} is a link or a special file, and a release has none", file=path)
