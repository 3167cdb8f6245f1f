"""The protocol's messages. All run on one thread, between the steps of the check."""

import asyncio
import gc
import json
import os
import sys
import traceback
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path

from wgslbuild import __version__
from wgslbuild.base.diagnostics import WgslbuildError
from wgslbuild.editing.lsp import completion, hover, navigation, outline, rendered
from wgslbuild.editing.lsp.checking import Check
from wgslbuild.editing.lsp.client import Client
from wgslbuild.editing.lsp.document import ProjectFile
from wgslbuild.editing.lsp.lifecycle import StrictProtocol, is_running
from wgslbuild.editing.lsp.places import Places
from wgslbuild.editing.lsp.projects import OpenProject, Projects, path_of
from wgslbuild.editing.lsp.publisher import ByPath, Publisher
from wgslbuild.editing.lsp.views import word_at
from wgslbuild.inputs.project.options import Options

# Not every editor reports changes on disk, so the files that were read are looked at again.
_POLL_SECONDS = 1.0


class Server(LanguageServer):
    protocol: StrictProtocol
    client: Client
    """Set by `initialize`, before which nothing else is served."""

    def __init__(self, options: Options, one_project: bool) -> None:
        # Whole texts, because pygls applies ranges wrongly after a form feed or U+2028.
        whole = types.TextDocumentSyncKind.Full
        super().__init__("wgslbuild", __version__, whole, protocol_cls=StrictProtocol)
        self.projects = Projects(options, one_project)
        self.publisher = Publisher(self.projects, self._publish)
        self.scratch = rendered.Scratch()
        self.was_shut_down = False
        self._task: asyncio.Task[None] | None = None

    def close(self) -> None:
        self.projects.close()
        self.scratch.close()

    def end_with(self, pid: int) -> None:
        """Another process may hold the editor's end of the pipe, so its closing is not enough."""
        if not is_running(pid):
            self.close()
            # A thread is blocked on standard input, and an ordinary exit would wait for it.
            os._exit(0 if self.was_shut_down else 1)
        asyncio.get_running_loop().call_later(_POLL_SECONDS, self.end_with, pid)

    def report_server_error(self, error: Exception, source: Any) -> None:
        if (
            isinstance(error, json.JSONDecodeError | UnicodeDecodeError)
            and source is JsonRpcException
        ):
            self.protocol.refuse_text(error)
        else:
            super().report_server_error(error, source)

    def read_folders(self) -> None:
        uris = [self.workspace.root_uri, *(item.uri for item in self.workspace.folders.values())]
        self.projects.folders = [path_of(uri) for uri in uris if uri]

    def edited(self, uri: str, version: int) -> None:
        self.projects.edit(uri, self.workspace.get_text_document(uri).source, version)
        self.publisher.expect(path_of(uri))
        self.check_again()

    def check_again(self) -> None:
        self.stop_checking()
        self._forget_handled_notifications()
        self.projects.invalidate()
        self._task = asyncio.create_task(self._check_then_poll())

    def stop_checking(self) -> None:
        if self._task:
            self._task.cancel()

    def document(self, named: types.TextDocumentIdentifier) -> tuple[ProjectFile, Places]:
        if self.projects.changed_on_disk():
            self.check_again()
        path = path_of(named.uri)
        opened = self.projects.project_of(path)
        return ProjectFile(opened, path), self._places(opened)

    def show_file(self, path: str) -> None:
        message = types.ShowMessageParams(types.MessageType.Info, f"The WGSL is in {path}")

        def answered(answer: "Future[types.ShowDocumentResult]") -> None:
            if not answer.cancelled() and (answer.exception() or not answer.result().success):
                self.window_show_message(message)

        if self.client.shows_files:
            request = types.ShowDocumentParams(from_fs_path(path) or path, take_focus=True)
            self.window_show_document(request).add_done_callback(answered)
        else:
            self.window_show_message(message)

    def _publish(self, params: types.PublishDiagnosticsParams) -> None:
        params.diagnostics = list(map(self.client.diagnostic, params.diagnostics))
        self.text_document_publish_diagnostics(params)

    def _forget_handled_notifications(self) -> None:
        """pygls keeps a future for each of them for ever, which is over 1 kB a keystroke."""
        futures = getattr(self.protocol, "_request_futures", {})
        for key in [key for key, future in futures.items() if future.done()]:
            del futures[key]

    def _places(self, opened: OpenProject) -> Places:
        encoding = self.workspace.position_encoding or types.PositionEncodingKind.Utf16
        return Places(opened.db, self.projects, types.PositionEncodingKind(encoding).value)

    async def _check_then_poll(self) -> None:
        known: ByPath = {}
        for opened, paths in self.projects.open_files().items():
            try:
                by_path = await Check(opened, self._places(opened), self.publisher).run(paths)
            except Exception as error:  # our own mistake, which must not pass for a clean file
                traceback.print_exc()
                message = f"wgslbuild failed while checking this file: {error!r}"
                start = types.Range(types.Position(0, 0), types.Position(0, 0))
                by_path = {path: [types.Diagnostic(start, message)] for path in paths}
            for path, diagnostics in by_path.items():
                known.setdefault(path, []).extend(diagnostics)
        self.publisher.show_all(known)
        await asyncio.sleep(_POLL_SECONDS)
        gc.collect()  # closed projects hold cycles, and our commands seldom collect
        while not self.projects.changed_on_disk():
            await asyncio.sleep(_POLL_SECONDS)
        self.check_again()


