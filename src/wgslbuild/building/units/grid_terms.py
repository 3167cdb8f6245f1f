"""From an expression of a kernel's `grid` to the term that `runtimes/grid.py` evaluates.

It is written in the language of a Hub manifest's expressions. Parameters are put in here, and what
is left is what only a call knows: lengths, uniforms and pipeline constants.
"""

import contextlib
import math
import re
from collections.abc import Mapping
from typing import Any

from wgslbuild.base.diagnostics import suggest
from wgslbuild.building.units.shader import Shader
from wgslbuild.language.wgsl.facts import Override, Shape
from wgslbuild.language.wgsl.lexer import without_comments
from wgslbuild.packages.hub.dialect.budget import Budget
from wgslbuild.packages.hub.dialect.expression_parser import HubExpressionParser
from wgslbuild.packages.hub.dialect.expressions import HubExpressionCompiler
from wgslbuild.packages.hub.dialect.faults import Fault, too_deep
from wgslbuild.packages.hub.dialect.lexer import tokenize
from wgslbuild.packages.hub.dialect.syntax import TemplateNode, spelling, walk
from wgslbuild.packages.hub.dialect.values import imported, truthy

Term = float | list[Any]

_ARGUMENTS = {"len": 1, "ceil": 1, "floor": 1, "ceilDiv": 2, "min": 2, "max": 2}
_OFFERED = f"a grid has + - * / // % and the functions {', '.join(_ARGUMENTS)}"
_COMPONENTS = {name: index for names in ("xyzw", "rgba") for index, name in enumerate(names)}
_LONGEST = 500


