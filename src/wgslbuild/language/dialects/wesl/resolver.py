"""From a path such as `package::a::b` to the declaration that it names."""

import posixpath
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from wgslbuild.base.diagnostics import InputError, suggest
from wgslbuild.language.dialects import INSIDE_PACKAGE, Params, Read
from wgslbuild.language.dialects.expanding import parameter_text
from wgslbuild.language.dialects.wesl.module import WeslModule, load_module
from wgslbuild.language.dialects.wesl.syntax import Imported
from wgslbuild.language.wgsl import tree

_CONSTANTS = "constants"
_ENDINGS = ("wesl", "wgsl")
# The file of a package's top module, in today's specification and in earlier ones.
_TOP_MODULES = ("package", "lib")


class ResolvedDeclaration(NamedTuple):
    module: WeslModule
    node: tree.Attributed


class HostConstant(NamedTuple):
    name: str
    value: str


Item = ResolvedDeclaration | HostConstant


class _ModulePath(NamedTuple):
    folder: str
    """Of its package."""
    segments: tuple[str, ...]

    def child(self, name: str) -> "_ModulePath":
        return self._replace(segments=(*self.segments, name))

    def files(self) -> list[str]:
        stems = ["/".join(self.segments)] if self.segments else _TOP_MODULES
        return [posixpath.join(self.folder, f"{stem}.{end}") for stem in stems for end in _ENDINGS]


