"""What WESL adds to WGSL's grammar: imports, paths, visibility, and groups of declarations."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from wgslbuild.language.wgsl.errors import MAX_NESTING
from wgslbuild.language.wgsl.parser import Parser
from wgslbuild.language.wgsl.tree import Attribute, Attributed, Name, Node, Problem

WILDCARD = "*"
RULES = {
    "unsupported_wildcard": "error",
    "cross_package_wildcard": "error",
    "wildcard_shadow": "warning",
    "builtin_shadow": "warning",
}
"""WESL's own rules for `@diagnostic`, each with its usual severity."""

_KEYWORDS = ("as", "import", "package", "self", "super")
_WIDE_NUMBER = re.compile(r"\b(0[xX][0-9a-fA-F]++|\d++(?:\.\d*+)?(?:[eE][+-]?\d++)?)l[iuf]\b")


class Imported(NamedTuple):
    name: str
    """What the module calls it."""
    path: tuple[str, ...]
    start: int
    """Of the path's last segment."""
    node: "Import"


class Import(Attributed):
    is_public = False

    def __init__(self) -> None:
        self.items: list[Imported] = []


class ModuleAttribute(Attributed):
    """An attribute of the whole module, as in `@!wildcardable;`."""

    def __init__(self, name: str) -> None:
        self.name = name


class Group(Attributed):
    """A group of declarations in braces, under one condition."""

    def __init__(self) -> None:
        self.declarations: list[Attributed] = []

    def children(self) -> Sequence[Node]:
        return (*self.attributes, *self.declarations)


class WeslParser(Parser):
    paths = True

    def __init__(self, code: str) -> None:
        # naga's 64-bit literals, such as `0lu`, are left for the compiler to judge.
        super().__init__(_WIDE_NUMBER.sub(r"\1  ", code))
        self.visibility: dict[Node, Name] = {}
        """The keyword of each declaration that has one."""

    def attributes(self) -> Sequence[Attribute]:
        # `@!` starts a declaration of its own, which the attributes before it apply to.
        attributes = []
        while self.token == "@" and self.tokens[self.position + 1] != "!":
            attributes.append(self.attribute())
        return attributes

    def declaration(self) -> Attributed | None:
        if self.accept("import"):
            return self._import()
        if self.token in ("public", "private"):
            return self._with_visibility(self.name())
        if self.accept("@"):
            return self._module_attribute()
        if self.token == "{" and self._depth < MAX_NESTING:
            return self._group()
        return super().declaration()

    def _with_visibility(self, keyword: Name) -> Attributed | None:
        if keyword.text == "public" and self.accept("import"):
            imports = self._import()
            imports.is_public = True
            self.visibility[imports] = keyword
            for item in imports.items:
                if item.name == WILDCARD:
                    message = "'public import' takes items, and no wildcard"
                    self.problems.append(Problem(message, item.start, item.start + 1))
            return imports
        if self.token not in ("fn", "struct", "alias", "var", "const", "override"):
            self.fail(f"expected a named declaration after '{keyword.text}'")
        if node := super().declaration():
            self.visibility[node] = keyword
        return node

    def _module_attribute(self) -> ModuleAttribute:
        self.expect("!")
        node = ModuleAttribute(self.name().text)
        if self.accept("("):
            self.expressions(")")
        self.expect(";")
        return node

    def _group(self) -> Group:
        group = Group()
        self.expect("{")
        self._depth += 1
        while self.token not in ("}", "") and not self.problems:
            if not self.accept(";") and (declaration := self.attributed_declaration()):
                group.declarations.append(declaration)
        self._depth -= 1
        self.expect("}")
        return group

    def _import(self) -> Import:
        node = Import()
        prefix: list[str] = []
        if self.accept("package"):
            prefix.append("package")
            self.expect("::")
        else:
            while self.accept("super"):
                prefix.append("super")
                self.expect("::")
        self._items(tuple(prefix), node, 0)
        self.expect(";")
        return node

    def _items(self, path: tuple[str, ...], node: Import, depth: int) -> None:
        if not self.accept("{"):
            self._path(path, node, depth)
        elif depth >= MAX_NESTING:
            self.fail(f"the import nests deeper than {MAX_NESTING} levels")
        else:
            self._path(path, node, depth + 1)
            while self.accept(",") and self.token != "}":
                self._path(path, node, depth + 1)
            self.expect("}")

    def _path(self, prefix: tuple[str, ...], node: Import, depth: int) -> None:
        path = list(prefix)
        while True:
            start = self.starts[self.position]
            if path and self.accept(WILDCARD):
                node.items.append(Imported(WILDCARD, (*path, WILDCARD), start, node))
                return
            path.append(self._segment())
            if not self.accept("::"):
                name = self._segment() if self.accept("as") else path[-1]
                node.items.append(Imported(name, tuple(path), start, node))
                return
            if self.token == "{":
                self._items(tuple(path), node, depth)
                return

    def _segment(self) -> str:
        if self.token in _KEYWORDS:
            self.fail(f"expected a name, and '{self.token}' is a keyword")
        return self.name().text
