"""Parsing one module-scope declaration. A function's body is only scanned, by `bodies`."""

import functools
from hashlib import sha256
from typing import NamedTuple

from wgslbuild.wgsl.bodies import Body
from wgslbuild.wgsl.expressions import Expression, ExpressionParser
from wgslbuild.wgsl.facts import Stage
from wgslbuild.wgsl.lexer import TEMPLATE_END, TEMPLATE_START

Attributes = dict[str, list[Expression]]

_STAGES: tuple[Stage, ...] = ("compute", "vertex", "fragment")
# Their arguments look like names, and refer to no declaration.
_KEYWORD_ATTRIBUTES = ("builtin", "interpolate", "diagnostic")
_LONGEST_REMEMBERED = 4096


class Field(NamedTuple):
    """A struct's member or a function's parameter. `token` counts tokens up to its name."""

    name: str
    attributes: Attributes
    type: Expression
    token: int


class Declaration:
    """Holds no position in a module, so that equal text shares one instance."""

    name = ""
    token = 0
    stage: Stage | None = None
    type: Expression | None = None
    initialiser: Expression | None = None
    qualifiers: tuple[Expression, ...] = ()
    """A variable's address space and access mode."""
    fields: tuple[Field, ...] = ()
    words: tuple[str, ...] = ()
    """A directive's arguments."""
    body: Body | None = None

    def __init__(self, kind: str, attributes: Attributes, names: set[str]) -> None:
        self.kind = kind
        """The keyword."""
        self.attributes = attributes
        self.names = names
        """The names that it refers to outside its body."""
        self.digest = b""
        """Of its tokens, without the name if it is an entry point."""


def parse_declaration(code: str) -> Declaration:
    """`code` is plain code, from the first token to the closing `;` or `}`."""
    return _parse_remembered(code) if len(code) <= _LONGEST_REMEMBERED else _parse(code)


def _parse(code: str) -> Declaration:
    brace = -1 if code.startswith("struct") else code.find("{")
    parser = _Parser(code[: brace + 1] or code)
    declaration = parser.declaration()
    tokens = parser.tokens[: parser.position]
    if declaration.stage:
        tokens[declaration.token] = ""
    content = " ".join(tokens).encode(errors="surrogatepass")
    if declaration.kind == "fn":
        declaration.body = Body(code[brace:], [field.name for field in declaration.fields])
        content += declaration.body.digest
    declaration.digest = sha256(content).digest()
    return declaration


# Kernels of one project repeat each other, and a template's variants differ in a few lines.
_parse_remembered = functools.lru_cache(maxsize=4096)(_parse)


class _Parser(ExpressionParser):
    def declaration(self) -> Declaration:
        attributes = self._attributes()
        found = Declaration(self.tokens[self.position], attributes, self.names)
        if self.accept("struct"):
            self._name(found)
            self.expect("{")
            found.fields = self._fields("}")
        elif self.accept("fn"):
            self._function(found)
        else:
            self._statement(found)
            self.expect(";")
        return found

    def _function(self, found: Declaration) -> None:
        self._name(found)
        found.stage = next((stage for stage in _STAGES if stage in found.attributes), None)
        self.expect("(")
        found.fields = self._fields(")")
        if self.accept("->"):
            self._attributes()
            found.type = self.expression()
        self._attributes()
        self.expect("{")

    def _statement(self, found: Declaration) -> None:
        if self.accept("var") or self.accept("const") or self.accept("override"):
            if self.accept(TEMPLATE_START):
                found.qualifiers = tuple(self.expressions(TEMPLATE_END))
            self._name(found)
            if self.accept(":"):
                found.type = self.expression()
            if self.accept("="):
                found.initialiser = self.expression()
        elif self.accept("alias"):
            self._name(found)
            self.expect("=")
            found.type = self.expression()
        elif self.accept("const_assert"):
            self.expression()
        elif self.accept("enable") or self.accept("requires"):
            found.words = self._words(";")
        elif self.accept("diagnostic"):
            found.words = self._words_in_parentheses()
        else:
            self.fail("expected a declaration")

    def _name(self, found: Declaration) -> None:
        found.token = self.position
        found.name = self.name()

    def _attributes(self) -> Attributes:
        attributes: Attributes = {}
        while self.accept("@"):
            name = self.name()
            if name in _KEYWORD_ATTRIBUTES:
                self._words_in_parentheses()
            else:
                attributes[name] = self.expressions(")") if self.accept("(") else []
        return attributes

    def _fields(self, end: str) -> tuple[Field, ...]:
        fields = []
        while not self.accept(end):
            attributes = self._attributes()
            token = self.position
            name = self.name()
            self.expect(":")
            fields.append(Field(name, attributes, self.expression(), token))
            if not self.accept(","):
                self.expect(end)
                break
        return tuple(fields)

    def _words(self, end: str) -> tuple[str, ...]:
        words = []
        while self.tokens[self.position] != end:
            if not (self.accept(",") or self.accept(".")):
                words.append(self.name())
        return tuple(words)

    def _words_in_parentheses(self) -> tuple[str, ...]:
        self.expect("(")
        words = self._words(")")
        self.expect(")")
        return words