class Resolver:
    def __init__(self, file: str, params: Params, read: Read, packages: Mapping[str, str]) -> None:
        self._params = params
        self._flags = {name for name, value in params.items() if value is not False}
        self._read = read
        # Folders are named from the outermost package, so that a file has one name however it is
        # reached. Otherwise its variables would be linked twice.
        self._inside = packages.get(INSIDE_PACKAGE, "")
        self._packages = {
            name: self._from_top(folder)
            for name, folder in packages.items()
            if name != INSIDE_PACKAGE
        }
        text = read(file)
        if text is None:
            raise InputError("there is no such file", file=file)
        self.root = load_module(file, text, self._flags)
        path = self._path_of(self._from_top(file))
        self._modules: dict[_ModulePath, WeslModule | None] = {path: self.root}
        self._loaded = {file: self.root}
        self._paths = {self.root: path}

    def _from_top(self, name: str) -> str:
        name = posixpath.normpath(posixpath.join(self._inside, name))
        return "" if name == "." else name

    def _for_reading(self, name: str) -> str:
        if name.startswith("../"):
            return "../" * len(PurePosixPath(self._inside).parts) + name
        return posixpath.relpath(f"/{name}", f"/{self._inside}")

    def _path_of(self, file: str) -> _ModulePath:
        """In the innermost package that contains the file."""
        folders = [folder for folder in self._packages.values() if file.startswith(f"{folder}/")]
        folder = max(folders, key=len, default="")
        stem = posixpath.splitext(file[len(folder) :].lstrip("/"))[0]
        return _ModulePath(folder, () if stem == "package" else tuple(stem.split("/")))

    def resolve(self, module: WeslModule, identifier: tree.Identifier) -> Item | None:
        """`None` for a plain name that the module neither declares nor imports."""
        first, *rest = identifier.name.split("::")
        if not rest and first in module.items:
            for imported in module.imports.get(first, ()):
                self._check_import(module, imported)
            return self._declared(module, first)
        if first not in module.imports:
            return self._find(module, (first, *rest), identifier.start) if rest else None
        imported, *others = module.imports[first]
        for other in others:
            if other.path != imported.path:
                raise module.source.error(other.start, f"'{first}' is imported twice")
        path = (*imported.path, *rest)
        # The import is at fault, unless it names a module that lacks the item.
        if rest and (
            self._is_constant(path) or self._module_at(self._locate(module, path, imported.start))
        ):
            return self._find(module, path, identifier.start)
        return self._find(module, path, imported.start)

    def check_root(self) -> None:
        """All of the root is written out, so what is unused in it is checked too."""
        for name in self.root.items:
            self._declared(self.root, name)
        for imports in self.root.imports.values():
            for imported in imports:
                self._check_import(self.root, imported)

    def _check_import(self, user: WeslModule, imported: Imported) -> None:
        """Raises unless the import names something under some flags, and its name is free."""
        path = imported.path
        # What starts a longer path may be a folder, and is checked where it is used.
        if len(path) == 1 or imported.name in user.source.path_starts:
            return
        if not self._is_constant(path):
            location = self._locate(user, path, imported.start)
            module = self._module_at(location)
            if not module or path[-1] not in module.source.all_names():
                if not self._module_at(location.child(path[-1])):
                    self._find(user, path, imported.start)
                return
            if path[-1] not in module.items:
                return
        if imported.name in user.items:
            start = user.items[imported.name][0].name.start
            message = f"'{imported.name}' is both imported and declared"
            raise user.source.error(start, message, "import it under another name: 'as'")

    def _is_constant(self, path: tuple[str, ...]) -> bool:
        return path[:-1] == (_CONSTANTS,) and _CONSTANTS not in self._packages

    def _find(self, user: WeslModule, path: tuple[str, ...], offset: int) -> Item:
        name = path[-1]
        if self._is_constant(path):
            return self._constant(user, name, offset)
        if len(path) == 1:
            raise user.source.error(offset, f"'{name}' is imported as a package, not as an item")
        location = self._locate(user, path, offset)
        module = self._module_at(location)
        if module and name in module.items:
            return self._declared(module, name)
        failure = f"cannot resolve '{'::'.join(path)}'"
        is_dropped = module and name in module.source.all_names()
        if not is_dropped and self._module_at(location.child(name)):
            hint = f"name one of its declarations, as in '{name}::NAME'"
            raise user.source.error(offset, f"{failure}: it is a module", hint)
        if module is None:
            file = location._replace(folder="").files()[0]
            where = "this package" if path[0] in ("package", "super") else f"package '{path[0]}'"
            raise user.source.error(offset, f"{failure}: there is no file '{file}' in {where}")
        message = f"{failure}: '{module.source.file}' does not declare '{name}'"
        if is_dropped:
            raise user.source.error(offset, f"{message} with these flags")
        raise user.source.error(offset, message, suggest(name, module.items))

    def _declared(self, module: WeslModule, name: str) -> ResolvedDeclaration:
        first, *others = module.items[name]
        if others:
            raise module.source.error(others[0].name.start, f"'{name}' is declared twice")
        return ResolvedDeclaration(module, first)

    def _constant(self, user: WeslModule, name: str, offset: int) -> HostConstant:
        if name not in self._params:
            hint = f"give '{name}' a value in the kernel's params, or in [wesl.constants]"
            raise user.source.error(offset, f"the constant '{name}' has no value", hint)
        value = self._params[name]
        if isinstance(value, bool):
            return HostConstant(name, "true" if value else "false")
        return HostConstant(name, parameter_text(name, value, self.root.source))

    def _locate(self, user: WeslModule, path: tuple[str, ...], offset: int) -> _ModulePath:
        """The module in which to look for the path's last segment."""
        folder, segments = self._paths[user]
        rest = path[:-1]
        if rest[0] == "package":
            return _ModulePath(folder, rest[1:])
        if rest[0] == "super":
            levels = next((n for n, segment in enumerate(rest) if segment != "super"), len(rest))
            if levels > len(segments):
                raise user.source.error(offset, "'super' leaves the package")
            return _ModulePath(folder, segments[:-levels] + rest[levels:])
        if rest[0] not in self._packages:
            hint = "name its folder in [wesl.packages]; a path in this package starts 'package::'"
            raise user.source.error(offset, f"there is no package '{rest[0]}'", hint)
        return _ModulePath(self._packages[rest[0]], rest[1:])

    def _module_at(self, path: _ModulePath) -> WeslModule | None:
        if path not in self._modules:
            self._modules[path] = None
            for file in path.files():
                name = self._for_reading(file)
                if (text := self._read(name)) is not None:
                    if name not in self._loaded:
                        module = self._loaded[name] = load_module(name, text, self._flags)
                        own = self._path_of(file)
                        self._paths[module] = path if own.folder == path.folder else own
                    self._modules[path] = self._loaded[name]
                    break
        return self._modules[path]
