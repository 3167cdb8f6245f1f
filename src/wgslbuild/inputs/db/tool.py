"""The tool itself as an input: hashes of our own code, and the versions of what it runs on."""

import functools
import os
import sys
from importlib.machinery import PathFinder
from typing import NamedTuple

from wgslbuild.base.hashing import content_hash
from wgslbuild.inputs.db.disk import Disk, Signature

SOURCE_FOLDER = os.path.abspath(os.path.join(__file__, "..", "..", ".."))

# The dependencies whose version can change a result.
_PACKAGES = ("jinja2", "tomli_w", "wgpu", "wgpudawn")
# A build uses none of these, and a no-op has to look at every file that it could have used.
_NOT_IN_BUILDS = ("editing", "releases", "running", "__pycache__")


class Install(NamedTuple):
    hash: str
    signatures: dict[str, Signature]
    """By path. While none of them changes, neither does the hash."""


def tool_hash() -> str:
    """Hashes the build's code for each local result's key, in place of a version number."""
    return this_install().hash


_install: Install | None = None


def this_install() -> Install:
    """It is found once, because the process goes on running the code that it has loaded."""
    global _install
    _install = _install or _read_install()
    return _install


def reuse_install(install: Install) -> None:
    """Saves reading all our files. The caller has checked that the signatures still match."""
    global _install
    _install = _install or install


def _read_install() -> Install:
    # Installing or upgrading a package changes the folder that it is in.
    paths = [sys.executable, *filter(None, map(package_home, _PACKAGES))]
    parts = [name for name in sorted(os.listdir(SOURCE_FOLDER)) if name not in _NOT_IN_BUILDS]
    paths += (path for part in parts for path in _source_files(part))
    signatures = {path: Disk().stat(path) for path in paths}
    versions = [sys.version_info[:2], code_hash(*parts), *map(package_version, _PACKAGES)]
    return Install(content_hash(repr(versions).encode())[:16], signatures)


@functools.cache
def code_hash(*parts: str) -> str:
    """Hashes some of our folders and files. The result is the same on every system."""
    sources = (Disk().read(path) for part in parts for path in _source_files(part))
    texts = (data.replace(b"\r\n", b"\n") if b"\r" in data else data for data in sources)
    return content_hash(b"\0".join(texts))[:16]


@functools.cache
def _source_files(part: str) -> list[str]:
    top = os.path.join(SOURCE_FOLDER, part)
    if os.path.isfile(top):
        return [top]
    paths: list[str] = []
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        paths += (os.path.join(folder, name) for name in sorted(names))
    return paths


@functools.cache
def package_home(name: str) -> str | None:
    """The folder that a package is installed in, found without importing it."""
    spec = PathFinder.find_spec(name)
    return os.path.dirname(os.path.dirname(spec.origin)) if spec and spec.origin else None


@functools.cache
def package_version(name: str) -> str | None:
    home = package_home(name)
    if home is None:
        return None
    # importlib.metadata takes as long to import as a no-op build takes in all.
    prefix, suffix = f"{name}-", ".dist-info"
    for entry in os.listdir(home):
        if entry.lower().startswith(prefix) and entry.endswith(suffix):
            return entry[len(prefix) : -len(suffix)]
    from importlib import metadata

    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "unknown"
