"""Mapping a position in a source file to each variant's WGSL."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wgslbuild.base.diagnostics import TransientError, WgslbuildError
from wgslbuild.base.spans import Piece, SourceMap, Span
from wgslbuild.building.units.shader import Shader, expand, shader_of
from wgslbuild.editing.lsp.document import ProjectFile
from wgslbuild.editing.lsp.outline import bare_code
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.language.dialects.blanking import TAG
from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.program import Program, analyse

WORD = re.compile(r"\w+")
# What `bare_code` puts in place of a `{{ value }}`.
PLACEHOLDER = re.compile("x{5,}")
DEFINE = r"^[ \t]*#[ \t]*define[ \t]+"


class View(NamedTuple):
    """One variant's text. With no shader, it is the file's own code with the directives blanked."""

    db: Database
    shader: Shader | None
    text: str
    source_map: SourceMap

    @property
    def program(self) -> Program:
        return _program(self.db, self.text)

    def files(self) -> set[str]:
        """All that it was made from, even those that gave it no text."""
        read = expand.files_read(self.db, self.shader.unit) if self.shader else ()
        return {*self.source_map.lines, *(f for f in read if self.db.files.type_of(f) == "file")}

    def span(self, node: tree.Node) -> Span | None:
        """The source of a node's name."""
        node = node.name if isinstance(node, tree.Named) else node
        end = node.name_end if isinstance(node, tree.Identifier) else node.end
        return self.source_map.to_source(node.start, end)

    def offsets(self, document: ProjectFile, offset: int) -> list[int]:
        """Where a character of the document went: nowhere, or to several places in a loop."""
        name = document.name_in(self.source_map)
        return self.source_map.to_output(name, *document.text.lines.position(offset))

    def shown(self, text: str) -> str:
        return text if self.shader else PLACEHOLDER.sub("?", text)

    def declaration_at(self, offset: int) -> tree.Named | None:
        """The one that the name at an offset declares or refers to."""
        *_, parent, node = (None, *tree.nodes_at(self.program.tree, offset))
        if isinstance(node, tree.Identifier) and offset < node.name_end:
            return self.program.names.targets.get(node)
        if isinstance(node, tree.Name) and isinstance(parent, tree.MemberAccess):
            return self.program.member_target(parent)
        return parent if isinstance(node, tree.Name) and isinstance(parent, tree.Named) else None


@query
def _program(db: Database, text: str) -> Program:
    return analyse(text)


def variant_views(document: ProjectFile) -> Iterator[View]:
    """Yields a view of each unit that reads the document and can be expanded."""
    failed: set[str] = set()
    for unit in document.units() if document.is_code or document.is_host else ():
        try:
            if unit.file not in failed:
                shader = shader_of(document.db, unit)
                yield View(document.db, shader, shader.text, shader.source_map())
        except TransientError:  # each of the file's variants would take as long to fail
            failed.add(unit.file)
        except WgslbuildError:
            continue


def bare_view(document: ProjectFile) -> View:
    code = bare_code(document.db, document.name) if document.is_code else ""
    whole = Piece(0, len(code), document.name, 0, len(code), copied=True)
    return View(document.db, None, code, SourceMap([whole], {document.name: document.text.lines}))


def views_at(document: ProjectFile, offset: int) -> Iterator[tuple[View, list[int]]]:
    """Each variant that renders a character, and where. If none does, the bare code serves."""
    is_rendered = False
    for view in variant_views(document):
        if offsets := view.offsets(document, offset):
            is_rendered = True
            yield view, offsets
    if not is_rendered:
        view = bare_view(document)
        yield view, view.offsets(document, offset)


def meanings_at(document: ProjectFile, offset: int) -> Iterator[tuple[View, list[int]]]:
    """Works as `views_at` does, but a tag with no text of its own has the next word's offset."""
    for view, offsets in views_at(document, offset):
        name = document.name_in(view.source_map)
        empty = {
            piece.start
            for piece in view.source_map.pieces
            if piece.start == piece.end
            and piece.file == name
            and piece.source_start <= offset < piece.source_end
        }
        yield view, [start for start in offsets if start not in empty]


def is_in_tag(document: ProjectFile, offset: int) -> bool:
    return any(tag.start() < offset < tag.end() for tag in TAG.finditer(document.text.text))


def word_at(document: ProjectFile, offset: int) -> re.Match[str] | None:
    """The word that the cursor is in, or at either end of."""
    text = document.text.text
    for word in WORD.finditer(text, text.rfind("\n", 0, offset) + 1):
        if word.end() >= offset:
            return word if word.start() <= offset else None
    return None
