"""The lower half of the parser: a cursor over tokens, expressions and attributes.

Nothing here raises. A missing token is recorded in `problems`, and parsing goes on as if it were
there.
"""

from collections.abc import Sequence

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.errors import MAX_NESTING
from wgslbuild.language.wgsl.lexer import (
    TEMPLATE_END,
    TEMPLATE_START,
    is_name,
    mark_template_lists,
    tokenise,
    tokenise_with_offsets,
)
from wgslbuild.language.wgsl.tree import Attribute, Expression, Identifier, Name, Problem

KEYWORDS = frozenset(
    (
        *("alias", "break", "case", "const", "const_assert", "continue", "continuing", "default"),
        *("diagnostic", "discard", "else", "enable", "false", "fn", "for", "if", "let", "loop"),
        *("override", "requires", "return", "struct", "switch", "true", "var", "while"),
    )
)

# WGSL forbids the operator mixes on which languages disagree, so C's precedence works.
_PRECEDENCE = {
    operator: rank
    for rank, operators in enumerate(
        ("||", "&&", "|", "^", "&", "== != < > <= >=", "<< >>", "+ -", "* / %")
    )
    for operator in operators.split()
}
_PREFIXES = frozenset("-!~*&")
_OPENERS = frozenset(("(", "[", TEMPLATE_START))
_CLOSERS = frozenset((")", "]", TEMPLATE_END))
_ENDS = _CLOSERS | {",", ";"}
# Their arguments look like names, and refer to no declaration.
_WORD_ATTRIBUTES = ("builtin", "interpolate", "diagnostic")


