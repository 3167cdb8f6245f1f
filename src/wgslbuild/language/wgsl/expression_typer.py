"""The types and values of expressions: https://www.w3.org/TR/WGSL/#expressions

What has no type is `UNKNOWN`. It is reported once, and not again in the expressions around it.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from wgslbuild.language.wgsl import layout, operators, overloads, predeclared, tree, values
from wgslbuild.language.wgsl.conversions import concrete, converts
from wgslbuild.language.wgsl.errors import TypeTooDeep
from wgslbuild.language.wgsl.layout import SCALARS, UNKNOWN, MemoryView, Type
from wgslbuild.language.wgsl.tree import Expression, Identifier, Named, Node
from wgslbuild.language.wgsl.typed import UNTYPED, Callee, Phase, Typed
from wgslbuild.language.wgsl.values import NOT_EVALUATED, Numeric, Value


@functools.lru_cache(maxsize=1024)
def literal(text: str) -> Typed:
    scalar, value = values.literal(text)
    return Typed(SCALARS[scalar], "const", value)


class ExpressionTyper(ABC):
    def __init__(self) -> None:
        self.expressions: dict[Expression, Typed] = {}
        """All but the name of a called function, which is in `calls`."""
        self.calls: dict[tree.Call, Callee] = {}
        self.signatures: dict[Named, Callee] = {}
        """Of the module's functions."""

    @abstractmethod
    def declared(self, declaration: Named) -> Typed:
        """The type and value that a use of this declaration's name has."""

    @abstractmethod
    def _target(self, identifier: Identifier) -> Named | None: ...

    @abstractmethod
    def _report(self, node: Node, message: str, fatal: bool = False) -> None:
        """A `fatal` problem is a cycle, or nesting beyond the limit."""

    def _expression(self, root: Expression) -> Typed:
        if type(root) is Identifier and not root.template:
            typed = self.expressions[root] = self._identifier(root)
            return typed
        # Operands are typed first, using a work list, so that a long sum needs no recursion.
        nodes: list[Any] = [root]
        for node in nodes:
            kind = type(node)
            if kind is Identifier:
                nodes += node.template
            elif kind is tree.Call:
                nodes += (*node.callee.template, *node.arguments)
            elif kind is not tree.Literal:
                nodes += (node.base,) if kind is tree.MemberAccess else node.children()
        for node in reversed(nodes):
            try:
                typed = _RULES[type(node)](self, node)
            except TypeTooDeep as error:
                self._report(node, str(error), fatal=True)
                typed = UNTYPED
            self.expressions[node] = typed
        return typed

    def _convert(self, node: Expression, target: Type) -> Typed:
        """Gives an expression that has been typed the type that its place needs."""
        typed = self.expressions[node]
        if typed.type is target or typed.type == target:
            return typed
        if not converts(typed.type, target):
            if "unknown" not in (typed.type.kind, target.kind):
                self._report(node, f"expected {target}, not {typed.type}")
            return Typed(target, typed.phase)
        value = typed.value and _attempt(values.converted, typed.value, target.scalar)
        typed = self.expressions[node] = Typed(target, typed.phase, value)
        return typed

    def _make_concrete(self, node: Expression) -> Typed:
        return self._convert(node, concrete(self.expressions[node].type))

    def _fail(self, node: Node, message: str) -> Typed:
        self._report(node, message)
        return UNTYPED

    def _operands(self, nodes: Sequence[Expression]) -> tuple[tuple[Type, ...], Phase] | None:
        """Returns the operands' types and latest phase, if all are values of known types."""
        types = []
        phase: Phase = "const"
        for node in nodes:
            typed = self.expressions[node]
            if typed.type.kind == "unknown":
                return None
            if typed.phase == "type":
                self._report(node, f"expected a value, not the type {typed.type}")
                return None
            types.append(typed.type)
            phase = max(phase, typed.phase)
        return tuple(types), phase

    def _identifier(self, node: Identifier) -> Typed:
        if target := self._target(node):
            if isinstance(target, tree.Function):
                return self._fail(node, f"'{node.name}' is a function: call it")
            return self.declared(target)
        if not node.template and (plain := predeclared.PLAIN.get(node.name)):
            return plain
        arguments = [self.expressions[argument] for argument in node.template]
        type_ = predeclared.templated(node.name, arguments)
        if type_.kind == "unknown":
            known = node.name in predeclared.TEMPLATES or node.name in predeclared.PLAIN
            message = "has the wrong template arguments" if known else "is not declared"
            self._report(node, f"'{node.name}' {message}")
        return Typed(type_, "type")

    def _unary(self, node: tree.Unary) -> Typed:
        operand = self.expressions[node.operand]
        if node.operator == "&" and operand.reference:
            return Typed(layout.pointer(operand.type, operand.reference))
        if node.operator == "*" and operand.type.memory:
            return Typed(operand.type.element or UNKNOWN, reference=operand.type.memory)
        return self._operation(node, node.operator, (node.operand,))

    def _binary(self, node: tree.Binary) -> Typed:
        typed = self._operation(node, node.operator, (node.left, node.right))
        if typed.value is None and typed.phase != "runtime" and node.operator in ("&&", "||"):
            left = self.expressions[node.left].value
            if left == Numeric("bool", (node.operator == "||",)):
                return typed._replace(value=left)
        return typed

    def _operation(self, node: Node, operator: str, nodes: Sequence[Expression]) -> Typed:
        if (operands := self._operands(nodes)) is None:
            return UNTYPED
        types, phase = operands
        overload = overloads.resolve(operator, types, phase == "const")
        if overload is None:
            return self._fail(node, f"'{operator}' does not take ({_listed(types)})")
        known = self._pass(nodes, overload.parameters)
        if known is None:
            return Typed(overload.result, phase)
        evaluate = operators.unary if len(nodes) == 1 else operators.binary
        return Typed(overload.result, phase, _attempt(evaluate, operator, *known))

    def _pass(self, nodes: Sequence[Expression], parameters: Sequence[Type]) -> list[Value] | None:
        """Converts arguments to their parameters' types. Gives their values if all are known."""
        known = [value for typed in map(self._convert, nodes, parameters) if (value := typed.value)]
        return known if len(known) == len(nodes) else None

    def _base(self, node: Expression) -> tuple[Type, MemoryView | None]:
        """What is indexed, or has a member taken. A pointer is followed."""
        typed = self.expressions[node]
        if typed.type.memory:
            return typed.type.element or UNKNOWN, typed.type.memory
        return typed.type, typed.reference

    def _index(self, node: tree.Index) -> Typed:
        if self._operands((node.base,)) is None:
            return UNTYPED
        # An index that is only half typed still leaves the element's type known.
        index = self._make_concrete(node.index) if self._operands((node.index,)) else UNTYPED
        base = self.expressions[node.base]
        if index.phase != "const":
            base = self._make_concrete(node.base)
        type_, reference = self._base(node.base)
        if type_.kind not in ("vector", "matrix", "array") or type_.element is None:
            return self._fail(node, f"{type_} cannot be indexed")
        place = index.integer()
        value = None if place is None else base.value and _attempt(values.part, base.value, place)
        return Typed(type_.element, max(base.phase, index.phase), value, reference)

    def _member(self, node: tree.MemberAccess) -> Typed:
        name = node.member.text
        if not name or self._operands((node.base,)) is None:
            return UNTYPED
        _, phase, value, _ = self.expressions[node.base]
        type_, reference = self._base(node.base)
        if type_.members and (place := type_.places.get(name)) is not None:
            value = value and _attempt(values.part, value, place)
            return Typed(type_.members[place].type, phase, value, reference)
        if type_.kind == "vector" and type_.element and (places := swizzle(name, type_.count)):
            if isinstance(value, Numeric):
                value = Numeric(value.scalar, tuple([value.components[at] for at in places]))
            return Typed(layout.vector(len(places), type_.element), phase, value, reference)
        return self._fail(node.member, f"{type_} has no member '{name}'")

    def _call(self, node: tree.Call) -> Typed:
        target = self._target(node.callee)
        if isinstance(target, tree.Function):
            return self._function_call(node, target)
        # Reflection seldom meets a call, so it need not load the built-in functions.
        from wgslbuild.language.wgsl import calls, constructors

        name, template = node.callee.name, node.callee.template
        operands = self._operands(node.arguments)
        if target is None and name in calls.BUILTIN_FUNCTIONS:
            given = tuple([self.expressions[argument].type for argument in template])
            callee = operands and calls.builtin(name, given, operands[0], operands[1] == "const")
        elif target is None and name in constructors.INFERRED and not template:
            type_ = operands and constructors.inferred_type(name, operands[0])
            callee = calls.constructor(type_, operands[0]) if operands and type_ else None
        else:
            named = self.expressions[node.callee] = self._identifier(node.callee)
            if named.type.kind == "unknown":
                return UNTYPED
            if named.phase != "type":
                return self._fail(node.callee, f"'{name}' is not a function or a type")
            if operands is None:
                return Typed(named.type)
            callee = calls.constructor(named.type, operands[0])
        if operands is None:
            return UNTYPED
        if callee is None:
            return self._fail(node, f"'{name}' does not take ({_listed(operands[0])})")
        self.calls[node] = callee
        known = self._pass(node.arguments, callee.parameters)
        if not calls.is_const(callee):
            return Typed(callee.result)
        value = None if known is None else _attempt(calls.evaluate, callee, known)
        return Typed(callee.result, operands[1], value)

    def _function_call(self, node: tree.Call, function: tree.Function) -> Typed:
        self.declared(function)
        if (callee := self.signatures.get(function)) is None:
            return UNTYPED
        self.calls[node] = callee
        if len(node.arguments) != len(callee.parameters):
            self._report(node, f"'{callee.name}' takes ({_listed(callee.parameters[:8])})")
        self._pass(node.arguments, callee.parameters)
        return Typed(callee.result)


_RULES: dict[type, Callable[[ExpressionTyper, Any], Typed]] = {
    tree.Missing: lambda typer, node: UNTYPED,
    tree.Literal: lambda typer, node: literal(node.text),
    tree.Parenthesised: lambda typer, node: typer.expressions[node.inner],
    tree.Identifier: ExpressionTyper._identifier,
    tree.Unary: ExpressionTyper._unary,
    tree.Binary: ExpressionTyper._binary,
    tree.Index: ExpressionTyper._index,
    tree.MemberAccess: ExpressionTyper._member,
    tree.Call: ExpressionTyper._call,
}


def swizzle(letters: str, count: int = 4) -> list[int] | None:
    """The components that `.zyx` picks from a vector of `count`, if it is a swizzle."""
    for alphabet in ("xyzw", "rgba"):
        if len(letters) <= 4 and not letters.strip(alphabet[:count]):
            return [alphabet.index(letter) for letter in letters]
    return None


def _attempt(evaluate: Callable[..., Value], *arguments: object) -> Value | None:
    try:
        return evaluate(*arguments)
    except NOT_EVALUATED:
        return None


def _listed(types: Sequence[Type]) -> str:
    return ", ".join(map(str, types))
