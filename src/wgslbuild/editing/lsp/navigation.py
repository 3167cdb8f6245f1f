"""Definitions and references, across every variant and every file that one reads."""

import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator

from wgslbuild.base.spans import Span
from wgslbuild.editing.lsp.document import ProjectFile
from wgslbuild.editing.lsp.imports import imports
from wgslbuild.editing.lsp.places import text_of
from wgslbuild.editing.lsp.views import (
    DEFINE,
    WORD,
    View,
    is_in_tag,
    meanings_at,
    variant_views,
    views_at,
    word_at,
)
from wgslbuild.language.dialects.blanking import TAG
from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.lexer import without_comments

_IMPORT_DIRECTIVE = re.compile(r"[ \t]*(?:#\s*|\{%[-+]?\s*)?(?:include|import|from|extends)\b")
_PATH = re.compile(r"[\w./-]+")
_MACRO = rf"(?:{DEFINE}|\{{%[-+]?\s*(?:macro|set|for)\s+)"
# How many are parsed in search of a name that has no place in their WGSL.
_MOST_VARIANTS = 32


def definitions(document: ProjectFile, offset: int) -> list[Span]:
    """Finds a name's declarations.

    There are several if variants declare it in different branches.
    """
    word = word_at(document, offset)
    if word is None:
        return []
    if _is_replaced(document, word) and (macros := _search(document, _MACRO, word[0])):
        return macros
    spans = [view.span(node) for view, node in _declarations(document, word)]
    return _sorted(spans) or declared_elsewhere(document, offset) or _named_files(document, word)


def references(document: ProjectFile, offset: int, with_declaration: bool) -> list[Span]:
    word = word_at(document, offset)
    if word is None:
        return []
    if _is_replaced(document, word) and (macros := _search(document, _MACRO, word[0])):
        homes = (ProjectFile(document.opened, file) for file in {span.file for span in macros})
        in_tags = is_in_tag(document, word.start())
        uses = {span for home in homes for span in _search(home, "", word[0], in_tags)}
        return sorted(uses if with_declaration else uses.difference(macros))
    declared = list(_declarations(document, word))
    targets = _sorted(view.span(node) for view, node in declared)
    targets = targets or declared_elsewhere(document, offset)
    for target in targets:
        home, start = home_of(document, target)
        name = word_at(home, start)
        declared += _declarations(home, name) if name else ()
    spans = {view.span(use) for view, node in declared for use in _uses(view, node)}
    return _sorted([*spans, *(targets if with_declaration else ())])


def declared_elsewhere(document: ProjectFile, offset: int) -> list[Span]:
    """Looks up a name that is in no variant's WGSL: in a directive, or on an inactive line."""
    word, code = word_at(document, offset), without_comments(document.text.text)
    if word is None or not code.startswith(word[0], word.start()):
        return []
    if code.endswith(".", 0, word.start()) or is_in_tag(document, word.start()):
        return []
    for item, view, declaration in imports(document):
        if item.start == word.start() or item.name == word[0]:
            return _sorted([view.span(declaration)])
    if not _IMPORT_DIRECTIVE.match(code, code.rfind("\n", 0, word.start()) + 1):
        for view in itertools.islice(variant_views(document), _MOST_VARIANTS):
            if word[0] in view.text and (node := view.program.names.module_scope.get(word[0])):
                return _sorted([view.span(node)])
    return []


def home_of(document: ProjectFile, span: Span) -> tuple[ProjectFile, int]:
    """The span's file, and its offset there."""
    home = ProjectFile(document.opened, span.file)
    return home, home.text.lines.offset(span.line or 1, span.column or 1)


def _declarations(document: ProjectFile, word: re.Match[str]) -> Iterator[tuple[View, tree.Named]]:
    """What the word means in each variant.

    Hundreds of variants mostly agree on where the name occurs, and only one of those is parsed.
    """
    seen = set()
    for view, offsets in meanings_at(document, word.start()):
        names = {name[0] for offset in offsets if (name := WORD.match(view.text, offset))}
        occurrences = frozenset(
            view.source_map.to_source(*match.span())
            for name in names
            for match in re.finditer(rf"{name}\b", view.text)
        )
        if occurrences not in seen:
            seen.add(occurrences)
            yield from ((view, node) for node in map(view.declaration_at, offsets) if node)


def _uses(view: View, declaration: tree.Named) -> Iterator[tree.Node]:
    program = view.program
    if isinstance(declaration, tree.StructMember):
        for node in tree.walk(program.tree):
            if isinstance(node, tree.MemberAccess) and program.member_target(node) is declaration:
                yield node.member
    yield from (use for use, target in program.names.targets.items() if target is declaration)


def _is_replaced(document: ProjectFile, word: re.Match[str]) -> bool:
    """Whether the word is the dialect's, and not copied into the WGSL."""
    view, offsets = next(views_at(document, word.start()))
    return not (offsets and view.text.startswith(word[0], offsets[0]))


def _search(document: ProjectFile, before: str, name: str, in_tags: bool = False) -> list[Span]:
    """A name after a pattern, in the document and every file that is read with it."""
    pattern, spans = re.compile(rf"{before}\b({name})\b", re.M), []
    for file in _files_read(document):
        text, lines = text_of(document.db, file)
        # In a tag, `//` divides.
        parts = [tag.span() for tag in TAG.finditer(text)] if in_tags else [(0, len(text))]
        code = text if in_tags else without_comments(text)
        found = (match for part in parts for match in pattern.finditer(code, *part))
        spans += [lines.span(file, *match.span(1)) for match in found]
    return sorted(spans)


def _named_files(document: ProjectFile, word: re.Match[str]) -> list[Span]:
    """The file that an include or an import names."""
    line, column = document.text.lines.position(word.start())
    if not _IMPORT_DIRECTIVE.match(source := document.text.line(line)):
        return []
    path = next(match[0] for match in _PATH.finditer(source) if match.end() >= column)
    ending = "/" + posixpath.normpath(path)
    return _sorted(
        Span(file, 1, 1, 1, 1)
        for file in _files_read(document)
        if f"/{file}".endswith(ending) or f"/{posixpath.splitext(file)[0]}".endswith(ending)
    )


def _files_read(document: ProjectFile) -> set[str]:
    return {document.name}.union(*(view.files() for view in variant_views(document)))


def _sorted(spans: Iterable[Span | None]) -> list[Span]:
    return sorted({span for span in spans if span})
