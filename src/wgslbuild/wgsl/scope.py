"""What a module's names stand for under one set of pipeline constants."""

import functools
from collections.abc import Mapping
from typing import Any

from wgslbuild.wgsl import builtins, layout, operators, values
from wgslbuild.wgsl.declarations import Attributes, Declaration
from wgslbuild.wgsl.errors import DeclarationFault
from wgslbuild.wgsl.expressions import Expression
from wgslbuild.wgsl.layout import PREDECLARED, MemberSpec, Type
from wgslbuild.wgsl.module import Module
from wgslbuild.wgsl.values import NOT_EVALUATED, Numeric, Value

Meaning = Value | Type | None
"""`None` is unknown. A variable stands for the type that it stores."""

_UNKNOWN_TYPE = layout.opaque("?")
_PREDECLARED: dict[str, Meaning] = {
    **PREDECLARED,
    "true": values.exact("bool", True),
    "false": values.exact("bool", False),
}


class Scope:
    def __init__(self, module: Module, constants: Mapping[str, bool | int | float]) -> None:
        self.module = module
        self._constants = constants
        self._meanings: dict[str, Meaning] = {}

    def meaning(self, name: str) -> Meaning:
        """Evaluates dependencies first, from a list, so that a long chain needs no recursion."""
        known = self._meanings
        waiting = [name]
        opened = set()
        while name not in known:
            current = waiting[-1]
            needed = [used for used in self.module.uses(current) if used not in known]
            if not needed:
                if waiting.pop() not in known:
                    known[current] = self._declared(self.module.declarations[current])
            elif current in opened:
                raise self.module.error(current, f"'{current}' depends on itself")
            else:
                opened.add(current)
                waiting += sorted(needed)
        return known[name]

    def type_of(self, name: str) -> Type:
        return _as_type(self.meaning(name))

    def integer(self, expression: Expression, lowest: int = 0) -> int | None:
        return _as_integer(self.evaluate(expression), lowest)

    def attribute(self, attributes: Attributes, name: str, lowest: int = 0) -> int | None:
        arguments = attributes.get(name)
        return self.integer(arguments[0], lowest) if arguments else None

    def override_scalar(self, override: Declaration) -> str | None:
        if override.type:
            return _as_type(self.evaluate(override.type)).scalar
        value = self._stand_ins.meaning(override.name)
        return value.scalar if value else None

    @functools.cached_property
    def _stand_ins(self) -> "Scope":
        return _StandInScope(self.module, {})

    def evaluate(self, expression: Expression) -> Meaning:
        stack: list[Meaning] = []
        for kind, text, count in expression:
            if kind == "name":
                stack.append(self._named(text))
            elif kind == "number":
                stack.append(_number(text))
            else:
                start = len(stack) - count
                operands = stack[start:]
                stack[start:] = [
                    _templated(text, operands)
                    if kind == "template"
                    else _computed(kind, text, operands)
                ]
        return stack[0]

    def _named(self, name: str) -> Meaning:
        if name in self.module.declarations:
            return self.meaning(name)
        return _PREDECLARED.get(name) or layout.opaque(name)

    def _declared(self, declaration: Declaration) -> Meaning:
        try:
            if declaration.kind == "struct":
                return layout.struct(declaration.name, self.member_specs(declaration))
            if declaration.kind == "override":
                value = values.numeric(self._override(declaration))
                return Numeric(value.scalar, value.components, overridden=True)
            if declaration.kind == "const":
                return self._initialised(declaration)
            return self.evaluate(declaration.type) if declaration.type else None
        except NOT_EVALUATED:
            return None
        except DeclarationFault as fault:
            raise self.module.error(declaration.name, str(fault)) from None

    def member_specs(self, struct: Declaration) -> list[MemberSpec]:
        specs = []
        for name, attributes, expression, _ in struct.fields:
            type_ = _as_type(self.evaluate(expression))
            align = self.attribute(attributes, "align", 1) if "align" in attributes else type_.align
            size = self.attribute(attributes, "size", 1) if "size" in attributes else type_.size
            specs.append(MemberSpec(name, type_, align, size))
        return specs

    def _initialised(self, declaration: Declaration) -> Value | None:
        value = self.evaluate(declaration.initialiser) if declaration.initialiser else None
        if value is None or isinstance(value, Type):
            return None
        if declaration.type:
            return values.converted(value, _as_type(self.evaluate(declaration.type)).scalar)
        return value

    def _override(self, override: Declaration) -> Value | None:
        number = self.attribute(override.attributes, "id")
        for key in (override.name,) if number is None else (str(number), override.name):
            if key in self._constants:
                return self._given(override, self._constants[key])
        value = self._initialised(override)
        return value and values.concrete(value)

    def _given(self, override: Declaration, number: bool | int | float) -> Value | None:
        scalar = self.override_scalar(override)
        return values.exact(scalar, number) if scalar else None


class _StandInScope(Scope):
    """Gives 1 to each override that has no value, to learn the types of those derived from it."""

    def _override(self, override: Declaration) -> Value | None:
        value = super()._override(override)
        if value is None and override.type:
            return self._given(override, 1)
        return value


def _as_type(meaning: Meaning) -> Type:
    return meaning if isinstance(meaning, Type) else _UNKNOWN_TYPE


def _as_integer(meaning: Meaning, lowest: int) -> int | None:
    if isinstance(meaning, Numeric) and meaning.scalar in values.INTEGER_RANGES:
        number: int = meaning.components[0]
        if len(meaning.components) == 1 and number >= lowest:
            return number
    return None


@functools.lru_cache(maxsize=1024)
def _number(token: str) -> Numeric | None:
    try:
        return values.literal(token)
    except NOT_EVALUATED:
        return None


def _templated(name: str, arguments: list[Meaning]) -> Type:
    if name == "array" and len(arguments) in (1, 2):
        length = _as_integer(arguments[-1], 1)
        return layout.array(_as_type(arguments[0]), length if arguments[1:] else "runtime")
    words = [
        argument.name if isinstance(argument, Type) else str(_as_integer(argument, 0) or "?")
        for argument in arguments
    ]
    made = PREDECLARED.get(f"{name}<{', '.join(words)}>") or layout.opaque(name, words)
    if name == "buffer" and arguments:
        made.size = _as_integer(arguments[0], 1)
    return made


def _computed(kind: str, text: str, operands: list[Any]) -> Value | None:
    first = operands[0]
    if text in ("&&", "||") and isinstance(first, Numeric) and first.components == (text == "||",):
        return first
    callee = operands.pop(0) if kind == "call" else None
    if not all(isinstance(operand, Value) for operand in operands):
        return None
    try:
        if kind == "binary":
            result = operators.binary(text, *operands)
        elif kind == "unary":
            result = operators.unary(text, first)
        elif kind == "index":
            result = operators.index(*operands)
        elif kind == "member":
            result = operators.member(first, text)
        else:
            result = _called(_as_type(callee), operands)
        if any(isinstance(operand, Numeric) and operand.overridden for operand in operands):
            result = values.concrete(result)
            if isinstance(result, Numeric):
                return Numeric(result.scalar, result.components, overridden=True)
    except NOT_EVALUATED:
        return None
    return result


def _called(callee: Type, arguments: list[Value]) -> Value:
    if callee.kind != "opaque":
        return operators.construct(callee, arguments)
    if callee.name == "bitcast":
        return builtins.bitcast(PREDECLARED[callee.arguments[0]], *arguments)
    return builtins.call(callee.name, arguments)
