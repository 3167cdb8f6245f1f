"""The typer for reflection. It covers only module scope, and types declarations on demand."""

import functools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from wgslbuild.language.wgsl.declarations import ModuleDeclaration
from wgslbuild.language.wgsl.layout import Type
from wgslbuild.language.wgsl.module import Module
from wgslbuild.language.wgsl.tree import Expression, Function, Identifier, Named, Node, walk
from wgslbuild.language.wgsl.typed import UNTYPED, Typed
from wgslbuild.language.wgsl.typer import Typer

if TYPE_CHECKING:
    from wgslbuild.language.wgsl.program import Program


# A template's variants often differ only in other functions.
@functools.lru_cache(maxsize=4)
def _analyse(code: str) -> "Program":
    from wgslbuild.language.wgsl.program import analyse

    return analyse(code)


class Scope(Typer):
    def __init__(self, module: Module, constants: Mapping[str, bool | int | float]) -> None:
        super().__init__(constants)
        self.module = module
        self._analysed_characters = 0

    def declared(self, declaration: Named) -> Typed:
        if typed := self._declared.get(declaration):
            return typed
        shared = self.shared(declaration)
        if shared and shared.alone:
            self._declared[declaration] = shared.alone
            return shared.alone
        return super().declared(declaration)

    def type_of(self, expression: Expression) -> Type:
        """Resolves a type written in a function, without seeing that function's constants."""
        return self._type(expression)

    @functools.cached_property
    def program(self) -> "Program":
        """The whole module with its bodies typed. It is slow, so try a scan first."""
        return _analyse(self.module.code)

    def program_of(self, function: str) -> "tuple[Program, int]":
        """A program with this function typed, and what to add to its offsets in that function."""
        # Functions may share a large context, and then the whole module is less work.
        if self._analysed_characters > len(self.module.code):
            return self.program, 0
        own, start = self.module.source(function)
        code = "\n".join([own, *self.module.context_of(function)])
        self._analysed_characters += len(code)
        return _analyse(code), start

    def shared(self, node: Named) -> ModuleDeclaration | None:
        """Where to cache facts about a declaration, if they also hold in other modules."""
        declaration = self.module.declarations[node.name.text]
        alone = not self._constants and declaration.names.isdisjoint(self.module.names)
        return declaration if alone else None

    def _declare(self, node: Named) -> Typed:
        if isinstance(node, Function):
            return UNTYPED  # no valid expression at module scope calls one
        if shared := self.shared(node):
            shared.alone = shared.alone or super()._declare(node)
            return shared.alone
        return super()._declare(node)

    def _target(self, identifier: Identifier) -> Named | None:
        return self.module.nodes.get(identifier.name)

    def _dependencies(self, declaration: Named) -> Iterable[Named]:
        nodes = self.module.nodes
        names = self.module.declarations[declaration.name.text].names
        return [nodes[name] for name in sorted(names & self.module.names)]

    def _report(self, node: Node, message: str, fatal: bool = False) -> None:
        """Only fatal problems are raised. The rest are unknown to reflection, and left to Dawn."""
        if fatal:
            owners = (named for named in self.module.nodes.values() if node in walk(named))
            if owner := next(owners, None):
                raise self.module.error(owner, message)
