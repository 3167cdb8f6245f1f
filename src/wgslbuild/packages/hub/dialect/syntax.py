"""The syntax tree.

| kind                     | value                    | children                          |
| ------------------------ | ------------------------ | --------------------------------- |
| constant, name, text     | the value, name or text  |                                   |
| list, tuple, and, or     |                          | items or operands                 |
| map                      |                          | key, value, key, value, ...       |
| chain                    | (operator, offset) pairs | operands, applied from the left   |
| unary                    | operator                 | operand                           |
| choose                   |                          | result, condition, [otherwise]    |
| attribute                | name                     | owner                             |
| item, slice              |                          | owner, then a key or three bounds |
| call                     |                          | callee, arguments                 |
| filter                   | name, has parentheses    | operand, arguments                |
| test                     | name, negated            | operand                           |
| keyword                  | name                     | value                             |
| `*`, `**`, print         |                          | expression                        |
| invalid                  | why it fails if reached  |                                   |
| block                    |                          | statements                        |
| capture                  |                          | block, as a string                |
| if                       |                          | condition, block, ..., else block |
| for                      |                          | target, items, body, else block   |
| set                      |                          | target, value                     |
| macro, caller            | name                     | parameters, body                  |
| call block               |                          | call, caller                      |
| break, continue          |                          |                                   |
"""

from collections.abc import Iterator
from typing import Any, NamedTuple


class TemplateNode(NamedTuple):
    kind: str
    at: int
    value: Any = None
    children: tuple["TemplateNode", ...] = ()


def walk(root: TemplateNode) -> Iterator[TemplateNode]:
    """Every node, in the order of the text."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += node.children[::-1]


def spelling(node: TemplateNode) -> str | None:
    """A name with its attributes and indices, for messages."""
    if node.kind == "name":
        return str(node.value)
    if node.kind in ("attribute", "item") and (owner := spelling(node.children[0])):
        if node.kind == "attribute":
            return f"{owner}.{node.value}"
        key = node.children[1]
        return f"{owner}[{repr(key.value) if key.kind == 'constant' else spelling(key) or '...'}]"
    return None
