"""Headless Chromium with WebGPU, and a loopback server for a folder."""

import contextlib
import functools
import http.server
import threading
from typing import ClassVar

import needs

FLAGS = [
    "--enable-unsafe-webgpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextlib.contextmanager
def chromium():
    """A Playwright browser. It runs an event loop in this thread, so keep its scope narrow."""
    from playwright.sync_api import sync_playwright

    path = needs.program("chromium", "chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


class _QuietHandler(http.server.SimpleHTTPRequestHandler):
    extensions_map: ClassVar = {".js": "text/javascript", ".html": "text/html"}

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serve(folder):
    """The URL of `folder`, with no final slash. Loopback is a secure context, as WebGPU needs."""
    handler = functools.partial(_QuietHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.05,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
