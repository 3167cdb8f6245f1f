"""From tokens to the tree of a template."""

from wgslbuild.base.diagnostics import suggest
from wgslbuild.packages.hub.dialect.expression_parser import HubExpressionParser
from wgslbuild.packages.hub.dialect.faults import Fault
from wgslbuild.packages.hub.dialect.syntax import TemplateNode

_STATEMENTS = ("if", "for", "set", "macro", "call", "filter", "break", "continue")
_ADVICE = {
    "include": 'only {% include "path" %} works: no "-", no variable and no options',
    "import": 'put the macros in a file and {% include "it" %}',
    "from": 'put the macros in a file and {% include "it" %}',
    "with": "use {% set %}",
    "raw": "print the text as a string: {{ '{{' }}",
}


class TemplateParser(HubExpressionParser):
    def template(self) -> TemplateNode:
        return self._block(0)[0]

    def _block(self, opened_at: int, *closers: str) -> tuple[TemplateNode, str]:
        """Parses up to a tag that starts with one of `closers`, and returns that word too."""
        statements, closer = [], ""
        while self.kind != "end":
            at = self.at
            if self.kind == "text":
                statements.append(TemplateNode("text", at, self.expect("text")))
            elif self.accept("{{"):
                statements.append(TemplateNode("print", at, None, (self.expression(),)))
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
        return TemplateNode("block", opened_at, None, tuple(statements)), closer

    def _body(self, opened_at: int, *closers: str) -> tuple[TemplateNode, str]:
        self.expect("%}")
        return self._block(opened_at, *closers)

    def _statement(self, word: str, at: int, closers: tuple[str, ...]) -> TemplateNode:
        """Parses a statement from after its first word to before its last `%}`."""
        match word:
            case "if":
                return self._if(at)
            case "for":
                return self._for(at)
            case "set":
                target = self.sequence(self.expression)
                if self.accept("="):
                    return TemplateNode("set", at, None, (target, self.sequence(self.expression)))
                captured = TemplateNode("capture", at, None, (self._body(at, "endset")[0],))
                return TemplateNode("set", at, None, (target, captured))
            case "macro":
                name, parameters = self.expect("name"), self._parameters()
                return TemplateNode("macro", at, name, (*parameters, self._body(at, "endmacro")[0]))
            case "call":
                parameters = self._parameters() if self.kind == "(" else []
                callee = TemplateNode("name", self.at, self.expect("name"))
                call = TemplateNode("call", at, None, (callee, *self.arguments()))
                caller = TemplateNode(
                    "caller", at, "caller", (*parameters, self._body(at, "endcall")[0])
                )
                return TemplateNode("call block", at, None, (call, caller))
            case "filter":
                applied = self.filter(TemplateNode("block", at))
                captured = TemplateNode("capture", at, None, (self._body(at, "endfilter")[0],))
                applied = applied._replace(children=(captured, *applied.children[1:]))
                return TemplateNode("print", at, None, (applied,))
            case "break" | "continue":
                return TemplateNode(word, at)
        if word in ("else", "elif") or word.removeprefix("end") in _STATEMENTS:
            hint = f"the open block ends with {{% {closers[-1]} %}}" if closers else None
            raise Fault(f"{{% {word} %}} has no block to belong to here", at, hint)
        advice = _ADVICE.get(word) or suggest(word, (*_STATEMENTS, *closers))
        raise Fault(f"the Hub's dialect has no statement '{word}'", at, advice)

    def _if(self, at: int) -> TemplateNode:
        parts, closer = [], "elif"
        while closer == "elif":
            parts.append(self.expression())
            body, closer = self._body(at, "elif", "else", "endif")
            parts.append(body)
        otherwise = self._body(at, "endif")[0] if closer == "else" else TemplateNode("block", at)
        return TemplateNode("if", at, None, (*parts, otherwise))

    def _for(self, at: int) -> TemplateNode:
        target = self.sequence(self.atom)
        if target.kind not in ("name", "tuple"):
            raise Fault("a loop's variable must be a name", target.at)
        if not self.accept_word("in"):
            raise self.unexpected("'in'")
        items = self.expression()
        body, closer = self._body(at, "else", "endfor")
        otherwise = self._body(at, "endfor")[0] if closer == "else" else TemplateNode("block", at)
        return TemplateNode("for", at, None, (target, items, body, otherwise))

    def _parameters(self) -> list[TemplateNode]:
        parameters, names = self.arguments(), set()
        for parameter in parameters:
            if parameter.kind not in ("name", "keyword"):
                raise Fault("a parameter must be a name, with or without a default", parameter.at)
            if parameter.value in names:
                raise Fault(f"the parameter '{parameter.value}' is repeated", parameter.at)
            names.add(parameter.value)
        return parameters
