"""From tokens to the tree of an expression, by precedence climbing."""

from collections.abc import Callable

from wgslbuild.packages.hub.dialect.faults import Fault
from wgslbuild.packages.hub.dialect.lexer import Token
from wgslbuild.packages.hub.dialect.syntax import TemplateNode
from wgslbuild.packages.hub.dialect.values import UNDEFINED, integer

_NOT = 3
_LEVELS = {
    "or": 1,
    "and": 2,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "in", "not in"), 4),
    **dict.fromkeys(("+", "-", "~"), 5),
    **dict.fromkeys(("*", "/", "//", "%"), 6),
    "**": 7,
}
_ARGUMENT_ORDER = "positional arguments, '*list', keywords and '**map' must come in this order"


class HubExpressionParser:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._index = 0
        self.kind, self.text, self.at = tokens[0]

    def advance(self) -> None:
        self._index += 1
        self.kind, self.text, self.at = self._tokens[self._index]

    def next_word(self) -> str | None:
        """The token after the present one, if it is a name."""
        kind, text, _ = self._tokens[self._index + 1]
        return text if kind == "name" else None

    def accept(self, kind: str) -> bool:
        if self.kind != kind:
            return False
        self.advance()
        return True

    def accept_word(self, word: str) -> bool:
        return self.text == word and self.accept("name")

    def expect(self, kind: str) -> str:
        text = self.text
        if not self.accept(kind):
            raise self.unexpected("a name" if kind == "name" else f"'{kind}'")
        return text

    def unexpected(self, wanted: str) -> Fault:
        description = {"end": "the end", "text": "text", "string": "a string"}.get(self.kind)
        before, digits, digits_at = self._tokens[self._index - 1]
        hint = None
        if self.kind == "name" and before == "number" and digits_at + len(digits) == self.at:
            hint = "numbers have no exponent, suffix, underscore or hexadecimal form"
        return Fault(f"expected {wanted}, found {description or repr(self.text)}", self.at, hint)

    def expression(self) -> TemplateNode:
        result = self._binary(1)
        if not self.accept_word("if"):
            return result
        condition = self._binary(1)
        otherwise = (self.expression(),) if self.accept_word("else") else ()
        return TemplateNode("choose", result.at, None, (result, condition, *otherwise))

    def sequence(self, parse_item: Callable[[], TemplateNode]) -> TemplateNode:
        """One item, or a tuple of several."""
        items = [parse_item()]
        while self.accept(","):
            items.append(parse_item())
        return TemplateNode("tuple", items[0].at, None, tuple(items)) if items[1:] else items[0]

    def _operator(self) -> str:
        if self.kind != "name":
            return self.kind
        return "not in" if self.text == "not" and self.next_word() == "in" else self.text

    def _binary(self, loosest: int) -> TemplateNode:
        at = self.at
        if loosest <= _NOT and self.accept_word("not"):
            left = TemplateNode("unary", at, "not", (self._binary(_NOT),))
        else:
            left = self._tested()
        while (level := _LEVELS.get(symbol := self._operator(), 0)) >= loosest:
            operands, operators = [left], []
            while _LEVELS.get(symbol) == level:
                operators.append((symbol, self.at))
                for _ in symbol.split():
                    self.advance()
                operands.append(self._binary(level + 1))
                symbol = self._operator()
            kind = operators[0][0] if level < _NOT else "chain"
            left = TemplateNode(kind, at, operators, tuple(operands))
        return left

    def _tested(self) -> TemplateNode:
        operand = self._signed()
        while self.accept("|"):
            operand = self.filter(operand)
        while self.accept_word("is"):
            negated, at = self.accept_word("not"), self.at
            operand = TemplateNode("test", at, (self._name(), negated), (operand,))
        return operand

    def _name(self) -> str:
        node = self.atom()
        if node.kind != "name":
            raise Fault("expected a name", node.at)
        return str(node.value)

    def filter(self, operand: TemplateNode) -> TemplateNode:
        at, name = self.at, self._name()
        if self.kind != "(":
            return TemplateNode("filter", at, (name, False), (operand,))
        node = TemplateNode("filter", at, (name, True), (operand, *self.arguments()))
        if self._postfixed(node) is not node:
            return TemplateNode(
                "invalid", at, "a filter needs parentheses around it before '.' or '['"
            )
        if name in ("selectattr", "rejectattr") and not all(
            argument.kind == "constant" and isinstance(argument.value, str)
            for argument in node.children[1:]
        ):
            return TemplateNode("invalid", at, f"the arguments of '{name}' must be string literals")
        return node

    def _signed(self) -> TemplateNode:
        at, sign = self.at, self.text
        if self.kind in ("sign", "-", "+"):
            self.advance()
            return TemplateNode("unary", at, sign, (self._signed(),))
        return self._postfixed(self.atom())

    def _postfixed(self, node: TemplateNode) -> TemplateNode:
        while self.kind in (".", "[", "("):
            if self.kind == "(":
                node = TemplateNode("call", node.at, None, (node, *self.arguments()))
            elif self.accept("["):
                node = self._subscript(node)
            else:
                self.advance()
                key = self.atom()
                if key.kind == "name":
                    node = TemplateNode("attribute", node.at, key.value, (node,))
                elif key.kind == "constant" and type(key.value) not in (str, float):
                    node = TemplateNode("item", node.at, None, (node, key))
                else:
                    raise Fault("expected a name or an integer after '.'", key.at)
        return node

    def _subscript(self, owner: TemplateNode) -> TemplateNode:
        at = self.at
        omitted = TemplateNode("constant", at, UNDEFINED)
        parts, is_slice = [], False
        while not self.accept("]"):
            parts.append(omitted if self.kind == ":" else self.expression())
            is_slice |= self.accept(":")
        if not parts or (is_slice and len(parts) > 3):
            raise Fault("expected an index, or a slice of at most three parts", at)
        if is_slice:
            return TemplateNode("slice", owner.at, None, (owner, *parts, omitted, omitted)[:4])
        return TemplateNode("item", owner.at, None, (owner, parts[0]))

    def arguments(self) -> list[TemplateNode]:
        self.expect("(")
        nodes: list[TemplateNode] = []
        seen: set[str] = set()
        while not self.accept(")"):
            at, star = self.at, self.kind
            if self.accept("*") or self.accept("**"):
                node = TemplateNode(star, at, None, (self.expression(),))
            else:
                node = self.expression()
                if node.kind == "name" and self.accept("="):
                    node = TemplateNode("keyword", at, node.value, (self.expression(),))
            role = node.kind if node.kind in ("*", "**", "keyword") else "positional"
            if "**" in seen or (role in ("*", "positional") and "*" in seen):
                raise Fault(_ARGUMENT_ORDER, at)
            if role == "positional" and "keyword" in seen:
                raise Fault(_ARGUMENT_ORDER, at)
            seen.add(role)
            nodes.append(node)
            self.accept(",")
        return nodes

    def atom(self) -> TemplateNode:
        kind, text, at = self.kind, self.text, self.at
        if kind not in ("name", "number", "string", "(", "[", "{"):
            raise self.unexpected("a value")
        self.advance()
        if kind == "name":
            return TemplateNode("name", at, text)
        if kind == "number":
            return TemplateNode(
                "constant", at, float(text) if "." in text else integer(float(text))
            )
        if kind == "string":
            while self.kind == "string":
                text += self.expect("string")
            return TemplateNode("constant", at, text)
        if kind == "(":
            inner = self.sequence(self.expression)
            self.expect(")")
            return inner
        items = []
        while not self.accept("]" if kind == "[" else "}"):
            items.append(self.expression())
            if kind == "{":
                self.expect(":")
                items.append(self.expression())
            self.accept(",")
        return TemplateNode("list" if kind == "[" else "map", at, None, tuple(items))
