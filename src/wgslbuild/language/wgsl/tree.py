"""The nodes of WGSL's syntax tree: https://www.w3.org/TR/WGSL/#grammar-recursive-descent

`text[node.start : node.end]` is a node's source, with its attributes and its closing `;`. Nodes
compare by identity, so later passes keep what they learn in dictionaries keyed by node.

A chain such as `a + b + c` or `a.b.c` is as deep as it is long, so use `walk`, not recursion.
The classes are written out because dataclasses would slow every start-up.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Problem(NamedTuple):
    message: str
    start: int
    end: int


class Node:
    start = 0
    end = 0

    def children(self) -> Sequence["Node"]:
        """Returns the child nodes in source order."""
        return ()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.start}:{self.end}>"


def walk(root: Node) -> Iterator[Node]:
    """A node and all below it in source order, parents first."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += node.children()[::-1]


def alike(first: Node, second: Node) -> bool:
    """Whether two expressions are written with the same tokens."""

    def words(root: Node) -> list[object]:
        fields = ("name", "text", "operator")
        return [(type(node), *(getattr(node, f, None) for f in fields)) for node in walk(root)]

    return words(first) == words(second)


def nodes_at(root: Node, offset: int) -> list[Node]:
    """Lists the nodes from `root` to the smallest that holds the offset, or else ends at it."""
    path = [root]
    while touching := [node for node in path[-1].children() if node.start <= offset <= node.end]:
        path.append(next((node for node in touching if offset < node.end), touching[0]))
    return path


def _present(*nodes: Node | None) -> list[Node]:
    return [node for node in nodes if node]


class Name(Node):
    """A word that is not looked up in a scope: a declared name, a member's, or a directive's.

    `text` is empty if the name has not been typed yet.
    """

    def __init__(self, text: str, start: int, end: int) -> None:
        self.text = text
        self.start = start
        self.end = end


class Expression(Node):
    """Types are expressions too, as are address spaces, access modes and texel formats."""


class Missing(Expression):
    """A node that stands where the parser expected an expression."""

    def __init__(self, start: int, end: int) -> None:
        self.start = start
        self.end = end


class Literal(Expression):
    """A number, `true` or `false`."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self.text = text
        self.start = start
        self.end = end


class Identifier(Expression):
    """A use of a name, with its template list if it has one: `count`, `array<f32, 4>`."""

    template: Sequence[Expression] = ()

    def __init__(self, name: str, start: int, end: int) -> None:
        self.name = name
        """With `Parser.paths`, this may be `a::b::c`."""
        self.start = start
        self.name_end = end
        self.end = end

    def children(self) -> Sequence[Node]:
        return self.template


class Call(Expression):
    def __init__(self, callee: Identifier, arguments: Sequence[Expression], end: int) -> None:
        self.callee = callee
        self.arguments = arguments
        self.start = callee.start
        self.end = end

    def children(self) -> Sequence[Node]:
        return (self.callee, *self.arguments)


class Parenthesised(Expression):
    def __init__(self, inner: Expression, start: int, end: int) -> None:
        self.inner = inner
        self.start = start
        self.end = end

    def children(self) -> Sequence[Node]:
        return (self.inner,)


class Unary(Expression):
    """One of `-`, `!`, `~`, `*` and `&`."""

    def __init__(self, operator: str, operand: Expression, start: int) -> None:
        self.operator = operator
        self.operand = operand
        self.start = start
        self.end = operand.end

    def children(self) -> Sequence[Node]:
        return (self.operand,)


class Binary(Expression):
    def __init__(self, operator: str, left: Expression, right: Expression) -> None:
        self.operator = operator
        self.left = left
        self.right = right
        self.start = left.start
        self.end = right.end

    def children(self) -> Sequence[Node]:
        return (self.left, self.right)


class Index(Expression):
    def __init__(self, base: Expression, index: Expression, end: int) -> None:
        self.base = base
        self.index = index
        self.start = base.start
        self.end = end

    def children(self) -> Sequence[Node]:
        return (self.base, self.index)


class MemberAccess(Expression):
    """A struct's member, or a swizzle."""

    def __init__(self, base: Expression, member: Name) -> None:
        self.base = base
        self.member = member
        self.start = base.start
        self.end = member.end

    def children(self) -> Sequence[Node]:
        return (self.base, self.member)


class Attribute(Node):
    """`@builtin`, `@interpolate` and `@diagnostic` have `words`. The others have `arguments`."""

    arguments: Sequence[Expression] = ()
    words: Sequence[Name] = ()

    def __init__(self, name: str, start: int) -> None:
        self.name = name
        self.start = start

    def children(self) -> Sequence[Node]:
        return (*self.arguments, *self.words)


class Attributed(Node):
    attributes: Sequence[Attribute] = ()

    def attribute(self, name: str) -> Attribute | None:
        for attribute in self.attributes:
            if attribute.name == name:
                return attribute
        return None

    def children(self) -> Sequence[Node]:
        return self.attributes


class Statement(Attributed):
    pass


class Named(Attributed):
    """What a name can refer to."""

    name: Name


class Variable(Named, Statement):
    """A `var`, `let`, `const` or `override`, in a module or in a function."""

    template: Sequence[Expression] = ()
    """A `var`'s address space and access mode."""
    type: Expression | None = None
    initialiser: Expression | None = None

    def __init__(self, keyword: str) -> None:
        self.keyword = keyword

    def children(self) -> Sequence[Node]:
        return _present(*self.attributes, *self.template, self.name, self.type, self.initialiser)


class Field(Named):
    def __init__(self, name: Name, type_: Expression) -> None:
        self.name = name
        self.type = type_

    def children(self) -> Sequence[Node]:
        return (*self.attributes, self.name, self.type)


