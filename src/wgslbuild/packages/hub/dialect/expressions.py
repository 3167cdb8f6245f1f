"""Compiles the tree of an expression into closures over a scope."""

from collections.abc import Callable, Sequence

from wgslbuild.packages.hub.dialect.budget import reserve_items
from wgslbuild.packages.hub.dialect.faults import Fault
from wgslbuild.packages.hub.dialect.filters import find_filter
from wgslbuild.packages.hub.dialect.members import attribute, item, sliced
from wgslbuild.packages.hub.dialect.operators import BINARY, UNARY
from wgslbuild.packages.hub.dialect.predicates import predicate
from wgslbuild.packages.hub.dialect.syntax import TemplateNode, spelling
from wgslbuild.packages.hub.dialect.values import (
    SEQUENCES,
    UNDEFINED,
    Keywords,
    Scope,
    TemplateFunction,
    Value,
    kind_of,
    truthy,
)

Evaluator = Callable[[Scope], Value]


def blame(fault: Fault, at: int, *operands: tuple[TemplateNode, Value]) -> Fault:
    """Give an error its position, and name the undefined operand that usually causes it."""
    if fault.at is None:
        fault.at = at
        for node, value in operands:
            if value is UNDEFINED and (name := spelling(node)):
                fault.message += f": '{name}' is not defined"
                fault.hint = None
                break
    return fault


def name_of(node: TemplateNode) -> str | None:
    """Most operands are bare names, and looking one up in place saves a call."""
    return node.value if node.kind == "name" else None


