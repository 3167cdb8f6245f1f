"""`@if`, `@elif` and `@else`: where they are in a file, and which of them are true."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from wgslbuild.language.dialects.expanding import InputFile
from wgslbuild.language.dialects.wesl.syntax import Group
from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.tree import Attribute, Attributed, Node

_NAMES = ("if", "elif", "else")


class Conditional(NamedTuple):
    node: Attributed
    attribute: Attribute


class Conditions:
    def __init__(self, module: tree.Tree, source: InputFile) -> None:
        self._source = source
        self._chains: list[list[Conditional]] = []
        self.flags: set[str] = set()
        """Those that the file tests."""
        allowed: set[Node] = set()
        for node in tree.walk(module):
            if isinstance(node, Attribute) and node.name in _NAMES:
                if node not in allowed:
                    raise source.error(node.start, f"@{node.name} is not allowed here")
                self._check(node)
            elif siblings := _removable_children(node):
                allowed.update(self._add_chains(siblings))

    def split(self, flags: Container[str]) -> tuple[list[Conditional], set[Node]]:
        """The nodes whose condition holds when these flags are on, and the others."""
        kept: list[Conditional] = []
        dropped: set[Node] = set()
        for chain in self._chains:
            taken = next((link for link in chain if _holds(link.attribute, flags)), None)
            if taken:
                kept.append(taken)
            dropped.update(link.node for link in chain if link is not taken)
        return kept, dropped

    def _add_chains(self, siblings: Sequence[Attributed]) -> list[Attribute]:
        attributes = []
        previous = ""
        for node in siblings:
            attribute = next((item for item in node.attributes if item.name in _NAMES), None)
            if attribute is None:
                if isinstance(node, Group):
                    message = "braces around declarations need a condition"
                    raise self._source.error(node.start, message)
                previous = ""
                continue
            if attribute.name == "if":
                self._chains.append([])
            elif previous not in ("if", "elif"):
                message = f"@{attribute.name} does not follow an @if or an @elif"
                raise self._source.error(attribute.start, message)
            self._chains[-1].append(Conditional(node, attribute))
            attributes.append(attribute)
            previous = attribute.name
        return attributes

    def _check(self, attribute: Attribute) -> None:
        if attribute.name == "else":
            return
        if len(attribute.arguments) != 1:
            raise self._source.error(attribute.start, f"@{attribute.name} takes one condition")
        for node in tree.walk(attribute.arguments[0]):
            match node:
                case tree.Identifier(name=name, template=()) if "::" not in name:
                    self.flags.add(name)
                case tree.Literal(text="true" | "false") | tree.Parenthesised():
                    pass
                case tree.Unary(operator="!") | tree.Binary(operator="&&" | "||"):
                    pass
                case _:
                    message = "a condition may hold only flags, true, false, !, && and ||"
                    raise self._source.error(node.start, message)


def _removable_children(node: Node) -> Sequence[Attributed]:
    if isinstance(node, tree.Tree | Group):
        return node.declarations
    if isinstance(node, tree.Block):
        return node.statements
    if isinstance(node, tree.Struct):
        return node.members
    if isinstance(node, tree.Function):
        return node.parameters
    if isinstance(node, tree.Switch):
        return node.clauses
    if isinstance(node, tree.For):
        return [statement for statement in (node.initialiser, node.update) if statement]
    return ()


def _holds(attribute: Attribute, flags: Container[str]) -> bool:
    if attribute.name == "else":
        return True
    values: list[bool] = []
    for node in reversed(list(tree.walk(attribute.arguments[0]))):
        if isinstance(node, tree.Identifier):
            values.append(node.name in flags)
        elif isinstance(node, tree.Literal):
            values.append(node.text == "true")
        elif isinstance(node, tree.Unary):
            values[-1] = not values[-1]
        elif isinstance(node, tree.Binary):
            operands = values.pop(), values.pop()
            values.append(all(operands) if node.operator == "&&" else any(operands))
    return values[0]