def serve(options: Options, one_project: bool) -> int:
    server = Server(options, one_project)
    _add_notifications(server)
    _add_requests(server)
    gc.freeze()  # the protocol's thousands of classes would be scanned at every full collection
    try:
        # A copy, because pygls closes the stream that it is given.
        server.start_io(stdout=os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
    finally:
        server.close()
    return 0 if server.was_shut_down else 1


def _add_notifications(server: Server) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        server.client = Client(params)
        if params.process_id and params.process_id > 0:
            asyncio.get_running_loop().call_later(_POLL_SECONDS, server.end_with, params.process_id)
        server.read_folders()
        settings = params.initialization_options
        if isinstance(settings, dict) and settings.get("runProjectCode") is True:
            server.projects.options = replace(server.projects.options, run_project_code=True)

    @server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
    def folders_changed(_: types.DidChangeWorkspaceFoldersParams) -> None:
        server.read_folders()
        server.check_again()

    @server.feature(types.SHUTDOWN)
    def shut_down(_: None) -> None:
        server.was_shut_down = True
        server.stop_checking()
        server.close()

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        server.edited(params.text_document.uri, params.text_document.version)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        server.edited(params.text_document.uri, params.text_document.version)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        server.projects.close_buffer(params.text_document.uri)
        server.check_again()

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def changed_on_disk(_: types.DidChangeWatchedFilesParams) -> None:
        server.check_again()


def _add_requests(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def describe(params: types.HoverParams) -> types.Hover | None:
        document, places = server.document(params.text_document)
        word = word_at(document, places.offset(document.name, params.position))
        if not (word and (text := hover.hover(document, word.start()))):
            return None
        span = document.text.lines.span(document.name, *word.span())
        return types.Hover(server.client.hover(text), places.range(span))

    @server.feature(types.TEXT_DOCUMENT_DEFINITION)
    def definitions(params: types.DefinitionParams) -> list[types.Location]:
        document, places = server.document(params.text_document)
        offset = places.offset(document.name, params.position)
        return list(map(places.location, navigation.definitions(document, offset)))

    @server.feature(types.TEXT_DOCUMENT_REFERENCES)
    def references(params: types.ReferenceParams) -> list[types.Location]:
        document, places = server.document(params.text_document)
        offset = places.offset(document.name, params.position)
        spans = navigation.references(document, offset, params.context.include_declaration)
        return list(map(places.location, spans))

    @server.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
    def symbols(
        params: types.DocumentSymbolParams,
    ) -> Sequence[types.DocumentSymbol | types.SymbolInformation]:
        document, places = server.document(params.text_document)
        found = outline.symbols(document.db, document.name, places) if document.is_code else []
        return server.client.symbols(found, params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(["."]))
    def complete(params: types.CompletionParams) -> list[types.CompletionItem]:
        document, places = server.document(params.text_document)
        offset = places.offset(document.name, params.position)
        return server.client.completions(completion.complete(document, offset))

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION)
    def actions(params: types.CodeActionParams) -> Sequence[types.Command | types.CodeAction]:
        if params.context.only and types.CodeActionKind.Source not in params.context.only:
            return []
        document, _ = server.document(params.text_document)
        found = rendered.actions(document, params.text_document.uri, params.context.diagnostics)
        return server.client.actions(found)

    @server.command(rendered.SHOW_VARIANT)
    def show_variant(*arguments: Any) -> dict[str, str]:
        if len(arguments) not in (1, 2) or not all(type(item) is str for item in arguments):
            raise JsonRpcInvalidParams("give a file's URI, and optionally a variant's name")
        uri, name, *_ = (*arguments, None)
        document, _ = server.document(types.TextDocumentIdentifier(uri))
        try:
            shader = rendered.find_variant(document, name)
        except WgslbuildError as error:
            fault = error.diagnostics[0]
            place = ":".join(str(part) for part in (fault.file, fault.line) if part)
            hint = f" ({fault.hint})" if fault.hint else ""
            raise JsonRpcInvalidParams(f"{place}: {fault.message}{hint}") from None
        server.show_file(server.scratch.save(shader))
        return {"name": shader.name, "text": shader.text}
