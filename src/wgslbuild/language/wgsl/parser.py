"""Parsing any text into a syntax tree: declarations, statements and error recovery.

The parser is more lenient than the grammar. For example, any statement may have attributes.
"""

from collections.abc import Sequence
from typing import TypeVar

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.errors import MAX_NESTING
from wgslbuild.language.wgsl.expression_parser import KEYWORDS, ExpressionParser
from wgslbuild.language.wgsl.lexer import TEMPLATE_END, TEMPLATE_START, is_name, plain_code
from wgslbuild.language.wgsl.tree import Attribute, Attributed, Block, Statement, Tree

_AttributedT = TypeVar("_AttributedT", bound=Attributed)
_FieldT = TypeVar("_FieldT", bound=tree.Field)

# One of these inside a function means that its closing brace has not been typed yet.
_MODULE_KEYWORDS = frozenset(("", "fn", "struct", "alias", "override", "enable", "requires"))
_MODULE_ATTRIBUTES = frozenset(
    ("group", "binding", "id", "compute", "vertex", "fragment", "workgroup_size", "must_use")
)
_DECLARATION_STARTS = _MODULE_KEYWORDS | {"@", "var", "const", "const_assert", "diagnostic"}
_STATEMENT_BOUNDARIES = KEYWORDS - {"true", "false"} | {"", "@", "{", "}", ";"}
_COMPOUND_OPERATORS = frozenset((*"+-*/%&|^>", "<<"))
_JUMPS = {"break": tree.Break, "continue": tree.Continue, "discard": tree.Discard}


def parse(text: str) -> Tree:
    """Parses a module, and never raises: see the tree's `problems`."""
    return Parser(plain_code(text)).module()


