"""The servers on loopback that recording a page needs: for its files, and for its data."""

import contextlib
import functools
import http.server
import os
import posixpath
import re
import secrets
import threading
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple
from urllib.parse import quote, unquote, urlsplit
from urllib.request import url2pathname

from wgslbuild.base.diagnostics import ConfigError


class _Quiet(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()


class _Handler(_Quiet, http.server.SimpleHTTPRequestHandler):
    # Windows takes these from its registry, where they are often wrong.
    extensions_map: ClassVar = {  # type: ignore[misc]
        ".html": "text/html",
        ".js": "text/javascript",
        ".mjs": "text/javascript",
        ".wasm": "application/wasm",
    }


class Site(NamedTuple):
    url: str
    origin: str = ""
    folder: str = ""
    """If we serve it, the folder that `origin` stands for."""

    def with_paths(self, text: str) -> str:
        """With the files that we serve named as the user knows them."""
        if not self.origin:
            return text
        served = rf"{re.escape(self.origin)}/([^\s:?]*)(\?[^\s:]*)?"
        return re.sub(served, lambda url: posixpath.join(self.folder, unquote(url[1])), text)


@contextlib.contextmanager
def served(target: str) -> Iterator[Site]:
    """A file's folder is served on loopback, which is a secure context, as WebGPU needs."""
    if (parts := urlsplit(target)).scheme.lower() in ("http", "https"):
        yield Site(target)
        return
    path, mark, query = (target, "", "") if os.path.exists(target) else target.partition("?")
    if parts.scheme.lower() == "file":
        path = url2pathname(parts.path)
    if os.path.isdir(path):
        path = os.path.join(path, "index.html")
    if not os.path.isfile(path):
        hint = "name an HTML file or an http(s) URL, or put a command after --"
        raise ConfigError(f"there is no file '{path}'", hint=hint)
    if path.lower().endswith((".py", ".js", ".mjs", ".cjs")):
        program = "python" if path.lower().endswith(".py") else "node"
        raise ConfigError(f"'{path}' is not a page", hint=f"wgslbuild capture -- {program} {path}")
    folder, name = os.path.split(os.path.abspath(path))
    with _on_loopback(functools.partial(_Handler, directory=folder)) as origin:
        shown = os.path.dirname(path).replace(os.sep, "/")
        yield Site(f"{origin}/{quote(name)}{mark}{query}", origin, shown)


class Inbox(NamedTuple):
    """Where a page posts large data, which is many times faster than the DevTools protocol."""

    url: str
    received: dict[str, bytes]
    """By the name that each post was answered with."""


@contextlib.contextmanager
def inbox() -> Iterator[Inbox]:
    secret, received = f"/{secrets.token_hex()}", {}

    class Handler(_Quiet):
        def do_POST(self) -> None:
            if self.path != secret:
                return self.send_error(404)
            received[name := secrets.token_hex()] = self.rfile.read(
                int(self.headers["Content-Length"])
            )
            self.send_response(200)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.end_headers()
            self.wfile.write(name.encode())
            return None

    with _on_loopback(Handler) as origin:
        yield Inbox(origin + secret, received)


@contextlib.contextmanager
def _on_loopback(handler: Any) -> Iterator[str]:
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
