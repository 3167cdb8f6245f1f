"""From a path such as `package::a::b` to the declaration that it names."""

from typing import NamedTuple

from wgslbuild.base.diagnostics import InputError, TransientError
from wgslbuild.language.dialects import Params, Read
from wgslbuild.language.dialects.expanding import ExpandedOutput, parameter_text
from wgslbuild.language.dialects.wesl.graph import ModuleGraph, ResolvedDeclaration
from wgslbuild.language.dialects.wesl.module import WeslModule
from wgslbuild.language.dialects.wesl.packages import ModulePath, Packages
from wgslbuild.language.dialects.wesl.syntax import Imported
from wgslbuild.language.wgsl import tree

_CONSTANTS = "constants"
_REMOVE = "nothing uses this import: remove it"


class HostConstant(NamedTuple):
    name: str
    value: str


Item = ResolvedDeclaration | HostConstant


class Resolver(ModuleGraph):
    def __init__(
        self, file: str, params: Params, read: Read, packages: Packages, output: ExpandedOutput
    ) -> None:
        super().__init__(file, params, read, packages)
        self._params = params
        self._step = output.step
        self._resolved: dict[tuple[WeslModule, str], Item | None] = {}
        self._re_exported: dict[tuple[WeslModule, str], Item] = {}
        self._wildcard_names: dict[WeslModule, dict[str, list[WeslModule]]] = {}

    def resolve(self, module: WeslModule, identifier: tree.Identifier) -> Item | None:
        """Resolves a name, or returns `None` for a plain one that the module does not have."""
        key = module, identifier.name
        if key not in self._resolved:
            self._resolved[key] = self._resolve(module, identifier)
        return self._resolved[key]

    def _resolve(self, module: WeslModule, identifier: tree.Identifier) -> Item | None:
        first, *rest = identifier.name.split("::")
        if not rest and first in module.items:
            self._check_name_is_free(module, first)
            return self._declared(module, first)
        if first not in module.imports:
            if rest:
                return self._find(module, (first, *rest), identifier.start)
            return self._from_wildcards(module, identifier) if module.wildcards else None
        imported = self._only_import(module, first)
        path = (*imported.path, *rest)
        # The import is at fault, unless it names a module that lacks the item.
        if rest and (
            self._is_constant(path) or self._module_at(self._locate(module, path, imported.start))
        ):
            return self._find(module, path, identifier.start)
        return self._find(module, path, imported.start)

    def _only_import(self, module: WeslModule, name: str) -> Imported:
        imported, *others = module.imports[name]
        for other in others:
            if other.path != imported.path and self._target(module, other) != self._target(
                module, imported
            ):
                raise module.source.error(other.start, f"'{name}' is imported twice")
        return imported

    def _target(self, user: WeslModule, imported: Imported) -> Item | tuple[str, ...]:
        """The item that an import names, or else its path. Re-exports give one item many paths."""
        try:
            return self._find(user, imported.path, imported.start)
        except TransientError:
            raise
        except InputError:
            return imported.path

    def check_root(self) -> None:
        """All of the root is written out, so what is unused in it is checked too."""
        root = self.root
        for name in root.items:
            self._declared(root, name)
            self._check_name_is_free(root, name)
        for name, imports in root.imports.items():
            # What starts a longer path may be a folder, and is checked where it is used.
            if (root, name) not in self._resolved and name not in root.source.path_starts:
                for imported in imports:
                    self._check_unused(imported)
                if other := next((i for i in imports if i.path != imports[0].path), None):
                    self.warn(root, other.start, f"'{name}' is imported twice", _REMOVE)

    def _check_unused(self, imported: Imported) -> None:
        """Warns unless the import names something under some flags."""
        root, path = self.root, imported.path
        self._step(root.source, imported.start)
        if len(path) == 1 or self._is_constant(path):
            return
        try:
            location = self._locate(root, path, imported.start)
            module = self._module_at(location)
            if module and path[-1] in module.source.all_names:
                return
            if self._module_at(location.child(path[-1])):
                return
            message = self._why_absent(path, location)
        except TransientError:
            raise
        except InputError as error:
            message = error.diagnostics[0].message
        self.warn(root, imported.start, message, _REMOVE)

    def _check_name_is_free(self, user: WeslModule, name: str) -> None:
        """A declaration may share its name with an imported module, but not with an item."""
        for imported in user.imports.get(name, ()):
            path = imported.path
            if name not in user.source.path_starts and (
                self._is_constant(path) or self._target(user, imported) != path
            ):
                message = f"'{name}' is both imported and declared"
                start = user.items[name][0].name.start
                raise user.source.error(start, message, "import it under another name: 'as'")

    def _is_constant(self, path: tuple[str, ...]) -> bool:
        return path[:-1] == (_CONSTANTS,) and _CONSTANTS not in self._packages.named

    def _find(self, user: WeslModule, path: tuple[str, ...], offset: int) -> Item:
        found = self._find_in_module(user, path, offset)
        return self.re_export(found, path[-1]) if isinstance(found, WeslModule) else found

    def _find_in_module(
        self, user: WeslModule, path: tuple[str, ...], offset: int
    ) -> Item | WeslModule:
        """The item, or else the module that re-exports it."""
        name = path[-1]
        self._step(user.source, offset)
        if self._is_constant(path):
            return self._constant(user, name, offset)
        if len(path) == 1:
            raise user.source.error(offset, f"'{name}' is imported as a package, not as an item")
        location = self._locate(user, path, offset)
        module = self._module_at(location)
        if module and name in module.items:
            item = self._declared(module, name)
            self._check_visible(user, item, name, offset)
            return item
        if module and name in module.re_exports:
            return module
        hint = None
        if not (module and name in module.source.all_names):
            if self._module_at(location.child(name)):
                hint = f"name one of its declarations, as in '{name}::NAME'"
                message = f"cannot resolve '{'::'.join(path)}': it is a module"
                raise user.source.error(offset, message, hint)
            if module and name in module.imports:
                hint = "it only imports it: write 'public import' there"
            elif module:
                hint = module.suggester.hint(name)
        raise user.source.error(offset, self._why_absent(path, location), hint)

    def _why_absent(self, path: tuple[str, ...], location: ModulePath) -> str:
        failure = f"cannot resolve '{'::'.join(path)}'"
        if not (module := self._module_at(location)):
            where = "this package" if path[0] in ("package", "super") else f"package '{path[0]}'"
            return f"{failure}: there is no file '{location.files()[0]}' in {where}"
        when = " with these flags" if path[-1] in module.source.all_names else ""
        return f"{failure}: '{module.source.file}' does not declare '{path[-1]}'{when}"

    def re_export(self, module: WeslModule, name: str) -> Item:
        """What the module's `public import` of this name leads to, through any others."""
        chain: dict[tuple[WeslModule, str], None] = {}
        while not (item := self._re_exported.get((module, name))):
            imported = module.re_exports[name]
            if (module, name) in chain:
                raise module.source.error(
                    imported.start, f"the re-exports of '{name}' form a cycle"
                )
            chain[module, name] = None
            found = self._find_in_module(module, imported.path, imported.start)
            if isinstance(found, WeslModule):
                module, name = found, imported.path[-1]
                continue
            if (
                isinstance(found, ResolvedDeclaration)
                and self.visibility(module, found) != "public"
            ):
                message = f"'{imported.path[-1]}' is not public, so it cannot be re-exported"
                hint = f"declare it 'public' in '{found.module.source.file}'"
                raise module.source.error(imported.start, message, hint)
            self._re_exported[module, name] = found
        self._re_exported.update(dict.fromkeys(chain, item))
        return item

    def _from_wildcards(self, user: WeslModule, identifier: tree.Identifier) -> Item | None:
        name = identifier.name
        items = {self._export(m, name): m for m in self.wildcard_names(user).get(name, ())}
        if len(items) > 1:
            one, other, *_ = (module.source.file for module in items.values())
            message = f"'{name}' is ambiguous: both '{one}' and '{other}' have it"
            raise user.source.error(identifier.start, message, "import one of them by its name")
        return next(iter(items), None)

    def _export(self, module: WeslModule, name: str) -> Item:
        return (
            self._declared(module, name) if name in module.items else self.re_export(module, name)
        )

    def wildcard_names(self, user: WeslModule) -> dict[str, list[WeslModule]]:
        """Finds the module's names that its wildcard imports have too, and where."""
        if user not in self._wildcard_names:
            names = self._wildcard_names[user] = {}
            modules = dict.fromkeys(self._wildcard(user, each) for each in user.wildcards)
            for module in filter(None, modules):
                for name in sorted(user.bare_names & module.exported):
                    if name not in module.items or self._is_visible(
                        user, ResolvedDeclaration(module, module.items[name][0])
                    ):
                        names.setdefault(name, []).append(module)
            self._check_shadowing(user, names)
        return self._wildcard_names[user]

    def _wildcard(self, user: WeslModule, imported: Imported) -> WeslModule | None:
        self._step(user.source, imported.start)
        location = self._locate(user, imported.path, imported.start)
        if not (module := self._module_at(location)):
            self.warn(user, imported.start, self._why_absent(imported.path, location))
        elif not self._shares_package(user, module):
            if not module.is_wildcardable:
                message = f"'{module.source.file}' is in another package, and not @!wildcardable"
                self.report("unsupported_wildcard", user, imported.node, imported.start, message)
            if not self._shares_package(user, self.root):
                message = "a library has a wildcard import from another package"
                self.report("cross_package_wildcard", user, imported.node, imported.start, message)
        return None if module is user else module

    def _check_shadowing(self, user: WeslModule, names: dict[str, list[WeslModule]]) -> None:
        for name, modules in names.items():
            message = f"'{name}' hides the one that a wildcard imports"
            for node in user.items.get(name, ()):
                self.report("wildcard_shadow", user, node, node.name.start, message)
            for imported in user.imports.get(name, ()):
                # A module's name hides no item, and to import the same item again hides nothing.
                target = self._target(user, imported)
                if target != imported.path and any(
                    self._export(m, name) != target for m in modules
                ):
                    self.report("wildcard_shadow", user, imported.node, imported.start, message)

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
