"""The development server: `out/`, a stream of events, and the status page, on loopback."""

import contextlib
import json
import mimetypes
import os
import socket
import socketserver
import threading
from collections.abc import Iterable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qs, unquote

from wgslbuild.base.diagnostics import ConfigError
from wgslbuild.editing.live.access import Hosts, read_inside
from wgslbuild.editing.live.feed import Feed
from wgslbuild.editing.live.page import live_page

_ADDRESS = "127.0.0.1"
# Writing is the only way to learn that a client has gone.
_KEEP_ALIVE_SECONDS = 15
_RECONNECT_MILLISECONDS = 500
_IDLE_SECONDS = 60
_TEXT = "text/plain; charset=utf-8"
# The system's own table is not used: on Windows it can list JavaScript as plain text.
_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".mjs": "text/javascript; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".json": "application/json",
    **dict.fromkeys((".wgsl", ".jinja", ".ts", ".py"), _TEXT),
}


class DevServer(socketserver.ThreadingTCPServer):
    """Serves from its creation until `close`."""

    daemon_threads = True
    request_queue_size = 128
    # On Windows this would let two servers share a port.
    allow_reuse_address = os.name != "nt"

    def __init__(self, port: int, allowed_hosts: Iterable[str]) -> None:
        self.hosts = Hosts(allowed_hosts)
        self.feed = Feed()
        try:
            super().__init__((_ADDRESS, port), _Handler)
        except OSError as error:
            hint = "choose another port, or 0 for any free one"
            message = f"cannot serve on port {port}: {error.strerror}"
            raise ConfigError(message, hint=hint) from None
        self._port = self.server_address[1]
        self.url = f"http://{_ADDRESS}:{self._port}/"
        self._is_closed = False
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self._accepting.start()

    def close(self) -> None:
        self._is_closed = True
        with contextlib.suppress(OSError):
            socket.create_connection((_ADDRESS, self._port), timeout=1).close()
            self._accepting.join(timeout=1)
        self.server_close()

    def _accept(self) -> None:
        """`serve_forever` would wake twice a second to ask whether it should stop."""
        while not self._is_closed:
            self.handle_request()


class _Handler(BaseHTTPRequestHandler):
    server: DevServer
    protocol_version = "HTTP/1.1"
    timeout = _IDLE_SECONDS
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged, so that the terminal shows only build results."""

    def version_string(self) -> str:
        return "wgslbuild"

    def do_GET(self) -> None:
        if not self._is_admitted():
            return
        path, _, query = self.path.partition("?")
        asked = {name: values[0] for name, values in parse_qs(query).items()}
        if path == "/":
            self._send(live_page(), _TYPES[".html"])
        elif path == "/events":
            self._stream_events()
        elif path == "/entry":
            good = self.server.feed.latest().served.entries.get(asked.get("key", ""))
            self._send_json(good and {"entry": good.entry.manifest, "source": good.source.decode()})
        elif path == "/status":
            status = self.server.feed.latest().status
            self._send_json(status.detail(asked["kernel"]) if "kernel" in asked else status.index())
        else:
            self._send_file(unquote(path).removeprefix("/"))

    do_HEAD = do_GET

    def do_OPTIONS(self) -> None:
        if self._is_admitted():
            self._begin(HTTPStatus.NO_CONTENT, {"Access-Control-Allow-Private-Network": "true"})

    def _is_admitted(self) -> bool:
        hosts, origin = self.server.hosts, self.headers.get("Origin")
        if hosts.has(self.headers.get("Host", "")) and (origin is None or hosts.has_origin(origin)):
            return True
        del self.headers["Origin"]
        why = b"wgslbuild answers only local hosts and origins; --allow-host NAME adds another.\n"
        self._send(why, _TEXT, HTTPStatus.FORBIDDEN)
        return False

    def _send_file(self, name: str) -> None:
        served = self.server.feed.latest().served
        data = served.file(name)
        if data is None and served.folder:
            data = read_inside(served.folder, name)
        kind = _TYPES.get(os.path.splitext(name)[1].lower()) or mimetypes.guess_type(name)[0]
        self._send(data, kind or "application/octet-stream")

    def _send_json(self, value: object) -> None:
        self._send(None if value is None else json.dumps(value).encode(), _TYPES[".json"])

    def _send(self, body: bytes | None, kind: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        if body is None:
            body, kind, status = b"Not found.\n", _TEXT, HTTPStatus.NOT_FOUND
        self._begin(status, {"Content-Type": kind, "Content-Length": str(len(body))})
        if self.command != "HEAD":
            self.wfile.write(body)

    def _stream_events(self) -> None:
        self._begin(HTTPStatus.OK, {"Content-Type": "text/event-stream", "Connection": "close"})
        if self.command == "HEAD":
            return
        feed = self.server.feed
        self.wfile.write(b"retry: %d\n\n" % _RECONNECT_MILLISECONDS)
        known, update = None, feed.latest()
        while True:
            self.wfile.write(b"data: %b\n\n" % json.dumps(update.event(known)).encode())
            known = update
            while not (following := feed.after(known, _KEEP_ALIVE_SECONDS)):
                self.wfile.write(b":\n\n")
            update = following

    def _begin(self, status: HTTPStatus, headers: dict[str, str]) -> None:
        self.send_response(status)
        headers |= {
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
            # A plain script tag sends no origin, so the browser has to refuse for us.
            "Cross-Origin-Resource-Policy": "same-origin",
        }
        if origin := self.headers.get("Origin"):
            headers["Access-Control-Allow-Origin"] = origin
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
