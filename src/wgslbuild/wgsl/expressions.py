"""Parsing expressions, types among them, into steps in postfix order.

Postfix steps are evaluated with a stack, so a sum of any length needs no recursion.
"""

from typing import NoReturn

from wgslbuild.wgsl.errors import MAX_NESTING, DeclarationFault
from wgslbuild.wgsl.lexer import (
    TEMPLATE_END,
    TEMPLATE_START,
    is_name,
    mark_template_lists,
    token_offset,
    tokenise,
)

Step = tuple[str, str, int]
"""A kind, its text, and how many earlier results it takes."""
Expression = tuple[Step, ...]

# WGSL forbids the mixtures on which languages disagree, so C's order serves.
_PRECEDENCE = {
    operator: rank
    for rank, operators in enumerate(
        ("||", "&&", "|", "^", "&", "== != < > <= >=", "<< >>", "+ -", "* / %")
    )
    for operator in operators.split()
}
_PREFIXES = frozenset("-!~*&")
_ENDS = frozenset((",", ")", ";", "=", "]", "}", TEMPLATE_END))


class ExpressionParser:
    """A cursor over one declaration's tokens. `names` gathers those that expressions refer to."""

    def __init__(self, code: str) -> None:
        self._code = code
        self._depth = 0
        self.tokens = tokenise(code)
        self.position = 0
        self.names: set[str] = set()
        if "<" in code:
            mark_template_lists(self.tokens)

    def fail(self, message: str) -> NoReturn:
        raise DeclarationFault(message, token_offset(self._code, self.position))

    def accept(self, token: str) -> bool:
        if self.tokens[self.position] != token:
            return False
        self.position += 1
        return True

    def expect(self, token: str) -> None:
        if self.tokens[self.position] != token:
            self.fail(f"expected '{'>' if token == TEMPLATE_END else token}'")
        self.position += 1

    def name(self) -> str:
        token = self.tokens[self.position]
        if not is_name(token):
            self.fail("expected a name")
        self.position += 1
        return token

    def expression(self) -> Expression:
        steps: list[Step] = []
        self._expression(steps)
        return tuple(steps)

    def expressions(self, end: str) -> list[Expression]:
        """A list, with or without a trailing comma, and the token that ends it."""
        found = []
        while not self.accept(end):
            found.append(self.expression())
            if not self.accept(","):
                self.expect(end)
                break
        return found

    def _expression(self, steps: list[Step]) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            self.fail(f"the code nests deeper than {MAX_NESTING} levels")
        self._operand(steps)
        waiting: list[str] = []
        while (operator := self.tokens[self.position]) in _PRECEDENCE:
            self.position += 1
            if operator == ">" and self.tokens[self.position] in (">", "="):
                operator += self.tokens[self.position]
                self.position += 1
            while waiting and _PRECEDENCE[waiting[-1]] >= _PRECEDENCE[operator]:
                steps.append(("binary", waiting.pop(), 2))
            waiting.append(operator)
            self._operand(steps)
        while waiting:
            steps.append(("binary", waiting.pop(), 2))
        self._depth -= 1

    def _operand(self, steps: list[Step]) -> None:
        tokens = self.tokens
        start = self.position
        while tokens[self.position] in _PREFIXES:
            self.position += 1
        prefixes = tokens[start : self.position]
        token = tokens[self.position]
        if is_name(token):
            self.position += 1
            self.names.add(token)
            if self.accept(TEMPLATE_START):
                steps.append(("template", token, self._arguments(steps, TEMPLATE_END)))
            else:
                steps.append(("name", token, 0))
            if self.accept("("):
                steps.append(("call", token, 1 + self._arguments(steps, ")")))
        elif token.removeprefix(".")[:1].isdigit():
            self.position += 1
            steps.append(("number", token, 0))
        elif self.accept("("):
            self._expression(steps)
            self.expect(")")
        else:
            self.fail("expected an expression")
        while tokens[self.position] not in _ENDS:
            if self.accept("."):
                steps.append(("member", self.name(), 1))
            elif self.accept("["):
                self._expression(steps)
                self.expect("]")
                steps.append(("index", "", 2))
            else:
                break
        while prefixes:
            steps.append(("unary", prefixes.pop(), 1))

    def _arguments(self, steps: list[Step], end: str) -> int:
        count = 0
        while not self.accept(end):
            self._expression(steps)
            count += 1
            if not self.accept(","):
                self.expect(end)
                break
        return count
