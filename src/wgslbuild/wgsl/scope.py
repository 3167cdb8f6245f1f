"""The typer as reflection uses it: on module scope alone, and only on what it is asked about."""

from collections.abc import Iterable, Mapping

from wgslbuild.wgsl.module import Module
from wgslbuild.wgsl.tree import Identifier, Named, Node, walk
from wgslbuild.wgsl.typer import Typer


class Scope(Typer):
    def __init__(self, module: Module, constants: Mapping[str, bool | int | float]) -> None:
        super().__init__(constants)
        self.module = module

    def _target(self, identifier: Identifier) -> Named | None:
        return self.module.nodes.get(identifier.name)

    def _dependencies(self, declaration: Named) -> Iterable[Named]:
        nodes = self.module.nodes
        names = self.module.declarations[declaration.name.text].names
        return [nodes[name] for name in sorted(names) if name in nodes]

    def _report(self, node: Node, message: str, fatal: bool = False) -> None:
        """What has no type is only unknown to reflection, and Dawn will say what is wrong."""
        if fatal:
            owners = (named for named in self.module.nodes.values() if node in walk(named))
            raise self.module.error(next(owners), message)
