"""The types and values of declarations, under one set of pipeline constants."""

import contextlib
import functools
from abc import abstractmethod
from collections.abc import Iterable, Mapping

from wgslbuild.language.wgsl import layout, predeclared, tree, values
from wgslbuild.language.wgsl.expression_typer import ExpressionTyper, literal
from wgslbuild.language.wgsl.layout import UNKNOWN, VOID, MemberSpec, Type
from wgslbuild.language.wgsl.tree import Attributed, Expression, Named
from wgslbuild.language.wgsl.typed import UNTYPED, Callee, Typed


@functools.lru_cache(maxsize=1024)
def _literal_integer(text: str, lowest: int) -> int | None:
    return literal(text).integer(lowest)


class Typer(ExpressionTyper):
    def __init__(self, constants: Mapping[str, bool | int | float]) -> None:
        """`constants` gives overrides their values, by name or by `@id`."""
        super().__init__()
        self._constants = constants
        self._declared: dict[Named, Typed] = {}

    @abstractmethod
    def _dependencies(self, declaration: Named) -> Iterable[Named]:
        """The module-scope declarations that it mentions outside a function's body."""

    def declared(self, declaration: Named) -> Typed:
        """The type and value that a use of its name has. For a function, those of a call."""
        known = self._declared
        if typed := known.get(declaration):
            return typed
        # Dependencies are typed first, using a work list, so that a long chain needs no recursion.
        waiting = [declaration]
        opened = set()
        while waiting:
            current = waiting[-1]
            if current in known:
                waiting.pop()
            elif not (
                needed := [used for used in self._dependencies(current) if used not in known]
            ):
                known[current] = self._declare(current)
            elif current in opened:
                self._report(current.name, f"'{current.name.text}' depends on itself", fatal=True)
                known[current] = UNTYPED
            else:
                opened.add(current)
                waiting += needed
        return known[declaration]

    def integer(self, expression: Expression, lowest: int = 0) -> int | None:
        """The value of an expression, if it is a known integer of at least `lowest`."""
        if isinstance(expression, tree.Literal):
            return _literal_integer(expression.text, lowest)
        return (self.expressions.get(expression) or self._expression(expression)).integer(lowest)

    def attribute(self, node: Attributed, name: str, lowest: int = 0) -> int | None:
        """Evaluates an attribute's first argument, as `integer` does."""
        attribute = node.attribute(name)
        if attribute is None or not attribute.arguments:
            return None
        return self.integer(attribute.arguments[0], lowest)

    def member_specs(self, struct: tree.Struct) -> list[MemberSpec]:
        specs = []
        for member in struct.members:
            type_ = self._type(member.type)
            align, size = type_.align, type_.size
            if member.attributes:
                align = self.attribute(member, "align", 1) if member.attribute("align") else align
                size = self.attribute(member, "size", 1) if member.attribute("size") else size
            specs.append(MemberSpec(member.name.text, type_, align, size))
        return specs

    def _type(self, expression: Expression) -> Type:
        typed = self.expressions.get(expression) or self._expression(expression)
        if typed.phase == "type":
            return typed.type
        if typed.type.kind != "unknown":
            self._report(expression, "expected a type")
        return UNKNOWN

    def _declare(self, node: Named) -> Typed:
        if isinstance(node, tree.Variable):
            return self._variable(node, "handle")
        if isinstance(node, tree.Struct):
            return Typed(layout.struct(node.name.text, self.member_specs(node)), "type")
        if isinstance(node, tree.Alias):
            return Typed(self._type(node.type), "type")
        if isinstance(node, tree.Field):
            return Typed(self._type(node.type))
        if isinstance(node, tree.Function):
            parameters = [self._type(parameter.type) for parameter in node.parameters]
            result = self._type(node.return_type) if node.return_type else VOID
            self.signatures[node] = Callee("function", node.name.text, parameters, result, node)
            return Typed(result)
        return UNTYPED

    def _variable(self, node: tree.Variable, default_space: str) -> Typed:
        initial = self._initial(node)
        if node.keyword == "var":
            words = [str(self._type(word)) for word in node.template] or [default_space]
            return Typed(initial.type, reference=predeclared.memory(*words[:2]))
        if node.keyword == "const":
            return Typed(initial.type, "const", initial.value)
        if node.keyword == "let":
            return Typed(initial.type)
        value = initial.value
        number = self.attribute(node, "id")
        for key in (node.name.text,) if number is None else (str(number), node.name.text):
            if key in self._constants:
                value = None
                with contextlib.suppress(*values.NOT_EVALUATED):
                    value = values.exact(initial.type.name, self._constants[key])
                break
        return Typed(initial.type, "override", value if initial.type.kind == "scalar" else None)

    def _initial(self, node: tree.Variable) -> Typed:
        """The variable's type, with its initialiser's value."""
        type_ = node.type and self._type(node.type)
        if node.initialiser is None:
            if type_ is None and node.keyword in ("var", "override") and node.name.text:
                self._report(node.name, f"'{node.name.text}' needs a type or an initialiser")
            return Typed(type_ or UNKNOWN)
        initial = self._expression(node.initialiser)
        if self._operands((node.initialiser,)) is None:
            return Typed(type_ or UNKNOWN)
        if type_:
            return self._convert(node.initialiser, type_)
        return initial if node.keyword == "const" else self._make_concrete(node.initialiser)