class Parameter(Field):
    pass


class StructMember(Field):
    pass


class Struct(Named):
    def __init__(self, name: Name, members: Sequence[StructMember]) -> None:
        self.name = name
        self.members = members

    def children(self) -> Sequence[Node]:
        return (*self.attributes, self.name, *self.members)


class Alias(Named):
    def __init__(self, name: Name, type_: Expression) -> None:
        self.name = name
        self.type = type_

    def children(self) -> Sequence[Node]:
        return (*self.attributes, self.name, self.type)


class Function(Named):
    return_attributes: Sequence[Attribute] = ()
    return_type: Expression | None = None
    body: "Block"

    def __init__(self, name: Name, parameters: Sequence[Parameter]) -> None:
        self.name = name
        self.parameters = parameters

    def children(self) -> Sequence[Node]:
        result = (*self.return_attributes, self.return_type)
        return _present(*self.attributes, self.name, *self.parameters, *result, self.body)


class Directive(Attributed):
    """An `enable`, `requires` or `diagnostic` directive. A rule such as `a.b` is two words."""

    def __init__(self, keyword: str, words: Sequence[Name]) -> None:
        self.keyword = keyword
        self.words = words

    def children(self) -> Sequence[Node]:
        return (*self.attributes, *self.words)


class ConstAssert(Statement):
    def __init__(self, condition: Expression) -> None:
        self.condition = condition

    def children(self) -> Sequence[Node]:
        return (*self.attributes, self.condition)


class Block(Statement):
    def __init__(self, statements: Sequence[Statement]) -> None:
        self.statements = statements

    def children(self) -> Sequence[Node]:
        return (*self.attributes, *self.statements)


class Assignment(Statement):
    """`operator` is `None` for `=`, and `+` for `+=`. `target` is `None` for `_`."""

    def __init__(self, target: Expression | None, operator: str | None, value: Expression) -> None:
        self.target = target
        self.operator = operator
        self.value = value

    def children(self) -> Sequence[Node]:
        return _present(*self.attributes, self.target, self.value)


class Increment(Statement):
    """`operator` is `+` for `++` and `-` for `--`."""

    def __init__(self, target: Expression, operator: str) -> None:
        self.target = target
        self.operator = operator

    def children(self) -> Sequence[Node]:
        return (*self.attributes, self.target)


class ExpressionStatement(Statement):
    """A call. In half-typed code, any expression."""

    def __init__(self, expression: Expression) -> None:
        self.expression = expression

    def children(self) -> Sequence[Node]:
        return (*self.attributes, self.expression)


class Branch(Node):
    """An `if`, an `else if`, or with no condition an `else`."""

    def __init__(self, condition: Expression | None, body: Block, start: int) -> None:
        self.condition = condition
        self.body = body
        self.start = start
        self.end = body.end

    def children(self) -> Sequence[Node]:
        return _present(self.condition, self.body)


class If(Statement):
    def __init__(self, branches: Sequence[Branch]) -> None:
        self.branches = branches

    def children(self) -> Sequence[Node]:
        return (*self.attributes, *self.branches)


class Clause(Attributed):
    """`case 1, default { }` has one selector, and `default` is true."""

    def __init__(self, selectors: Sequence[Expression], default: bool, body: Block) -> None:
        self.selectors = selectors
        self.default = default
        self.body = body

    def children(self) -> Sequence[Node]:
        return (*self.attributes, *self.selectors, self.body)


class Switch(Statement):
    def __init__(
        self, selector: Expression, body_attributes: Sequence[Attribute], clauses: Sequence[Clause]
    ) -> None:
        self.selector = selector
        self.body_attributes = body_attributes
        self.clauses = clauses

    def children(self) -> Sequence[Node]:
        return (*self.attributes, self.selector, *self.body_attributes, *self.clauses)


class Loop(Statement):
    """A `Continuing` is the last statement of `body`, whose locals it sees."""

    def __init__(self, body: Block) -> None:
        self.body = body

    def children(self) -> Sequence[Node]:
        return (*self.attributes, self.body)


class Continuing(Statement):
    """A `BreakIf` is the last statement of `body`."""

    def __init__(self, body: Block) -> None:
        self.body = body

    def children(self) -> Sequence[Node]:
        return (*self.attributes, self.body)


class For(Statement):
    def __init__(
        self,
        initialiser: Statement | None,
        condition: Expression | None,
        update: Statement | None,
        body: Block,
    ) -> None:
        self.initialiser = initialiser
        self.condition = condition
        self.update = update
        self.body = body

    def children(self) -> Sequence[Node]:
        return _present(*self.attributes, self.initialiser, self.condition, self.update, self.body)


class While(Statement):
    def __init__(self, condition: Expression, body: Block) -> None:
        self.condition = condition
        self.body = body

    def children(self) -> Sequence[Node]:
        return (*self.attributes, self.condition, self.body)


class Return(Statement):
    def __init__(self, value: Expression | None) -> None:
        self.value = value

    def children(self) -> Sequence[Node]:
        return _present(*self.attributes, self.value)


class BreakIf(Statement):
    def __init__(self, condition: Expression) -> None:
        self.condition = condition

    def children(self) -> Sequence[Node]:
        return (*self.attributes, self.condition)


class Break(Statement):
    pass


class Continue(Statement):
    pass


class Discard(Statement):
    pass


class Tree(Node):
    """A whole file. If there are no `problems`, it follows WGSL's grammar."""

    def __init__(self, declarations: Sequence[Attributed], problems: Sequence[Problem]) -> None:
        self.declarations = declarations
        """Directives among them."""
        self.problems = problems

    def children(self) -> Sequence[Node]:
        return self.declarations
