"""What can be read from a file without expanding it, including half-typed code."""

from lsprotocol import types

from wgslbuild.editing.lsp.places import Places, text_of
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.language.dialects.blanking import without_directives
from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.parser import parse

_KINDS = {
    tree.Function: types.SymbolKind.Function,
    tree.Struct: types.SymbolKind.Struct,
    tree.StructMember: types.SymbolKind.Field,
    tree.Alias: types.SymbolKind.TypeParameter,
}


@query
def bare_code(db: Database, file: str) -> str:
    return without_directives(text_of(db, file).text)


def symbols(db: Database, file: str, places: Places) -> list[types.DocumentSymbol]:
    text, lines = text_of(db, file)

    def symbol(node: tree.Named) -> types.DocumentSymbol:
        name = node.name
        kind = _KINDS.get(type(node), types.SymbolKind.Variable)
        detail = None
        if isinstance(node, tree.Variable | tree.Field | tree.Alias) and node.type:
            detail = text[node.type.start : node.type.end]
        if isinstance(node, tree.Variable) and node.keyword != "var":
            kind = types.SymbolKind.Constant
        members = node.members if isinstance(node, tree.Struct) else ()
        return types.DocumentSymbol(
            name=text[name.start : name.end],
            kind=kind,
            detail=detail,
            range=places.range(lines.span(file, node.start, max(node.end, name.end))),
            selection_range=places.range(lines.span(file, name.start, name.end)),
            children=[symbol(member) for member in members if member.name.text] or None,
        )

    declarations = parse(bare_code(db, file)).declarations
    return [
        symbol(node) for node in declarations if isinstance(node, tree.Named) and node.name.text
    ]
