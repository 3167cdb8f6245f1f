"""Tools as inputs: the versions that go into the keys of the steps they affect."""

import functools
import os
from importlib.machinery import PathFinder

from wgslbuild.base.hashing import content_hash

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

PACKAGES = ("jinja2", "tomli_w", "wgpu", "wgpudawn")
"""The dependencies whose version can change a result."""


@functools.cache
def own_files(part: str = "") -> list[str]:
    """The source files of one of our own folders or modules."""
    top = os.path.join(_PACKAGE, part)
    if os.path.isfile(top):
        return [top]
    found: list[str] = []
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        found += (os.path.join(folder, name) for name in sorted(names))
    return found


@functools.cache
def code_version(*parts: str) -> str:
    """A hash of our own code, so that nobody has to remember to raise a version number."""
    sources = []
    for part in parts:
        for path in own_files(part):
            with open(path, "rb", buffering=0) as stream:
                sources.append(stream.read().replace(b"\r\n", b"\n"))
    return content_hash(b"\0".join(sources))[:16]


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
