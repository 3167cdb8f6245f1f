"""Which declaration each identifier means: https://www.w3.org/TR/WGSL/#declaration-and-scope"""

from collections.abc import Container, Iterable

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.tree import Identifier, Named, Node, Tree

# WESL's conditions name features, which are in no scope.
CONDITIONS = ("if", "elif")
_LEAVES = frozenset((tree.Name, tree.Literal))
_SCOPES = (tree.Block, tree.For)


class Names:
    """Resolves a tree. Nodes in `dropped`, and all below them, are taken not to be there.

    A block in `inlined` is no scope of its own: its statements count as its parent's.
    """

    def __init__(
        self, module: Tree, dropped: Container[Node] = (), inlined: Container[Node] = ()
    ) -> None:
        declarations = [node for node in module.declarations if node not in dropped]
        self.module_scope: dict[str, Named] = {}
        """If a name is declared twice, the first counts."""
        self.targets: dict[Identifier, Named] = {}
        """In source order."""
        self.free: list[Identifier] = []
        """Those that the file does not declare: WGSL's own names, imported ones and mistakes."""
        self.uses: dict[Node, dict[Named, None]] = {}
        """For each module-scope declaration, the others that it mentions, in order."""
        self._dropped = dropped
        self._inlined = inlined
        self._locals: dict[str, list[Named]] = {}
        for node in declarations:
            if isinstance(node, Named) and node.name.text:
                self.module_scope.setdefault(node.name.text, node)
        for node in declarations:
            self._used = self.uses[node] = {}
            if isinstance(node, tree.Function):
                self._visit(node.children()[:-1])
                parameters = [field for field in node.parameters if field not in dropped]
                self._scope(node.body.children(), parameters)
            else:
                self._visit(node.children())

    def _scope(self, nodes: Iterable[Node], parameters: Iterable[Named] = ()) -> None:
        declared = [self._declare(parameter) for parameter in parameters]
        for node in self._flattened(nodes) if self._inlined else nodes:
            self._visit((node,))
            # A local comes into scope after its declaration: `let a = a;` reads the outer one.
            if isinstance(node, tree.Variable) and node not in self._dropped:
                declared.append(self._declare(node))
        for shadowing in declared:
            shadowing.pop()

    def _flattened(self, nodes: Iterable[Node]) -> Iterable[Node]:
        for node in nodes:
            yield from self._flattened(node.children()) if node in self._inlined else (node,)

    def _declare(self, local: Named) -> list[Named]:
        shadowing = self._locals.setdefault(local.name.text, [])
        shadowing.append(local)
        return shadowing

    def _visit(self, nodes: Iterable[Node]) -> None:
        waiting = list(nodes)[::-1]
        while waiting:
            node = waiting.pop()
            if isinstance(node, Identifier):
                if shadowing := self._locals.get(node.name):
                    self.targets[node] = shadowing[-1]
                elif target := self.module_scope.get(node.name):
                    self.targets[node] = target
                    self._used[target] = None
                else:
                    self.free.append(node)
                if not node.template:
                    continue
            elif type(node) is tree.Binary:
                waiting += node.right, node.left
                continue
            elif type(node) in _LEAVES or node in self._dropped:
                continue
            elif isinstance(node, _SCOPES):
                self._scope(node.children())
                continue
            elif isinstance(node, tree.Attribute) and node.name in CONDITIONS:
                continue
            waiting += node.children()[::-1]

    def visible_at(self, module: Tree, offset: int) -> dict[str, Named]:
        """The file's declarations that are in scope at an offset."""
        visible = dict(self.module_scope)
        for node in _enclosing(module, offset):
            declared: Iterable[Node] = ()
            if isinstance(node, tree.Function) and offset > node.body.start:
                declared = node.parameters
            elif isinstance(node, tree.Block | tree.For):
                declared = node.children()
            for local in declared:
                if isinstance(local, Named) and local.name.text and local.end <= offset:
                    visible[local.name.text] = local
        return visible


def _enclosing(node: Node, offset: int) -> Iterable[Node]:
    while inner := [child for child in node.children() if child.start < offset <= child.end]:
        node = inner[0]
        yield node
