"""Finding packages, and their modules' text. Paths here are absolute; names are `read`'s."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.jsontext import parse_json
from wgslbuild.language.dialects import Read
from wgslbuild.language.dialects.wesl.manifest import (
    MANIFEST,
    Dependency,
    Manifest,
    parse_manifest,
)

if TYPE_CHECKING:
    from wgslbuild.language.dialects.wesl.bundles import BundledModule

_ENDINGS = ("wesl", "wgsl")
# The file of a package's top module, in today's specification and in earlier ones.
_TOP_MODULES = ("package", "lib")
_NPM_LISTS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")


class Site(NamedTuple):
    """Where on the disk a link takes place."""

    folder: str = "."
    """The one that `read` names files from."""
    project: str = "."
    """No `wesl.toml` above it applies to a file in it."""
    real_path: Callable[[str], str] = os.path.normpath


class Package(NamedTuple):
    folder: str
    """Of its modules."""
    installed: str | None = None
    """The folder with its `package.json`, if its modules may be in bundles."""


class ModulePath(NamedTuple):
    package: Package
    segments: tuple[str, ...]

    def child(self, name: str) -> "ModulePath":
        return ModulePath(self.package, (*self.segments, name))

    def files(self) -> list[str]:
        """Lists the file names to try under the package's folder, in order."""
        stems = ["/".join(self.segments)] if self.segments else _TOP_MODULES
        return [f"{stem}.{ending}" for stem in stems for ending in _ENDINGS]


class NoPackageError(Exception):
    """A package could not be found. The argument is a hint."""