class TermWriter:
    """A writer of grid terms, for one entry point of a shader that was reflected."""

    def __init__(self, shader: Shader, entry: str) -> None:
        assert shader.facts
        facts = shader.facts["entries"][entry]
        self._text, self._entry, self._structs = shader.text, entry, shader.facts["structs"]
        self._bindings = {binding["name"]: binding for binding in facts["bindings"]}
        self._overrides = {override["name"]: override for override in facts["overrides"]}
        self._params: Mapping[str, Any] = {"true": True, "false": False} | {
            name: _as_number(value)
            for name, value in (shader.unit.params or {}).items()
            if name not in self._bindings and name not in self._overrides
        }

    def write(self, text: str) -> Term:
        """Turns an expression into a term, or raises `Fault`."""
        if len(text) > _LONGEST:
            raise Fault(f"it is longer than {_LONGEST} characters")
        try:
            parser = HubExpressionParser(tokenize("{{ " + text + " }}"))
            parser.expect("{{")
            tree = parser.expression()
            if not (parser.accept("}}") and parser.kind == "end"):
                raise parser.unexpected("the end")
            with Budget():
                term = self._term(tree, is_rounded=False)
        except RecursionError:
            raise too_deep() from None
        except Fault as fault:
            fault.message = fault.message.replace("'}}'", "the end")
            fault.hint = "write len(NAME)" if "arrayLength" in text else fault.hint
            raise
        if not isinstance(term, list) and (term < 0 or term % 1):
            raise Fault(f"it comes to {term}, which is no count")
        return term

    def _term(self, node: TemplateNode, is_rounded: bool) -> Term:
        if self._is_fixed(node):
            value = self._value(node)
            if not (isinstance(value, int | float) and math.isfinite(value)):
                raise Fault(f"{spelling(node) or 'a part of it'} is no number")
            return value + 0  # a boolean counts as 0 or 1
        if node.kind == "choose" and len(node.children) == 3:
            result, condition, otherwise = node.children
            if not self._is_fixed(condition):
                raise Fault("a condition may use only parameters")
            return self._term(result if truthy(self._value(condition)) else otherwise, is_rounded)
        if node.kind == "chain":
            return self._chain(node, is_rounded)
        if node.kind == "call":
            return self._call(node, is_rounded)
        if node.kind == "name" and node.value in self._overrides:
            return self._override(self._overrides[node.value])
        binding, offset, shape = self._place(node)
        if not isinstance(shape, str):
            raise Fault(f"{spelling(node)} is no number", hint="name a member, or write len(NAME)")
        return ["read", spelling(node), binding, offset, shape]

    def _is_fixed(self, node: TemplateNode) -> bool:
        return all(each.value in self._params for each in walk(node) if each.kind == "name")

    def _value(self, node: TemplateNode) -> Any:
        return HubExpressionCompiler().compile(node)(imported(self._params))

    def _chain(self, node: TemplateNode, is_rounded: bool) -> Term:
        term, *operands = (self._term(child, is_rounded) for child in node.children)
        for (symbol, _), operand in zip(node.value, operands, strict=True):
            if symbol not in ("+", "-", "*", "/", "//", "%"):
                raise Fault(f"'{symbol}' works only on parameters", hint=_OFFERED)
            if symbol == "/" and not is_rounded:
                hint = "write ceilDiv(a, b) to round up, or a // b to round down"
                raise Fault("'/' may give a fraction", hint=hint)
            term = ["floor", ["/", term, operand]] if symbol == "//" else [symbol, term, operand]
        return term

    def _call(self, node: TemplateNode, is_rounded: bool) -> Term:
        callee, *arguments = node.children
        name = spelling(callee) or ""
        if name not in _ARGUMENTS:
            raise Fault(f"there is no function '{name}'", hint=_OFFERED)
        if len(arguments) != _ARGUMENTS[name]:
            raise Fault(f"{name}() takes {_ARGUMENTS[name]}, not {len(arguments)} arguments")
        if name == "len":
            return self._length(arguments[0])
        terms = [self._term(each, is_rounded or name not in ("min", "max")) for each in arguments]
        return ["ceil", ["/", *terms]] if name == "ceilDiv" else [name, *terms]

    def _length(self, node: TemplateNode) -> Term:
        binding, offset, shape = self._place(node)
        if not isinstance(shape, dict) or shape["kind"] != "array" or not shape["length"]:
            raise Fault(f"{spelling(node)} is no array")
        if isinstance(shape["length"], int):
            return shape["length"]
        return ["len", f"len({spelling(node)})", binding, offset, shape["stride"]]

    def _override(self, override: Override) -> Term:
        name = override["name"]
        # Reflection gives only the value that it has when every other override is at its default.
        declared = re.search(rf"\boverride\s+{name}\b[^=;]*=([^;]*)", without_comments(self._text))
        if declared and (used := self._overrides.keys() & re.findall(r"\w+", declared[1])):
            hint = "write out its formula here"
            raise Fault(f"the override {name} depends on {min(used)}", hint=hint)
        return ["override", name, str(override.get("id", name)), override["default"]]

    def _place(self, node: TemplateNode) -> tuple[str, int, Shape]:
        """The binding that holds `a.b[1].x`, the offset in it, and the shape there."""
        if node.kind == "name":
            if node.value not in self._bindings:
                known = [*self._bindings, *self._overrides, *self._params]
                problem = f"'{node.value}' is no parameter, and {self._entry} uses no such binding"
                hint = suggest(node.value, known) or "a grid for one entry point takes 'entry'"
                raise Fault(f"{problem} or override", hint=hint)
            return node.value, 0, self._bindings[node.value].get("shape")
        if node.kind not in ("attribute", "item"):
            raise Fault("only arithmetic works on a call's values", hint=_OFFERED)
        binding, offset, shape = self._place(node.children[0])
        key: Any = node.value if node.kind == "attribute" else self._term(node.children[1], False)
        members: dict[str, Any] = {}
        if isinstance(shape, dict) and shape["kind"] == "struct":
            members = {each["name"]: each for each in self._structs[shape["name"]]["members"]}
            if (member := members.get(str(key))) and member["offset"] is not None:
                return binding, offset + member["offset"], member["shape"]
        elif isinstance(shape, dict) and shape["kind"] == "vector":
            if _is_index(index := _COMPONENTS.get(str(key), key), shape["length"]):
                size = 2 if shape["scalar"] == "f16" else 4
                return binding, offset + index * size, shape["scalar"]
        elif isinstance(shape, dict) and shape["kind"] == "array" and shape["stride"]:
            length = math.inf if shape["length"] == "runtime" else shape["length"]
            if _is_index(key, length):
                return binding, offset + key * shape["stride"], shape["element"]
        raise Fault(f"there is no {spelling(node)}", hint=suggest(str(key), members))


def _is_index(key: object, length: Any) -> bool:
    return type(key) is int and 0 <= key < (length or 0)


def _as_number(value: Any) -> Any:
    """A define is often text, such as `64u`."""
    with contextlib.suppress(ValueError):
        return int(value.rstrip("ui")) if isinstance(value, str) else value
    return value
