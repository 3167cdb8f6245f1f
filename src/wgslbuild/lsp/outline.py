"""What a file shows without being expanded: all its branches at once, and half-typed code too."""

import re

from lsprotocol import types

from wgslbuild.db.query import Database, query
from wgslbuild.lsp.places import Places, text_of
from wgslbuild.wgsl import tree
from wgslbuild.wgsl.lexer import plain_code
from wgslbuild.wgsl.parser import parse

_TAG = re.compile(r"\{#.*?(?:#\}|\Z)|\{%.*?(?:%\}|\Z)|(?P<value>\{\{(?:(?!\{\{).)*?\}\})", re.S)
_DIRECTIVE = re.compile(
    r"^[ \t]*#.*|^[ \t]*import\s[\w\s:,{}]*;|@(?:if|elif)\s*\((?:[^()\n]|\([^()\n]*\))*\)|@else\b",
    re.M,
)
_KINDS = {
    tree.Function: types.SymbolKind.Function,
    tree.Struct: types.SymbolKind.Struct,
    tree.StructMember: types.SymbolKind.Field,
    tree.Alias: types.SymbolKind.TypeParameter,
}


@query
def bare_code(db: Database, file: str) -> str:
    """The text with comments and every dialect's directives blanked. No character moves.

    A `{{ value }}` becomes a name, which is what it most often stands for.
    """

    def without_tag(match: re.Match[str]) -> str:
        is_name = match["value"] and "\n" not in match[0]
        return "x" * len(match[0]) if is_name else blanked(match)

    return _DIRECTIVE.sub(blanked, plain_code(_TAG.sub(without_tag, text_of(db, file).text)))


def blanked(match: re.Match[str]) -> str:
    return "\n".join(" " * len(line) for line in match[0].split("\n"))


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
