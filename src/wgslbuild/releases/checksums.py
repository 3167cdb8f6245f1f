"""Lists of sha256 hashes, in the format that `sha256sum --check` reads."""

import hashlib
import re
from collections.abc import Mapping

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.text import decode

_LINE = re.compile(r"([0-9a-fA-F]{64}) [ *](?:\./)?(.+)")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def hash_all(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: sha256(data) for name, data in files.items()}


def format_sums(hashes: Mapping[str, str]) -> bytes:
    return "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes)).encode()


def parse_sums(data: bytes, file: str) -> dict[str, str]:
    hashes: dict[str, str] = {}
    for number, line in enumerate(decode(data, file).split("\n"), 1):
        if not line.strip():
            continue
        match = _LINE.fullmatch(line)
        if not match:
            problem = "expected a sha256, two spaces and a file's name"
        elif hashes.setdefault(match[2], match[1].lower()) != match[1].lower():
            problem = f"'{match[2]}' is listed with two hashes"
        else:
            continue
        raise InputError(problem, code="digest", file=file, line=number)
    return hashes
