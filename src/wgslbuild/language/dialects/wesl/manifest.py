"""A package's `wesl.toml`."""

import functools
import ntpath
import posixpath
from collections.abc import Callable
from typing import NamedTuple

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.paths import clean_glob, glob_matcher
from wgslbuild.base.tomltext import TomlDocument

MANIFEST = "wesl.toml"
DEFAULT_ROOT = "shaders"


class Dependency(NamedTuple):
    package: str
    """Its name in the package manager."""
    path: str | None = None


class Manifest(NamedTuple):
    """A `wesl.toml`, whose paths are relative to its folder."""

    root: str = DEFAULT_ROOT
    has_visibility: bool = False
    """Whether its edition keeps unmarked declarations from other packages."""
    dependencies: dict[str, Dependency] | None = None
    """`None` if they are whatever the package manager has installed."""
    is_cargo: bool = False
    includes: Callable[[str], bool] = lambda _: True


@functools.lru_cache(maxsize=64)
def parse_manifest(file: str, text: str) -> Manifest:
    """Unknown keys and values are left to the tools that know them."""
    root = Cursor.root(TomlDocument(text, file, InputError))
    listed = root["dependencies"]
    dependencies = None
    if listed and listed.value not in ("auto", ["auto"]):
        dependencies = {
            name: Dependency(entry["package"].name() or name, _relative(entry["path"]))
            if isinstance(entry.value, dict)
            else Dependency(name)
            for name, entry in listed.entries().items()
        }
    included, excluded = _matcher(root["include"], "**"), _matcher(root["exclude"])
    manifest = Manifest(
        _relative(root["root"]) or DEFAULT_ROOT,
        not (root["edition"].text() or "unstable").startswith("unstable"),
        dependencies,
        root["package-manager"].value == "cargo",
        lambda path: included(path) and not excluded(path),
    )
    root.faults.raise_faults()
    return manifest


def _relative(at: Cursor) -> str | None:
    if (path := at.text()) is None:
        return None
    path = posixpath.normpath(path.replace("\\", "/"))
    at.check(not (path.startswith("/") or ntpath.isabs(path)), "a relative path")
    return path


def _matcher(at: Cursor, *default: str) -> Callable[[str], bool]:
    """A pattern that names a folder stands for all that is in it."""
    patterns = [clean_glob(pattern) for pattern in (at.texts() if at else default)]
    folders = ["**" if pattern in ("", ".") else f"{pattern}/**" for pattern in patterns]
    return glob_matcher([*patterns, *folders])
