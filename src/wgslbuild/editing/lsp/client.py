"""Our answers in the forms that an editor has declared it understands."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from lsprotocol import types
from lsprotocol.types import CompletionItemKind, SymbolKind

from wgslbuild.editing.lsp.hover import as_markdown

# For the kinds that came after the protocol's first version.
_OLDER_SYMBOLS = {SymbolKind.Struct: SymbolKind.Class, SymbolKind.TypeParameter: SymbolKind.Class}
_OLDER_ITEMS = {
    CompletionItemKind.Struct: CompletionItemKind.Class,
    CompletionItemKind.Constant: CompletionItemKind.Value,
}


class Client:
    def __init__(self, params: types.InitializeParams) -> None:
        self._capabilities = params.capabilities
        # Helix can do it, and does not announce it.
        is_helix = params.client_info is not None and params.client_info.name.lower() == "helix"
        self.shows_files = is_helix or bool(
            _lookup(params.capabilities, "window.show_document.support")
        )

    def _has(self, capability: str) -> Any:
        return _lookup(self._capabilities, f"text_document.{capability}")

    def hover(self, code: str) -> types.MarkupContent:
        preferred, *_ = self._has("hover.content_format") or [types.MarkupKind.PlainText]
        if preferred == types.MarkupKind.Markdown:
            return types.MarkupContent(types.MarkupKind.Markdown, as_markdown(code))
        return types.MarkupContent(types.MarkupKind.PlainText, code)

    def symbols(
        self, symbols: Sequence[types.DocumentSymbol], uri: str
    ) -> Sequence[types.DocumentSymbol] | list[types.SymbolInformation]:
        known = self._has("document_symbol.symbol_kind.value_set") or ()
        flat = []
        for symbol, parent in _with_parents(symbols):
            if symbol.kind not in known:
                symbol.kind = _OLDER_SYMBOLS.get(symbol.kind, symbol.kind)
            place = types.Location(uri, symbol.range)
            flat.append(
                types.SymbolInformation(place, symbol.name, symbol.kind, container_name=parent)
            )
        return (
            symbols if self._has("document_symbol.hierarchical_document_symbol_support") else flat
        )

    def completions(self, items: list[types.CompletionItem]) -> list[types.CompletionItem]:
        known = self._has("completion.completion_item_kind.value_set") or ()
        for newer, older in _OLDER_ITEMS.items():
            for item in items if newer not in known else ():
                item.kind = older if item.kind == newer else item.kind
        return items

    def actions(self, commands: list[types.Command]) -> Sequence[types.Command | types.CodeAction]:
        if not self._has("code_action.code_action_literal_support"):
            return commands
        kind = types.CodeActionKind.Source
        return [types.CodeAction(command.title, kind, command=command) for command in commands]

    def diagnostic(self, diagnostic: types.Diagnostic) -> types.Diagnostic:
        known = self._has("publish_diagnostics.tag_support.value_set") or ()
        tags = [tag for tag in diagnostic.tags or () if tag in known]
        message, related = diagnostic.message, diagnostic.related_information
        if related and not self._has("publish_diagnostics.related_information"):
            for item in related:
                file, line = (
                    item.location.uri.rpartition("/")[2],
                    item.location.range.start.line + 1,
                )
                message += f"\n{unquote(file)}:{line}: {item.message}"
            related = None
        sent = copy.copy(diagnostic)
        sent.message, sent.tags, sent.related_information = message, tags or None, related
        return sent


def _lookup(capabilities: Any, path: str) -> Any:
    for name in path.split("."):
        capabilities = capabilities and getattr(capabilities, name)
    return capabilities


def _with_parents(
    symbols: Sequence[types.DocumentSymbol],
) -> Iterator[tuple[types.DocumentSymbol, str | None]]:
    for symbol in symbols:
        yield symbol, None
        yield from ((member, symbol.name) for member in symbol.children or ())
