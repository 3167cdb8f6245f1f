"""A .tar.gz whose bytes depend only on the files and the time that it is given."""

import gzip
import io
import tarfile
from collections.abc import Mapping

from wgslbuild.base.diagnostics import InputError

MAX_RELEASE_BYTES = 256 * 2**20
"""Of the archive, and of what it unpacks to."""
MAX_RELEASE_FILES = 200_000


def pack(top: str, files: Mapping[str, bytes], seconds: int) -> bytes:
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w", format=tarfile.PAX_FORMAT, encoding="utf-8") as tar:
        for name in sorted(files):
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size, member.mtime, member.mode = len(files[name]), seconds, 0o644
            tar.addfile(member, io.BytesIO(files[name]))
    if plain.tell() > MAX_RELEASE_BYTES or len(files) > MAX_RELEASE_FILES:
        raise too_large(None)
    packed = io.BytesIO()
    # Unlike gzip.compress, this writes the same header on every system and Python.
    with gzip.GzipFile("", "wb", compresslevel=9, fileobj=packed, mtime=0) as stream:
        stream.write(plain.getvalue())
    return packed.getvalue()


def too_large(file: str | None) -> InputError:
    limits = f"{MAX_RELEASE_BYTES >> 20} MiB unpacked, or {MAX_RELEASE_FILES:,} files"
    return InputError(f"the release is over the limit of {limits}", file=file)
