"""From tokens to the tree of a template."""

from wgslbuild.base.diagnostics import suggest
from wgslbuild.hub.dialect.expression_parser import ExpressionParser
from wgslbuild.hub.dialect.faults import Fault
from wgslbuild.hub.dialect.syntax import Node

_STATEMENTS = ("if", "for", "set", "macro", "call", "filter", "break", "continue")
_ADVICE = {
    "include": 'only {% include "path" %} works: no "-", no variable and no options',
    "import": 'put the macros in a file and {% include "it" %}',
    "from": 'put the macros in a file and {% include "it" %}',
    "with": "use {% set %}",
    "raw": "print the text as a string: {{ '{{' }}",
}


class TemplateParser(ExpressionParser):
    def template(self) -> Node:
        return self._block(0)[0]

    def _block(self, opened_at: int, *closers: str) -> tuple[Node, str]:
        """Statements up to a tag that starts with one of `closers`, and that word."""
        statements, closer = [], ""
        while self.kind != "end":
            at = self.at
            if self.kind == "text":
                statements.append(Node("text", at, self.expect("text")))
            elif self.accept("{{"):
                statements.append(Node("print", at, None, (self.expression(),)))
                self.expect("}}")
            else:
                self.expect("{%")
                word = self.expect("name")
                if word in closers:
                    closer = word
                    break
                statements.append(self._statement(word, at, closers))
                self.expect("%}")
        if closers and not closer:
            raise Fault(f"this block has no {{% {closers[-1]} %}}", opened_at)
        return Node("block", opened_at, None, tuple(statements)), closer

    def _body(self, opened_at: int, *closers: str) -> tuple[Node, str]:
        self.expect("%}")
        return self._block(opened_at, *closers)

    def _statement(self, word: str, at: int, closers: tuple[str, ...]) -> Node:
        """Everything from after the statement's first word to before its last `%}`."""
        match word:
            case "if":
                return self._if(at)
            case "for":
                return self._for(at)
            case "set":
                target = self.sequence(self.expression)
                if self.accept("="):
                    return Node("set", at, None, (target, self.sequence(self.expression)))
                captured = Node("capture", at, None, (self._body(at, "endset")[0],))
                return Node("set", at, None, (target, captured))
            case "macro":
                name, parameters = self.expect("name"), self._parameters()
                return Node("macro", at, name, (*parameters, self._body(at, "endmacro")[0]))
            case "call":
                parameters = self._parameters() if self.kind == "(" else []
                callee = Node("name", self.at, self.expect("name"))
                call = Node("call", at, None, (callee, *self.arguments()))
                caller = Node("caller", at, "caller", (*parameters, self._body(at, "endcall")[0]))
                return Node("call block", at, None, (call, caller))
            case "filter":
                applied = self.filter(Node("block", at))
                captured = Node("capture", at, None, (self._body(at, "endfilter")[0],))
                applied = applied._replace(children=(captured, *applied.children[1:]))
                return Node("print", at, None, (applied,))
            case "break" | "continue":
                return Node(word, at)
        if word in ("else", "elif") or word.removeprefix("end") in _STATEMENTS:
            hint = f"the open block ends with {{% {closers[-1]} %}}" if closers else None
            raise Fault(f"{{% {word} %}} has no block to belong to here", at, hint)
        advice = _ADVICE.get(word) or suggest(word, (*_STATEMENTS, *closers))
        raise Fault(f"the Hub's dialect has no statement '{word}'", at, advice)

    def _if(self, at: int) -> Node:
        parts, closer = [], "elif"
        while closer == "elif":
            parts.append(self.expression())
            body, closer = self._body(at, "elif", "else", "endif")
            parts.append(body)
        otherwise = self._body(at, "endif")[0] if closer == "else" else Node("block", at)
        return Node("if", at, None, (*parts, otherwise))

    def _for(self, at: int) -> Node:
        target = self.sequence(self.atom)
        if target.kind not in ("name", "tuple"):
            raise Fault("a loop's variable must be a name", target.at)
        if not self.accept_word("in"):
            raise self.unexpected("'in'")
        items = self.expression()
        body, closer = self._body(at, "else", "endfor")
        otherwise = self._body(at, "endfor")[0] if closer == "else" else Node("block", at)
        return Node("for", at, None, (target, items, body, otherwise))

    def _parameters(self) -> list[Node]:
        parameters, names = self.arguments(), set()
        for parameter in parameters:
            if parameter.kind not in ("name", "keyword"):
                raise Fault("a parameter must be a name, with or without a default", parameter.at)
            if parameter.value in names:
                raise Fault(f"the parameter '{parameter.value}' is repeated", parameter.at)
            names.add(parameter.value)
        return parameters
