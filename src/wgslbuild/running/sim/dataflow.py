"""Where a module's values may come from, with no regard to order or to conditions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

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
            if type(node) is tree.Index and program.expressions[node.index].phase == "runtime"
        ]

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
        """The nodes whose values go into this one's. Conditions and indices do not."""
        if isinstance(node, tree.Identifier):
            target = self._program.names.targets.get(node)
            return (target,) if target else ()
        if isinstance(node, tree.Binary):
            return () if node.operator in _COMPARISONS else (node.left, node.right)
        if isinstance(node, tree.Named):
            return self._given.get(node, ())
        if isinstance(node, tree.Call):
            callee = self._program.calls.get(node)
            if callee is None or callee.function:
                return (callee.function,) if callee and callee.function else ()
            return node.arguments[:2] if callee.name == "select" else node.arguments
        if isinstance(node, tree.Index | tree.MemberAccess):
            return (node.base,)
        return node.children()

    def behind(self, nodes: Iterable[Node]) -> set[Node]:
        """These nodes, and all whose values may reach them."""
        found = set(waiting := list(nodes))
        for node in waiting:
            new = set(self.sources(node)) - found
            found |= new
            waiting += new
        return found
