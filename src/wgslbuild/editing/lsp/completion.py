"""The names that are in scope at the cursor, or the members that may follow a dot."""

import itertools
import re
from collections.abc import Iterator

from lsprotocol import types
from lsprotocol.types import CompletionItemKind as Kind

from wgslbuild.editing.lsp.document import ProjectFile
from wgslbuild.editing.lsp.hover import heading
from wgslbuild.editing.lsp.imports import imports
from wgslbuild.editing.lsp.outline import bare_code
from wgslbuild.editing.lsp.places import text_of
from wgslbuild.editing.lsp.views import DEFINE, View, is_in_tag, views_at
from wgslbuild.language.wgsl import predeclared, tree
from wgslbuild.language.wgsl.calls import BUILTIN_FUNCTIONS
from wgslbuild.language.wgsl.expression_parser import KEYWORDS

_MOST_VARIANTS = 4
_KINDS = {tree.Function: Kind.Function, tree.Struct: Kind.Struct, tree.Alias: Kind.Class}
_BUILT_IN = {
    **dict.fromkeys(sorted(BUILTIN_FUNCTIONS), Kind.Function),
    **dict.fromkeys(sorted((*predeclared.PLAIN, *predeclared.TEMPLATES)), Kind.Class),
    **dict.fromkeys(sorted(KEYWORDS), Kind.Keyword),
}


def complete(document: ProjectFile, offset: int) -> list[types.CompletionItem]:
    code = bare_code(document.db, document.name)[:offset] if document.is_code else ""
    typed = document.text.text[:offset].rpartition("\n")[2].rstrip()
    if not document.is_code or len(code.rpartition("\n")[2].rstrip()) < len(typed):
        return []  # in a comment or a directive
    if is_in_tag(document, offset):
        return []
    # Blank space has no place in a source map, so the last character before it stands in.
    anchor = max(len(code.rstrip()) - 1, 0)
    member = re.search(r"\.\s*\w*\Z", code[-200:])
    if member:
        anchor = len(code) - len(member[0])
    items: dict[str, types.CompletionItem] = {}
    imported = list(imports(document))
    for view, offsets in itertools.islice(views_at(document, anchor), _MOST_VARIANTS):
        if member and not view.shader:
            view = view._replace(text="\n".join([view.text, *(v.text for _, v, _ in imported)]))
        for start in offsets[:1]:
            cursor = start + min(offset - anchor, 2)
            for item in _members(view, start) if member else _names(view, cursor):
                items.setdefault(item.label, item)
    if not member:
        for _, view, node in imported:
            items.setdefault(node.name.text, _item(view, node))
        for name, kind in _BUILT_IN.items():
            items.setdefault(name, types.CompletionItem(name, kind=kind, sort_text=f"~{name}"))
    return list(items.values())


def _members(view: View, dot: int) -> Iterator[types.CompletionItem]:
    for node in tree.nodes_at(view.program.tree, dot):
        if isinstance(node, tree.MemberAccess) and node.base.end <= dot < node.member.start:
            for name, type_ in view.program.member_choices(node).items():
                yield types.CompletionItem(name, kind=Kind.Field, detail=view.shown(str(type_)))


def _names(view: View, offset: int) -> Iterator[types.CompletionItem]:
    program = view.program
    for name, node in program.names.visible_at(program.tree, offset).items():
        if view.shown(name) == name:
            yield _item(view, node)
    for file in sorted(view.files()):
        for name in re.findall(rf"{DEFINE}(\w+)", text_of(view.db, file).text, re.M):
            yield types.CompletionItem(name, kind=Kind.Constant, detail=f"#define {name}")


def _item(view: View, node: tree.Named) -> types.CompletionItem:
    is_constant = isinstance(node, tree.Variable) and node.keyword in ("const", "override")
    kind = Kind.Constant if is_constant else _KINDS.get(type(node), Kind.Variable)
    detail = view.shown(heading(view.program, node))
    return types.CompletionItem(node.name.text, kind=kind, detail=detail)