class ExpressionParser:
    paths = False
    """Whether an identifier may be a path such as `a::b::c`, as in WESL."""

    def __init__(self, code: str, count_tokens: bool = False) -> None:
        """`code` is `lexer.plain_code` of the text.

        With `count_tokens`, spans count tokens and not characters. That is faster, and suits a
        caller who needs few places: `lexer.token_offset` gives them.
        """
        self.starts: Sequence[int]
        self.ends: Sequence[int]
        if count_tokens:
            self.tokens = tokenise(code)
            self.starts, self.ends = range(len(self.tokens)), range(1, len(self.tokens) + 1)
        else:
            self.tokens, self.starts, self.ends = tokenise_with_offsets(code)
        self.position = 0
        self.problems: list[Problem] = []
        self.mentioned: set[str] = set()
        """The names of all identifiers so far."""
        self._depth = 0
        self._failed_at = -1
        if "<" in code:
            mark_template_lists(self.tokens)

    @property
    def token(self) -> str:
        """The next token, which is empty at the end of the text."""
        return self.tokens[self.position]

    @property
    def last_end(self) -> int:
        return self.ends[self.position - 1] if self.position else 0

    def fail(self, message: str) -> None:
        """Notes a problem at the next token, unless that has one already."""
        if self._failed_at != self.position:
            self._failed_at = position = self.position
            self.problems.append(Problem(message, self.starts[position], self.ends[position]))

    def accept(self, token: str) -> bool:
        if self.tokens[self.position] != token:
            return False
        self.position += 1
        return True

    def expect(self, token: str) -> bool:
        if self.tokens[self.position] != token:
            self.fail(f"expected '{'>' if token == TEMPLATE_END else token}'")
            return False
        self.position += 1
        return True

    def name(self) -> Name:
        position = self.position
        token = self.tokens[position]
        if not is_name(token) or token in KEYWORDS:
            self.fail("expected a name")
            return Name("", self.last_end, self.last_end)
        self.position += 1
        return Name(token, self.starts[position], self.ends[position])

    def words(self) -> list[Name]:
        """Parses names that are divided by commas or dots."""
        words = [self.name()]
        while (self.accept(",") or self.accept(".")) and self.token not in (")", ";"):
            words.append(self.name())
        return words

    def words_in_parentheses(self) -> list[Name]:
        if not self.expect("("):
            return []
        words = self.words()
        self.expect(")")
        return words

    def attributes(self) -> Sequence[Attribute]:
        attributes = []
        while self.tokens[self.position] == "@":
            attributes.append(self.attribute())
        return attributes

    def attribute(self) -> Attribute:
        attribute = Attribute("", self.starts[self.position])
        self.position += 1
        name = self.tokens[self.position]
        if is_name(name) and (name not in KEYWORDS or name in ("diagnostic", "if", "else")):
            attribute.name = name
            self.position += 1
        else:
            self.fail("expected a name")
        if attribute.name in _WORD_ATTRIBUTES:
            attribute.words = self.words_in_parentheses()
        elif attribute.name != "else" and self.accept("("):
            attribute.arguments = self.expressions(")")
        attribute.end = self.ends[self.position - 1]
        return attribute

    def expressions(self, closer: str) -> list[Expression]:
        """A list, with or without a trailing comma, and the token that closes it."""
        tokens = self.tokens
        expressions = []
        while tokens[self.position] != closer:
            expressions.append(self.expression())
            if tokens[self.position] != ",":
                break
            self.position += 1
        self.expect(closer)
        return expressions

    def expression(self) -> Expression:
        if self._depth >= MAX_NESTING:
            return self._skip_deep_expression()
        tokens, position = self.tokens, self.position
        # Most expressions in declarations are one token, and reflection reads many of them.
        if (token := tokens[position]) and tokens[position + 1] in _ENDS:
            if token.isdigit() and token.isascii():
                self.position += 1
                return tree.Literal(token, self.starts[position], self.ends[position])
            if token.isidentifier() and token not in KEYWORDS:
                self.position += 1
                self.mentioned.add(token)
                return Identifier(token, self.starts[position], self.ends[position])
        self._depth += 1
        right = self.operand()
        waiting: list[tuple[str, Expression]] = []
        while (operator := tokens[self.position]) in _PRECEDENCE:
            self.position += 1
            if operator == ">" and tokens[self.position] in (">", "=") and self.touches():
                operator += tokens[self.position]
                self.position += 1
            while waiting and _PRECEDENCE[waiting[-1][0]] >= _PRECEDENCE[operator]:
                right = tree.Binary(*waiting.pop(), right)
            waiting.append((operator, right))
            right = self.operand()
        while waiting:
            right = tree.Binary(*waiting.pop(), right)
        self._depth -= 1
        return right

    def touches(self) -> bool:
        """Whether the next token follows the last with no space, as in `>=` or `++`."""
        return self.starts[self.position] == self.ends[self.position - 1]

    def operand(self) -> Expression:
        """An expression with no binary operator outside brackets."""
        tokens = self.tokens
        first = position = self.position
        while tokens[position] in _PREFIXES:
            position += 1
        token = tokens[position]
        self.position = position + 1
        node: Expression
        if is_name(token) and token not in KEYWORDS:
            node = self._identifier(position)
            if tokens[self.position] == "(":
                self.position += 1
                node = tree.Call(node, self.expressions(")"), self.ends[self.position - 1])
        elif token.removeprefix(".")[:1].isdigit() or token in ("true", "false"):
            node = tree.Literal(token, self.starts[position], self.ends[position])
        elif token == "(":
            node = self.expression()
            self.expect(")")
            node = tree.Parenthesised(node, self.starts[position], self.last_end)
        else:
            self.position = position
            self.fail("expected an expression")
            node = tree.Missing(self.last_end, self.last_end)
        while (token := tokens[self.position]) == "." or token == "[":
            self.position += 1
            if token == ".":
                node = tree.MemberAccess(node, self.name())
            else:
                index = self.expression()
                self.expect("]")
                node = tree.Index(node, index, self.last_end)
        while position > first:
            position -= 1
            node = tree.Unary(tokens[position], node, self.starts[position])
        return node

    def type(self) -> Expression:
        position = self.position
        if not is_name(self.tokens[position]) or self.tokens[position] in KEYWORDS:
            self.fail("expected a type")
            return tree.Missing(self.last_end, self.last_end)
        self.position += 1
        return self._identifier(position)

    def _identifier(self, position: int) -> Identifier:
        """Parses an identifier whose first token, at `position`, has been taken."""
        node = Identifier(self.tokens[position], self.starts[position], self.ends[position])
        if self.paths:
            segments = [node.name]
            while self.accept("::"):
                segments.append(self.name().text)
            node = Identifier("::".join(segments), node.start, self.last_end)
        self.mentioned.add(node.name)
        if self.tokens[self.position] == TEMPLATE_START:
            self.position += 1
            node.template = self.expressions(TEMPLATE_END)
            node.end = self.ends[self.position - 1]
        return node

    def _skip_deep_expression(self) -> Expression:
        self.fail(f"the code nests deeper than {MAX_NESTING} levels")
        start = self.last_end
        depth = 0
        while (token := self.token) not in ("", ";", "{", "}") and (depth or token not in _CLOSERS):
            depth += (token in _OPENERS) - (token in _CLOSERS)
            self.position += 1
        return tree.Missing(start, self.last_end)
