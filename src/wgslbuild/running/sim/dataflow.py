"""Where a module's values may come from, with no regard to order or to conditions."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.program import Program
from wgslbuild.language.wgsl.tree import Expression, Node

_COMPARISONS = frozenset(("==", "!=", "<", "<=", ">", ">=", "&&", "||"))
_LOOPS = (tree.For, tree.While, tree.Loop)


class Dataflow:
    """Its nodes are expressions, compound assignments, variables, parameters and functions."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._given: defaultdict[Node, list[Node]] = defaultdict(list)
        """What is assigned to each variable, passed as each parameter, or returned."""
        self._loops: list[Node] = []
        self._sources: dict[Node, list[Node]] = {}
        self._known = {n for n, typed in program.expressions.items() if typed.phase != "runtime"}
        for function in program.tree.declarations:
            if isinstance(function, tree.Function):
                self._statements(function, function.body.statements)
        for call, callee in program.calls.items():
            if callee.function:
                for parameter, argument in zip(
                    callee.function.parameters, call.arguments, strict=False
                ):
                    self._given[parameter].append(argument)
        self.indices = [
            node.index
            for node in program.expressions
            if type(node) is tree.Index and node.index not in self._known
        ]
        """They include the coordinates of texels."""
        self.indices += (
            call.arguments[1]
            for call, callee in program.calls.items()
            if callee.name in ("textureLoad", "textureStore") and not callee.function
        )

    def _statements(self, function: tree.Function, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if isinstance(node, tree.Variable):
                self._given[node] += [node.initialiser] if node.initialiser else []
            elif isinstance(node, tree.Assignment | tree.Increment):
                if node.target and (root := self.root(node.target)):
                    plain = isinstance(node, tree.Assignment) and not node.operator
                    self._given[root].append(node.value if plain else node)  # type: ignore[union-attr]
            elif isinstance(node, tree.Return):
                self._given[function] += [node.value] if node.value else []
            elif not isinstance(node, Expression):
                self._loops += [node] if isinstance(node, _LOOPS) else []
                self._statements(function, node.children())

    def root(self, node: Node) -> tree.Named | None:
        """The declaration that a reference starts from."""
        while not isinstance(node, tree.Identifier):
            if not isinstance(
                node, tree.Index | tree.MemberAccess | tree.Unary | tree.Parenthesised
            ):
                return None
            node = node.children()[0]
        return self._program.names.targets.get(node)

    def in_loop(self, node: Node) -> bool:
        return any(loop.start <= node.start < loop.end for loop in self._loops)

    def sources(self, node: Node) -> Sequence[Node]:
        """The nodes whose run-time values go into this one's. Conditions and indices do not."""
        if (found := self._sources.get(node)) is None:
            found = self._sources[node] = [
                source for source in self._operands(node) if source not in self._known
            ]
        return found

    def _operands(self, node: Any) -> Sequence[Node]:
        kind = type(node)
        if kind is tree.Identifier:
            target = self._program.names.targets.get(node)
            return (target,) if target else ()
        if kind is tree.Binary:
            return () if node.operator in _COMPARISONS else (node.left, node.right)
        if kind is tree.Index or kind is tree.MemberAccess:
            return (node.base,)
        if kind is tree.Call:
            callee, arguments = self._program.calls[node], list[Node](node.arguments)
            if callee.function:
                return (callee.function,)
            return arguments[:2] if callee.name == "select" else arguments
        return self._given.get(node, ()) if isinstance(node, tree.Named) else node.children()

    def behind(self, nodes: Iterable[Node]) -> set[Node]:
        """These nodes, and all whose values may reach them."""
        return _reached(nodes, self.sources)

    def ahead(self, nodes: Iterable[Node], within: Iterable[Node]) -> set[Node]:
        """These nodes, and all that their values may reach by way of those `within`."""
        if not (nodes := list(nodes)):
            return set()
        users: defaultdict[Node, list[Node]] = defaultdict(list)
        for node in within:
            for source in self.sources(node):
                users[source].append(node)
        return _reached(nodes, users.__getitem__)


def _reached(nodes: Iterable[Node], neighbours: Callable[[Node], Sequence[Node]]) -> set[Node]:
    found = set(waiting := list(nodes))
    for node in waiting:
        for other in neighbours(node):
            if other not in found:
                found.add(other)
                waiting.append(other)
    return found
