"""Tracks the diagnostics that the editor is showing, so that only changes are sent."""

from collections.abc import Callable

from lsprotocol import types

from wgslbuild.editing.lsp.projects import Projects

ByPath = dict[str, list[types.Diagnostic]]


class Publisher:
    def __init__(
        self, projects: Projects, send: Callable[[types.PublishDiagnosticsParams], None]
    ) -> None:
        self._projects = projects
        self._send = send
        self._shown: ByPath = {}
        self._uris: dict[str, str] = {}
        self._waiting: set[str] = set()

    def expect(self, path: str) -> None:
        """An edited file gets an answer even if it is the same as before."""
        self._waiting.add(path)

    def is_waiting(self, path: str) -> bool:
        return path in self._waiting

    def failing_variants(self) -> set[str]:
        errors = (error for shown in self._shown.values() for error in _errors(shown))
        return {name for error in errors if error.data for name in error.data["variants"]}

    def show_early(self, path: str, known: ByPath, is_final: bool = True) -> None:
        """The edited file's diagnostics, and those of any other file in which an error is new."""
        if is_final or path in known:
            self._show(path, known.get(path, []))
        if is_final:
            self._waiting.discard(path)
        for other, diagnostics in known.items():
            before = [error.range for error in _errors(self._shown.get(other, []))]
            if any(error.range not in before for error in _errors(diagnostics)):
                self._show(other, diagnostics)

    def show_all(self, known: ByPath) -> None:
        self._waiting.clear()
        for path in {*known, *self._shown}:
            if known.get(path, []) != self._shown.get(path, []):
                self._show(path, known.get(path, []))

    def _show(self, path: str, diagnostics: list[types.Diagnostic]) -> None:
        buffer = self._projects.buffers.get(path)
        # A closed buffer's diagnostics must be cleared under the name that they were sent with.
        uri = buffer.uri if buffer else self._uris.get(path) or self._projects.uri_of(path)
        self._send(types.PublishDiagnosticsParams(uri, diagnostics, buffer and buffer.version))
        self._shown[path], self._uris[path] = diagnostics, uri
        if not diagnostics:
            del self._shown[path], self._uris[path]


def _errors(diagnostics: list[types.Diagnostic]) -> list[types.Diagnostic]:
    return [item for item in diagnostics if item.severity == types.DiagnosticSeverity.Error]
