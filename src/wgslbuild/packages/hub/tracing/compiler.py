"""The dialect's compiler, for scopes that hold terms."""

import functools
from collections.abc import Callable

from wgslbuild.base.spans import Span
from wgslbuild.packages.hub.dialect.expressions import Evaluator, call, name_of
from wgslbuild.packages.hub.dialect.faults import Fault, LimitFault
from wgslbuild.packages.hub.dialect.filters import find_filter
from wgslbuild.packages.hub.dialect.globals import TEMPLATE_GLOBALS
from wgslbuild.packages.hub.dialect.predicates import predicate
from wgslbuild.packages.hub.dialect.statements import Runner, TemplateCompiler
from wgslbuild.packages.hub.dialect.syntax import TemplateNode
from wgslbuild.packages.hub.dialect.values import UNDEFINED, Scope, TemplateFunction, Value, truthy
from wgslbuild.packages.hub.tracing import operations
from wgslbuild.packages.hub.tracing.terms import (
    CannotPin,
    Term,
    Trace,
    at_point,
    has_terms,
    is_scalar,
)


class TracingCompiler(TemplateCompiler):
    """With `locate`, which finds an offset in a template, it keeps the trace's place up to date."""

    def __init__(self, trace: Trace, locate: Callable[[int], Span] | None = None) -> None:
        self._trace = trace
        self._locate = locate
        self._macros: set[object] = {TEMPLATE_GLOBALS["namespace"].call}

    def compile(self, node: TemplateNode) -> Evaluator:
        inner, trace = super().compile(node), self._trace
        if self._locate is None:
            return inner
        place = functools.partial(self._locate, node.at)

        def evaluate(scope: Scope) -> Value:
            value = inner(scope)
            trace.place = place
            return value

        return evaluate

    def _printer(self, at: int, evaluate: Evaluator, name: str | None) -> Runner:
        return super()._printer(at, lambda scope: self._trace.pin(evaluate(scope)), name)

    def _pinned(self, node: TemplateNode) -> Evaluator:
        operand = self.compile(node.children[0])
        return lambda scope: self._trace.pin(operand(scope))

    def _item(self, node: TemplateNode) -> Evaluator:
        return super()._item(_with_pinned_indices(node))

    def _slice(self, node: TemplateNode) -> Evaluator:
        return super()._slice(_with_pinned_indices(node))

    def _chain(self, node: TemplateNode) -> Evaluator:
        first, *others = self._children(node)

        def evaluate(scope: Scope) -> Value:
            left = first(scope)
            for (symbol, _), operand in zip(node.value, others, strict=True):
                left = operations.binary(self._trace, symbol, left, operand(scope))
            return left

        return evaluate

    def _unary(self, node: TemplateNode) -> Evaluator:
        return self._applied(node, lambda v, _: operations.unary(self._trace, node.value, v))

    def _test(self, node: TemplateNode) -> Evaluator:
        name, negated = node.value
        test = predicate(name)
        return self._applied(
            node, lambda value, _: test(operations.tested(self._trace, name, value)) != negated
        )

    def _filter(self, node: TemplateNode) -> Evaluator:
        name, called = node.value
        apply, arguments = find_filter(name, called=called), self.arguments(node.children[1:])
        filtered = functools.partial(operations.filtered, self._trace, name, called, apply)
        return self._applied(node, lambda value, scope: filtered(value, arguments(scope)))

    def _callable(self, node: TemplateNode) -> Callable[[list[Value], Scope], Value]:
        invoke = super()._callable(node)
        self._macros.add(invoke)
        return invoke

    def _call(self, node: TemplateNode) -> Evaluator:
        callee, arguments = self.compile(node.children[0]), self.arguments(node.children[1:])
        is_caller = name_of(node.children[0]) == "caller"

        def evaluate(scope: Scope) -> Value:
            given, function = arguments(scope), callee(scope)
            is_built_in = type(function) is TemplateFunction and function.call not in self._macros
            if is_built_in and not is_caller and has_terms(given):
                return operations.called(self._trace, function, given, scope)
            return call(node, given, function, scope)

        return evaluate

    def _choose(self, node: TemplateNode) -> Evaluator:
        result, condition, *rest = self._children(node)
        otherwise = rest[0] if rest else lambda _: UNDEFINED
        return lambda scope: self._either(condition(scope), result, otherwise, scope)

    def _or(self, node: TemplateNode, stop_when: bool = True) -> Evaluator:
        def link(rest: Evaluator, operand: Evaluator) -> Evaluator:
            def evaluate(scope: Scope) -> Value:
                value = operand(scope)
                if stop_when:
                    return self._either(value, lambda _: value, rest, scope)
                return self._either(value, rest, lambda _: value, scope)

            return evaluate

        return functools.reduce(link, reversed(self._children(node)))

    def _either(self, condition: Value, yes: Evaluator, no: Evaluator, scope: Scope) -> Value:
        """A choice between two numbers, or two booleans, is a term and needs no guard."""
        if not isinstance(condition, Term):
            return yes(scope) if truthy(condition) else no(scope)
        trace, holds, place = self._trace, truthy(condition.value), self._trace.place
        first, second = (self._speculate(branch, scope) for branch in (yes, no))
        kinds = {type(at_point(value)) is bool for value in (first, second)}
        if is_scalar(first) and is_scalar(second) and len(kinds) == 1:
            value = at_point(first if holds else second)
            return trace.term(value, "select", condition, first, second)
        trace.place = place
        return yes(scope) if condition else no(scope)

    def _speculate(self, branch: Evaluator, scope: Scope) -> Value:
        """Returns a branch's value, or `None` if it fails or needs a guard."""
        before, self._trace.is_speculating = self._trace.is_speculating, True
        try:
            return branch(scope)
        except LimitFault:
            raise
        except (Fault, CannotPin):
            return None
        finally:
            self._trace.is_speculating = before


def _with_pinned_indices(node: TemplateNode) -> TemplateNode:
    owner, *indices = node.children
    pinned = (TemplateNode("pinned", index.at, None, (index,)) for index in indices)
    return node._replace(children=(owner, *pinned))