class Parser(ExpressionParser):
    """To extend the grammar, set `paths` or override `declaration`."""

    def module(self) -> Tree:
        declarations = []
        while self.token:
            if not self.accept(";") and (declaration := self.attributed_declaration()):
                declarations.append(declaration)
        module = Tree(declarations, self.problems)
        module.end = self.ends[-1]
        return module

    def attributed_declaration(self) -> Attributed | None:
        start = self.starts[self.position]
        attributes = self.attributes()
        if declaration := self.declaration():
            return self._finished(declaration, attributes, start)
        self.fail("expected a declaration")
        self._skip_to_declaration()
        return None

    def declaration(self) -> Attributed | None:
        """What follows the attributes, or `None` with no token taken. The caller sets its span."""
        keyword = self.tokens[self.position]
        node: Attributed
        if keyword in ("var", "const", "override"):
            node = self._variable()
        elif self.accept("fn"):
            return self._function()
        elif self.accept("struct"):
            return tree.Struct(self.name(), self._fields(tree.StructMember, "{", "}"))
        elif self.accept("alias"):
            name = self.name()
            self.expect("=")
            node = tree.Alias(name, self.type())
        elif self.accept("const_assert"):
            node = tree.ConstAssert(self.expression())
        elif self.accept("enable") or self.accept("requires"):
            node = tree.Directive(keyword, self.words())
        elif self.accept("diagnostic"):
            node = tree.Directive(keyword, self.words_in_parentheses())
        else:
            return None
        self._end_statement()
        return node

    def _finished(
        self, node: _AttributedT, attributes: Sequence[Attribute], start: int
    ) -> _AttributedT:
        node.attributes = attributes
        node.start = start
        node.end = self.ends[self.position - 1]
        return node

    def _variable(self) -> tree.Variable:
        variable = tree.Variable(self.tokens[self.position])
        self.position += 1
        if variable.keyword == "var" and self.accept(TEMPLATE_START):
            variable.template = self.expressions(TEMPLATE_END)
        variable.name = self.name()
        if self.accept(":"):
            variable.type = self.type()
        if self.accept("="):
            variable.initialiser = self.expression()
        elif variable.keyword in ("let", "const"):
            self.fail("expected '='")
        return variable

    def _function(self) -> tree.Function:
        function = tree.Function(self.name(), self._fields(tree.Parameter, "(", ")"))
        if self.accept("->"):
            function.return_attributes = self._inner_attributes()
            function.return_type = self.type()
        function.body = self._body()
        return function

    def _fields(self, kind: type[_FieldT], opener: str, closer: str) -> list[_FieldT]:
        fields: list[_FieldT] = []
        if not self.expect(opener):
            return fields
        while self._at_field():
            start = self.starts[self.position]
            attributes = self.attributes() if self.tokens[self.position] == "@" else ()
            name = self.name()
            type_ = self.type() if self.expect(":") else tree.Missing(self.last_end, self.last_end)
            fields.append(self._finished(kind(name, type_), attributes, start))
            if self.tokens[self.position] != closer and not self.expect(","):
                self._skip_to_field(closer)
        self.expect(closer)
        return fields

    def _at_field(self) -> bool:
        token = self.tokens[self.position]
        if token == "@":
            return not self._at_module_scope()
        return is_name(token) and token not in KEYWORDS

    def _body(self) -> Block:
        """A block that is part of a function or of another statement."""
        if self.token != "{" and (self.token != "@" or self._at_module_scope()):
            self.fail("expected '{'")
            while self.token not in _STATEMENT_BOUNDARIES:
                self.position += 1
            if self.token != "{":
                return self._finished(Block(()), (), self.last_end)
        start = self.starts[self.position]
        attributes = self.attributes()
        return self._finished(self._block(), attributes, start)

    def _block(self) -> Block:
        statements: list[Statement] = []
        if self._depth >= MAX_NESTING and self.token == "{":
            self.fail(f"the code nests deeper than {MAX_NESTING} levels")
            self._skip_block()
        elif self.expect("{"):
            self._depth += 1
            while self.tokens[self.position] != "}" and not self._at_module_scope():
                if self.accept(";"):
                    continue
                first = self.position
                attributes = self.attributes()
                if statement := self._statement():
                    statements.append(self._finished(statement, attributes, self.starts[first]))
                else:
                    self.fail("expected a statement")
                    self.position = max(self.position, first + 1)
            self._depth -= 1
            self.expect("}")
        return Block(statements)

    def _statement(self) -> Statement | None:
        keyword = self.tokens[self.position]
        node: Statement | None
        if keyword == "{":
            return self._block()
        if keyword not in KEYWORDS or keyword in ("let", "var", "const"):
            node = self._simple_statement()
        elif keyword == "if":
            return self._if()
        elif self.accept("for"):
            return self._for()
        elif self.accept("while"):
            return tree.While(self.expression(), self._body())
        elif self.accept("loop"):
            return tree.Loop(self._body())
        elif self.accept("continuing"):
            return tree.Continuing(self._body())
        elif self.accept("switch"):
            return self._switch()
        elif self.accept("return"):
            node = tree.Return(None if self.token in (";", "}") else self.expression())
        elif self.accept("const_assert"):
            node = tree.ConstAssert(self.expression())
        elif keyword in _JUMPS:
            self.position += 1
            conditional = keyword == "break" and self.accept("if")
            node = tree.BreakIf(self.expression()) if conditional else _JUMPS[keyword]()
        else:
            return None
        if node:
            self._end_statement()
        return node

    def _simple_statement(self) -> Statement | None:
        """One that may stand in the header of a `for`, without its `;`."""
        token = self.tokens[self.position]
        if token in ("let", "var", "const"):
            return self._variable()
        if self.accept("_"):
            self.expect("=")
            return tree.Assignment(None, None, self.expression())
        if token in KEYWORDS or not (is_name(token) or token in ("*", "&", "(")):
            return None
        target = self.operand()
        if self.accept("="):
            return tree.Assignment(target, None, self.expression())
        if (operator := self.token) in _COMPOUND_OPERATORS:
            self.position += 1
            if operator in "+->" and self.touches() and self.accept(operator):
                if operator != ">":
                    return tree.Increment(target, operator)
                operator = ">>"
            if operator == ">" or not (self.touches() and self.accept("=")):
                self.fail("expected an assignment")
                return tree.ExpressionStatement(tree.Binary(operator, target, self.expression()))
            return tree.Assignment(target, operator, self.expression())
        if not isinstance(target, tree.Call):
            self.fail("expected an assignment or a call")
        return tree.ExpressionStatement(target)

    def _if(self) -> tree.If:
        branches: list[tree.Branch] = []
        start = self.starts[self.position]
        while self.accept("if"):
            branches.append(tree.Branch(self.expression(), self._body(), start))
            start = self.starts[self.position]
            if not self.accept("else"):
                return tree.If(branches)
        return tree.If([*branches, tree.Branch(None, self._body(), start)])

    def _for(self) -> tree.For:
        self.expect("(")
        initialiser = self._header_statement()
        self.expect(";")
        condition = None if self.token == ";" else self.expression()
        self.expect(";")
        update = self._header_statement()
        self.expect(")")
        return tree.For(initialiser, condition, update, self._body())

    def _header_statement(self) -> Statement | None:
        start = self.starts[self.position]
        attributes = self._inner_attributes()
        statement = self._simple_statement()
        return statement and self._finished(statement, attributes, start)

    def _switch(self) -> tree.Switch:
        clauses: list[tree.Clause] = []
        switch = tree.Switch(self.expression(), self._inner_attributes(), clauses)
        if not self.expect("{"):
            return switch
        while self.token != "}" and not self._at_module_scope():
            first = self.position
            attributes = self.attributes()
            if self.token in ("case", "default"):
                clauses.append(self._finished(self._clause(), attributes, self.starts[first]))
            else:
                self.fail("expected 'case' or 'default'")
                if self.token == "{":
                    self._skip_block()
                self.position = max(self.position, first + 1)
        self.expect("}")
        return switch

    def _clause(self) -> tree.Clause:
        selectors = []
        default = False
        listed = self.accept("case")
        while True:
            if self.accept("default"):
                default = True
            else:
                selectors.append(self.expression())
            if not (listed and self.accept(",")) or self.token in (":", "{", "@"):
                break
        self.accept(":")
        return tree.Clause(selectors, default, self._body())

    def _inner_attributes(self) -> Sequence[Attribute]:
        return () if self._at_module_scope() else self.attributes()

    def _at_module_scope(self) -> bool:
        token = self.tokens[self.position]
        if token == "@":
            return self.tokens[self.position + 1] in _MODULE_ATTRIBUTES
        return token in _MODULE_KEYWORDS

    def _end_statement(self) -> None:
        if not self.expect(";"):
            while self.token not in _STATEMENT_BOUNDARIES:
                self.position += 1
            self.accept(";")

    def _skip_to_field(self, closer: str) -> None:
        while self.token not in _STATEMENT_BOUNDARIES and self.token not in (closer, ","):
            if self.tokens[self.position + 1] == ":":
                return
            self.position += 1
        if self.token in (",", ";"):
            self.position += 1

    def _skip_to_declaration(self) -> None:
        while self.token not in _DECLARATION_STARTS and not self.accept(";"):
            if self.token == "{":
                self._skip_block()
                return
            self.position += 1

    def _skip_block(self) -> None:
        depth = 0
        while not self._at_module_scope():
            depth += (self.token == "{") - (self.token == "}")
            self.position += 1
            if not depth:
                return
