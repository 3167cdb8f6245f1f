"""The modules that a link reaches, their packages, and what each may see of another."""

from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.language.dialects import Params, Read
from wgslbuild.language.dialects.wesl.module import WeslModule, load_module
from wgslbuild.language.dialects.wesl.packages import ModulePath, NoPackageError, Package, Packages
from wgslbuild.language.dialects.wesl.syntax import RULES
from wgslbuild.language.wgsl import tree


class ResolvedDeclaration(NamedTuple):
    module: WeslModule
    node: tree.Attributed


class ModuleGraph:
    def __init__(self, file: str, params: Params, read: Read, packages: Packages) -> None:
        self._flags = {name for name, value in params.items() if value is not False}
        self._packages = packages
        text = read(file)
        if text is None:
            raise InputError("there is no such file", file=file)
        self.root = load_module(file, text, self._flags)
        self.warnings: dict[Diagnostic, None] = {}
        path = packages.module_path(file)
        self._modules: dict[ModulePath, WeslModule | None] = {path: self.root}
        self._loaded = {file: self.root}
        self._paths = {self.root: path}

    def warn(self, module: WeslModule, offset: int, message: str, hint: str | None = None) -> None:
        self.warnings[module.source.warning(offset, message, hint)] = None

    def report(
        self, rule: str, module: WeslModule, node: tree.Attributed, offset: int, message: str
    ) -> None:
        """One of the diagnostics whose severity the source can set."""
        severity = module.severity(rule, node) or RULES[rule]
        hint = f"if this is intended, write @diagnostic(off, {rule}) before it"
        if severity == "error":
            raise module.source.error(offset, message, hint)
        if severity == "warning":
            self.warn(module, offset, message, hint)

    def visibility(self, user: WeslModule, item: ResolvedDeclaration) -> str:
        """Returns `public`, `package` or `private`.

        Another package's module that marks nothing is from before WESL had visibility, and so all
        of it is public.
        """
        if keyword := item.module.source.visibility.get(item.node):
            return keyword.text
        is_old = not item.module.source.visibility and not self._shares_package(user, item.module)
        return "public" if is_old else "package"

    def _is_visible(self, user: WeslModule, item: ResolvedDeclaration) -> bool:
        level = self.visibility(user, item)
        if level == "private":
            return user is item.module
        return level == "public" or self._shares_package(user, item.module)

    def _check_visible(
        self, user: WeslModule, item: ResolvedDeclaration, name: str, offset: int
    ) -> None:
        source = item.module.source
        hint = f"declare it 'public' in '{source.file}'"
        if not self._is_visible(user, item):
            where = "module" if item.node in source.visibility else "package"
            raise user.source.error(offset, f"'{name}' is private to its {where}", hint)
        is_unmarked = not (source.visibility or self._shares_package(user, item.module))
        if is_unmarked and self._packages.manifest(self._package(item.module)).has_visibility:
            self.warn(user, offset, f"'{name}' is private to its package", hint)

    def _package(self, module: WeslModule) -> Package:
        return self._paths[module].package

    def _shares_package(self, one: WeslModule, other: WeslModule) -> bool:
        return self._package(one) == self._package(other)

    def _locate(self, user: WeslModule, path: tuple[str, ...], offset: int) -> ModulePath:
        """The module in which to look for the path's last segment."""
        package, segments = self._paths[user]
        rest = path[:-1]
        if rest[0] == "package":
            return ModulePath(package, rest[1:])
        if rest[0] == "super":
            levels = next((n for n, segment in enumerate(rest) if segment != "super"), len(rest))
            if levels > len(segments):
                raise user.source.error(offset, "'super' leaves the package")
            return ModulePath(package, segments[:-levels] + rest[levels:])
        try:
            return ModulePath(self._packages.dependency(package, rest[0]), rest[1:])
        except NoPackageError as hint:
            raise user.source.error(offset, f"there is no package '{rest[0]}'", str(hint)) from None

    def _module_at(self, path: ModulePath) -> WeslModule | None:
        if path not in self._modules:
            source = self._packages.source(path)
            self._modules[path] = source and self._load(path, *source)
        return self._modules[path]

    def _load(self, path: ModulePath, name: str, text: str) -> WeslModule:
        if name not in self._loaded:
            module = self._loaded[name] = load_module(name, text, self._flags)
            own = self._packages.module_path(name)
            self._paths[module] = path if own.package == path.package else own
            if self._packages.is_left_out(own.package, name):
                hint = "change its 'include' or 'exclude': other linkers will not find the file"
                self.warn(module, 0, "wesl.toml leaves this file out, but it is imported", hint)
        return self._loaded[name]
