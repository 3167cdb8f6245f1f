"""What WESL adds to WGSL's grammar: imports, paths, and groups of declarations."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from wgslbuild.language.wgsl.errors import MAX_NESTING
from wgslbuild.language.wgsl.parser import Parser
from wgslbuild.language.wgsl.tree import Attributed, Node

_KEYWORDS = ("as", "import", "package", "self", "super")
_WIDE_NUMBER = re.compile(r"\b(0[xX][0-9a-fA-F]++|\d++(?:\.\d*+)?(?:[eE][+-]?\d++)?)l[iuf]\b")


class Imported(NamedTuple):
    name: str
    """What the module calls it."""
    path: tuple[str, ...]
    start: int
    """Of the path's last segment."""


class Import(Attributed):
    def __init__(self) -> None:
        self.items: list[Imported] = []


class Group(Attributed):
    """Declarations in braces, under one condition."""

    def __init__(self) -> None:
        self.declarations: list[Attributed] = []

    def children(self) -> Sequence[Node]:
        return (*self.attributes, *self.declarations)


class WeslParser(Parser):
    paths = True

    def __init__(self, code: str) -> None:
        # naga's 64-bit literals, such as `0lu`, are left for the compiler to judge.
        super().__init__(_WIDE_NUMBER.sub(r"\1  ", code))

    def declaration(self) -> Attributed | None:
        if self.accept("import"):
            return self._import()
        if self.token == "{" and self._depth < MAX_NESTING:
            return self._group()
        return super().declaration()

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
        self._items(tuple(prefix), node.items, 0)
        self.expect(";")
        return node

    def _items(self, path: tuple[str, ...], items: list[Imported], depth: int) -> None:
        if not self.accept("{"):
            self._path(path, items, depth)
        elif depth >= MAX_NESTING:
            self.fail(f"the import nests deeper than {MAX_NESTING} levels")
        else:
            self._path(path, items, depth + 1)
            while self.accept(",") and self.token != "}":
                self._path(path, items, depth + 1)
            self.expect("}")

    def _path(self, prefix: tuple[str, ...], items: list[Imported], depth: int) -> None:
        path = list(prefix)
        while True:
            start = self.starts[self.position]
            path.append(self._segment())
            if not self.accept("::"):
                name = self._segment() if self.accept("as") else path[-1]
                items.append(Imported(name, tuple(path), start))
                return
            if self.token == "{":
                self._items(tuple(path), items, depth)
                return

    def _segment(self) -> str:
        if self.token in _KEYWORDS:
            self.fail(f"expected a name, and '{self.token}' is a keyword")
        return self.name().text
