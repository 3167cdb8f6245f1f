"""The real cache server for tests, and a stand-in for what nginx cannot be made to do."""

import contextlib
import http.server
import runpy
import sys
import threading

import pytest

import needs

_BENCHMARK = runpy.run_path(str(needs.REPOSITORY / "benchmarks" / "cache_server.py"))


def nginx(folder, **env):
    if sys.platform == "win32":
        pytest.skip("the cache server's script needs a POSIX shell")
    needs.program("nginx", "nginx-light")
    return _BENCHMARK["cache_server"](folder, env)


def entries(server):
    return sorted(path for path in server.entries.rglob("*") if path.is_file())


@contextlib.contextmanager
def scripted(answer, tls=None, base=http.server.ThreadingHTTPServer, backlog=64):
    """A loopback server whose `answer(request)` writes each response. Yields its URL."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with contextlib.suppress(OSError):
                answer(self)

        do_PUT = do_GET

        def reply(self, status, body=b"", phrase=None, **headers):
            self.send_response(status, phrase)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Server(base):
        request_queue_size = backlog

        def handle_error(self, *_):
            pass

    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