class HubExpressionCompiler:
    def compile(self, node: TemplateNode) -> Evaluator:
        method: Callable[[TemplateNode], Evaluator] = getattr(self, f"_{node.kind}")
        return method(node)

    def _children(self, node: TemplateNode) -> list[Evaluator]:
        return [self.compile(child) for child in node.children]

    def _constant(self, node: TemplateNode) -> Evaluator:
        value = node.value
        return lambda _: value

    def _name(self, node: TemplateNode) -> Evaluator:
        name = node.value
        return lambda scope: scope.get(name, UNDEFINED)

    def _invalid(self, node: TemplateNode) -> Evaluator:
        def fail(_: Scope) -> Value:
            raise Fault(node.value, node.at)

        return fail

    def _list(self, node: TemplateNode) -> Evaluator:
        items = self._children(node)

        def build(scope: Scope) -> Value:
            reserve_items(len(items))
            return [evaluate(scope) for evaluate in items]

        return build

    def _tuple(self, node: TemplateNode) -> Evaluator:
        items = self._list(node)
        return lambda scope: tuple(items(scope))

    def _map(self, node: TemplateNode) -> Evaluator:
        flat = self._list(node)

        def build(scope: Scope) -> Value:
            values = flat(scope)
            for key in values[::2]:
                if not isinstance(key, str):
                    raise Fault(f"a map's keys must be strings, not {kind_of(key)}", node.at)
            return dict(zip(values[::2], values[1::2], strict=True))

        return build

    def _or(self, node: TemplateNode, stop_when: bool = True) -> Evaluator:
        *firsts, last = self._children(node)

        def evaluate(scope: Scope) -> Value:
            for operand in firsts:
                value = operand(scope)
                if (value if type(value) is bool else truthy(value)) is stop_when:
                    return value
            return last(scope)

        return evaluate

    def _and(self, node: TemplateNode) -> Evaluator:
        return self._or(node, stop_when=False)

    def _choose(self, node: TemplateNode) -> Evaluator:
        result, condition, *rest = self._children(node)
        otherwise = rest[0] if rest else lambda _: UNDEFINED

        def evaluate(scope: Scope) -> Value:
            value = condition(scope)
            holds = value if type(value) is bool else truthy(value)
            return result(scope) if holds else otherwise(scope)

        return evaluate

    def _chain(self, node: TemplateNode) -> Evaluator:
        first, first_name = self.compile(node.children[0]), name_of(node.children[0])
        links = [
            (BINARY[symbol], at, self.compile(child), name_of(child), child)
            for (symbol, at), child in zip(node.value, node.children[1:], strict=True)
        ]

        def evaluate(scope: Scope) -> Value:
            left = scope.get(first_name, UNDEFINED) if first_name else first(scope)
            for apply, at, operand, name, child in links:
                right = scope.get(name, UNDEFINED) if name else operand(scope)
                try:
                    left = apply(left, right)
                except Fault as fault:
                    raise blame(fault, at, (node.children[0], left), (child, right)) from None
            return left

        return evaluate

    def _applied(self, node: TemplateNode, apply: Callable[[Value, Scope], Value]) -> Evaluator:
        """Apply something to the value of the node's first child."""
        operand = self.compile(node.children[0])

        def evaluate(scope: Scope) -> Value:
            value = operand(scope)
            try:
                return apply(value, scope)
            except Fault as fault:
                raise blame(fault, node.at, (node.children[0], value)) from None

        return evaluate

    def _unary(self, node: TemplateNode) -> Evaluator:
        apply = UNARY[node.value]
        return self._applied(node, lambda value, _: apply(value))

    def _test(self, node: TemplateNode) -> Evaluator:
        test, negated = predicate(node.value[0]), node.value[1]
        return self._applied(node, lambda value, _: test(value) != negated)

    def _filter(self, node: TemplateNode) -> Evaluator:
        apply = find_filter(node.value[0], called=node.value[1])
        arguments = self.arguments(node.children[1:])
        return self._applied(node, lambda value, scope: apply(value, arguments(scope)))

    def _attribute(self, node: TemplateNode) -> Evaluator:
        owner, owner_name = self.compile(node.children[0]), name_of(node.children[0])
        name = node.value

        def evaluate(scope: Scope) -> Value:
            value = scope.get(owner_name, UNDEFINED) if owner_name else owner(scope)
            return value[name] if type(value) is dict and name in value else attribute(value, name)

        return evaluate

    def _item(self, node: TemplateNode) -> Evaluator:
        key = self.compile(node.children[1])
        return self._applied(node, lambda owner, scope: item(owner, key(scope)))

    def _slice(self, node: TemplateNode) -> Evaluator:
        bounds = self.arguments(node.children[1:])
        return self._applied(node, lambda owner, scope: sliced(owner, bounds(scope)))

    def _call(self, node: TemplateNode) -> Evaluator:
        callee, arguments = self.compile(node.children[0]), self.arguments(node.children[1:])
        return lambda scope: call(node, arguments(scope), callee(scope), scope)

    def arguments(self, nodes: Sequence[TemplateNode]) -> Callable[[Scope], list[Value]]:
        if not any(node.kind in ("*", "**", "keyword") for node in nodes):
            plain = [self.compile(node) for node in nodes]
            if len(plain) == 1:  # The usual counts are spelt out, which is twice as fast.
                return lambda scope: [plain[0](scope)]
            if len(plain) == 2:
                return lambda scope: [plain[0](scope), plain[1](scope)]
            return lambda scope: [evaluate(scope) for evaluate in plain]
        parts = [
            (node, self.compile(node.children[0] if node.kind in ("*", "**", "keyword") else node))
            for node in nodes
        ]

        def collect(scope: Scope) -> list[Value]:
            positional: list[Value] = []
            keywords = Keywords()
            for node, evaluate in parts:
                _add_argument(node, evaluate(scope), positional, keywords)
            reserve_items(len(positional) + len(keywords))
            return [*positional, keywords] if keywords else positional

        return collect


def _add_argument(
    node: TemplateNode, value: Value, positional: list[Value], keywords: Keywords
) -> None:
    if node.kind in ("*", "**") and not isinstance(value, SEQUENCES if node.kind == "*" else dict):
        raise Fault(f"'{node.kind}' cannot unpack {kind_of(value)}", node.at)
    if node.kind in ("**", "keyword"):
        for name, member in (value if node.kind == "**" else {node.value: value}).items():
            if name in keywords:
                raise Fault(f"the argument '{name}' is given twice", node.at)
            keywords[name] = member
    else:
        positional += value if node.kind == "*" else [value]


def call(node: TemplateNode, arguments: list[Value], callee: Value, scope: Scope) -> Value:
    if type(callee) is not TemplateFunction:
        fault = Fault(f"{kind_of(callee)} cannot be called")
        raise blame(fault, node.at, (node.children[0], callee))
    try:
        return callee.call(arguments, scope)
    except Fault as fault:
        raise blame(fault, node.at, *zip(node.children[1:], arguments, strict=False)) from None