class Packages:
    def __init__(self, root: str, read: Read, named: Mapping[str, str], site: Site) -> None:
        """`named` gives each configured package's folder, as `read` takes it."""
        self._read = read
        self._site = site._replace(
            folder=os.path.abspath(site.folder), project=os.path.abspath(site.project)
        )
        self._manifests: dict[str, tuple[str, Manifest]] = {}
        self._found: dict[tuple[Package, str], Package] = {}
        self.bundled: dict[str, BundledModule] = {}
        """By the name that each would have as a file."""
        folders = {name: self._path(folder) for name, folder in named.items()}
        self._by_folder = {folder: Package(folder, folder) for folder in folders.values()}
        self.named = {name: self._by_folder[folder] for name, folder in folders.items()}
        if not self._owner(path := self._path(root)):
            home, manifest = self._nearest_manifest(os.path.dirname(path))
            folder = _joined(home, manifest.root)
            if not (home and Path(path).is_relative_to(folder)):
                folder = self._site.folder
            self._by_folder[folder] = Package(folder)

    def module_path(self, name: str) -> ModulePath:
        """Returns a file's module path in the innermost package that contains it."""
        path = self._path(name)
        package = self._owner(path) or Package(self._site.folder)
        stem = _relative(os.path.splitext(path)[0], package.folder)
        return ModulePath(package, () if stem == "package" else tuple(stem.split("/")))

    def source(self, module: ModulePath) -> tuple[str, str] | None:
        """Returns a module's file name and text."""
        names = {file: self._name(module.package.folder, file) for file in module.files()}
        for name in names.values():
            if (text := self._read(name)) is not None:
                return name, text
        for bundle in self._bundles(module):
            for file, name in names.items():
                if file in bundle:
                    self.bundled[name] = bundle[file]
                    return name, bundle[file].text
        return None

    def manifest(self, package: Package) -> Manifest:
        return self._nearest_manifest(package.folder)[1]

    def is_left_out(self, package: Package, name: str) -> bool:
        """Says whether the `include` and `exclude` of a package's `wesl.toml` leave a file out."""
        home, manifest = self._nearest_manifest(package.folder)
        if not home or name in self.bundled or _joined(home, manifest.root) != package.folder:
            return False
        return not manifest.includes(_relative(self._path(name), home))

    def dependency(self, user: Package, name: str) -> Package:
        if name in self.named:
            return self.named[name]
        if (user, name) not in self._found:
            self._found[user, name] = self._dependency(user, name)
        return self._found[user, name]

    def _dependency(self, user: Package, name: str) -> Package:
        home, manifest = self._nearest_manifest(user.folder)
        listed = (manifest.dependencies or {}).get(name)
        if listed and listed.path:
            folder = self._site.real_path(_joined(home, listed.path))
            if self._nearest_manifest(folder)[0] != folder:
                raise NoPackageError(f"its path, '{listed.path}', has no {MANIFEST}")
            return self._package_at(folder, installed=None)
        if manifest.is_cargo:
            raise NoPackageError("Cargo's packages are not searched: name it in [wesl.packages]")
        if listed is None and manifest.dependencies is not None and not user.installed:
            raise NoPackageError(f"add it to the dependencies in {MANIFEST}")
        start = user.installed or user.folder
        if found := self._installed(start, (listed or Dependency(name)).package):
            return found
        # WESL's name for a package has no '@', '/' or '-'.
        own = next(filter(None, map(self._package_json, _upwards(start))), {})
        if _sanitised(str(own.get("name"))) == name:
            return user
        lists = (own.get(key) for key in _NPM_LISTS)
        for npm_name in (key for keys in lists if isinstance(keys, dict) for key in keys):
            if _sanitised(npm_name) == name and (found := self._installed(start, npm_name)):
                return found
        raise NoPackageError(
            "install it with npm, or name its folder in [wesl.packages]; "
            "a path in this package starts 'package::'"
        )

    def _installed(self, start: str, npm_name: str) -> Package | None:
        for above in _upwards(start):
            # pnpm links to each package, and keeps its dependencies beside the real folder.
            folder = self._site.real_path(_joined(above, f"node_modules/{npm_name}"))
            if self._package_json(folder):
                return self._package_at(folder, installed=folder)
        return None

    def _package_at(self, home: str, installed: str | None) -> Package:
        folder = _joined(home, self._nearest_manifest(home)[1].root)
        return self._by_folder.setdefault(folder, Package(folder, installed))

    def _bundles(self, module: ModulePath) -> Iterator[dict[str, "BundledModule"]]:
        """Yields the bundles that may hold the module, the most specific first."""
        home = module.package.installed
        if home and (package_json := self._package_json(home)):
            from wgslbuild.language.dialects.wesl.bundles import bundle_for, parse_bundle

            for length in range(len(module.segments), -1, -1):
                if file := bundle_for(package_json, module.segments[:length]):
                    name = self._name(home, file)
                    yield parse_bundle(name, self._read(name) or "")

    def _package_json(self, folder: str) -> dict[str, Any]:
        name = self._name(folder, "package.json")
        data = {} if (text := self._read(name)) is None else parse_json(text, name)
        if not isinstance(data, dict):
            raise InputError("the file must hold an object", file=name)
        return data

    def _nearest_manifest(self, start: str) -> tuple[str, Manifest]:
        """Returns the nearest manifest and its folder, which is empty if there is none."""
        if start not in self._manifests:
            self._manifests[start] = "", Manifest()
            for folder in _upwards(start):
                if os.path.basename(folder) == "node_modules":
                    break
                name = self._name(folder, MANIFEST)
                if (text := self._read(name)) is not None:
                    self._manifests[start] = folder, parse_manifest(name, text)
                if text is not None or folder == self._site.project:
                    break
        return self._manifests[start]

    def _owner(self, path: str) -> Package | None:
        return next(filter(None, map(self._by_folder.get, _upwards(os.path.dirname(path)))), None)

    def _path(self, name: str) -> str:
        return _joined(self._site.folder, name)

    def _name(self, folder: str, file: str) -> str:
        """A file has one name however it is reached, or its variables would be linked twice."""
        return _relative(_joined(folder, file), self._site.folder)


def _joined(folder: str, name: str) -> str:
    return os.path.normpath(os.path.join(folder, name))


def _relative(path: str, folder: str) -> str:
    return os.path.relpath(path, folder).replace(os.sep, "/")


def _upwards(folder: str) -> Iterator[str]:
    yield folder
    while folder != (folder := os.path.dirname(folder)):
        yield folder


def _sanitised(npm_name: str) -> str:
    return npm_name.replace("@", "").replace("-", "_").replace("/", "__")
